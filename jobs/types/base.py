import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from jobs.definitions.documents import Workflow
from jobsite.core.documents import default_of
from jobsite.core.faults import Fault
from transformations.pipelines.flows import Flows
from transformations.pipelines.needs import Values
from transformations.pipelines.partitions import Keys
from transformations.pipelines.stages.logstores import ReadLogstoreConfig

if TYPE_CHECKING:
    from jobs.definitions.bindings import Bindings
    from jobs.execution.execution import Execution

CHOSEN = "The job's engine is Apache Spark"
_TIME = re.compile(r"logical_(time|date|period)|interval_start|\$\{\s*(midnight|period_start)", re.IGNORECASE)
# The bare logical time is mostly a stamp on the rows.
_PERIOD = re.compile(
    r"logical_(date|period|time\s*\(\s*[^\s)]|time\.(date|strftime))|interval_start"
    r"|\$\{\s*(midnight|period_start)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class Mention:
    """A name in a workflow, and where it stands."""

    name: str
    field: str
    stage: str | None = None

    def fault(self, message: str, hint: str | None = None) -> Fault:
        return Fault(message, self.field, self.stage, hint)


@dataclass(frozen=True, kw_only=True)
class Read(Mention):
    incremental: bool
    keys: Keys | None = None
    """Set if it reads only those partitions."""


@dataclass(frozen=True, kw_only=True)
class Write(Mention):
    mode: str
    partition: str | None
    key_follows_time: bool = False


@dataclass(frozen=True, kw_only=True)
class LogstoreRead(Mention):
    config: ReadLogstoreConfig

    @property
    def key(self) -> str:
        """Of its supply, and of its position."""
        return self.stage or f"Logstore {self.name}"


@dataclass
class Wiring:
    """All that a workflow names, and what it lacks, as far as its document alone tells."""

    reads: list[Read] = field(default_factory=list)
    writes: list[Write] = field(default_factory=list)
    logstores: list[LogstoreRead] = field(default_factory=list)
    secrets: list[Mention] = field(default_factory=list)
    connections: list[Mention] = field(default_factory=list)
    files_read: list[Mention] = field(default_factory=list)
    files_written: list[Mention] = field(default_factory=list)
    flows: Flows = field(default_factory=Flows)
    outside_sinks: list[str] = field(default_factory=list)
    appends_outside: bool = False
    overwrites_outside: bool = False
    pure: bool = False
    uses_logical_time: bool = False
    mentions_time: bool = False
    """In a macro or in its code."""
    mentions_period: bool = False
    """So two runs in one period may well pick the same rows."""
    faults: list[Fault] = field(default_factory=list)
    risks: list[Fault] = field(default_factory=list)
    """Settings that can lose data, for the job's page."""

    @property
    def incremental(self) -> bool:
        return bool(self.flows.sources)

    @property
    def appends(self) -> bool:
        return self.appends_outside or any(write.mode == "append" for write in self.writes)

    @property
    def by_period(self) -> bool:
        """A run makes its own period's part of the whole, so that it cannot stand in for another's."""
        if self.incremental:
            return False
        adds = self.appends or (bool(self.outside_sinks) and not self.overwrites_outside)
        return any(write.key_follows_time for write in self.writes) or (adds and self.mentions_time)

    @property
    def undecided_keys(self) -> list[Fault]:
        """For a job that runs several times a day."""
        return [
            Fault(
                f"The job runs several times a day, so say what a partition of `{write.name}` is.",
                "partition" if write.stage else write.field,
                write.stage,
                "Set its key to `${logical_period}` to keep the rows of every run, such as each hour's. "
                "With `${logical_date}`, each run replaces the whole day.",
            )
            for write in self.writes
            if write.mode == "partition" and not write.partition
        ]


class Handler(ABC):
    def __init__(self, workflow: Workflow) -> None:
        self.workflow = workflow

    def wiring(self, values: Values | None = None) -> Wiring:
        """Quick, and without side effects. Macros are filled in if there are values."""
        wiring, workflow = self.wire(values), self.workflow
        text = f"{workflow.code} {workflow.arguments} {[stage.config for stage in workflow.stages]}"
        text += f"{workflow.inputs} {workflow.logstores}"
        wiring.mentions_time, wiring.mentions_period = bool(_TIME.search(text)), bool(_PERIOD.search(text))
        wiring.risks += wiring.flows.risks
        return wiring

    @abstractmethod
    def wire(self, values: Values | None) -> Wiring:
        """The part of `wiring` that depends on the type."""

    @abstractmethod
    def check(self, bindings: "Bindings") -> list[Fault]:
        """Every fault that can be found before a run. It may start a process."""

    @abstractmethod
    def execute(self, execution: "Execution") -> None:
        """Do the work of one attempt. A failure is a Refusal."""

    def foreign_keys(self, *keys: str) -> list[Fault]:
        """Keys that this type would ignore, so that nobody believes they have an effect."""
        return [
            Fault(f"A `{self.workflow.type}` job has no `{key}`.", key, hint="Leave it out.")
            for key in keys
            if getattr(self.workflow, key) != default_of(self.workflow, key)
        ]
