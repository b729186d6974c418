"""What all pages of the Django admin share. No form edits a row: every change is one of the product's actions."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, ClassVar

from django.contrib import admin, messages
from django.contrib.admin.utils import get_fields_from_path
from django.core.paginator import Paginator
from django.db.models import BinaryField, Model, Q, QuerySet
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import render

from jobsite.core import spreadsheets
from jobsite.core.access.models import Resource, User
from jobsite.core.faults import Refusal
from jobsite.core.web.http import download
from jobsite.core.web.paging import MOST_COUNTED, count_up_to

MOST_ACTED_ON = 1000
FILTERED_WINDOW = 100_000
EXPORT_BATCH = 1000

Verb = Callable[[User, Any], object]


class CappedPaginator(Paginator):
    @cached_property
    def count(self) -> int:
        return count_up_to(self.object_list, MOST_COUNTED)  # type: ignore[arg-type]

    @property
    def is_capped(self) -> bool:
        return self.count == MOST_COUNTED


def bulk_action(name: str, verb: Verb, *, only: Q | None = None, confirm: bool = False) -> Callable[..., Any]:
    """Calls `verb` for each selected row that `only` lets through. One that is refused does not hold up the rest."""

    def act(page: admin.ModelAdmin, request: Any, selected: QuerySet[Any]) -> HttpResponse | None:
        rows = list(selected.filter(only or Q())[: MOST_ACTED_ON + 1])
        if len(rows) > MOST_ACTED_ON:
            page.message_user(request, f"Nothing was done. Select at most {MOST_ACTED_ON:,} rows.", messages.ERROR)
            return None
        if confirm and "confirmed" not in request.POST:
            title = f"{name.capitalize()} these {page.opts.verbose_name_plural}?"
            context = page.admin_site.each_context(request) | {"title": title, "action": name, "rows": rows}
            return render(request, "core/admin/confirm.html", context)
        refusals = [f"{row}: {refusal}" for row in rows if (refusal := _refusal_of(verb, request.user, row))]
        for reason in refusals[:10]:
            page.message_user(request, reason, messages.ERROR)
        level = messages.WARNING if refusals else messages.SUCCESS
        page.message_user(request, f"Done for {len(rows) - len(refusals):,} of {len(rows):,}.", level)
        return None

    act.__name__ = name
    return admin.action(description=f"{name.capitalize()} the selected %(verbose_name_plural)s")(act)


def _refusal_of(verb: Verb, user: User, row: Model) -> Refusal | None:
    try:
        verb(user, row)
    except Refusal as refusal:
        return refusal
    return None


def deletion(verb: Verb) -> Callable[..., Any]:
    return bulk_action("delete", verb, confirm=True)


def by_name(verb: Callable[[User, str, str], object]) -> Verb:
    """For an action that takes the names of a project and of a resource."""
    return lambda user, resource: verb(user, resource.project.name, resource.name)


@admin.action(description="Export the selected %(verbose_name_plural)s as CSV")
def export(page: admin.ModelAdmin, request: HttpRequest, selected: QuerySet[Any]) -> StreamingHttpResponse:
    """The columns that a row's own page shows, and so no secret."""
    shown = page.get_fields(request)
    columns = [field.attname for field in page.opts.concrete_fields if field.primary_key or field.name in shown]

    def lines() -> Iterator[str]:
        yield spreadsheets.BOM + spreadsheets.csv_lines([columns])
        rows = selected.values_list(*columns).iterator(EXPORT_BATCH)
        while batch := list(islice(rows, EXPORT_BATCH)):
            yield spreadsheets.csv_lines(batch)

    return download(lines(), f"{page.opts.model_name}.csv", spreadsheets.CONTENT_TYPE)


class ReadOnlyAdmin(admin.ModelAdmin):
    change_list_template = "core/admin/change_list.html"
    change_form_template = "core/admin/change_form.html"
    paginator = CappedPaginator
    list_per_page = 25
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def get_queryset(self, request: Any) -> QuerySet[Any]:
        """Resources come with the role that their actions ask for."""
        rows = super().get_queryset(request)
        if issubclass(self.model, Resource):
            rows = rows.permitted(request.user)  # type: ignore[attr-defined]
        return rows.defer(*(field.name for field in self.opts.fields if isinstance(field, BinaryField)))

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        return super().get_actions(request) | {"export": self.get_action(export)}

    def get_view_on_site_url(self, obj: Any = None) -> str | None:
        if isinstance(obj, Resource):
            return obj.page_url
        return obj.get_absolute_url() if hasattr(obj, "get_absolute_url") else None

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class LargeAdmin(ReadOnlyAdmin):
    """For tables that grow to millions of rows: no page reads them all.

    `search_fields` lead to resources, found by their whole name, and `number_fields` are indexed ids.
    """

    number_fields: ClassVar[list[str]] = ["pk"]
    # Parameters of the filters that an index serves.
    indexed_filters: ClassVar[list[str]] = []
    search_help_text = "A whole name, or a number."
    sortable_by = ()
    ordering = ["-pk"]

    def get_search_results(self, request: HttpRequest, rows: QuerySet[Any], term: str) -> tuple[QuerySet[Any], bool]:
        if term := term.strip():
            return rows.filter(self.matching(term)), False
        if self._needs_window(request):
            newest = self.model.objects.order_by("-pk").values_list("pk", flat=True).first() or 0
            return rows.filter(pk__gt=newest - FILTERED_WINDOW), False
        return rows, False

    def matching(self, term: str) -> Q:
        """Only one column is asked, as an OR across a join could use no index."""
        if (number := term.removeprefix("#")).isdecimal() and len(number) < 19:
            return Q(*((field, int(number)) for field in self.number_fields), _connector=Q.OR)
        for path in self.search_fields:
            model: Any = get_fields_from_path(self.model, path)[-1].related_model
            if found := list(model.objects.filter(name=term).values_list("pk", flat=True)):
                return Q((f"{path}__in", found))
        return Q(pk__in=[])

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return super().changelist_view(request, {"window": self._needs_window(request) and FILTERED_WINDOW})

    def _needs_window(self, request: HttpRequest) -> bool:
        """A filter for something rare would read the whole table."""
        filters = request.GET.keys() - {"q", "p", "o", "e", *self.indexed_filters}
        return bool(filters) and not request.GET.get("q", "").strip()
