from typing import Any

from django import forms

from jobs.definitions.forms import params
from jobs.runs.models import Mode
from jobsite.core.web.forms import Form, UtcTimeField


class ParamField(forms.CharField):
    """It takes values of its default's kind."""

    def __init__(self, name: str, default: Any) -> None:
        self.name, self.kind = name, params.kind_of(default)
        widget = forms.Select(choices=[("true", "true"), ("false", "false")]) if self.kind == "boolean" else None
        super().__init__(label=name, initial=params.text_of(default), required=False, strip=False, widget=widget)

    def clean(self, value: Any) -> Any:
        return params.value_of(self.name, self.kind, super().clean(value))


class RunForm(Form):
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

    def __init__(self, *args: Any, defaults: dict[str, Any], **options: Any) -> None:
        super().__init__(*args, **options)
        self.defaults = defaults
        self.fields = {f"params__{name}": ParamField(name, value) for name, value in defaults.items()} | self.fields

    def document(self) -> dict[str, Any]:
        # Not `nested_data`: a parameter's own name may hold `__`.
        document = dict(self.cleaned_data)
        given = {name: document.pop(f"params__{name}") for name in self.defaults}
        changed = {name: value for name, value in given.items() if f"params__{name}" in self.changed_data}
        return document | {"params": changed}


class CloneForm(Form):
    display_name = forms.CharField(
        label="Job Name", help_text="The copy is not active. If the job writes datasets, the copy starts as a draft."
    )

    fault_fields = {"name": "display_name"}


class BranchForm(Form):
    branch = forms.CharField(help_text="It starts from the workflow on `main`. Runs on it leave `main`'s data alone.")


class ComparisonForm(Form):
    since = forms.IntegerField(label="From version", required=False, min_value=1)
    to = forms.IntegerField(label="to version", required=False, min_value=1)
