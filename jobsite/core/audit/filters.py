from typing import Any

import django_filters
from django import forms

from jobsite.core.audit.models import Action, Kind
from jobsite.core.web.tables import DayFilter, Filters


class ObjectFilters(Filters):
    """For the entries of one object."""

    search_fields = ()

    user = django_filters.CharFilter("username", label="Who", widget=forms.SearchInput({"placeholder": "Username"}))
    action = django_filters.ChoiceFilter(
        label="Action", choices=sorted(Action.choices, key=lambda choice: choice[1]), empty_label="Any action"
    )
    since = DayFilter("at", "gte", "From")
    until = DayFilter("at", "lte", "to")


class EntryFilters(ObjectFilters):
    kind = django_filters.ChoiceFilter(label="Kind", choices=Kind.choices, empty_label="Any kind")
    object = django_filters.CharFilter(
        "name", "startswith", label="Object", widget=forms.SearchInput({"placeholder": "Object's name"})
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.form.order_fields(["user", "object", "action", "kind"])
