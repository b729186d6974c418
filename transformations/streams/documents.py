"""What users write: a data transformation job."""

import json
from contextlib import suppress
from datetime import UTC
from typing import Annotated, Any

from pydantic import AfterValidator, AwareDatetime, Field, ValidationInfo, field_validator

from jobsite.core.alerts.documents import ChannelNames, Seconds
from jobsite.core.documents import Description, DisplayName, Document, Name, Part, Reference
from jobsite.core.workers.models import DEFAULT_POOL

DEFAULT_SET = "default"
MOST_DESTINATIONS = 20
FAILURE_STRATEGY = "config.sls_output.failure_strategy"
DROP_WHEN_MISSING = json.dumps({"drop_when_not_exists": "true"})
YEARS, WRONG_YEAR = range(1970, 9999), "Choose a year from 1970 to 9998."
STATE = ("status", "error", "pending", "unrouted_result_sets", "saved_by", "lag_seconds", "totals", "failed_events")


def _in_utc(time: AwareDatetime) -> AwareDatetime:
    if time.year not in YEARS:
        raise ValueError(WRONG_YEAR)
    return time.astimezone(UTC)


Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]


class Destination(Part):
    name: Name
    logstore: Name
    project: Name | None = Field(None, description="By default, the job's own.")
    result_sets: list[Annotated[str, Field(max_length=200)]] = Field([DEFAULT_SET], min_length=1, max_length=100)

    @field_validator("result_sets")
    @classmethod
    def _each_once(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(DEFAULT_SET if name == "__UNNAMED__" else name for name in names))

    @property
    def reference(self) -> str:
        return f"{self.project}/{self.logstore}" if self.project else self.logstore


class Settings(Document):
    """The part of a job that takes effect when it starts."""

    source: Reference = Field(description="The Logstore that is read.")
    rule: str
    from_time: Time | None = Field(None, description="By receiving time. Null or 0 is the oldest event.")
    to_time: Time | None = Field(None, description="The first receiving time left out. Null or 0 runs for ever.")
    destinations: list[Destination] = Field(min_length=1, max_length=MOST_DESTINATIONS)
    node_pool: Name = DEFAULT_POOL
    parameters: dict[str, str] = Field(
        {}, description=f"`{FAILURE_STRATEGY}` set to `{DROP_WHEN_MISSING}` skips rows whose tags name no Logstore."
    )

    @field_validator("from_time", "to_time", mode="before")
    @classmethod
    def _zero_is_no_limit(cls, time: Any) -> Any:
        return None if time == 0 else time

    @field_validator("to_time")
    @classmethod
    def _after_the_start(cls, end: Any, others: ValidationInfo) -> Any:
        if end and (start := others.data.get("from_time")) and end <= start:
            raise ValueError("The end time must be after the start time.")
        return end

    @field_validator("destinations")
    @classmethod
    def _named_apart(cls, destinations: list[Destination]) -> list[Destination]:
        names = [destination.name for destination in destinations]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"Two destinations are named `{twice}`.")
        return destinations

    @field_validator("parameters")
    @classmethod
    def _known_parameters(cls, parameters: dict[str, str]) -> dict[str, str]:
        if not parameters:
            return parameters
        with suppress(KeyError, ValueError, RecursionError):
            if len(parameters) == 1 and json.dumps(json.loads(parameters[FAILURE_STRATEGY])) == DROP_WHEN_MISSING:
                return {FAILURE_STRATEGY: DROP_WHEN_MISSING}
        raise ValueError(f"The only parameter is `{FAILURE_STRATEGY}`, with the text `{DROP_WHEN_MISSING}`.")

    @property
    def logstores(self) -> set[str]:
        return {destination.reference for destination in self.destinations}

    @property
    def drops_when_missing(self) -> bool:
        return FAILURE_STRATEGY in self.parameters


class StreamAlerts(Part):
    success: ChannelNames = Field([], description="Channels told when the job reaches its end time.")
    failure: ChannelNames = Field(
        [], description="Told of failure, lag, missed events and recovery. With none, the project's default ones."
    )
    lag_seconds: Seconds | None = Field(900, description="Alert when an event has waited this long. Null: never.")


class StreamDocument(Settings):
    read_only = Document.read_only | set(STATE)

    display_name: DisplayName = ""
    description: Description = ""
    alerts: StreamAlerts = StreamAlerts()
    version: int | None = Field(None, description="If given, the save is refused when the job has changed since.")
