"""The Alerts section of a job's form, and the form of a channel."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from django import forms
from django.http import QueryDict

from jobsite.core.access.models import Project, Role, User
from jobsite.core.alerts.channels import SECRET_KEYS, channels_of
from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.alerts.kinds import KINDS
from jobsite.core.alerts.models import Channel
from jobsite.core.cron import time_zones
from jobsite.core.faults import Fault
from jobsite.core.web.forms import Form, SearchSelect, SearchSelectMultiple, TextField


class MinutesField(forms.FloatField):
    """Seconds, shown and typed as minutes."""

    def prepare_value(self, value: Any) -> Any:
        return f"{value / 60:.3f}".rstrip("0").rstrip(".") if isinstance(value, int) else value

    def clean(self, value: Any) -> int | None:
        minutes = super().clean(value)
        return None if minutes is None else round(minutes * 60)


def _minutes(label: str) -> MinutesField:
    return MinutesField(label=label, required=False, min_value=0.01, max_value=366 * 24 * 60)


def _switch(label: str, help_text: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, required=False, help_text=help_text)


def _channels(label: str) -> forms.MultipleChoiceField:
    widget = SearchSelectMultiple({"placeholder": "Choose channels"})
    return forms.MultipleChoiceField(label=label, required=False, widget=widget)


def _time(label: str) -> forms.CharField:
    return forms.CharField(label=label, required=False, widget=forms.TimeInput({"type": "time"}))


class AlertsForm(Form):
    """Shown by core/alerts/section.html. `add_fault` takes the faults of `set_alerts`."""

    on_success = _switch("Alert on Success")
    success = _channels("Success channels")
    on_failure = _switch("Alert on Failure")
    failure = _channels("Failure channels")
    recovery = _switch("Alert on Recovery", "Tells the failure channels of the first success after trouble.")
    group_repeats = _switch("Group Repeats", "The same failure again is sent only as a reminder, with a count.")
    remind_after_seconds = _minutes("Remind every (minutes)")
    on_late = _switch("Alert when Late", "Tells the failure channels when an active job goes without a success.")
    late__after_seconds = _minutes("No success for (minutes)")
    late__by = _time("Or each day by")
    late__since = _time("Counting from")
    late__timezone = forms.ChoiceField(
        label="In the zone",
        required=False,
        widget=SearchSelect,
        choices=lambda: [(zone, zone) for zone in time_zones()],
    )

    fault_fields = {"late": "on_late"}

    def __init__(
        self,
        data: QueryDict | dict[str, Any] | None = None,
        *,
        user: User,
        project: Project,
        settings: AlertSettings | None = None,
        prefix: str | None = None,
    ) -> None:
        settings = settings or AlertSettings()
        late = settings.late.model_dump() if settings.late else {"since": "00:00", "timezone": "UTC"}
        initial = settings.model_dump() | {f"late__{key}": value for key, value in late.items()}
        initial |= {f"on_{key}": bool(initial[key]) for key in ("success", "failure", "late")}
        super().__init__(data, initial=initial, prefix=prefix)
        self.project = project
        offered = list(channels_of(user, project, Role.OPERATOR).defer(*SECRET_KEYS))
        self.default_channels = [channel for channel in offered if channel.default_on_failure]
        # Those already named stay on offer, even to someone who could not add them.
        labels = {name: name for name in (*settings.success, *settings.failure)}
        labels |= {channel.name: f"{channel} ({channel.get_service_display()})" for channel in offered}
        self.has_channels = bool(labels)
        for key in ("success", "failure"):
            self.fields[key].choices = sorted(labels.items())  # type: ignore[attr-defined]

    def clean(self) -> None:
        if self.errors:
            return
        for key in ("success", "failure"):
            if self.cleaned_data[f"on_{key}"] and not self.cleaned_data[key]:
                self.add_error(key, "Choose a channel, or switch this alert off.")
        with self.catching():
            AlertSettings.checked(self.document())

    def document(self) -> dict[str, Any]:
        """The `alerts` key of the job's document, once the form is valid."""
        document = _given(self.nested_data)
        document["late"] = _given(document["late"])
        for key in ("success", "failure", "late"):
            if not document.pop(f"on_{key}"):
                document.pop(key, None)
        return document

    def add_fault(self, fault: Fault) -> None:
        super().add_fault(replace(fault, field=fault.field and fault.field.removeprefix("alerts.")))


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value not in (None, "")}


class WriteOnlyInput(forms.TextInput):
    def format_value(self, value: Any) -> None:
        return None


class AddressesField(forms.CharField):
    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        return re.findall(r"[^\s,;]+", super().clean(value))


class ChannelForm(Form):
    """It has the fields of one kind. `channel` is None for a new one."""

    display_name = forms.CharField(label="Name", max_length=200)

    fault_fields = {"name": "display_name"}

    def __init__(self, *args: Any, kind: str, channel: Channel | None, **options: Any) -> None:
        super().__init__(*args, **options)
        self.kind = kind
        for name, key in KINDS[kind].keys.items():
            field_class: Callable[..., forms.Field] = AddressesField if name == "to" else forms.CharField
            if key.choices:
                field_class = partial(forms.TypedChoiceField, choices=key.choices, empty_value=None)
            field = self.fields[name] = field_class(label=key.label, help_text=key.help, required=False)
            if name not in SECRET_KEYS:
                continue
            saved = bool(channel and getattr(channel, name))
            placeholder = "Saved. Leave empty to keep it." if saved else ""
            if self.data.get(name):
                placeholder = "Enter it again: a secret is never sent back."
            field.widget = WriteOnlyInput({"autocomplete": "off", "spellcheck": "false", "placeholder": placeholder})
            if saved and not key.required:
                self.fields[f"remove_{name}"] = _switch(f"Remove the saved {key.label.lower()}")
        self.fields["description"] = TextField(required=False)
        self.fields["default_on_failure"] = _switch(
            "Default failure channel", "It is told of every job in the project that names no failure channel."
        )

    def document(self) -> dict[str, Any]:
        document = self.cleaned_data | {"kind": self.kind}
        for name in SECRET_KEYS:
            remove = document.pop(f"remove_{name}", False)
            document[name] = document.get(name) or ("" if remove else None)
        return document
