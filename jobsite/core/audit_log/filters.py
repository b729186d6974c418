from typing import Any

import django_filters
from django import forms
from django.db.models import Q, QuerySet

from jobsite.core.access.models import Resource, User
from jobsite.core.access.resources import derive_name
from jobsite.core.audit.models import Action, Entry, Kind
from jobsite.core.web.tables import DayFilter, Filters


class ObjectFilters(Filters):
    """For the entries of one object."""

    search_fields = ()

    user = django_filters.CharFilter(
        method="of_user", label="Who", widget=forms.SearchInput({"placeholder": "Username"})
    )
    action = django_filters.ChoiceFilter(
        label="Action", choices=sorted(Action.choices, key=lambda choice: choice[1]), empty_label="Any action"
    )
    since = DayFilter("at", "gte", "From")
    until = DayFilter("at", "lte", "to")

    def of_user(self, entries: QuerySet[Entry], _: str, username: str) -> QuerySet[Entry]:
        """In any case. The spellings are looked up first, so that the index serves."""
        known = User.objects.filter(username__iexact=username).values_list("username", flat=True)
        return entries.filter(username__in={username, username.lower(), *known})


class EntryFilters(ObjectFilters):
    kind = django_filters.ChoiceFilter(label="Kind", choices=Kind.choices, empty_label="Any kind")
    object = django_filters.CharFilter(
        method="of_object", label="Object", widget=forms.SearchInput({"placeholder": "Object's name"})
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.form.order_fields(["user", "object", "action", "kind"])

    def of_object(self, entries: QuerySet[Entry], _: str, text: str) -> QuerySet[Entry]:
        """Entries hold permanent names, while pages show display names and `project/name`."""
        existing = Resource.objects.filter(Q(display_name__istartswith=text) | Q(name__istartswith=text))
        # The name that was made of a display name outlasts the object.
        matches = [Q(name__startswith=start) for start in {text, text.lower(), derive_name(text)}]
        project, _, name = text.partition("/")
        matches += [Q(project=project.lower(), name__startswith=start) for start in {name, name.lower()} if name]
        matches.append(Q(resource_id__in=list(existing.values_list("pk", flat=True))))
        return entries.filter(Q(*matches, _connector=Q.OR))
