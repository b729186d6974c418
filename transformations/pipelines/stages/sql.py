"""The stages that are written in SQL."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from pydantic import Field

from jobsite.core.faults import Invalid, did_you_mean
from transformations.pipelines import uses
from transformations.pipelines.columns import lowered, quoted, table_name
from transformations.pipelines.fields import Config, ConfigT, SqlExpression, SqlQuery, Text
from transformations.pipelines.stage import Transform, Unproven, Wanted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

    from transformations.pipelines.context import Context
    from transformations.pipelines.expressions import Typed
    from transformations.pipelines.proven import Relation
    from transformations.pipelines.tables import Table

SQL_ON_FILES = "spark.sql.runSQLOnFiles"
ROW_MAKERS = re.compile("explode|inline|stack|json_tuple", re.IGNORECASE)


class WrittenInSql(Transform[ConfigT]):
    """The proven list knows the types that Apache Spark gives, so Sail need not be asked for them."""

    check_needs_engine = False

    def check(self, context: Context) -> None:
        if context.on_sail:
            self.check_proven(context)
        else:
            super().check(context)

    def check_proven(self, context: Context) -> None:
        raise NotImplementedError


class FilterConfig(Config):
    condition: SqlExpression = Field(title="Condition", description="In SQL, such as `arr_delay > ${minutes}`.")


class Filter(WrittenInSql[FilterConfig]):
    """Keeps the rows for which a condition is true."""

    type_name = "filter"
    label = "Filter"
    keeps_order = True

    def check_proven(self, context: Context) -> None:
        context.checked(self.config.condition, "condition", context.table(), condition=True)
        context.set_output_schema(context.table().schema)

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


class Formula(WrittenInSql[FormulaConfig]):
    """Adds or replaces columns with the values of SQL expressions."""

    type_name = "formula"
    label = "Formula"
    keeps_order = True

    def check_proven(self, context: Context) -> None:
        context.set_output_schema(self.result(context).schema)

    def transform(self, context: Context) -> DataFrame:
        return self.result(context).frame

    def result(self, context: Context) -> Table:
        table = context.table()
        for step in self.steps():
            added = {each.name: context.checked(each.expression, field, table) for field, each in step.items()}
            table = with_columns(table, added) if context.on_sail else context.table(with_columns(table, added).frame)
        return table

    def steps(self) -> Iterator[dict[str, Calculation]]:
        """By field. Formulas that do not depend on each other make one step of the plan."""
        from transformations.pipelines import queries

        step, made, ended = dict[str, Calculation](), set[str](), False
        for index, column in enumerate(self.config.columns):
            words = queries.columns_named(column.expression)
            alone = words is None or bool(ROW_MAKERS.search(column.expression))
            if step and (ended or alone or made & {*(words or ()), column.name.lower()}):
                yield step
                step, made = {}, set()
            step[f"columns.{index}.expression"], ended = column, alone
            made.add(column.name.lower())
        yield step

    def columns_needed(self, wanted: Wanted) -> Wanted:
        from transformations.pipelines import queries

        return queries.adding(wanted, *(column.expression for column in self.config.columns))

    def successors(self, column: str) -> list[str]:
        copies, made = self._copies_and_names
        return [*([] if column in made else [column]), *copies.get(column, [])]

    @cached_property
    def _copies_and_names(self) -> tuple[dict[str, list[str]], frozenset[str]]:
        copies: dict[str, list[str]] = {}
        for each in self.config.columns:
            copies.setdefault(each.expression.strip(" `").lower(), []).append(each.name.lower())
        return copies, lowered(*(each.name for each in self.config.columns))


def with_columns(table: Table, added: dict[str, Typed]) -> Table:
    from pyspark.sql import functions as F
    from pyspark.sql.types import StructField

    from transformations.pipelines.tables import Table

    fields = table.by_name | {name.lower(): StructField(name, value.type) for name, value in added.items()}
    return Table(fields.values(), lambda: table.frame.withColumns({name: F.expr(added[name].sql) for name in added}))


class SqlConfig(Config):
    query: SqlQuery = Field(
        title="Query", description="Each input is a table named after its stage; an error output is `<stage>_errors`."
    )


class Sql(WrittenInSql[SqlConfig]):
    """Runs one Spark SQL query over its inputs."""

    type_name = "sql"
    label = "SQL"
    min_inputs = 0
    max_inputs = None

    def check_proven(self, context: Context) -> None:
        from pyspark.sql.types import StructField, StructType

        with context.checking("query"):
            columns = translated(context, *self.checked(context)).columns
            context.set_output_schema(StructType([StructField(str(column.name), column.type) for column in columns]))

    def transform(self, context: Context) -> DataFrame:
        with context.checking("query"):
            frame = (on_sail if context.on_sail else on_spark)(context, *self.checked(context))
            context.set_output_schema(frame.schema)
        context.stop_if_faulty()
        return frame

    def checked(self, context: Context) -> tuple[str, dict[str, str]]:
        """The query, and each input's name by that of its table."""
        from transformations.pipelines import mistakes, queries

        query = queries.single_query(self.config.query)
        known = [name for table in context.tables.values() if table for name in table.names]
        mistakes.check_query(query, known, sure_of_functions=context.on_sail)
        inputs = {table_name(name).lower(): name for name in context.tables}
        for table in queries.tables_read(query):
            if table.lower() not in inputs:
                hint = did_you_mean(table, map(table_name, context.tables)) or "Connect that stage to this one."
                raise Invalid(f"No input `{table}`.", hint=hint)
        return query, inputs

    def sorts(self) -> bool:
        from transformations.pipelines import queries

        return queries.may_be_sorted(queries.single_query(self.config.query))

    def columns_needed(self, wanted: Wanted) -> Wanted:
        from transformations.pipelines import queries

        return queries.columns_named(queries.single_query(self.config.query), "query")

    def successors(self, column: str) -> list[str]:
        return uses.names_of(self.config.query, column)


def translated(context: Context, query: str, inputs: dict[str, str]) -> Relation:
    """It reads the inputs from the views `t0`, `t1` and so on."""
    from transformations.pipelines import proven

    tables = {
        table: proven.table(f"t{number}", context.known_tables[name].fields, ordered=name in context.sorted_inputs)
        for number, (table, name) in enumerate(inputs.items())
    }
    return proven.query(query, tables, context.sees_all_columns)


def on_sail(context: Context, query: str, inputs: dict[str, str]) -> DataFrame:
    result = translated(context, query, inputs)
    for number, name in enumerate(inputs.values()):
        table = context.known_tables[name]
        context.renamed(table, (f"c{index}" for index in range(len(table.fields)))).createOrReplaceTempView(
            f"t{number}"
        )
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
