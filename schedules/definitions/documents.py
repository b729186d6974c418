"""A schedule as the API, the forms and the history speak of it."""

import unicodedata
from collections.abc import Iterator
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, model_validator

from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.cron import CronExpression, TimeZone
from jobsite.core.documents import MAIN, Description, DisplayName, Document, Name, Part, Reference
from jobsite.core.events.models import Kind
from jobsite.core.faults import Invalid
from transformations.pipelines.paths import check_inside


class Selection(NamedTuple):
    """A build document, with ids for its names."""

    type: str
    targets: list[int]
    jobs: list[int]
    inputs: list[int]
    excluded: list[int]


BuildType = Literal["single", "full", "connecting"]
MAX_SELECTED = 5000


class BuildDocument(Part):
    type: BuildType = "single"
    targets: list[Reference] = Field([], max_length=MAX_SELECTED, description="Datasets.")
    jobs: list[Reference] = Field([], max_length=MAX_SELECTED, description="Targets that are jobs.")
    inputs: list[Reference] = Field([], max_length=MAX_SELECTED, description="Where a connecting build starts.")
    excluded: list[Reference] = Field([], max_length=MAX_SELECTED, description="The walk stops at these datasets.")
    force: bool = Field(False, description="Build what is fresh too.")
    abort_on_failure: bool = Field(False, description="A failure cancels all other jobs, not only its dependents.")
    recent: int = Field(0, ge=0, le=1000, description="Also build whichever of the last so many periods are not fresh.")
    parallel: int = Field(4, ge=1, le=100, description="How many periods of one job are built at once.")

    @model_validator(mode="after")
    def _has_inputs_only_to_connect(self) -> Self:
        if self.inputs and self.type != "connecting":
            raise ValueError("Only a connecting build has `inputs`. To stop a full build at a dataset, exclude it.")
        return self

    def require_complete(self) -> None:
        """A build that is still being put together can be planned, but neither saved nor started."""
        if not (self.targets or self.jobs):
            raise Invalid("Choose at least one target.", "build.targets")
        if self.type == "connecting" and not self.inputs:
            raise Invalid("A connecting build needs at least one input.", "build.inputs")


MAX_CONDITIONS = 100
MAX_DEPTH = 10
_FORMS = ("all", "any", "cron", *Kind.values)


def _checked_pattern(pattern: str) -> str:
    pattern = pattern.removesuffix("/")
    try:
        check_inside(pattern)
    except Invalid as refusal:
        raise ValueError(str(refusal)) from None
    return unicodedata.normalize("NFC", pattern)


Pattern = Annotated[str, Field(max_length=1000), AfterValidator(_checked_pattern)]


class TriggerDocument(Part):
    """One condition, or `all` or `any` of several."""

    all: list["TriggerDocument"] | None = Field(None, min_length=1, max_length=MAX_CONDITIONS)
    any: list["TriggerDocument"] | None = Field(None, min_length=1, max_length=MAX_CONDITIONS)
    cron: CronExpression | None = None
    timezone: TimeZone | None = Field(None, description="Of `cron`; by default UTC.")
    wait_for_late_events: bool | None = Field(None, description="The time stays satisfied until the schedule runs.")
    dataset_updated: Reference | None = None
    job_succeeded: Reference | None = None
    job_failed: Reference | None = None
    logic_changed: Reference | None = Field(None, description="A job.")
    schedule_succeeded: Reference | None = None
    schedule_failed: Reference | None = None
    file_arrived: Pattern | None = Field(None, description="A file, folder or glob of the project or `connection`.")
    connection: Name | None = Field(None, description="The folder or S3 connection that `file_arrived` watches.")

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if sum(getattr(self, form) is not None for form in _FORMS) != 1:
            raise ValueError(f"Give exactly one of `{'`, `'.join(_FORMS)}`. Join several with `all` or `any`.")
        for key, form in (("timezone", "cron"), ("wait_for_late_events", "cron"), ("connection", "file_arrived")):
            if getattr(self, key) and self.form != form:
                raise ValueError(f"`{key}` belongs to `{form}`.")
        if self._depth() > MAX_DEPTH or len(list(self.conditions())) > MAX_CONDITIONS:
            raise ValueError(f"A trigger may have {MAX_CONDITIONS} conditions, nested {MAX_DEPTH} deep.")
        self.timezone = self.zone if self.cron else None
        self.wait_for_late_events = self.wait_for_late_events or None
        return self

    @property
    def form(self) -> str:
        return next(form for form in _FORMS if getattr(self, form) is not None)

    @property
    def subject(self) -> str:
        """A condition's expression, name or path."""
        return getattr(self, self.form)

    @property
    def zone(self) -> str:
        return self.timezone or "UTC"

    @property
    def parts(self) -> list["TriggerDocument"]:
        return self.all or self.any or []

    @property
    def key(self) -> str:
        """The same for conditions that mean the same."""
        return " ".join(f"{key}={value}" for key, value in self.as_json().items())

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)

    def conditions(self, field: str = "trigger") -> Iterator[tuple[str, "TriggerDocument"]]:
        """Each with its place in the document."""
        if not self.parts:
            yield f"{field}.{self.form}", self
        for index, part in enumerate(self.parts):
            yield from part.conditions(f"{field}.{self.form}.{index}")

    def _depth(self) -> int:
        return 1 + max((part._depth() for part in self.parts), default=0)


class ScheduleDocument(Document):
    read_only = Document.read_only | {"paused", "next_tick", "saved_by", "last_outcome", "last_build_status"}

    display_name: DisplayName = ""
    description: Description = ""
    branch: Name = MAIN
    build: BuildDocument
    trigger: TriggerDocument | None = Field(None, description="Left out, it runs only by hand.")
    alerts: AlertSettings = AlertSettings()
    version: int | None = Field(None, description="If given, the save is refused unless this is the current one.")

    @property
    def conditions(self) -> list[tuple[str, TriggerDocument]]:
        return list(self.trigger.conditions()) if self.trigger else []

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"version"}) | {"trigger": self.trigger and self.trigger.as_json()}
