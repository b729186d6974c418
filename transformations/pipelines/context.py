"""What a stage is given while it is checked, and while it runs."""

from collections.abc import Callable
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from pydantic import JsonValue
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, NullType, StringType, StructField, StructType

from jobsite.core.faults import Invalid
from transformations.pipelines import macros, proven
from transformations.pipelines.columns import HIDDEN, POSITION, quoted
from transformations.pipelines.expressions import Expressions
from transformations.pipelines.fields import ConfigT
from transformations.pipelines.protocol import Detection, RunRequest, StageReport, Supplies, ValidateRequest
from transformations.pipelines.rows import Rows, Store
from transformations.pipelines.stage import StartOver, Wanted
from transformations.pipelines.tables import Table

REASON = HIDDEN + "reason"
KEPT = HIDDEN + "kept"
T = TypeVar("T")


class Context(Expressions):
    """The part that checking and running share."""

    def __init__(self, name: str, store: Store, supplies: Supplies) -> None:
        super().__init__(store.on_sail)
        self.name = name
        self.store = store
        self.supplies = supplies
        # True once the inputs hold real rows; until then they have only their columns.
        self.computing = False
        self.sampled = False
        self.output_schema: StructType | None = None
        self.error_schema: StructType | None = None
        self.sorted_inputs: set[str] = set()

    @property
    def spark(self) -> SparkSession:
        return self.store.spark

    def type_named(self, name: str) -> DataType:
        return (self.on_sail and proven.type_named(name)) or engines_type(self.spark, name)

    def select(self, frame: DataFrame, columns: list[Column]) -> DataFrame:
        """Like `frame.select`, for a stage that keeps the order of its rows."""
        return frame.select(*columns, *([POSITION] if POSITION in frame.columns else []))

    def filter(self, condition: Column) -> DataFrame:
        """Like `input.filter`, but the condition may use window functions."""
        return self.input.withColumn(KEPT, condition).filter(KEPT).drop(KEPT)

    def free_name(self, name: str) -> str:
        """A name like this one that no column of the input has."""
        while name.lower() in self.table().by_name:
            name += "_"
        return name

    def keep(self, frame: DataFrame) -> DataFrame:
        """Fix a frame's rows, so that using it twice neither computes it twice nor gives two answers."""
        return self.store.keep(Rows.of(frame, frame.schema)).with_positions if self.computing else frame

    def reject(self, frame: DataFrame, reasons: list[Column]) -> DataFrame:
        """Send the rows that have a reason (text that is not null) to the error output, and return the others."""
        self.stop_if_faulty()
        fields = [field for field in self.table(frame).fields if not field.name.startswith(HIDDEN)]
        name = self.free_name("error_reason")
        self.error_schema = StructType([*fields, StructField(name, StringType())])
        if not self.computing or not reasons:
            return frame
        marked = self.keep(frame.withColumn(REASON, F.concat_ws(" ", *reasons)))
        shown = [F.col(quoted(field.name)) for field in fields]
        self.divert(marked.filter(F.col(REASON) != "").select(*shown, F.col(REASON).alias(name)))
        return marked.filter(F.col(REASON) == "").drop(REASON)

    def divert(self, rejected: DataFrame) -> None:
        raise NotImplementedError

    def set_output_schema(self, schema: StructType, errors: StructType | None = None) -> None:
        self.stop_if_faulty()
        fields = [field for field in schema if field.name != POSITION]
        seen = set()
        for field in fields:
            if field.name.lower() in seen:
                raise Invalid(f"The result has two columns named `{field.name}`.", hint="Rename one, or leave it out.")
            seen.add(field.name.lower())
        if not fields:
            raise Invalid("The result has no columns.")
        typed = [StructField(f.name, StringType()) if f.dataType == NullType() else f for f in fields]
        self.output_schema = StructType(typed)
        self.error_schema = errors or self.error_schema

    def connection(self, name: str, field: str = "connection") -> dict[str, Any]:
        if name not in self.supplies.connections:
            raise Invalid(f"No connection `{name}`.", field, hint="Add it to the project's connections.")
        return self.supplies.connections[name]

    def require_plugin(self, module: str, purpose: str, field: str | None = None) -> None:
        """Register a Python package that the stage needs, such as a database driver. A missing one is a fault."""
        if find_spec(module) is None:
            self.fault(f"{purpose} needs the plugin `{module}`, which is not installed.", field, "Ask a site admin.")


class Configurer(Context):
    """Given to `configure_pipeline`."""

    sees_all_columns = True

    def __init__(self, name: str, store: Store, request: ValidateRequest) -> None:
        super().__init__(name, store, request.supplies)
        self.values = macros.Values(request.params)
        self.sources_may_follow, self.awaited_stages = request.sources_may_follow, request.awaited_stages
        self.datasets: list[str] = []
        self.detection: Detection | None = None
        # By setting, the values that its picker offers.
        self.offers: dict[str, list[str]] = {}

    def with_defaults(self, config: ConfigT) -> ConfigT:
        """The config as a run would see it now with the default parameters. Secrets get a stand-in."""
        return macros.resolve(config, self.values)

    def register_dataset(self, name: str) -> None:
        """Have the dataset created when the job is saved. While editing, this changes nothing."""
        self.datasets.append(name)


class RunContext(Context):
    """Given to `prepare_run` and everything after it. A stage has the same one throughout a run."""

    def __init__(self, name: str, store: Store, request: RunRequest, wanted: Wanted, errors_attached: bool) -> None:
        super().__init__(name, store, request.supplies)
        self.request = request
        self.sampled = request.development
        self.params = request.params
        self.logical_time = request.logical_time
        # For sources: the most rows to read, and the columns that anything below will notice.
        self.limit = request.sample_rows if request.development else None
        self.wanted = None if request.development else wanted
        self.errors_attached = errors_attached
        self.output: Rows | None = None
        self.rejected: Rows | None = None
        self.report = StageReport()
        # What the last successful run left. A source sets `new_position` to JSON that says how far it has read.
        self.position = request.supplies.positions.get(name)
        self.new_position: JsonValue = None
        self.snapshot: list[Any] = []
        self.engine_gave_up = False

    def engine_failed(self, error: Exception, field: str | None, table: Table | None) -> None:
        self.engine_gave_up = True
        super().engine_failed(error, field, table)

    def log(self, message: str) -> None:
        print(f"{self.name}: {message}", flush=True)

    def start_over(self, reason: str) -> NoReturn:
        """For a stage that cannot go on from the position. It, or the sinks that it feeds, then get everything."""
        self.log(f"cannot go on from its position, as {reason}")
        raise StartOver(f"`{self.name}` cannot go on from its position, as {reason}.")

    def mark_append(self) -> None:
        """From here on, a run that does not succeed may have left rows outside Jobsite."""
        if self.request.append_marker:
            self.request.append_marker.touch()

    def once(self, look: Callable[[], T]) -> T:
        """What `look` finds. Where a run reads a source in full and then from its position, both see the first."""
        if not self.snapshot:
            self.snapshot.append(look())
        return self.snapshot[0]

    def new_folder(self) -> Path:
        return self.store.new_folder()

    def load(self, files: list[Path]) -> Rows:
        """The rows of one or more Parquet files that have the same columns."""
        return self.store.load(files)

    def divert(self, rejected: DataFrame) -> None:
        self.rejected = self.store.keep(Rows(rejected))
        count = self.report.rows_rejected = self.rejected.count
        if not count or self.errors_attached:
            return
        *values, (_, reason) = self.store.first(self.rejected, 1).to_pylist()[0].items()
        example = ", ".join(f"{name}={'NULL' if value is None else str(value)[:40]}" for name, value in values[:8])
        raise Invalid(
            f"{counted(count, 'row')} rejected. For example, the row ({example}): {reason[:300]}",
            hint=f"Correct the data, or connect a stage to `{self.name}.errors` to take such rows.",
        )


@lru_cache(64)
def engines_type(spark: SparkSession, name: str) -> DataType:
    return spark.range(0).select(F.lit(None).cast(name)).schema[0].dataType


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
