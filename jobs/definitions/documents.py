"""A job as the API, the forms and the history speak of it."""

import json
import re
from collections.abc import Iterable
from operator import not_
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.cron import AS_STORED, CronExpression, TimeZone
from jobsite.core.documents import NAME_PATTERN, Description, DisplayName, Document, Name, Part, Reference
from jobsite.core.workers.models import DEFAULT_POOL
from transformations.pipelines.graph import MOST_STAGES
from transformations.pipelines.merges import DatasetWrite
from transformations.pipelines.partitions import DatasetPart
from transformations.pipelines.protocol import ShownTypes, StageDocument
from transformations.pipelines.stages.logstores import ReadLogstoreConfig

PARAM_NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
MAX_PARAMS_BYTES = 64 * 1024
MAX_CODE_CHARACTERS = 1_000_000
# Of a parameter or a stage's settings. With the levels around it, an export stays within what `jobsite apply` reads.
DEEPEST_VALUE = 32
YEAR_SECONDS = 366 * 24 * 3600
MOST_ITEMS = 10_000
DAY_SECONDS = 24 * 3600
STRICT_BASH = "bash -e -o pipefail"

JobTypeName = Literal["spark", "pyspark", "python", "script"]
Engine = Literal["embedded", "spark"]
Concurrency = Literal["allow", "forbid", "replace"]
Preset = Literal["low", "medium", "high"]


def _check_depth(values: Iterable[Any], what: str) -> None:
    for _ in range(DEEPEST_VALUE + 1):
        nested = [value for value in values if isinstance(value, dict | list)]
        if not nested:
            return
        values = [item for value in nested for item in (value.values() if isinstance(value, dict) else value)]
    raise ValueError(f"{what} may be nested at most {DEEPEST_VALUE} deep.")


def _shallow_params(params: Any) -> Any:
    _check_depth(params.values() if isinstance(params, dict) else [], "A parameter")
    return params


def _bounded_stages(stages: Any) -> Any:
    """Those of a draft too, which is otherwise not checked."""
    if isinstance(stages, list) and len(stages) > MOST_STAGES:
        raise ValueError(f"A pipeline may have at most {MOST_STAGES} stages. Split it into several jobs.")
    return stages


def _shallow_stage(stage: StageDocument) -> StageDocument:
    _check_depth(stage.config.values(), "A stage's setting")
    return stage


def _checked_params(params: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name in params:
        if not re.fullmatch(PARAM_NAME, name):
            rule = "Use up to 64 of the letters A to Z, digits, `_` and `-`, starting with a letter or `_`."
            raise ValueError(f"`{name[:80]}` cannot be a parameter's name. {rule}")
    try:
        encoded = json.dumps(params, ensure_ascii=False, allow_nan=False).encode()
    except ValueError:
        raise ValueError("A parameter's number must be finite, and its text valid Unicode.") from None
    if rb"\u0000" in encoded.replace(rb"\\", b""):
        raise ValueError("A parameter cannot contain a NUL character.")
    if len(encoded) > MAX_PARAMS_BYTES:
        raise ValueError(f"Parameters may take {MAX_PARAMS_BYTES // 1024} KB in all. Put more in a dataset.")
    return params


Params = Annotated[dict[str, JsonValue], BeforeValidator(_shallow_params), AfterValidator(_checked_params)]
Stages = Annotated[list[Annotated[StageDocument, AfterValidator(_shallow_stage)]], BeforeValidator(_bounded_stages)]


class Schedule(Part):
    cron: CronExpression
    timezone: TimeZone = "UTC"
    concurrency: Concurrency = "forbid"
    catch_up: Literal["skip", "latest", "all"] = "latest"


class TriggerBy(Part):
    success: list[Reference] = Field([], max_length=100)
    failure: list[Reference] = Field([], max_length=100)
    all: list[Reference] = Field(
        [], max_length=100, exclude_if=not_, description="Once per period, when each of these has succeeded for it."
    )

    @model_validator(mode="after")
    def _one_way_each(self) -> Self:
        if both := sorted({*self.all} & {*self.success}):
            raise ValueError(f"`{both[0]}` is under both `success` and `all`. Keep it under one.")
        return self


class WaitFor(Part):
    """Holds each run in the queue, with no slot. Give `sql` and `connection`, or `approval`."""

    sql: str | None = Field(None, max_length=20_000, description="Until this gives a row. It may hold macros.")
    connection: Name | None = None
    poll_seconds: float | None = Field(None, ge=1, le=DAY_SECONDS, description="By default 2 at first, and up to 60.")
    approval: Literal["operator", "editor", "owner"] | None = Field(None, description="Until such a person approves.")
    timeout_seconds: float | None = Field(
        None,
        gt=0,
        le=YEAR_SECONDS,
        description="Then the run fails. By default a day for a query, a week for a person.",
    )

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        is_query = bool(self.sql and self.connection) and not self.approval
        if not is_query and (not self.approval or self.sql or self.connection or self.poll_seconds):
            raise ValueError("Give `sql` and `connection`, or else `approval`.")
        return self

    @property
    def seconds(self) -> float:
        return self.timeout_seconds or DAY_SECONDS * (7 if self.approval else 1)


def _checked_items(items: Any, info: ValidationInfo) -> Any:
    # Checking thousands again for each child would take longer than many children run.
    if info.context == AS_STORED:
        return items
    if isinstance(items, list):
        if len(items) > MOST_ITEMS:
            raise ValueError(f"There are {len(items):,} items, and a run can fan out to {MOST_ITEMS:,}.")
        for item in items:
            _checked_params(_shallow_params({"item": item}))
    elif not (
        isinstance(items, str) and re.fullmatch(rf"upstream\.({NAME_PATTERN}/)?{NAME_PATTERN}(\.[\w-]+)*", items)
    ):
        raise ValueError("Give a list, or `upstream.JOB` for the list that a job returns.")
    return items


class ForEach(Part):
    items: Annotated[list[JsonValue] | str, BeforeValidator(_checked_items)] = Field(
        description="A list; or `upstream.JOB`, that job's result; or `upstream.JOB.KEY`, a part of it."
    )
    param: str = Field("item", pattern=f"^{PARAM_NAME}$", description="The parameter that gets the item.")
    parallel: int = Field(4, ge=1, le=1000, description="How many children run at once.")

    @property
    def source(self) -> str:
        """The job whose result has the items, if any."""
        return self.items.split(".")[1] if isinstance(self.items, str) else ""

    @property
    def keys(self) -> list[str]:
        return self.items.split(".")[2:] if isinstance(self.items, str) else []


class Driver(Part):
    cores: int = Field(ge=1, le=1024)
    memory_mb: int = Field(ge=32, le=16_000_000)


class Executor(Driver):
    instances: int = Field(ge=1, le=100)


PRESETS: dict[str, dict[str, dict[str, int]]] = {
    "low": {"driver": {"cores": 1, "memory_mb": 1024}, "executor": {"cores": 1, "memory_mb": 1024, "instances": 1}},
    "medium": {"driver": {"cores": 2, "memory_mb": 2048}, "executor": {"cores": 2, "memory_mb": 2048, "instances": 1}},
    "high": {"driver": {"cores": 4, "memory_mb": 4096}, "executor": {"cores": 4, "memory_mb": 4096, "instances": 2}},
}


class Resources(Part):
    """The preset fills in whatever is left out. Python and script jobs have only a driver."""

    preset: Preset = "low"
    driver: Driver = Driver(**PRESETS["low"]["driver"])
    executor: Executor = Executor(**PRESETS["low"]["executor"])

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        filled = dict(data)
        for part, values in PRESETS.get(str(data.get("preset", "low")), {}).items():
            if isinstance(given := data.get(part, {}), dict):
                filled[part] = values | given
        return filled


class Settings(Part):
    """What belongs to the job, whatever the branch."""

    display_name: DisplayName = ""
    description: Description = ""
    node_pool: Name = DEFAULT_POOL
    schedule: Schedule | None = None
    concurrency: Concurrency | None = Field(
        None, exclude_if=not_, description="With a schedule, it sets the schedule's. With neither, runs may overlap."
    )
    trigger_by: TriggerBy = TriggerBy()
    wait_for: WaitFor | None = Field(None, exclude_if=not_)
    priority: int = Field(
        0, ge=-100, le=100, exclude_if=not_, description="Among its project's jobs, the highest gets a free slot first."
    )
    resources: Resources = Resources()
    alerts: AlertSettings = AlertSettings()
    retries: int = Field(0, ge=0, le=100)
    retry_delay_seconds: float = Field(60, ge=0, le=YEAR_SECONDS)
    timeout_seconds: float | None = Field(None, gt=0, le=YEAR_SECONDS, description="Of each attempt.")

    @model_validator(mode="after")
    def _keep_one_policy(self) -> Self:
        """In one place, so that a document that is read, changed and saved again cannot contradict itself."""
        if self.schedule and self.concurrency:
            self.schedule = self.schedule.model_copy(update={"concurrency": self.concurrency})
        if self.schedule or self.concurrency == "allow":
            self.concurrency = None
        return self

    @property
    def policy(self) -> Concurrency:
        return self.schedule.concurrency if self.schedule else self.concurrency or "allow"


class Git(Part):
    url: str = Field(max_length=2000)
    ref: str = Field("", max_length=250, description="A branch, tag or commit; empty is the default branch.")
    path: str = Field("", max_length=1000, description="The file to run. Without one, `code` runs in the checkout.")
    secret: str | None = Field(None, description="Holds a token, `user:password`, or an SSH private key.")


class Dbt(Part):
    """Runs `dbt build` in the job's repository."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    connection: Name = Field(description="To PostgreSQL. The profile is written from it.")
    select: str = Field("", max_length=2000, description="As for `dbt build --select`; by default everything.")
    exclude: str = Field("", max_length=2000)
    target_schema: str = Field("public", alias="schema", pattern=r"^[A-Za-z_]\w{0,39}$", description="For its models.")
    folder: str = Field("", max_length=1000, description="That of `dbt_project.yml`, from the repository's root.")
    threads: int = Field(4, ge=1, le=64)


class Input(DatasetPart):
    dataset: Reference


class Output(DatasetWrite):
    dataset: Reference
    partition: str | None = Field(None, max_length=200, description="The key; by default the logical date.")
    latest_only: bool = Field(
        False, exclude_if=not_, description="A snapshot of only the last run's new rows is meant."
    )


# A name alone stands for all its events.
LogstoreInput = Annotated[
    ReadLogstoreConfig, BeforeValidator(lambda given: {"logstore": given} if isinstance(given, str) else given)
]


class Workflow(Part):
    """What a version holds. Each branch has its own."""

    type: JobTypeName
    draft: bool = Field(False, description="Keep the workflow unchecked. A draft does not run.")
    params: Params = Field({}, description="Defaults; a run may override only these.")
    for_each: ForEach | None = Field(None, exclude_if=not_, description="Run once for each item, as child runs.")
    secrets: list[str] = Field([], max_length=100)
    connections: list[Name] = Field([], max_length=100)
    inputs: list[Reference | Input] = Field([], max_length=500)
    logstores: list[LogstoreInput] = Field([], max_length=100)
    outputs: list[Reference | Output] = Field([], max_length=500)
    pure: bool = Field(False, description="The code depends only on its inputs and parameters.")
    engine: Engine = "embedded"
    requirements: list[Annotated[str, Field(max_length=2000)]] = Field([], max_length=1000)
    interpreter: str = Field(
        default_factory=lambda known: STRICT_BASH if known.get("type") == "script" else "bash",
        max_length=500,
        description=f"A script's; by default `{STRICT_BASH}`, which stops at a failure.",
    )
    arguments: str = Field("", max_length=10_000, description="A command line's arguments, which may hold macros.")
    code: str | None = Field(None, max_length=MAX_CODE_CHARACTERS)
    git: Git | None = None
    dbt: Dbt | None = Field(None, exclude_if=not_, description="A script job's, in place of code.")
    stages: Stages = []
    _shown_types: ShownTypes | None = PrivateAttr(None)
    _written_types: ShownTypes = PrivateAttr(default_factory=dict)

    @model_validator(mode="wrap")
    @classmethod
    def _pin_port_faults(cls, data: Any, validate: Any) -> Self:
        """Check each port as the one form that it has, or a fault would be reported once for each of the two."""
        if isinstance(data, dict):
            _Ports.model_validate({key: _spelled_out(data[key]) for key in ("inputs", "outputs") if key in data})
        return validate(data)

    @model_validator(mode="after")
    def _declare_the_item(self) -> Self:
        """Checks and development runs use its default."""
        if self.for_each and self.for_each.param not in self.params:
            items = self.for_each.items
            self.params = self.params | {
                self.for_each.param: items[0] if isinstance(items, list) and items else "example"
            }
        return self

    def settable_params(self, mode: str) -> dict[str, Any]:
        """In production each child gets its item. A development run tries one."""
        item = self.for_each.param if self.for_each and mode != "development" else None
        return {name: value for name, value in self.params.items() if name != item}

    @property
    def shown_types(self) -> ShownTypes | None:
        """What its check found, on the way to being saved."""
        return self._shown_types

    @property
    def written_types(self) -> ShownTypes:
        """Likewise by sink, where they are known."""
        return self._written_types

    def note_types(self, types: ShownTypes) -> None:
        self._shown_types = types

    @property
    def unremarkable(self) -> set[str]:
        """Beside `exclude_defaults`, which does not know a default that depends on the type."""
        return {"interpreter"} if self.interpreter == "bash" else set()

    def workflow_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(Workflow.model_fields))

    @property
    def input_ports(self) -> list[Input]:
        return [Input(dataset=port) if isinstance(port, str) else port for port in self.inputs]

    @property
    def output_ports(self) -> list[Output]:
        return [Output(dataset=port) if isinstance(port, str) else port for port in self.outputs]


class _Ports(Part):
    inputs: list[Input] = []
    outputs: list[Output] = []


def _spelled_out(ports: Any) -> Any:
    return (
        [{"dataset": port} if isinstance(port, str) else port for port in ports] if isinstance(ports, list) else ports
    )


class JobDocument(Workflow, Settings):
    read_only = Document.read_only | {"branch", "runs_as", "next_tick", "schedule_error", "warnings"}

    active: bool | None = Field(None, description="False when created; left out, it keeps its value.")
    version: int | None = Field(None, description="If given, the save is refused unless this is the current one.")

    def settings_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include=set(Settings.model_fields))
