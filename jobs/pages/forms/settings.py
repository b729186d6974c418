"""Create Job, which is also a job's Settings."""

import json
from typing import Any

from django import forms

from jobs.definitions.documents import PRESETS, Schedule, Settings, TriggerBy, Workflow
from jobs.definitions.models import Job, JobType
from jobs.definitions.wait_queries import QUERY_KINDS
from jobsite.core.access.models import Project, Role, User
from jobsite.core.alerts.forms import AlertsForm
from jobsite.core.faults import Fault
from jobsite.core.web.forms import TextField
from jobsite.core.web.job_forms import NamesField, SavingForm, offer, references
from jobsite.core.web.schedule_picker import SchedulePicker
from jobsite.core.workers.models import NodePool
from transformations.connections.models import Connection

_CONCURRENCY = {
    "allow": "Allow: run in parallel with earlier runs that are still going",
    "forbid": "Forbid: one run at a time, and later ones wait their turn",
    "replace": "Replace: end the ongoing run when a new one starts",
}
_WAITS = {"nothing": "Nothing", "query": "A row from a query", "approval": "An approval"}
_WAIT_KEYS = {
    "query": ("sql", "connection", "poll_seconds", "timeout_seconds"),
    "approval": ("approval", "timeout_seconds"),
}
_APPROVERS = {"owner": "Owners", "editor": "Editors and owners", "operator": "Operators, editors and owners"}
_CATCH_UP = {"latest": "Run the latest one", "all": "Run them all", "skip": "Skip them"}


class SecondsField(forms.FloatField):
    def prepare_value(self, value: Any) -> Any:
        return int(value) if isinstance(value, float) and value.is_integer() else value


class JobForm(SavingForm):
    display_name = forms.CharField(label="Job Name")
    description = TextField(label="Description (Optional)", required=False)
    type = forms.ChoiceField(
        label="Job Type",
        choices=JobType.choices,
        help_text="A Spark Job is drawn on a canvas and needs no code. The others run code that you write.",
    )
    node_pool = forms.ChoiceField(label="Node Pool")
    is_scheduled = forms.BooleanField(label="Is Scheduled?", required=False)
    schedule__catch_up = forms.ChoiceField(
        label="Missed ticks",
        choices=_CATCH_UP,
        initial=Schedule.model_fields["catch_up"].default,
        help_text="Times that passed while Jobsite was down.",
    )
    schedule__concurrency = forms.ChoiceField(
        label="When a run is due and another has not ended",
        choices=_CONCURRENCY,
        initial=Schedule.model_fields["concurrency"].default,
        widget=forms.RadioSelect,
    )
    concurrency = forms.ChoiceField(
        label="When a run starts and another has not ended",
        choices=_CONCURRENCY,
        required=False,
        widget=forms.RadioSelect,
    )
    trigger_by__all = NamesField(
        "All of these jobs", "Choose jobs", "Start once for a period, when each has succeeded for it."
    )
    waits = forms.ChoiceField(label="Each run waits for", choices=_WAITS, required=False, widget=forms.RadioSelect)
    wait_for__connection = forms.ChoiceField(label="Connection", required=False)
    wait_for__sql = TextField(
        label="Query",
        required=False,
        help_text="The run starts once this gives a row. It takes macros such as `${logical_date}`.",
    )
    wait_for__poll_seconds = SecondsField(
        label="Ask every (seconds)", required=False, help_text="By default 2 at first, and up to 60."
    )
    wait_for__approval = forms.ChoiceField(label="Who may approve", choices=_APPROVERS, initial="owner", required=False)
    wait_for__timeout_seconds = SecondsField(
        label="Fail after (seconds)", required=False, help_text="By default a day for a query, a week for a person."
    )
    trigger_by__success = NamesField("Success Job", "Choose jobs", "Start when any one of these succeeds.")
    trigger_by__failure = NamesField(
        "Failure Job", "Choose jobs", "Start when any one of these fails its last attempt."
    )
    resources__preset = forms.ChoiceField(
        label="Resource allocation",
        choices=[(preset, preset.title()) for preset in PRESETS],
        widget=forms.RadioSelect({"data-presets": json.dumps(PRESETS)}),
    )
    resources__driver__cores = forms.IntegerField(label="Driver cores")
    resources__driver__memory_mb = forms.IntegerField(label="Driver memory (MB)")
    resources__executor__cores = forms.IntegerField(label="Executor cores")
    resources__executor__memory_mb = forms.IntegerField(label="Executor memory (MB)")
    resources__executor__instances = forms.IntegerField(label="Executor instances")
    priority = forms.IntegerField(
        label="Priority",
        required=False,
        help_text="From -100 to 100. Among this project's jobs, the highest goes first.",
    )
    retries = forms.IntegerField(label="Retries")
    retry_delay_seconds = SecondsField(label="Retry delay (seconds)")
    timeout_seconds = SecondsField(label="Timeout (seconds)", required=False, help_text="Of each attempt.")

    fault_fields = {"name": "display_name", "wait_for": "waits"}

    def __init__(
        self, *, initial: dict[str, Any], user: User, project: Project, job: Job | None, **options: Any
    ) -> None:
        condition = initial.get("wait_for") or {}
        shown = {
            "is_scheduled": bool(initial["schedule"]),
            "concurrency": initial.get("concurrency", "allow"),
            "priority": initial.get("priority", 0),
            "waits": "approval" if condition.get("approval") else "query" if condition else "nothing",
            "wait_for": {key: value for key, value in condition.items() if value is not None},
        }
        super().__init__(initial=initial | shown, **options)
        self.job = job
        data = options.get("data")
        self.picker = SchedulePicker(data, saved=initial["schedule"], needed=bool(self["is_scheduled"].value()))
        self.alerts = AlertsForm(
            data, user=user, project=project, settings=job.settings.alerts if job else None, prefix="alerts"
        )
        offer(self["node_pool"], NodePool.granted_to(project).values_list("name", flat=True))
        names = [name for name in references(Job, user, project) if not job or name != job.name]
        for key in TriggerBy.model_fields:
            self.initial.setdefault(f"trigger_by__{key}", [])
            offer(self[f"trigger_by__{key}"], names)
        databases = Connection.objects.permitted(user, Role.EDITOR).filter(project=project, service__in=QUERY_KINDS)
        offer(self["wait_for__connection"], databases.order_by("name").values_list("name", flat=True))
        if job:
            self.initial["display_name"] = str(job)
            self.fields["display_name"].required = False
            self.fields["display_name"].help_text = f"Its name in addresses and the API stays `{job.name}`."
            self.fields["type"].help_text = "Another type makes the job a draft, until its workflow is saved again."

    @property
    def inner_forms(self) -> list[forms.Form]:
        return [self.picker, self.alerts]

    def clean(self) -> None:
        super().clean()
        if not (self.picker.is_valid() and self.alerts.is_valid()):
            self.add_error(None, "Correct what is marked below.")

    def add_fault(self, fault: Fault) -> None:
        if (fault.field or "").startswith("alerts."):
            self.alerts.add_fault(fault)
            fault = Fault("Correct what is marked under Alerts.")
        super().add_fault(fault)

    def document(self, workflow: dict[str, Any]) -> dict[str, Any]:
        typed = self.nested_data
        settings = {key: value for key, value in typed.items() if key in Settings.model_fields}
        if self.job and settings["display_name"] == str(self.job):
            settings["display_name"] = self.job.display_name
        settings["schedule"] = typed["schedule"] | self.picker.document() if typed["is_scheduled"] else None
        settings["concurrency"] = None if typed["is_scheduled"] else typed["concurrency"] or None
        keys = _WAIT_KEYS.get(typed["waits"], ())
        settings["wait_for"] = {key: typed["wait_for"][key] or None for key in keys} or None
        settings["priority"] = typed["priority"] or 0
        settings["alerts"] = self.alerts.document()
        return settings | _retyped(workflow, typed["type"]) | {"version": typed["version"]}


def _retyped(workflow: dict[str, Any], job_type: str) -> dict[str, Any]:
    """A draft of that type, with what the two types have in common."""
    if workflow.get("type") == job_type:
        return workflow
    kept = (
        {"params", "for_each"}
        if JobType.SPARK in (job_type, workflow.get("type"))
        else Workflow.model_fields.keys() - {"interpreter"}
    )
    return {key: value for key, value in workflow.items() if key in kept} | {"type": job_type, "draft": True}
