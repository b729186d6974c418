from __future__ import annotations

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from transformations.pipelines.fields import Config, LogstoreToRead, Text, has_macro, refuse
from transformations.pipelines.stage import Postponed, Source
from transformations.pipelines.stages.spl import text_schema

if TYPE_CHECKING:
    from transformations.pipelines.context import Configurer, RunContext
    from transformations.pipelines.rows import Rows


def instant(text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(
            f"`{text[:80]}` is not a time. Write it like `2027-03-01` or `2027-03-01T02:30:00Z`."
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _checked_instant(text: str) -> str:
    if not has_macro(text):
        instant(text)
    return text


Instant = Annotated[Text, AfterValidator(_checked_instant)]


class ReadLogstoreConfig(Config):
    logstore: LogstoreToRead = Field(title="Logstore", description="Its name, or `project/name` for another project's.")
    from_time: Instant | None = Field(
        None,
        title="From",
        description="The earliest `__time__`, in ISO 8601; UTC unless it has an offset.",
        examples=["${period_start(-1)}", "${midnight(-1d)}"],
    )
    to_time: Instant | None = Field(
        None, title="To", description="The first `__time__` left out.", examples=["${period_start}", "${midnight}"]
    )
    incremental: bool = Field(
        False, title="Only new events", description="Read only what was received since the last successful run."
    )
    fields: list[Text] = Field(
        [],
        title="Fields",
        description="The columns, after the two time fields. Without these, they are found when the job runs.",
    )

    @model_validator(mode="after")
    def range_or_new(self) -> Self:
        if self.incremental and (self.from_time or self.to_time):
            refuse(
                "incremental", "Read either a time range or only new events: together they would skip some for good."
            )
        return self


class ReadLogstore(Source[ReadLogstoreConfig]):
    """Reads a Logstore's events as they were when the run started. Every field is text, except the two time fields."""

    type_name = "read_logstore"
    label = "Read Logstore"
    check_needs_engine = False

    @property
    def keeps_position(self) -> bool:
        return self.config.incremental

    def configure_pipeline(self, configurer: Configurer) -> None:
        from transformations.pipelines.event_columns import TIME_FIELDS

        if not (fields := configurer.with_defaults(self.config).fields):
            raise Postponed("Its columns are known only when it runs. List its fields to have them now.")
        configurer.set_output_schema(text_schema([*TIME_FIELDS, *fields]))

    def read(self, context: RunContext) -> Rows:
        from transformations.pipelines.events import write_events

        supply = context.supplies.logstores[self.name]
        if self.config.incremental:
            if isinstance(context.position, dict) and context.position.get("logstore") != supply.position["logstore"]:
                context.start_over("it read something else before")
            context.new_position = supply.position
        return context.load(write_events(supply, context.new_folder(), context.limit))
