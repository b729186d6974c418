"""Sources and sinks for PostgreSQL and MySQL."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self, TypeVar

from pydantic import Field, model_validator

from jobsite.core.faults import Invalid, did_you_mean
from transformations.pipelines import fields
from transformations.pipelines.columns import spark_schema
from transformations.pipelines.fields import FILLED, ColumnNames, Config, TableName, Text, WholeNumber, refuse
from transformations.pipelines.macros import uses_logical_time
from transformations.pipelines.stage import Postponed, Sink, Source
from transformations.pipelines.stages.connecting import driver, while_editing

if TYPE_CHECKING:
    import pyarrow as pa

    from transformations.connections.drivers.database import Database, ResultColumn
    from transformations.connections.drivers.loading import Load
    from transformations.pipelines.context import Configurer, Context, RunContext
    from transformations.pipelines.rows import Rows

TABLE = "Its name, or `schema.name`."
QUERY = "Instead of a table: one `select`, in the database's own SQL."
CONDITION = "For the mode `replace`, in the database's own SQL. It must be true for every new row."
CONNECTION = Field(title="Connection", description="One of the project's connections.")

PostgresConnection = Annotated[str, *fields.connection_to("postgresql"), CONNECTION]
MySqlConnection = Annotated[str, *fields.connection_to("mysql"), CONNECTION]


class ReadConfig(Config):
    connection: str
    table: TableName | None = Field(None, title="Table", description=TABLE)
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
        if (self.table is None) == (self.query is None):
            refuse("table", "Give a table or a query, and not both." if self.table else "Give a table or a query.")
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
        with configurer.checking("table" if self.config.table else "query"), while_editing(), database.session():
            _, columns, _ = stage.plan(database)
            configurer.set_output_schema(spark_schema(schema_of(columns)))

    def plan(self, database: Database) -> tuple[str, list[ResultColumn], list[str]]:
        """The query, its columns, and those of them that identify a row."""
        config, query, keys = self.config, self.config.query, self.config.keys
        if config.table:
            if not (table := database.table(config.table)):
                raise Invalid(f"The database has no table `{config.table}` that this user can see.", "table")
            query, keys = f"select * from {table.sql}", keys or table.primary_key
        assert query is not None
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

    from transformations.connections.drivers.text_rows import typed_table

    schema, file, zero_dates = schema_of(columns), context.new_folder() / "rows.parquet", Counter[str]()
    with pq.ParquetWriter(file, schema) as writer:
        for lines in database.csv_chunks(columns, rest):
            writer.write_table(typed_table(lines, schema, zero_dates))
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


class WriteConfig(Config):
    connection: str
    table: TableName = Field(title="Table", description=f"{TABLE} It is created if it is not there.")
    mode: Literal["append", "overwrite", "upsert", "replace"] = Field(
        "append",
        title="Mode",
        description="Add the rows, replace all rows, update or add by key, or replace those that match a condition.",
    )
    keys: ColumnNames = Field(
        [], title="Key columns", description="What `upsert` matches rows by, and the primary key of a new table."
    )
    condition: str | None = None

    @model_validator(mode="after")
    def mode_has_what_it_needs(self) -> Self:
        if self.mode == "upsert" and not self.keys:
            refuse("keys", "The mode `upsert` needs key columns.")
        if (self.mode == "replace") != (self.condition is not None):
            refuse("condition", "The mode `replace` needs a condition, and no other mode takes one.")
        return self


class WritePostgresConfig(WriteConfig):
    connection: PostgresConnection
    condition: Annotated[str, FILLED, fields.POSTGRESQL_CONDITION] | None = Field(
        None, title="Condition", description=CONDITION
    )


class WriteMySqlConfig(WriteConfig):
    connection: MySqlConnection
    condition: Annotated[str, FILLED, fields.MYSQL_CONDITION] | None = Field(
        None, title="Condition", description=CONDITION
    )


WriteT = TypeVar("WriteT", bound=WriteConfig)


class WriteDatabase(Sink[WriteT]):
    kind: ClassVar[str]

    @property
    def repeatable(self) -> bool:
        return self.config.mode != "append"

    @property
    def overwrites(self) -> bool:
        config = self.config
        return config.mode in ("overwrite", "replace") and not uses_logical_time(config, "table", "condition")

    def configure_pipeline(self, configurer: Configurer) -> None:
        database = driver(configurer, self.config.connection, self.kind)
        super().configure_pipeline(configurer)
        if fields.has_macro(self.config.table):
            raise Postponed("Its table's name holds a macro, so the table is checked when it runs.")
        with while_editing():
            type(self)(self.name, configurer.with_defaults(self.config)).check(configurer, database)

    def stage(self, context: RunContext, files: list[Path]) -> None:
        from transformations.connections.drivers.database import Staged
        from transformations.pipelines.rows import count_rows

        self.database = driver(context, self.config.connection, self.kind)
        self.load = self.check(context, self.database)
        self.rows = Staged(files, input_schema(context), count_rows(files), context.new_folder())
        if self.config.mode == "upsert":
            self.load.check_keys(self.rows)

    def check(self, context: Context, database: Database) -> Load:
        from transformations.connections.drivers.loading import Load

        config = self.config
        keys = [context.find(key, f"keys.{index}").name for index, key in enumerate(config.keys)]
        context.stop_if_faulty()
        load = Load(config.table, config.mode, list(dict.fromkeys(keys)), config.condition)
        with database.session():
            table = load.check(database, input_schema(context))
        if table and config.condition:
            with context.checking("condition"), database.session():
                database.describe(f"select 1 from {table.sql} where ({config.condition})")
        return load

    def publish(self, context: RunContext, files: list[Path]) -> None:
        with self.database.session(writable=True):
            self.load.perform(self.database, self.rows)


def input_schema(context: Context) -> pa.Schema:
    from pyspark.sql.pandas.types import to_arrow_schema

    return to_arrow_schema(context.input.schema, timezone="UTC")


class WritePostgres(WriteDatabase[WritePostgresConfig]):
    """Loads a PostgreSQL table in one transaction. Development and branch runs skip it."""

    type_name = "write_postgresql"
    label = "Write PostgreSQL"
    kind = "postgresql"


class WriteMySql(WriteDatabase[WriteMySqlConfig]):
    """Loads a MySQL or MariaDB table in one transaction. Development and branch runs skip it."""

    type_name = "write_mysql"
    label = "Write MySQL"
    kind = "mysql"
