import django_tables2 as tables
from django.conf import settings
from django.db.models import Case, F, Max, Q, Sum, TextField, Value, When
from django.db.models.functions import Left, StrIndex, Substr
from django.http import HttpResponse
from django.urls import reverse
from django.views.decorators.http import require_POST

from jobsite.core.access.resources import load_project
from jobsite.core.web.http import Request, done
from jobsite.core.web.tables import ActionsColumn, BytesColumn, Filters, PagedList, Table, TimeColumn
from transformations.files import actions

PAGES = "transformations/files"


class FileTable(Table):
    entry = tables.TemplateColumn(template_name=f"{PAGES}/name.html", verbose_name="Name")
    total = BytesColumn("Size")
    changed_at = TimeColumn("Updated")
    actions = ActionsColumn(f"{PAGES}/row_actions.html")


class FileFilters(Filters):
    search_fields = ("path",)


class FolderList(PagedList):
    def _sort(self, order: str) -> None:
        # Ties are broken by name, as a primary key would split a folder into its files.
        if order.removeprefix("-") in ("entry", "total", "changed_at"):
            self.table.order_by = (order, "entry")


def file_list(request: Request, project: str) -> HttpResponse:
    parent, folder = load_project(request.user, project), request.GET.get("folder", "").strip("/")
    prefix = f"{folder}/" if folder else ""
    found = actions.files_of(request.user, parent).filter(path__startswith=prefix)
    found = found.alias(rest=Substr("path", len(prefix) + 1)).alias(slash=StrIndex("rest", Value("/")))
    # A folder's entry ends with its slash. A search lists the files inside instead.
    folded = [] if request.GET.get("q") else [When(slash__gt=0, then=Left("rest", F("slash")))]
    entries = found.values(entry=Case(*folded, default="rest", output_field=TextField()))
    entries = entries.annotate(total=Sum("size"), changed_at=Max("updated_at"), is_file=~Q(entry__endswith="/"))
    rows = FolderList(request, entries.order_by("is_file", "entry"), FileTable, FileFilters)
    for row in rows.records:
        row |= {"path": prefix + row["entry"], "is_folder": row["entry"].endswith("/"), "project": parent}
    names = folder.split("/") if folder else []
    trail = [(name, "/".join(names[: depth + 1])) for depth, name in enumerate(names)]
    context = {"project": parent, "prefix": prefix, "trail": trail, "limit": settings.MAX_UPLOAD_BYTES}
    return rows.respond(f"{PAGES}/list.html", context)


@require_POST
def delete_file(request: Request, project: str, path: str) -> HttpResponse:
    actions.delete_file(request.user, project, path)
    url = reverse("files", args=[project], query={"folder": path.rpartition("/")[0]})
    return done(request, url, f"Deleted the file `{path}`.")
