"""What a stage is, and the three kinds to derive one from."""

from __future__ import annotations

import re
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Generic, get_args

from pydantic import BaseModel

from jobsite.core.faults import Fault
from transformations.pipelines import fields, uses
from transformations.pipelines.fields import ConfigT

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from transformations.pipelines.context import Configurer, Context, RunContext
    from transformations.pipelines.rows import Rows

# Column names in lower case. None means all of them.
Wanted = frozenset[str] | None


class Postponed(Exception):
    """Raised by a check that has to wait for a run; the message says why."""


class Unproven(BaseException):
    """Leaves the pipeline to Apache Spark. It names what is not on the proven list, as the start of a sentence."""


class SailFailed(Unproven):
    """Its message is Sail's error."""


class StartOver(BaseException):
    """Ends a run before it computes, to be launched again without a position. No stage's `except` is meant for it."""


class Stage(Generic[ConfigT]):
    """One node of a pipeline. Its docstring is its description in the editor and the reference."""

    type_name: ClassVar[str]
    label: ClassVar[str]
    category: ClassVar[str]
    config_type: ClassVar[type[BaseModel]]
    min_inputs: ClassVar[int] = 1
    max_inputs: ClassVar[int | None] = 1
    has_error_output: ClassVar[bool] = False
    # True if it runs code of the user's, which may read anything and must run only once.
    runs_code: ClassVar[bool] = False
    # False if its check calls none of PySpark's functions. Starting Sail takes longer than checking twenty stages.
    check_needs_engine: ClassVar[bool] = True
    # Requirements that are installed when it is first used.
    libraries: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        for base in vars(cls).get("__orig_bases__", ()):
            for argument in get_args(base):
                if isinstance(argument, type) and issubclass(argument, BaseModel):
                    cls.config_type = argument

    def __init__(self, name: str, config: ConfigT) -> None:
        self.name = name
        self.config = config

    def configure_pipeline(self, configurer: Configurer) -> None:
        """Validate, set the output schema, and register datasets and plugins.

        Called on every edit and on save, so it must have no side effects. `self.config` still holds its macros.
        """

    def prepare_run(self, context: RunContext) -> None:
        """Called in graph order, with macros resolved, before any stage computes. Repeats postponed checks."""

    def on_run_finish(self, succeeded: bool, context: RunContext) -> None:
        """Called if `prepare_run` was, also after a failure or a cancel. Its errors are logged and change nothing."""

    def columns_needed(self, wanted: Wanted) -> Wanted:
        """The input columns that it takes to make the `wanted` ones. Naming too many is harmless."""
        return None


class Source(Stage[ConfigT]):
    category = "Sources"
    min_inputs = 0
    max_inputs = 0

    @property
    def keeps_position(self) -> bool:
        """Whether it reads only what is new since `context.position`. Such a job runs one at a time."""
        return False

    @property
    def subject(self) -> tuple[str, ...]:
        """What its position is a position in, beside its connection and table. With another, it starts over."""
        return ()

    @property
    def knows_its_losses(self) -> bool:
        """Whether `read` fails unless it can give again all that its entry in `replaced_positions` covers."""
        return False

    @property
    def declared_columns(self) -> frozenset[str]:
        """Those whose type the user has given, in lower case."""
        return frozenset()

    @property
    def risks(self) -> list[Fault]:
        """Its settings that can lose rows, for the job's page."""
        return []

    def prepare_run(self, context: RunContext) -> None:
        context.output = self.read(context)

    def read(self, context: RunContext) -> Rows:
        """Bring the data into Parquet files, and return `context.load(files)`."""
        raise NotImplementedError


class Transform(Stage[ConfigT]):
    """Checking one means calling `transform` on inputs that have the right columns and no rows."""

    category = "Transforms"
    # True for a stage that works row by row. Its input may then have one more, hidden, column to pass on.
    keeps_order: ClassVar[bool] = False

    def configure_pipeline(self, configurer: Configurer) -> None:
        type(self)(self.name, configurer.with_defaults(self.config)).check(configurer)

    def prepare_run(self, context: RunContext) -> None:
        self.check(context)

    def check(self, context: Context) -> None:
        context.set_output_schema(self.transform(context).schema)

    def transform(self, context: Context) -> DataFrame:
        raise NotImplementedError

    def sorts(self) -> bool:
        """Whether the order of the rows that `transform` returns is meant."""
        return False

    def depends_on_type(self, column: str) -> bool:
        """Whether another type of that input column, named in lower case, could quietly give another result."""
        for setting in fields.settings_of(self.config):
            text, widget = setting.text.lower(), setting.kind.widget
            if widget in ("column", "columns") and text == column:
                return True
            if widget == "python" and re.search(rf"(?<!\w){re.escape(column)}(?!\w)", text):
                return True
        return any(uses.depends_on_type(sql, column) for sql in self._sql)

    def orders_by(self, column: str, texts: set[str]) -> bool:
        """Whether it asks which of that column's values is greater. `texts` are the input columns that hold text."""
        return any(uses.orders_by(sql, column, texts) for sql in self._sql)

    def successors(self, column: str) -> list[str]:
        """What the output calls that column, if it has it and the user has not chosen its type. In lower case."""
        return [column]

    @cached_property
    def _sql(self) -> list[str]:
        return [each.text for each in fields.settings_of(self.config) if each.kind in (fields.EXPRESSION, fields.QUERY)]


class Sink(Stage[ConfigT]):
    category = "Sinks"
    # Outside sinks publish last, and not at all in development or on a branch.
    outside: ClassVar[bool] = True
    # True if it calls `context.mark_append` itself, so that a failure before its commit is known to have left nothing.
    marks_its_append: ClassVar[bool] = False

    @property
    def repeatable(self) -> bool:
        """Whether publishing twice does no more than publishing once. An append is not repeatable."""
        return True

    @property
    def overwrites(self) -> bool:
        """Whether runs for different logical times replace each other's rows. The config still holds its macros."""
        return False

    @property
    def replaces(self) -> bool:
        """Whether a second run for one logical time takes away the rows of the first."""
        return self.overwrites

    def configure_pipeline(self, configurer: Configurer) -> None:
        self.check_types(configurer)
        configurer.set_output_schema(configurer.table().schema)

    def check_types(self, context: Context) -> None:
        for column in context.table().fields:
            # Each engine would store a different number in its place.
            if re.search(r"(^|[<:,])interval( |$|[>,])", column.dataType.simpleString()):
                hint = "Make it a number first, as with `datediff` or `timestampdiff`."
                context.fault(f"`{column.name}` is an interval, which cannot be stored.", "inputs", hint)

    def stage(self, context: RunContext, files: list[Path]) -> None:
        """Do whatever can fail or take long without being seen. `files` is the input as Parquet, in order."""

    def publish(self, context: RunContext, files: list[Path]) -> None:
        """Make the rows visible. Called only once every stage of the pipeline has passed."""
        raise NotImplementedError
