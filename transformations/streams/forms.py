"""Edit Rule and its settings are one form, as they are saved together."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.core.exceptions import NON_FIELD_ERRORS
from django.utils import timezone

from jobsite.core.access.models import Project, Role, User
from jobsite.core.alerts.channels import channels_of
from jobsite.core.alerts.forms import MinutesField
from jobsite.core.web.forms import CodeField, SearchSelect, TextField
from jobsite.core.web.job_forms import NamesField, Rows, RowsField, SavingForm, offer, references
from jobsite.core.workers.models import NodePool
from transformations.logstores.models import Logstore
from transformations.streams.documents import (
    DROP_WHEN_MISSING,
    FAILURE_STRATEGY,
    WRONG_YEAR,
    YEARS,
    Destination,
    StreamDocument,
)


class DestinationsField(RowsField):
    columns = ("name", "logstore", "result_sets")

    def rows_of(self, saved: list[dict[str, Any]]) -> Iterable[dict[str, str]]:
        for each in saved:
            reference = Destination.model_construct(**each).reference
            yield {"name": each["name"], "logstore": reference, "result_sets": ", ".join(each["result_sets"])}

    def value_of(self, rows: Rows) -> list[dict[str, Any]]:
        destinations = []
        for row in rows:
            if not (reference := row["logstore"].strip()):
                raise forms.ValidationError("Name a Logstore for each destination.")
            project, _, logstore = reference.rpartition("/")
            sets = row["result_sets"].replace(",", " ").split()
            named = {"name": row["name"].strip() or logstore, "project": project or None, "logstore": logstore}
            destinations.append(named | ({"result_sets": sets} if sets else {}))
        if not destinations:
            raise forms.ValidationError("Add a destination.")
        return destinations


class TimeField(forms.DateTimeField):
    """In the user's zone. Of a time that the clocks show twice, the first is meant."""

    def __init__(self, label: str = "", help_text: str = "") -> None:
        widget = forms.DateTimeInput({"type": "datetime-local", "step": 1})
        super().__init__(label=label, required=False, help_text=help_text, widget=widget)

    def prepare_value(self, value: Any) -> Any:
        """As a browser sends it back, which leaves out seconds that are zero."""
        value = super().prepare_value(value)
        return value.isoformat(timespec="seconds").removesuffix(":00") if isinstance(value, datetime) else value

    def to_python(self, value: Any) -> Any:
        # Django refuses the hours around a change of the clocks, even where the saved time is one of them.
        zone = timezone.get_current_timezone()
        with timezone.override(UTC):
            time = super().to_python(value)
        if time and time.year not in YEARS:
            raise forms.ValidationError(WRONG_YEAR)
        return time and time.replace(tzinfo=zone)


class RangeForm(forms.Form):
    source = forms.CharField()
    from_time, to_time = TimeField(), TimeField()


class StreamForm(SavingForm):
    source = forms.ChoiceField(label="Source Logstore", widget=SearchSelect({"placeholder": "Choose a Logstore"}))
    rule = CodeField("spl", rows=11, label="Transformation Rule", required=False)
    test_data = CodeField("json", rows=8, label="Test events", required=False)

    display_name = forms.CharField(label="Display Name")
    description = TextField(required=False)
    destinations = DestinationsField(label="Storage Destination")
    drops_when_missing = forms.BooleanField(
        label="Skip rows whose tags name a Logstore that does not exist",
        required=False,
        help_text="Otherwise the job fails at such a row, and loses nothing.",
    )
    from_time = TimeField("Start time", "Empty: the oldest event.")
    to_time = TimeField("End time", "Empty: run for ever.")
    node_pool = forms.ChoiceField(label="Node Pool")
    alerts__failure = NamesField("Failure channels", "The project's default channels")
    alerts__success = NamesField("Success channels", "None", "Told when the job reaches its end time.")
    alerts__lag_seconds = MinutesField(
        label="Lag limit (minutes)", required=False, min_value=0.01, help_text="Empty: no alert for lag."
    )

    fault_fields = {"name": "display_name"}

    def __init__(self, user: User, project: Project, **options: Any) -> None:
        super().__init__(**options)
        self.initial["drops_when_missing"] = bool(self.initial.get("parameters"))
        for name in ("from_time", "to_time"):
            self.fields[name].label = f"{self.fields[name].label} ({timezone.get_current_timezone_name()})"
        # A save does not keep it.
        self.fields["test_data"].widget.attrs["data-unguarded"] = True
        self.fields["display_name"].required = not self.initial.get("version")
        offer(self["source"], references(Logstore, user, project))
        offer(self["node_pool"], NodePool.granted_to(project).values_list("name", flat=True))
        channels = list(channels_of(user, project, Role.OPERATOR).values_list("name", flat=True))
        offer(self["alerts__failure"], channels)
        offer(self["alerts__success"], channels)
        self.writable = references(Logstore, user, project, Role.EDITOR)

    @property
    def has_faulty_settings(self) -> bool:
        return not (self.edit and self.edit.is_conflict) and bool(
            self.errors.keys() - {"source", "rule", "test_data", NON_FIELD_ERRORS}
        )

    def document(self) -> StreamDocument:
        data = self.nested_data
        del data["test_data"]
        parameters = {FAILURE_STRATEGY: DROP_WHEN_MISSING} if data.pop("drops_when_missing") else {}
        return StreamDocument.checked(data | {"parameters": parameters})
