import django_tables2 as tables
from django import forms
from django.http import HttpResponse
from django.shortcuts import render, resolve_url
from django.views.decorators.http import require_POST

from jobsite.core.access.models import Project
from jobsite.core.access.resources import derive_name, require_admin
from jobsite.core.web import display
from jobsite.core.web.forms import Form, PairsField, SearchSelectMultiple, TextField
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import BytesColumn, NameColumn, NumberColumn, PagedList, Table
from jobsite.core.workers import pools
from jobsite.core.workers.models import DEFAULT_POOL, NodePool


class PoolTable(Table):
    name = NameColumn("Node pool")
    workers = tables.Column("Workers", empty_values=(), orderable=False)
    granted = tables.TemplateColumn(
        template_name="core/workers/granted.html", verbose_name="Granted to", orderable=False
    )
    live_slots = NumberColumn("Slots", orderable=False)
    live_memory_bytes = BytesColumn("Memory", orderable=False)

    def render_workers(self, record: NodePool) -> str:
        count = len(record.live_workers)
        return display.status("live", f"{count} live") if count else display.status("", "No worker", "warning")


class PoolForm(Form):
    display_name = forms.CharField(label="Name")
    description = TextField(label="Description (optional)", required=False)
    all_projects = forms.BooleanField(label="Open to all projects", required=False)
    projects = forms.MultipleChoiceField(
        choices=lambda: [(project.name, str(project)) for project in Project.objects.order_by("name")],
        widget=SearchSelectMultiple,
        required=False,
        help_text="Their jobs may run on this pool.",
    )
    trusted = forms.BooleanField(
        required=False,
        help_text="Let everyone run code here even where it cannot be confined. Such code can read all projects' data.",
    )
    spark_master = forms.CharField(
        required=False,
        widget=forms.TextInput({"placeholder": "spark://host:7077"}),
        help_text="Left empty, Apache Spark runs on the worker itself.",
    )
    spark_settings = PairsField(
        required=False, help_text="Only site admins see them here, but jobs on this pool can read them."
    )

    fault_fields = {"name": "display_name"}
    show_when = {"projects": "all_projects!=on"}


def pool_list(request: Request) -> HttpResponse:
    return PagedList(request, pools.visible_pools(request.user), PoolTable, live=5).respond("core/workers/pools.html")


def pool_page(request: Request, name: str) -> HttpResponse:
    pool = pools.load_pool(request.user, name)
    context = {"pool": pool, "waiting": pools.waiting_tasks(request.user, pool), "deletable": name != DEFAULT_POOL}
    return render(request, "core/workers/live.html" if request.htmx else "core/workers/pool.html", context)


def edit_pool(request: Request, name: str = "") -> HttpResponse:
    pool = pools.load_to_manage(request.user, name) if name else None
    require_admin(request.user)
    form = PoolForm.of(request, pools.document_of(pool) | {"display_name": str(pool)} if pool else None, editing=pool)
    if form.is_valid():
        with form.catching():
            document = pools.PoolDocument.checked(form.nested_data)
            pool = pools.put_pool(request.user, name or derive_name(document.display_name), document, new=not name)
            return done(request, pool, f"Saved the node pool `{pool.name}`.")
    context = {"form": form, "pool": pool, "cancel_url": resolve_url(pool or "nodepools")}
    return render(request, "core/workers/pool_form.html", context)


@require_POST
def delete_pool(request: Request, name: str) -> HttpResponse:
    pools.delete_pool(request.user, name)
    return done(request, "nodepools", f"Deleted the node pool `{name}`.")
