"""A save made from an old view of a thing is a conflict.

A form carries a keyed digest of each value that it was opened with. Comparing those with what is saved now, and with
what was sent, tells which fields someone else has changed, and which of them this user has changed too.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from django import forms
from django.db.models import Model
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.choices import flatten_choices
from django.utils.crypto import salted_hmac

from jobsite.core.access.models import Resource, Role
from jobsite.core.audit.models import Entry
from jobsite.core.audit.states import Hidden, state_of
from jobsite.core.changes import COSMETIC, Change, Merge, by_name, changes_between
from jobsite.core.database import OUTAGES, fetch
from jobsite.core.faults import Invalid
from jobsite.core.web.bodies import parse_json
from jobsite.core.web.outages import answer_outage

if TYPE_CHECKING:
    from jobsite.core.web.forms import Form

# The names of the two inputs in core/forms/conflict.html.
OPENED, REPLACE = "opened", "replace"
# All of a thing's secrets have one digest, under this name.
SECRETS = "secrets*"

Shown = bool | str | list[Any]


@dataclass(frozen=True)
class Difference(Change):
    """`before` is what is saved now, and `after` what the form sent."""

    name: str
    # This user has changed it too.
    is_contested: bool

    @property
    def remark(self) -> str:
        return "You changed it too" if self.is_contested else "Theirs is kept"


class Edit:
    """One user's editing of a saved thing, in a form whose initial values are those saved now."""

    def __init__(self, form: "Form", thing: Model) -> None:
        self.form, self.thing = form, thing

    @cached_property
    def differences(self) -> list[Difference]:
        """What others have changed since the form was opened, unless the form says the same."""
        changed = {name for name, digest in self._opened.items() if self._saved.get(name, digest) != digest}
        found = []
        for name, field in self._fields.items():
            if name in changed and (saved := shown(field, field.initial)) != (sent := shown(field, field.data)):
                is_contested = self._digest(name, sent) != self._opened[name]
                found.append(Difference(str(field.label), _text(field, saved), _text(field, sent), name, is_contested))
        # A secret that is not typed again stays as it is.
        if SECRETS in changed and self.has_typed_secret:
            found.append(Difference("Secret values", "Changed", "As you typed them", SECRETS, True))
        return found

    @property
    def contested(self) -> list[Difference]:
        return [difference for difference in self.differences if difference.is_contested]

    @property
    def may_replace(self) -> bool:
        """The user has agreed to replace what is saved now. That does not cover a still later change."""
        return self.form.data.get(REPLACE) == self.agreement

    @property
    def agreement(self) -> str:
        return self._digest(REPLACE, [self._saved[difference.name] for difference in self.contested])

    @property
    def is_conflict(self) -> bool:
        return self.form.is_saving and any(not (each.is_contested and self.may_replace) for each in self.differences)

    @property
    def taken_over(self) -> list[forms.BoundField]:
        """After a conflict, these fields show the other person's values."""
        return [self._fields[each.name] for each in self.differences if self.is_conflict and not each.is_contested]

    @property
    def opened(self) -> str:
        """What the form that is shown now is based on: all that is saved, but for what is still to be settled."""
        unsettled = self.contested if self.is_conflict else self.differences
        digests = self._saved | {difference.name: self._opened[difference.name] for difference in unsettled}
        return " ".join(f"{name}={digest}" for name, digest in digests.items())

    @property
    def is_checked(self) -> bool:
        return bool(self._opened)

    @property
    def has_typed_secret(self) -> bool:
        return any(field.data and not shown(field, field.data) for field in self._fields.values())

    @property
    def last_author(self) -> str:
        if isinstance(self.thing, Resource):
            entries = Entry.objects.filter(resource_id=self.thing.pk, role=Role.VIEWER)
        else:
            entries = Entry.objects.filter(kind=self.thing._meta.model_name, name=str(self.thing))
        return entries.exclude(changed=[]).values_list("username", flat=True).first() or ""

    @cached_property
    def _fields(self) -> dict[str, forms.BoundField]:
        parts = (self.form, *self.form.inner_forms)
        return {field.html_name: field for part in parts for field in part.visible_fields()}

    @cached_property
    def _opened(self) -> dict[str, str]:
        sent = self.form.data.get(OPENED, "") if self.form.is_bound else ""
        return dict(pair.partition("=")[::2] for pair in sent.split())

    @cached_property
    def _saved(self) -> dict[str, str]:
        values: dict[str, Any] = {name: shown(field, field.initial) for name, field in self._fields.items()}
        if any(not shown(field, "text") for field in self._fields.values() if _takes_text(field)):
            state = state_of(self.thing)
            values[SECRETS] = {key: value.value for key, value in state.items() if isinstance(value, Hidden)}
        return {name: self._digest(name, value) for name, value in values.items()}

    def _digest(self, name: str, value: Any) -> str:
        salt = f"form {self.thing._meta.label} {self.thing.pk} {name}"
        return salted_hmac(salt, json.dumps(value, sort_keys=True, default=str), algorithm="sha256").hexdigest()[:16]


def shown(field: forms.BoundField, value: Any) -> Shown:
    """A saved or a sent value as the page holds it, so that the two can be compared. It never holds a secret."""
    widget, value = field.field.widget, field.field.prepare_value(value)
    if isinstance(widget, forms.CheckboxInput):
        return bool(value)
    if isinstance(widget, forms.PasswordInput):
        return ""
    if isinstance(widget, forms.widgets.ChoiceWidget):
        return sorted({_lines(choice, "\n") for choice in widget.format_value(value) if choice})
    if isinstance(value, list):
        return [{key: _lines(cell, "") for key, cell in row.items()} for row in value]
    return _lines(widget.format_value(value), "\n" if isinstance(widget, forms.Textarea) else "")


def _lines(text: Any, line_end: str) -> str:
    return re.sub(r"\r\n?|\n", line_end, "" if text is None else str(text))


def _takes_text(field: forms.BoundField) -> bool:
    return isinstance(field.field, forms.CharField)


def _text(field: forms.BoundField, value: Shown) -> str:
    if isinstance(value, bool):
        return "On" if value else "Off"
    if isinstance(value, str):
        return value
    return "\n".join(_rows(value)) if value and isinstance(value[0], dict) else ", ".join(_labels(field, value))


def _rows(rows: list[dict[str, str]]) -> Iterator[str]:
    return (", ".join(f"{key}: {cell}" for key, cell in row.items() if cell) for row in rows)


def _labels(field: forms.BoundField, keys: list[str]) -> Iterator[str]:
    choices: Iterable[tuple[object, object]] = flatten_choices(getattr(field.field, "choices", ()))
    labels = {str(key): str(label) for key, label in choices}
    return (labels.get(key, key) for key in keys)


def document_changes(before: dict[str, Any], after: dict[str, Any]) -> list[Change]:
    """Stage by stage, and leaving out where they are drawn."""
    old, new = ({key: by_name(value) for key, value in side.items()} for side in (before, after))
    return [change for change in changes_between(old, new) if not COSMETIC.match(change.path)]


def merge_dialog(request: HttpRequest) -> HttpResponse:
    """For an editor that saves through the API. It sends three states of its document, so nothing is read or saved."""
    sides = [parse_json(request.POST.get(side, "{}").encode()) for side in ("base", "theirs", "mine")]
    if not all(isinstance(side, dict) for side in sides):
        raise Invalid("Each of `base`, `theirs` and `mine` must be a JSON object.")
    merge = Merge(*sides)
    context = {"changes": document_changes(*sides[:2]), "contested": merge.contested}
    return render(request, "core/merge_dialog.html", context | {"merged": json.dumps(merge.result)})


def saves_in_turn_middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    """Of two saves of one form at the same moment, the second has to see what the first has saved."""

    def in_turn(request: HttpRequest) -> HttpResponse:
        if request.path.startswith("/api/") or OPENED not in request.POST or not request.user.is_authenticated:
            return respond(request)
        try:
            _lock("pg_advisory_lock", request)
        except OUTAGES as error:
            return cast(HttpResponse, answer_outage(request, error))
        try:
            return respond(request)
        finally:
            # A connection that was lost holds no lock.
            with suppress(*OUTAGES):
                _lock("pg_advisory_unlock", request)

    return in_turn


def _lock(function: str, request: HttpRequest) -> None:
    fetch(f"SELECT {function}(hashtextextended(%s, 0))", f"form {request.path}")
