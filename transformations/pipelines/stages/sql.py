"""The stages that are written in SQL."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pydantic import Field

from jobsite.core.faults import Invalid, did_you_mean
from transformations.pipelines import uses
from transformations.pipelines.columns import lowered, quoted, table_name
from transformations.pipelines.fields import Config, SqlExpression, SqlQuery, Text
from transformations.pipelines.stage import Transform, Unproven, Wanted

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame

    from transformations.pipelines.context import Context

SQL_ON_FILES = "spark.sql.runSQLOnFiles"
ROW_MAKERS = re.compile("explode|inline|stack|json_tuple", re.IGNORECASE)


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
            alone = words is None or bool(ROW_MAKERS.search(column.expression))
            if step and (ended or alone or lowered(*step) & {*(words or ()), column.name.lower()}):
                frame, step = frame.withColumns(step), {}
            step[column.name] = context.expression(column.expression, f"columns.{index}.expression", frame)
            ended = alone
        return frame.withColumns(step)

    def columns_needed(self, wanted: Wanted) -> Wanted:
        from transformations.pipelines import queries

        return queries.adding(wanted, *(column.expression for column in self.config.columns))

    def successors(self, column: str) -> list[str]:
        copies = [each.name.lower() for each in self.config.columns if each.expression.strip(" `").lower() == column]
        return copies if column in lowered(*(each.name for each in self.config.columns)) else [column, *copies]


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
        from transformations.pipelines import mistakes, queries

        with context.checking("query"):
            query = queries.single_query(self.config.query)
            known = [name for frame in context.frames.values() if frame is not None for name in frame.columns]
            mistakes.check_query(query, known, sure_of_functions=context.on_sail)
            tables = {table_name(name).lower(): name for name in context.frames}
            for table in queries.tables_read(query):
                if table.lower() not in tables:
                    hint = did_you_mean(table, map(table_name, context.frames)) or "Connect that stage to this one."
                    raise Invalid(f"No input `{table}`.", hint=hint)
            frame = (on_sail if context.on_sail else on_spark)(context, query, tables)
            context.set_output_schema(frame.schema)
        context.stop_if_faulty()
        return frame

    def sorts(self) -> bool:
        from transformations.pipelines import queries

        return queries.may_be_sorted(queries.single_query(self.config.query))

    def columns_needed(self, wanted: Wanted) -> Wanted:
        from transformations.pipelines import queries

        return queries.columns_named(queries.single_query(self.config.query), "query")

    def successors(self, column: str) -> list[str]:
        return uses.names_of(self.config.query, column)


def on_sail(context: Context, query: str, inputs: dict[str, str]) -> DataFrame:
    from transformations.pipelines import proven

    tables = {}
    for number, (table, name) in enumerate(inputs.items()):
        frame = context.inputs[name]
        fields = frame.schema.fields
        frame.toDF(*(f"c{index}" for index in range(len(fields)))).createOrReplaceTempView(f"t{number}")
        tables[table] = proven.table(f"t{number}", fields, ordered=name in context.sorted_inputs)
    result = proven.query(query, tables, context.sees_all_columns)
    frame = context.spark.sql(result.sql).toDF(*(str(column.name) for column in result.columns))
    if [type for _, type in frame.dtypes] != [column.type.simpleString() for column in result.columns]:
        raise Unproven("A result to which Sail gives another type")
    return frame


def on_spark(context: Context, query: str, inputs: dict[str, str]) -> DataFrame:
    """The query sees its inputs, and neither files nor those of other stages."""
    from pyspark.errors import ParseException

    from transformations.pipelines.engine_errors import NOT_A_QUERY

    spark, reads_files = context.spark, context.spark.conf.get(SQL_ON_FILES)
    try:
        spark.conf.set(SQL_ON_FILES, "false")
        for table, name in inputs.items():
            context.inputs[name].createOrReplaceTempView(quoted(table))
        try:
            # Only a query can stand here, whereas `with … insert` alone would be carried out at once.
            spark.sql(f"select 1 from ({query}\n)")
        except ParseException as error:
            if re.search(r"near '(insert|update|delete|merge)'", str(error), re.IGNORECASE):
                raise Invalid.of([NOT_A_QUERY]) from None
            raise
        return spark.sql(query)
    finally:
        spark.conf.set(SQL_ON_FILES, reads_files or "true")
        for table in inputs:
            spark.catalog.dropTempView(table)
