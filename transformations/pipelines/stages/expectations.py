from __future__ import annotations

import re
from functools import reduce
from operator import and_
from typing import TYPE_CHECKING

from pydantic import Field

from jobsite.core.faults import Invalid
from transformations.pipelines import uses
from transformations.pipelines.columns import family, lowered, quoted
from transformations.pipelines.fields import ColumnName, ColumnNames, Config, SqlExpression, Text, WholeNumber
from transformations.pipelines.stage import Transform
from transformations.pipelines.stages import casts

if TYPE_CHECKING:
    from collections.abc import Iterator

    from pyspark.sql import Column, DataFrame

    from transformations.pipelines.context import Context

# What makes a row fail, and the reason that it is given.
Rule = tuple["Column", str]
# With a leading zero it is a code.
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class Range(Config):
    column: ColumnName = Field(title="Column", description="A null in it passes.")
    min: Text | None = Field(None, title="At least", description="The smallest value allowed.")
    max: Text | None = Field(None, title="At most", description="The largest value allowed.")

    @property
    def is_of_numbers(self) -> bool:
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        return bool(bounds) and all(map(_NUMBER.fullmatch, bounds))


class ExpectConfig(Config):
    not_null: ColumnNames = Field([], title="Not null", description="Each of these columns must have a value.")
    unique: ColumnNames = Field(
        [],
        title="Unique",
        description="Together, these are a key. All rows that share one fail; a key with a null passes.",
    )
    ranges: list[Range] = Field(
        [],
        title="Ranges",
        description="Bounds for numbers, times or text. Where they are numbers, text is read as a number, or fails.",
    )
    conditions: list[SqlExpression] = Field([], title="Conditions", description="Each must be true; null fails.")
    min_rows: WholeNumber | None = Field(None, title="Fewest rows", description="The run fails if fewer rows pass.")
    max_rows: WholeNumber | None = Field(None, title="Most rows", description="The run fails if more rows pass.")


class Expect(Transform[ExpectConfig]):
    """Checks rows. One that fails stops the run before anything is published, unless the error output takes it."""

    type_name = "expect"
    label = "Expect"
    has_error_output = True
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql import functions as F

        rules = [*self.null_rules(context), *self.key_rule(context), *self.range_rules(context)]
        for index, condition in enumerate(self.config.conditions):
            holds = context.expression(condition, f"conditions.{index}", condition=True)
            # By number, because the condition's text may have a secret in it by now.
            rules.append((~F.coalesce(holds, F.lit(False)), f"Condition {index + 1} is not met."))
        passed = context.reject(context.input, [F.when(fails, F.lit(reason)) for fails, reason in rules])
        if context.computing and (self.config.min_rows, self.config.max_rows) != (None, None):
            passed = passed if rules else context.keep(passed)
            self.check_count(context, passed.count())
        return passed

    def null_rules(self, context: Context) -> Iterator[Rule]:
        for name, column in zip(self.config.not_null, context.columns(self.config.not_null, "not_null"), strict=True):
            yield column.isNull(), f"`{name}` is null."

    def key_rule(self, context: Context) -> Iterator[Rule]:
        from pyspark.sql import Window
        from pyspark.sql import functions as F

        if key := context.keys(self.config.unique, "unique"):
            whole = reduce(and_, (column.isNotNull() for column in key))
            shared = F.count(F.lit(1)).over(Window.partitionBy(key)) > 1
            yield whole & shared, f"`{'`, `'.join(self.config.unique)}` is not unique."

    def range_rules(self, context: Context) -> Iterator[Rule]:
        for index, bounds in enumerate(self.config.ranges):
            source = context.find(bounds.column, f"ranges.{index}.column")
            # A bound need not fit a number's type: whole numbers can be held to at most 2.5.
            loose = family(source.dataType) == "number" and source.dataType.typeName() not in ("float", "double")
            kind = context.type_named("decimal(38,10)") if loose else source.dataType
            value = quoted(source.name)
            if family(kind) == "string" and bounds.is_of_numbers:
                kind = context.type_named("double")
                value = casts.tried(value, source.dataType, kind, source.name)
                yield (
                    context.column(source).isNotNull() & context.sql(value).isNull(),
                    f"`{source.name}` is not a number.",
                )
            for setting, sign, word in (("min", "<", "below"), ("max", ">", "above")):
                if (bound := getattr(bounds, setting)) is not None:
                    with context.checking(f"ranges.{index}.{setting}"):
                        outside = context.sql(f"{value} {sign} {casts.constant(context, bound, kind)}")
                        yield outside, f"`{source.name}` is {word} {bound}."

    def depends_on_type(self, column: str) -> bool:
        bounded = (bounds.column for bounds in self.config.ranges if not bounds.is_of_numbers)
        in_conditions = any(uses.depends_on_type(sql, column) for sql in self.config.conditions)
        return in_conditions or column in lowered(*self.config.unique, *bounded)

    def orders_by(self, column: str, texts: set[str]) -> bool:
        return super().orders_by(column, texts) or any(
            bounds.column.lower() == column and not bounds.is_of_numbers for bounds in self.config.ranges
        )

    def check_count(self, context: Context, count: int) -> None:
        least, most = self.config.min_rows, self.config.max_rows
        if least is not None and count < int(least) and not context.sampled:
            raise Invalid(f"At least {int(least):,} rows are expected, and there are {count:,}.", "min_rows")
        if most is not None and count > int(most):
            raise Invalid(f"At most {int(most):,} rows are expected, and there are {count:,}.", "max_rows")
