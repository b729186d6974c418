import json
from collections.abc import Mapping
from typing import Any

from django import forms

from jobs.pages.forms import params
from jobs.runs.models import Mode
from jobsite.core.documents import same_json
from jobsite.core.faults import Fault
from jobsite.core.web.forms import Form, TextField, UtcTimeField


class ParamField(forms.CharField):
    """It takes values of its default's kind, or any JSON if it starts with a value of another."""

    def __init__(self, name: str, default: Any, value: Any) -> None:
        self.name, self.default = name, default
        self.kind = params.kind_of(default) if params.kind_of(value) == params.kind_of(default) else "json"
        widget = forms.Select(choices=[("true", "true"), ("false", "false")]) if self.kind == "boolean" else None
        note = "" if self.is_default(value) else f"Its default is `{json.dumps(default, ensure_ascii=False)}`."
        initial = self._text_of(value)
        super().__init__(label=name, initial=initial, help_text=note, required=False, strip=False, widget=widget)

    def _text_of(self, value: Any) -> str:
        return json.dumps(value) if self.kind == "json" and isinstance(value, str) else params.text_of(value)

    def clean(self, value: Any) -> Any:
        """A form that was opened before the job had this parameter sends none."""
        return params.value_of(self.name, self.kind, super().clean(self.initial if value is None else value))

    def is_default(self, value: Any) -> bool:
        return same_json(value, self.default)


class ParamsForm(Form):
    """A run's parameters. Only those that differ from their defaults are its own."""

    def __init__(self, *args: Any, defaults: dict[str, Any], overrides: Mapping[str, Any] = {}, **options: Any) -> None:
        super().__init__(*args, **options)
        self.overrides = {name: value for name, value in overrides.items() if name in defaults}
        self._params = {
            f"params__{name}": ParamField(name, default, overrides.get(name, default))
            for name, default in defaults.items()
        }
        self.fields = {**self._params, **self.fields}

    def document(self) -> dict[str, Any]:
        # Not `nested_data`: a parameter's own name may hold `__`.
        document = dict(self.cleaned_data)
        given = [(field, document.pop(key)) for key, field in self._params.items()]
        return document | {"params": {field.name: value for field, value in given if not field.is_default(value)}}


class RunForm(ParamsForm):
    mode = forms.ChoiceField(
        choices=Mode,
        widget=forms.RadioSelect,
        help_text="A development run only previews its outputs. It triggers no job and sends no alert.",
    )
    branch = forms.CharField(help_text="Where it reads and writes. With no workflow there, that on `main` runs.")
    logical_time = UtcTimeField(
        label="Logical time (UTC)",
        required=False,
        help_text="The instant that the run is for. Empty means now.",
    )


class CloneForm(Form):
    display_name = forms.CharField(
        label="Job Name", help_text="The copy is not active. If the job writes datasets, the copy starts as a draft."
    )

    fault_fields = {"name": "display_name"}


class BranchForm(Form):
    branch = forms.CharField(help_text="It starts from the workflow on `main`. Runs on it leave `main`'s data alone.")


class ReviewForm(Form):
    """For a dialog that shows a difference. `current` names the versions that it would show now."""

    seen = forms.CharField(required=False)

    def __init__(self, current: object, **options: Any) -> None:
        super().__init__(**options)
        self.current = str(current)

    def clean(self) -> None:
        if self.cleaned_data.get("seen") not in ("", self.current):
            self.add_error(None, "Nothing was saved: this has changed since you opened it. Check the difference again.")

    def add_fault(self, fault: Fault) -> None:
        # The dialog has no field for it.
        self.add_error(None, str(fault))


class PromoteForm(ReviewForm):
    on_conflict = forms.ChoiceField(choices={"merge": "merge", "replace": "replace"}, required=False)


class ComparisonForm(Form):
    since = forms.IntegerField(label="From version", required=False, min_value=1)
    to = forms.IntegerField(label="to version", required=False, min_value=1)


class DecisionForm(Form):
    comment = TextField(label="Comment (Optional)", required=False)
