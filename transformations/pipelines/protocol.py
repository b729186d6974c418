"""What the platform gives a pipeline's process, and what it gets back."""

import json
import zlib
from pathlib import Path
from typing import Any

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, JsonValue, field_serializer, field_validator

from jobsite.core.faults import Fault
from transformations.checks import Examination, Look
from transformations.engines.settings import EngineName, EngineSettings

PRELOAD = "transformations.pipelines.preload"
PREVIEW_ROWS = 100

VALIDATE = "transformations.pipelines.validation:validate"
RUN = "transformations.pipelines.runner:run"
WRITE_EVENTS = "transformations.pipelines.events:write_events_for_code"
ALL_PROVEN = "Everything in it is proven to give Apache Spark's answer"
TABLE_MAY_FOLLOW = "Its table must be there by the time that it runs."
CHOSEN = "The job's engine is Apache Spark"
CONFIRM = 'If that is meant, start the job by hand and confirm, as with `"confirm": true`.'
LARGEST_POSITIONS = 64 * 2**20
# By source, and by column in lower case: the types that the editor showed.
ShownTypes = dict[str, dict[str, str]]
# Stands there for all the amounts of a source that was saved when those were read as text.
ALL_AMOUNTS = "*"


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Position(Message):
    x: float
    y: float


class StageDocument(Message):
    """One stage as it is saved. Its content is checked by `needs` and `validate`, so that a draft can be kept."""

    name: str = Field(description="Unique in the pipeline; SQL stages know their inputs by it.")
    type: str
    inputs: list[str] = Field([], description="Stage names; `<stage>.errors` is that stage's error output.")
    config: dict[str, Any] = {}
    position: Position | None = Field(None, description="Where the editor draws it.")


class Column(Message):
    name: str
    type: str


class DatasetSupply(Message):
    folder: Path | None = Field(None, description="Holds the `*.parquet` to read. Validation can do without.")
    columns: list[Column] | None = Field(None, description="The schema; None until the first transaction.")


class FileSupply(Message):
    folder: Path | None = Field(None, description="Holds the files under their project paths.")
    versions: dict[str, str | int] = Field({}, description="The version id of each file there, by project path.")
    modified: dict[str, float] = Field({}, description="When each was last written, in seconds since 1970.")


class LogstoreSupply(Message):
    parts: list[tuple[Path, int, int]] = Field(description="A file of events, how many to skip, and how many to read.")
    recent: list[Path] = Field(description="Files of the latest events, whatever their time.")
    first_second: int
    last_second: int
    fields: list[str]
    missed: int = Field(description="New events that expired unread.")
    position: dict[str, JsonValue] = Field(description="Where the next run goes on.")


class Supplies(Message):
    """What `needs` asked for. Whatever does not exist is left out, and becomes a fault of the stage that names it."""

    datasets: dict[str, DatasetSupply] = {}
    partitions: dict[str, DatasetSupply] = Field({}, description="By stage, for those that read only some.")
    logstores: dict[str, LogstoreSupply] = Field({}, description="By stage. Validation needs none.")
    files: FileSupply = FileSupply()
    connections: dict[str, dict[str, JsonValue]] = {}
    secrets: dict[str, str] = Field({}, description="Validation needs none.")
    positions: dict[str, JsonValue] = Field({}, description="By stage, as the last successful run reported them.")
    replaced_positions: dict[str, JsonValue] = Field(
        {}, description="Of sources whose rows are about to be replaced unconfirmed: they must still have them."
    )
    text_columns: dict[str, list[str]] = Field({}, description="By source, those whose amounts keep their spelling.")
    examinations: dict[str, Examination] = Field({}, description="By sink, the checks of the table that it loads.")

    def is_held_as_text(self, stage: str, column: str) -> bool:
        return not {column.lower(), ALL_AMOUNTS}.isdisjoint(self.text_columns.get(stage, ()))


class CatchUp(Message):
    """For a run that gives some sinks everything, and others only what is new in the same sources."""

    sinks: list[str] = Field(description="Those that get everything.")
    datasets: dict[str, DatasetSupply] = Field({}, description="In full, as of the same transactions.")
    logstores: dict[str, LogstoreSupply] = Field({}, description="In full, up to the same events.")


class ValidateRequest(Message):
    stages: list[StageDocument]
    params: dict[str, JsonValue] = Field({}, description="The job's parameters, with their defaults.")
    supplies: Supplies = Supplies()
    sources_may_follow: bool = Field(False, description="A file or table that is not there yet is no fault.")
    awaited_stages: list[str] = Field([], description="Nor is it for these, as another job makes their tables.")
    scratch: Path | None = None


class Detection(Message):
    """What a file source found out about its files."""

    detected: dict[str, JsonValue]
    notes: list[str]
    preview: list[dict[str, JsonValue]]


class Validation(Message):
    schemas: dict[str, list[Column]] = Field({}, description="By stage, and by `<stage>.errors` if connected.")
    errors: list[Fault] = []
    postponed: dict[str, str] = Field({}, description="By stage, why some checks have to wait for a run.")
    detections: dict[str, Detection] = {}
    offers: dict[str, dict[str, list[str]]] = Field({}, description="By stage and setting, values to choose from.")
    datasets: list[str] = Field([], description="Registered by the stages, to be created when the job is saved.")
    engine_used: EngineName = Field("sail", description="The engine that a run would use.")
    engine_reason: str = Field(ALL_PROVEN, description="Why.")
    awaits_spark: bool = Field(False, description="Some checks are postponed because only Apache Spark can make them.")

    def types_of(self, stage: str) -> dict[str, str]:
        """Not of a file's columns in which no value was seen, as those are text only for want of a better guess."""
        found = self.detections.get(stage)
        return {
            column.name.lower(): column.type
            for column in self.schemas.get(stage, [])
            if not found or column.type != "string" or any(row.get(column.name) for row in found.preview)
        }


class RunRequest(Message):
    stages: list[StageDocument]
    params: dict[str, JsonValue] = {}
    logical_time: AwareDatetime
    timezone: str = "UTC"
    period: str = Field("", description="Its key; by default the logical date.")
    start_before: AwareDatetime | None = Field(None, description="Of the period before; by default the day before.")
    given: dict[str, Any] | None = Field(None, description="State, upstream and run. They also lie in `scratch`.")
    supplies: Supplies = Supplies()
    shown_types: ShownTypes = {}
    catch_up: CatchUp | None = None
    newcomers: list[str] = Field([], description="Sinks that may append only to a target that has no rows.")
    continued: list[str] = Field([], description="Sinks that get only what is new, so that their tables must be there.")
    outputs: dict[str, Path] = Field({}, description="An empty folder for each dataset written.")
    files_output: Path | None = Field(None, description="Receives new project files, under their project paths.")
    scratch: Path
    engine: EngineSettings = EngineSettings()
    development: bool = Field(False, description="Read a sample, report each stage's rows, and write nothing.")
    sample_rows: int = Field(10_000, ge=1, description="How many rows each source gives in development.")
    outside_sinks: bool = Field(True, description="False skips every sink but datasets, project files included.")
    append_marker: Path | None = Field(
        None, description="Created before a write that must not be repeated can take effect."
    )


class StageReport(Message):
    rows_read: int | None = None
    rows_written: int | None = None
    rows_rejected: int | None = None
    skipped: bool = Field(False, description="A sink that this kind of run leaves alone.")
    table: Look | None = Field(
        None, description="Of a sink that loads one. It may hold rows, so it is not stored here."
    )


class Preview(Message):
    columns: list[Column]
    count: int
    rows: list[dict[str, JsonValue]]


class RunReport(Message):
    error: Fault | None = None
    stages: dict[str, StageReport] = {}
    previews: dict[str, Preview] = Field({}, description="In development: by stage, and by `<stage>.errors`.")
    positions: dict[str, JsonValue] = Field({}, description="By stage; commit them with the run's success.")
    start_over: str | None = Field(None, description="Why a source cannot go on from its position. Nothing was done.")
    needs_spark: str | None = Field(
        None,
        description="Why Sail published nothing, and leaves the run to Apache Spark. `error` may have its own.",
    )

    @field_serializer("positions", when_used="json")
    def _as_numbers(self, positions: dict[str, JsonValue]) -> list[int]:
        """The launcher masks a result's text, which would spoil a position that happens to hold a short password."""
        return list(zlib.compress(json.dumps(positions).encode()))

    @field_validator("positions", mode="before")
    @classmethod
    def _from_numbers(cls, given: Any) -> Any:
        if not isinstance(given, list):
            return given
        return json.loads(zlib.decompressobj().decompress(bytes(given), LARGEST_POSITIONS))
