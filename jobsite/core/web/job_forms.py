"""What the forms that save a job of any kind share."""

from collections.abc import Iterable
from itertools import zip_longest
from typing import Any, ClassVar

from django import forms
from django.core.validators import ProhibitNullCharactersValidator

from jobsite.core.access.models import Project, Resource, Role, User
from jobsite.core.web.conflicts import shown
from jobsite.core.web.forms import Form, SearchSelectMultiple

MOST_FROM_OTHER_PROJECTS = 2000


class SavingForm(Form):
    """A field that comes back as it was shown keeps its saved value, which may hold more than a browser can return."""

    version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, **options: Any) -> None:
        # Dialogs open over these forms, with fields of the same names.
        super().__init__(auto_id="job_%s", **options)

    def clean(self) -> None:
        for name in self.cleaned_data.keys() & self.initial.keys():
            if shown(self[name], self.initial[name]) == shown(self[name], self[name].data):
                self.cleaned_data[name] = self.initial[name]
        if self.edit and self.edit.is_checked:
            # The fields have been compared with this version, so only a still later one is a conflict for the action.
            self.cleaned_data["version"] = self.initial["version"]


def lock(*parts: forms.Form) -> None:
    for part in parts:
        for field in part.fields.values():
            field.disabled = True


class NamesField(forms.MultipleChoiceField):
    """Whether a name exists, and may be used, is for the action to say."""

    def __init__(self, label: str, placeholder: str, help_text: str = "") -> None:
        widget = SearchSelectMultiple({"placeholder": placeholder})
        super().__init__(label=label, required=False, widget=widget, help_text=help_text)

    def valid_value(self, value: str) -> bool:
        return "\0" not in value


def offer(field: forms.BoundField, names: Iterable[str]) -> None:
    """Those already named stay on offer, even to someone who could not add them."""
    chosen = field.initial if isinstance(field.initial, list) else [field.initial or ""]
    field.field.choices = [(name, name) for name in dict.fromkeys([*chosen, *names])]  # type: ignore[attr-defined]


def references(model: type[Resource], user: User, project: Project, role: Role = Role.VIEWER) -> list[str]:
    """What to offer: all of the project's by name, then some of other projects' as `project/name`."""
    visible = model.objects.permitted(user, role)
    own = visible.filter(project=project).order_by("name").values_list("name", flat=True)
    others = visible.exclude(project=project).order_by("project__name", "name").values_list("project__name", "name")
    return [*own, *map("/".join, others[:MOST_FROM_OTHER_PROJECTS])]


class Rows(list[dict[str, str]]):
    """The text of rows of inputs."""


class RowsWidget(forms.Widget):
    def __init__(self, columns: tuple[str, ...]) -> None:
        super().__init__()
        self.columns = columns

    def value_from_datadict(self, data: Any, files: Any, name: str) -> Rows:
        cells = zip_longest(*(data.getlist(f"{name}-{column}") for column in self.columns), fillvalue="")
        return Rows(dict(zip(self.columns, row, strict=True)) for row in cells)


class RowsField(forms.Field):
    """Each row has an input `<field>-<column>` for each column. The page draws them from the field's value."""

    columns: ClassVar[tuple[str, ...]]

    def __init__(self, **options: Any) -> None:
        super().__init__(required=False, widget=RowsWidget(self.columns), **options)

    def clean(self, value: Rows) -> Any:
        for row in value:
            ProhibitNullCharactersValidator()(" ".join(row.values()))
        return self.value_of(value)

    def prepare_value(self, value: Any) -> Rows:
        return value if isinstance(value, Rows) else Rows(self.rows_of(value))

    def rows_of(self, saved: Any) -> Iterable[dict[str, str]]:
        raise NotImplementedError

    def value_of(self, rows: Rows) -> Any:
        raise NotImplementedError
