"""The stages that are written in SQL."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from jobsite.core.faults import Invalid, did_you_mean
from transformations.engines import is_sail
from transformations.pipelines.columns import lowered, quoted, table_name
from transformations.pipelines.fields import Config, SqlExpression, SqlQuery, Text
from transformations.pipelines.stage import Transform, Wanted

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from transformations.pipelines.context import Context


class FilterConfig(Config):
    condition: SqlExpression = Field(title="Condition", description="In SQL, such as `arr_delay > ${minutes}`.")


class Filter(Transform[FilterConfig]):
    """Keeps the rows for which a condition is true."""

    type_name = "filter"
    label = "Filter"
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        return context.filter(context.expression(self.config.condition, "condition", condition=True))

    def columns_needed(self, wanted: Wanted) -> Wanted:
        from transformations.pipelines import queries

        return queries.adding(wanted, self.config.condition)


class Calculation(Config):
    name: Text = Field(title="Name", description="A new column, or one to replace.")
    expression: SqlExpression = Field(title="Expression", description="In SQL; it may use the columns above it.")


class FormulaConfig(Config):
    columns: list[Calculation] = Field(min_length=1, title="Columns", description="The columns to work out, in order.")


class Formula(Transform[FormulaConfig]):
    """Adds or replaces columns with the values of SQL expressions."""

    type_name = "formula"
    label = "Formula"
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        from transformations.pipelines import queries

        # Formulas that do not depend on each other make one step of the plan.
        frame, step = context.input, dict[str, "Column"]()
        ended = False
        for index, column in enumerate(self.config.columns):
            words = queries.columns_named(column.expression)
            alone = words is None or bool(words & queries.ROW_MAKERS)
            if step and (ended or alone or lowered(*step) & {*(words or ()), column.name.lower()}):
                frame, step = frame.withColumns(step), {}
            step[column.name] = context.expression(column.expression, f"columns.{index}.expression", frame)
            ended = alone
        return frame.withColumns(step)

    def columns_needed(self, wanted: Wanted) -> Wanted:
        from transformations.pipelines import queries

        return queries.adding(wanted, *(column.expression for column in self.config.columns))


class SqlConfig(Config):
    query: SqlQuery = Field(
        title="Query", description="Each input is a table named after its stage; an error output is `<stage>_errors`."
    )


class Sql(Transform[SqlConfig]):
    """Runs one Spark SQL query over its inputs."""

    type_name = "sql"
    label = "SQL"
    min_inputs = 0
    max_inputs = None

    def transform(self, context: Context) -> DataFrame:
        from transformations.pipelines import queries, quoting
        from transformations.pipelines.parity import pivots

        with context.checking("query"):
            known = {table_name(name).lower(): name for name in context.frames}
            tables = queries.tables_read(queries.query(self.config.query))
            for table in tables:
                if table.lower() not in known:
                    hint = did_you_mean(table, map(table_name, context.frames)) or "Connect that stage to this one."
                    raise Invalid(f"No input `{table}`.", hint=hint)
            for table in set(tables):
                # The embedded engine takes a view's name as it is, letter case included.
                view = table if is_sail(context.spark) else quoted(table)
                source = context.inputs[known[table.lower()]]
                source.createOrReplaceTempView(view)
                quoting.check_names(self.config.query, source.columns)
            query = pivots.bracketed(queries.with_names_as_defined(self.config.query)).rstrip().rstrip(";")
            frame = context.spark.sql(query)
            names = frame.columns
            if (matched := context.matched(query)) != query:
                frame = context.spark.sql(matched)
                frame = frame if frame.columns == names else frame.toDF(*names)
            context.set_output_schema(frame.schema)
        context.stop_if_faulty()
        return frame

    def sorts(self) -> bool:
        from transformations.pipelines import queries

        return queries.is_sorted(queries.query(self.config.query))

    def columns_needed(self, wanted: Wanted) -> Wanted:
        from transformations.pipelines import queries

        return queries.columns_named(self.config.query)
