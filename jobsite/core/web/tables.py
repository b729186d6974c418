"""Lists with search, filters, sorting and paging. One URL serves the page, and its table alone to HTMX."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from functools import cached_property
from typing import Any, ClassVar

import django_filters
import django_tables2 as tables
from django import forms
from django.db.models import ForeignKey, Model, Q, QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.cache import patch_vary_headers
from django.utils.html import format_html
from django_tables2.data import TableQuerysetData

from jobsite.core.access.models import Resource
from jobsite.core.web import display
from jobsite.core.web.forms import Form
from jobsite.core.web.http import Request
from jobsite.core.web.paging import MOST_COUNTED, count_up_to, part_of

_RIGHT_ALIGNED = {"cell": {"class": "text-end text-nowrap"}}
MAX_SEARCH_WORDS = 10


class Table(tables.Table):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"default": display.NOTHING, **options})


class NameColumn(tables.Column):
    def __init__(self, verbose_name: str = "Name", **options: Any) -> None:
        super().__init__(verbose_name, **options)

    def render(self, record: Resource) -> str:
        return format_html(
            '<a class="row-name" href="{}">{}</a><div class="row-note">{}</div>',
            record.get_absolute_url(),
            record,
            record.description[:200],
        )


class IdColumn(tables.Column):
    """For rows that are known by their number."""

    def __init__(self, verbose_name: str) -> None:
        super().__init__(verbose_name, linkify=True, attrs={"a": {"class": "row-name"}})

    def render(self, value: int) -> str:
        return f"#{value}"


class StatusColumn(tables.Column):
    def render(self, value: str) -> str:
        # A field with choices arrives as its label.
        return display.status(value.lower())


class TimeColumn(tables.Column):
    def render(self, value: datetime) -> str:
        return display.when(value)


class NumberColumn(tables.Column):
    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"attrs": _RIGHT_ALIGNED, **options})

    def render(self, value: Any) -> str:
        return display.number(value)


class DurationColumn(NumberColumn):
    def render(self, value: timedelta | float) -> str:
        return display.duration(value)


class BytesColumn(NumberColumn):
    def render(self, value: int) -> str:
        return display.byte_size(value)


class ActionsColumn(tables.TemplateColumn):
    def __init__(self, template_name: str) -> None:
        attrs = {"cell": {"class": "row-actions"}}
        super().__init__(template_name=template_name, verbose_name="", orderable=False, attrs=attrs)


class DayFilter(django_filters.DateFilter):
    """From (`gte`) or up to (`lte`) a whole day. By instants, since a cast to a date could use no index."""

    def __init__(self, field_name: str, lookup_expr: str, label: str) -> None:
        super().__init__(field_name, lookup_expr, label=label, widget=forms.DateInput({"type": "date"}))

    def filter(self, rows: QuerySet[Any], day: date | None) -> QuerySet[Any]:
        edge = time.min if self.lookup_expr == "gte" else time.max
        return super().filter(rows, day and timezone.make_aware(datetime.combine(day, edge)))


class Filters(django_filters.FilterSet):
    search_fields: ClassVar[tuple[str, ...]] = ("name", "display_name", "description")

    q = django_filters.CharFilter(
        method="search", label="Search", widget=forms.SearchInput({"placeholder": "Search…", "autocomplete": "off"})
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        if not self.search_fields:
            del self.filters["q"]

    def get_form_class(self) -> type[Form]:
        return type("FilterForm", (Form, super().get_form_class()), {})

    def search(self, rows: QuerySet[Any], name: str, text: str) -> QuerySet[Any]:
        for word in text.split(maxsplit=MAX_SEARCH_WORDS):
            matches = (_containing(rows.model, field, word) for field in self.search_fields)
            rows = rows.filter(Q(*matches, _connector=Q.OR))
        return rows


def _containing(model: type[Model], path: str, word: str) -> Q:
    """Behind a foreign key, each text is searched once, and not again for each row that leads to it."""
    first, _, rest = path.partition("__")
    field = model._meta.get_field(first) if rest else None
    if not isinstance(field, ForeignKey):
        return Q((f"{path}__icontains", word))
    return Q((f"{first}__in", field.related_model._default_manager.filter(Q((f"{rest}__icontains", word)))))


class _CountedAhead(TableQuerysetData):
    """Counted only so far past the page, as counting a million rows takes longer than all the rest."""

    def __init__(self, rows: QuerySet[Any], most: int) -> None:
        super().__init__(rows)
        self._most = most

    @cached_property
    def _count(self) -> int:
        return count_up_to(self.data, self._most + 1)

    @property
    def has_more(self) -> bool:
        return self._count > self._most

    def __len__(self) -> int:
        return min(self._count, self._most)

    def __getitem__(self, part: slice) -> QuerySet[Any]:
        return part_of(self.data, part.start, part.stop)


class PagedList:
    """Shown by `{% paged_list %}`. A `panel` is loaded by another page, whose address it must leave alone."""

    def __init__(
        self,
        request: Request,
        rows: Iterable[Any],
        table: type[Table],
        filters: type[Filters] | None = None,
        *,
        live: float = 0,
        per_page: int = 25,
        name: str = "list",
        panel: bool = False,
    ) -> None:
        self.request, self.live, self.name, self.panel = request, live, name, panel
        prefix = "" if name == "list" else f"{name}-"
        self.filters = filters and filters(request.GET, rows, request=request, prefix=name if prefix else None)
        page = request.GET.get(f"{prefix}page", "")
        rows = self.filters.qs if self.filters else rows
        if isinstance(rows, QuerySet):
            before = int(page) * per_page if page.isdecimal() and len(page) < 10 else 0
            rows = _CountedAhead(rows, (before // MOST_COUNTED + 1) * MOST_COUNTED)
        self.table = table(rows, prefix=prefix)
        self.table.request = request
        self._sort(request.GET.get(self.table.prefixed_order_by_field, ""))
        self.table.paginate(per_page=per_page)
        self.table.page = self.table.paginator.get_page(page)

    def _sort(self, order: str) -> None:
        if order.removeprefix("-") not in self.table.columns.names():
            return
        self.table.order_by = order
        rows = self.table.data.data
        if isinstance(rows, QuerySet) and rows.query.order_by:
            # Without a last key, equal rows could show on two pages, or on none.
            self.table.data.data = rows.order_by(*rows.query.order_by, "-pk")

    @property
    def records(self) -> list[Any]:
        return list(self.table.page.object_list.data)

    @property
    def kept_parameters(self) -> list[tuple[str, str]]:
        """What of the address outlasts a change of filters: the sorting, and the page's own parameters."""
        assert self.filters is not None
        filters = tuple(field.html_name for field in self.filters.form)
        return [
            (key, value)
            for key, values in self.request.GET.lists()
            for value in values
            # A range has two inputs, named after its filter.
            if key != self.table.prefixed_page_field and key not in filters and key.rpartition("_")[0] not in filters
        ]

    @property
    def is_blank(self) -> bool:
        """Nothing is there at all, as opposed to nothing matching."""
        return not self.table.paginator.count and not (self.filters and self.filters.form.has_changed())

    def respond(self, template: str, context: Mapping[str, Any] | None = None) -> HttpResponse:
        if self.request.htmx.target == f"{self.name}-rows":
            template = "core/parts/list_rows.html"
        response = render(self.request, template, {**(context or {}), "rows": self})
        patch_vary_headers(response, ["HX-Target"])
        return response
