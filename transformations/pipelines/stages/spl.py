"""The rule runs in the job's own process, between two readings by the engine, so both engines give the same rows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from jobsite.core.faults import Invalid, did_you_mean
from transformations import spl
from transformations.pipelines import cancellation
from transformations.pipelines.columns import HIDDEN
from transformations.pipelines.fields import Config, SplRule, Text
from transformations.pipelines.stage import Postponed, Transform
from transformations.pipelines.stages import casts

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame
    from pyspark.sql.types import StructType

    from transformations.pipelines.context import Context
    from transformations.spl.rule import Rule

BATCH_ROWS = 32_768


def text_schema(names: Iterable[str]) -> StructType:
    from pyspark.sql.types import LongType, StringType, StructField, StructType

    from transformations.pipelines.event_columns import TIME_FIELDS

    types = {name: LongType() if name in TIME_FIELDS else StringType() for name in names}
    return StructType([StructField(name, type) for name, type in types.items()])


class SplConfig(Config):
    rule: SplRule = Field(
        title="Rule",
        description="Each column is a field of text, and null is a missing field.",
        examples=["* | parse-regexp content, '^(\\S+) .* (\\d{3}) ' as ip, status"],
    )
    result_set: Text = Field(
        "default", title="Result set", description="The one to pass on, if the rule names several."
    )
    fields: list[Text] = Field(
        [],
        title="Fields",
        description="The columns of the result. Without these, they follow from the rule, or else from the data.",
    )
    on_row_error: Literal["reject", "keep"] = Field(
        "reject",
        title="On a row error",
        description="Send the input row to the error output, or keep it with null for what failed.",
    )


class Spl(Transform[SplConfig]):
    """Applies an SPL rule to each row. The result's columns are text."""

    type_name = "spl"
    label = "SPL"
    has_error_output = True

    def check(self, context: Context) -> None:
        _, names = self.compiled(context)
        self.with_text(context)  # a type may have no text
        context.reject(context.input, [])
        if names is None:
            raise Postponed("The data decides which fields its rule makes. List them to have them now.")
        context.set_output_schema(text_schema(names))

    def compiled(self, context: Context) -> tuple[Rule, list[str] | None]:
        rule, wanted = spl.compile_rule(self.config.rule), self.config.result_set
        if wanted not in rule.result_sets:
            hint = did_you_mean(wanted, rule.result_sets) or f"It has `{'`, `'.join(rule.result_sets)}`."
            raise Invalid(f"The rule has no result set `{wanted}`.", "result_set", hint=hint)
        if self.config.fields:
            return rule, list(dict.fromkeys(self.config.fields))
        schema = rule.schemas(context.column_names)[wanted]
        return rule, None if schema is None else schema.names

    def with_text(self, context: Context) -> DataFrame:
        """The input, with a hidden copy as text of each column that is not."""
        from pyspark.sql.types import StringType

        texts = {
            HIDDEN + field.name: casts.as_text(context, field)
            for field in context.table().fields
            if field.dataType != StringType()
        }
        return context.input.withColumns(texts) if texts else context.input

    def transform(self, context: Context) -> DataFrame:
        from transformations.pipelines.events import write_columns
        from transformations.pipelines.rows import Rows

        rule, names = self.compiled(context)
        frame, store = self.with_text(context), context.store
        context.reject(context.input, [])
        assert context.error_schema is not None
        rejects = store.new_folder()
        results = self.results(rule, store.write(Rows(frame)), context.error_schema.names, rejects)
        files = write_columns(results, store.new_folder(), names or [], discover=names is None)
        if rejected := sorted(rejects.iterdir()):
            context.divert(store.load(rejected, context.error_schema).frame)
        rows = store.load(files)
        # With no rows to find fields in, it has the input's.
        return rows.frame if rows.schema.names else store.empty(text_schema(context.column_names)).frame

    def results(self, rule: Rule, files: list[Path], error_columns: list[str], rejects: Path) -> Iterator[pa.Table]:
        import pyarrow as pa
        import pyarrow.parquet as pq

        *names, reason = error_columns
        batches = (
            batch
            for file in files
            for batch in pq.ParquetFile(file, coerce_int96_timestamp_unit="us").iter_batches(BATCH_ROWS)
        )
        for number, batch in enumerate(batches):
            cancellation.check()
            texts = {name: batch[HIDDEN + name if HIDDEN + name in batch.column_names else name] for name in names}
            result = rule.apply(pa.table(texts))
            rows, origins = result.sets[self.config.result_set], result.origins[self.config.result_set]
            if result.failed and self.config.on_row_error == "reject":
                failed = result.reasons.is_valid()
                rejected = pa.table(batch).select(names).append_column(reason, result.reasons).filter(failed)
                pq.write_table(rejected, rejects / f"{number:08}.parquet")
                rows = rows.filter(result.reasons.take(origins).is_null())
            yield rows
