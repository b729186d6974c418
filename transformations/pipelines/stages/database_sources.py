"""Sources for PostgreSQL and MySQL."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Self, TypeVar

from pydantic import Field, model_validator

from jobsite.core.faults import Invalid, did_you_mean
from transformations.pipelines import fields
from transformations.pipelines.columns import spark_schema
from transformations.pipelines.fields import FILLED, Config, TableName, Text, WholeNumber, refuse
from transformations.pipelines.stage import Postponed, Source
from transformations.pipelines.stages.connecting import (
    TABLE,
    MySqlConnection,
    PostgresConnection,
    driver,
    while_editing,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from transformations.connections.drivers.database import Database, ResultColumn
    from transformations.pipelines.context import Configurer, RunContext
    from transformations.pipelines.rows import Rows

QUERY = "Instead of a table: one `select`, in the database's own SQL."
NOTHING_TO_READ = "Give a table or a query."


class ReadConfig(Config):
    connection: str
    table: TableName | None = Field(None, title="Table", description=TABLE, json_schema_extra={"x-offered": "table"})
    query: str | None = None
    mark_column: Text | None = Field(
        None,
        title="Only new rows, by column",
        description="A number, date or time that grows. Each run reads on from the highest value read so far.",
    )
    look_back: WholeNumber = Field(
        0,
        title="Look back",
        description="How far below that value a late row may turn up: seconds for a time, days for a date.",
    )
    keys: list[Text] = Field(
        [],
        title="Key columns",
        description="They tell a late row from one already read. The primary key unless set, or else the whole row.",
    )

    @model_validator(mode="after")
    def says_what_to_read(self) -> Self:
        if self.table and self.query:
            refuse("table", "Give a table or a query, and not both.")
        if (self.look_back or self.keys) and not self.mark_column:
            refuse("mark_column", "A look-back and key columns count only when new rows are read by a column.")
        return self


class ReadPostgresConfig(ReadConfig):
    connection: PostgresConnection
    query: Annotated[str, FILLED, fields.POSTGRESQL_QUERY] | None = Field(None, title="Query", description=QUERY)


class ReadMySqlConfig(ReadConfig):
    connection: MySqlConnection
    query: Annotated[str, FILLED, fields.MYSQL_QUERY] | None = Field(None, title="Query", description=QUERY)


ReadT = TypeVar("ReadT", bound=ReadConfig)


class ReadDatabase(Source[ReadT]):
    kind: ClassVar[str]

    @property
    def keeps_position(self) -> bool:
        return self.config.mark_column is not None

    def configure_pipeline(self, configurer: Configurer) -> None:
        database = driver(configurer, self.config.connection, self.kind)
        if fields.has_macro(self.config.table or ""):
            raise Postponed("Its table's name holds a macro, so its columns are known only when it runs.")
        stage = type(self)(self.name, configurer.with_defaults(self.config))
        # Not a rule of the config's, as the tables to choose from are looked up first.
        if not (self.config.table or self.config.query):
            configurer.fault(NOTHING_TO_READ, "table")
        with configurer.checking("query" if self.config.query else "table"), while_editing(), database.session():
            configurer.offers["table"] = [] if self.config.query else database.table_names()
            configurer.stop_if_faulty()
            _, columns, _ = stage.plan(database)
            configurer.set_output_schema(spark_schema(schema_of(columns)))

    def plan(self, database: Database) -> tuple[str, list[ResultColumn], list[str]]:
        """The query, its columns, and those of them that identify a row."""
        config, query, keys = self.config, self.config.query, self.config.keys
        if config.table:
            if not (table := database.table(config.table)):
                message = f"The database has no table `{config.table}` that this user can see."
                raise Invalid(message, "table", hint=did_you_mean(config.table, database.table_names()))
            query, keys = f"select * from {table.sql}", keys or table.primary_key
        if query is None:
            raise Invalid(NOTHING_TO_READ, "table")
        columns = database.describe(query)
        names = [column.name for column in columns]
        if twice := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
            raise Invalid(f"The result has two columns named `{twice[0]}`.", hint="Rename one with `as`.")
        if config.mark_column:
            from transformations.pipelines.stages.marks import check_mark

            mark = named(columns, config.mark_column, "mark_column")
            check_mark(mark.name, mark.type)
        return query, columns, [named(columns, key, "keys").name for key in keys] or names

    def read(self, context: RunContext) -> Rows:
        from transformations.pipelines.stages.marks import Mark

        config, mark = self.config, None
        with driver(context, config.connection, self.kind).session() as database:
            query, columns, keys = self.plan(database)
            rest, needed = f"from ({query}) q", context.wanted
            if config.mark_column and not context.sampled:
                column = named(columns, config.mark_column, "mark_column")
                mark = Mark(context, self.subject(context), column.name, column.type, keys, int(config.look_back))
                rest += mark.condition(database.quote(column.name))
                needed = needed and needed | {name.lower() for name in (column.name, *keys)}
            columns = [column for column in columns if not needed or column.name.lower() in needed] or columns
            file = fetch(context, database, columns, rest + (f" limit {context.limit}" if context.limit else ""))
        return context.load([mark.take_new(file) if mark else file])

    def subject(self, context: RunContext) -> list[str | None]:
        """What a position is a position in. A query counts as it is written, whatever its macros stand for."""
        saved = next(stage.config for stage in context.request.stages if stage.name == self.name)
        settings = context.connection(self.config.connection)
        return [self.config.connection, settings["database"], self.config.table, saved.get("query")]


def named(columns: list[ResultColumn], name: str, field: str) -> ResultColumn:
    for column in columns:
        if column.name.lower() == name.lower():
            return column
    raise Invalid(f"No column `{name}`.", field, hint=did_you_mean(name, [column.name for column in columns]))


def schema_of(columns: list[ResultColumn]) -> pa.Schema:
    import pyarrow as pa

    return pa.schema((column.name, column.type) for column in columns)


def fetch(context: RunContext, database: Database, columns: list[ResultColumn], rest: str) -> Path:
    import pyarrow.parquet as pq

    from transformations.connections.drivers.text_rows import chunks_of, typed_table

    schema, file, zero_dates = schema_of(columns), context.new_folder() / "rows.parquet", Counter[str]()
    with pq.ParquetWriter(file, schema) as writer, closing(database.csv_lines(columns, rest)) as lines:
        for chunk in chunks_of(lines):
            writer.write_table(typed_table(chunk, schema, zero_dates))
    for name, count in zero_dates.items():
        context.log(f"zero dates in `{name}`, read as NULL: {count:,}")
    return file


class ReadPostgres(ReadDatabase[ReadPostgresConfig]):
    """Reads a table or a query from PostgreSQL, in a session that cannot write."""

    type_name = "read_postgresql"
    label = "Read PostgreSQL"
    kind = "postgresql"


class ReadMySql(ReadDatabase[ReadMySqlConfig]):
    """Reads a table or a query from MySQL or MariaDB, in a session that cannot write."""

    type_name = "read_mysql"
    label = "Read MySQL"
    kind = "mysql"
