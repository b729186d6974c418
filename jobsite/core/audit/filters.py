from datetime import date, datetime, time
from typing import Any

import django_filters
from django import forms
from django.db.models import QuerySet
from django.utils import timezone

from jobsite.core.audit.models import Action, Entry, Kind
from jobsite.core.web.tables import Filters


class ObjectFilters(Filters):
    """For the entries of one object."""

    search_fields = ()

    user = django_filters.CharFilter("username", label="Who", widget=forms.SearchInput({"placeholder": "Username"}))
    action = django_filters.ChoiceFilter(
        label="Action", choices=sorted(Action.choices, key=lambda choice: choice[1]), empty_label="Any action"
    )
    since = django_filters.DateFilter(method="_from_day", label="From", widget=forms.DateInput({"type": "date"}))
    until = django_filters.DateFilter(method="_to_day", label="to", widget=forms.DateInput({"type": "date"}))

    def _from_day(self, entries: QuerySet[Entry], _: str, day: date) -> QuerySet[Entry]:
        return entries.filter(at__gte=timezone.make_aware(datetime.combine(day, time.min)))

    def _to_day(self, entries: QuerySet[Entry], _: str, day: date) -> QuerySet[Entry]:
        return entries.filter(at__lte=timezone.make_aware(datetime.combine(day, time.max)))


class EntryFilters(ObjectFilters):
    kind = django_filters.ChoiceFilter(label="Kind", choices=Kind.choices, empty_label="Any kind")
    object = django_filters.CharFilter(
        "name", "startswith", label="Object", widget=forms.SearchInput({"placeholder": "Object's name"})
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.form.order_fields(["user", "object", "action", "kind"])
