"""Columns whose type is not what a pipeline's author has in mind, followed from their source to where they are used.

A file's types come from its values, so one `n.a.` makes a column of numbers text. The rows may pass through like that,
but a stage whose result depends on the type fails the run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql.types import StringType, StructField, StructType

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import table_name
from transformations.pipelines.context import RunContext
from transformations.pipelines.graph import ERRORS
from transformations.pipelines.rows import Rows
from transformations.pipelines.stage import Source, Stage, Transform

GLANCE = 1000
# What such text looks like. Codes with leading zeros are not numbers.
NUMBER = r"^\s*[-+]?((0|[1-9]\d*)|[1-9]\d{0,2}([., ]\d{3})+)([.,]\d+)?\s*$"
DATE = r"^\s*(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([ T]\d\d?:.*)?\s*$"
LOOKS = {"numbers": NUMBER, "dates": DATE}
# Text that sorts as its values do: digits if they are all as long, and dates in ISO 8601.
IN_ORDER = {"numbers": r"^\d{LENGTH}$", "dates": r"^\d{4}-\d\d-\d\d"}
NUMBER_TYPES = ("tinyint", "smallint", "int", "bigint", "float", "double", "decimal")


@dataclass(frozen=True, eq=False)
class Doubt:
    """About one column of a source. Its values are looked at only if a stage's use of it calls for that."""

    source: str
    field: StructField
    files: list[Path]
    shown: str | None
    """Its type when the job was saved, if that is known."""
    is_declared: bool

    @property
    def type(self) -> str:
        return self.field.dataType.simpleString()

    def batches(self, size: int = 65_536) -> Iterator[pa.Array]:
        for file in self.files:
            for batch in pq.ParquetFile(file).iter_batches(size, columns=[self.field.name]):
                if len(values := batch[0].drop_null()):
                    yield values.cast(pa.string()) if self.type == "string" else values

    def first_unlike(self, pattern: str) -> str | None:
        others = (values.filter(pc.invert(pc.match_substring_regex(values, pattern))) for values in self.batches())
        return next((value.as_py() for values in others for value in values if value.as_py()), None)

    @cached_property
    def has_changed(self) -> bool:
        # A column with no value has no type of its own, and no stage can misread it.
        return bool(self.shown and kind_of(self.shown) != kind_of(self.type) and next(self.batches(), None))

    @cached_property
    def misordered(self) -> str | None:
        """What most of its values are, if it is text and would not sort as those."""
        if self.field.dataType != StringType() or self.is_declared or not (glance := next(self.batches(GLANCE), None)):
            return None
        for what, pattern in LOOKS.items():
            alike = glance.filter(pc.match_substring_regex(glance, pattern))
            if len(alike) * 2 > len(glance):
                return what if self.first_unlike(IN_ORDER[what].replace("LENGTH", str(len(alike[0].as_py())))) else None
        return None

    def because(self, what: str | None) -> str:
        stray = self.type == "string" and what and self.first_unlike(LOOKS[what])
        return f", because of values such as `{stray[:40]}`" if stray else ""

    def refuse_change(self, name: str) -> None:
        if self.shown and self.has_changed:
            what = {"number": "numbers", "date": "dates", "timestamp": "dates"}.get(kind_of(self.shown))
            raise Invalid(
                f"`{name}` was `{self.shown}` when the job was saved, and `{self.source}` now gives it as `{self.type}`"
                f"{self.because(what)}. That would change what this stage does.",
                hint="Correct the data, set a file's `null_values` or `types`, or cast it in a Select stage. "
                "If the new type is right, save the job again.",
            )

    def refuse_order(self, name: str) -> None:
        if what := self.misordered:
            raise Invalid(
                f"`{name}` holds {what}, but `{self.source}` gives it as text{self.because(what)}, and this stage "
                "would compare them as text.",
                hint="Set a file's `null_values` or `types`, or cast it in a Select stage. "
                "If the order of text is meant, make it `string` there.",
            )


# By column name in lower case.
Doubts = dict[str, list[Doubt]]


class DoubtfulColumns:
    """Of each output of the stages that have been prepared."""

    def __init__(self) -> None:
        self.by_output: dict[str, Doubts] = {}

    @contextmanager
    def following(self, stage: Stage, context: RunContext) -> Iterator[None]:
        """Around a stage's `prepare_run`."""
        inputs = {name: self.by_output.get(name, {}) for name in context.tables}
        if isinstance(stage, Transform):
            refuse_doubtful_uses(stage, inputs)
        try:
            yield
        finally:  # also if its columns are known only later
            if isinstance(stage, Transform):
                self.by_output[stage.name] = doubts_after(stage, inputs, context.output_schema)
                self.by_output[stage.name + ERRORS] = next(iter(inputs.values()), {})
        if isinstance(stage, Source) and context.output:
            shown = context.request.shown_types.get(stage.name, {})
            self.by_output[stage.name] = doubts_about(stage.name, context.output, shown, stage.declared_columns)


def kind_of(type: str) -> str:
    """Within one kind, stages mean the same."""
    name = type.partition("(")[0].partition("<")[0].removesuffix("_ntz")
    return "number" if name in NUMBER_TYPES else name


def doubts_about(source: str, rows: Rows, shown: dict[str, str], declared: frozenset[str]) -> Doubts:
    doubts: Doubts = {}
    for field in rows.schema:
        name = field.name.lower()
        doubt = Doubt(source, field, rows.files or [], shown.get(name), name in declared)
        if field.dataType == StringType() or kind_of(doubt.shown or doubt.type) != kind_of(doubt.type):
            doubts[name] = [doubt]
    return doubts


def refuse_doubtful_uses(stage: Transform, inputs: dict[str, Doubts]) -> None:
    texts = {name for doubts in inputs.values() for name, found in doubts.items() if found[0].type == "string"}
    for name, found in (pair for doubts in inputs.values() for pair in doubts.items()):
        for doubt in found:
            spelled = doubt.field.name if doubt.field.name.lower() == name else name
            if doubt.shown and kind_of(doubt.shown) != kind_of(doubt.type) and stage.depends_on_type(name):
                doubt.refuse_change(spelled)
            if stage.orders_by(name, texts):
                doubt.refuse_order(spelled)


def doubts_after(stage: Transform, inputs: dict[str, Doubts], schema: StructType | None) -> Doubts:
    """A column that the stage has dropped, or given another type, is out of doubt."""
    types = schema and {field.name.lower(): field.dataType for field in schema}
    after: Doubts = {}
    for input, doubts in inputs.items():
        for name, found in doubts.items():
            # A join puts its second input's name before a column whose own is taken.
            prefixed = f"{table_name(input).lower()}_{name}"
            for successor in [prefixed] if types and prefixed in types and len(inputs) > 1 else stage.successors(name):
                kept = [each for each in found if not types or types.get(successor) == each.field.dataType]
                if kept := [each for each in kept if each not in after.get(successor, [])]:
                    after.setdefault(successor, []).extend(kept)
    return after
