"""Sources for databases."""

from __future__ import annotations

from collections import Counter
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Self, TypeVar

from pydantic import Field, model_validator

from jobsite.core.faults import Fault, Invalid, did_you_mean
from transformations.connections.drivers import NoSuchTable
from transformations.pipelines import database_sql, fields
from transformations.pipelines.columns import lowered, spark_schema
from transformations.pipelines.fields import FILLED, Config, TableName, Text, WholeNumber, refuse
from transformations.pipelines.stage import Postponed, Source, Wanted
from transformations.pipelines.stages.connection_drivers import (
    TABLE,
    MySqlConnection,
    OtherConnection,
    PostgresConnection,
    driver,
    while_editing,
)

if TYPE_CHECKING:
    from transformations.connections.drivers.database import Database, Query, ResultColumn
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
        json_schema_extra={"x-offered": "mark_column"},
    )
    look_back: WholeNumber | None = Field(
        None,
        title="Look back",
        description="A row is found if its transaction took up to 15 minutes, or if it is at most this far below that "
        "value: seconds for a time, days for a date. 0 finds no late row.",
    )
    keys: list[Annotated[Text, Field(json_schema_extra={"x-offered": "keys"})]] = Field(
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


class ReadOtherConfig(ReadConfig):
    connection: OtherConnection
    query: Annotated[str, FILLED, fields.STANDARD_QUERY] | None = Field(None, title="Query", description=QUERY)


ReadT = TypeVar("ReadT", bound=ReadConfig)


class ReadDatabase(Source[ReadT]):
    check_needs_engine = False
    kind: ClassVar[str]
    dialect: ClassVar[database_sql.Dialect]

    @property
    def keeps_position(self) -> bool:
        return self.config.mark_column is not None

    @property
    def subject(self) -> tuple[str, ...]:
        return " ".join((self.config.query or "").split()), (self.config.mark_column or "").lower()

    @property
    def risks(self) -> list[Fault]:
        message = f"With `look_back: 0`, `{self.name}` never reads a row that commits after a later one was read."
        is_blind = self.config.mark_column and self.config.look_back == 0
        return [Fault(message, "look_back", hint="Leave `look_back` out.")] if is_blind else []

    def configure_pipeline(self, configurer: Configurer) -> None:
        from transformations.connections.drivers.database import schema_of
        from transformations.pipelines.stages.marks import can_mark

        with while_editing():
            database = driver(configurer, self.config.connection, self.kind)
        if fields.has_macro(self.config.table or ""):
            raise Postponed("Its table's name holds a macro, so its columns are known only when it runs.")
        stage = type(self)(self.name, configurer.with_defaults(self.config))
        # Not a rule of the config's, as the tables to choose from are looked up first.
        if not (self.config.table or self.config.query):
            configurer.fault(NOTHING_TO_READ, "table")
        field = "query" if self.config.query else "table"
        may_follow = configurer.sources_may_follow or self.name in configurer.awaited_stages
        with configurer.checking(field), while_editing(may_follow), database.session():
            configurer.offers["table"] = [] if self.config.query else database.table_names()
            configurer.stop_if_faulty()
            query, primary_key = stage.describe(database)
            configurer.offers["mark_column"] = [column.name for column in query.columns if can_mark(column.type)]
            configurer.offers["keys"] = [column.name for column in query.columns]
            stage.keys_among(query.columns, primary_key)
            configurer.set_output_schema(spark_schema(schema_of(query.columns)))

    def describe(self, database: Database) -> tuple[Query, list[str]]:
        """The query, and the table's primary key."""
        from transformations.pipelines.database_order import sort_terms

        config, sql, primary_key = self.config, self.config.query, []
        if config.table:
            if not (table := database.table(config.table)):
                message = f"The database has no table `{config.table}` that this user can see."
                raise NoSuchTable(message, "table", hint=did_you_mean(config.table, database.table_names()))
            query, primary_key = database.query_of(table), table.primary_key
        elif sql is None:
            raise Invalid(NOTHING_TO_READ, "table")
        else:
            query = database.query(sql, sort_terms(sql, self.dialect))
        names = [column.name for column in query.columns]
        if twice := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
            raise Invalid(f"The result has two columns named `{twice[0]}`.", hint="Rename one with `as`.")
        # MySQL's key may be invisible, and is then not among the columns.
        return query, primary_key if set(primary_key) <= set(names) else []

    def keys_among(self, columns: list[ResultColumn], primary_key: list[str]) -> list[str]:
        """Those that identify a row, if that is known. It checks the mark column too."""
        from transformations.pipelines.stages.marks import check_mark

        if self.config.mark_column:
            mark = named(columns, self.config.mark_column, "mark_column")
            check_mark(mark.name, mark.type)
        return [named(columns, key, "keys").name for key in self.config.keys or primary_key]

    def read(self, context: RunContext) -> Rows:
        from transformations.pipelines.stages.delivered import MarkedRows
        from transformations.pipelines.stages.marks import Fetched, Mark
        from transformations.pipelines.stages.restarts import Extent

        config = self.config
        with driver(context, config.connection, self.kind).session() as database:
            query, primary_key = self.describe(database)
            columns, keys = query.columns, self.keys_among(query.columns, primary_key)
            if not config.mark_column or context.sampled:
                return context.load([fetch(context, database, query, context.wanted, limit=context.limit)])
            column = named(columns, config.mark_column, "mark_column")
            rows = MarkedRows(column.name, column.type, keys or [each.name for each in columns], bool(keys))
            mark = Mark(context, rows, None if config.look_back is None else int(config.look_back))

            def fetch_marked() -> Fetched:
                needed = context.wanted and context.wanted | lowered(rows.column, *rows.keys)
                began, where = database.now(), mark.narrow(database.quote(column.name), database.bound)
                file, ended = fetch(context, database, query, needed, where), database.now()
                is_numbered = mark.family == "whole"
                extent = Extent.of(database, query, wanted(columns, needed), column.name) if is_numbered else None
                return Fetched(file, began, ended, extent)

            def last_number() -> int | None:
                table = database.table(config.table) if config.table else None
                return database.last_number(table, column.name) if table else None

            fetched = context.once(fetch_marked)
            # A view has no primary key.
            mark.refuse_restart(fetched, bool(primary_key), last_number)
        return context.load([mark.take_new(fetched)])


def wanted(columns: list[ResultColumn], names: Wanted) -> list[ResultColumn]:
    return [column for column in columns if not names or column.name.lower() in names] or columns


def named(columns: list[ResultColumn], name: str, field: str) -> ResultColumn:
    for column in columns:
        if column.name.lower() == name.lower():
            return column
    raise Invalid(f"No column `{name}`.", field, hint=did_you_mean(name, [column.name for column in columns]))


def fetch(
    context: RunContext, database: Database, query: Query, names: Wanted, where: str = "", limit: int | None = None
) -> Path:
    from transformations.connections.drivers.database import schema_of
    from transformations.pipelines.rows import write_tables

    columns, file = wanted(query.columns, names), context.new_folder() / "rows.parquet"
    with closing(database.fetch(query, columns, where, limit, context.log)) as tables:
        write_tables(chain([schema_of(columns).empty_table()], tables), file)
    return file


class ReadPostgres(ReadDatabase[ReadPostgresConfig]):
    """Reads a table or a query from PostgreSQL, in a session that cannot write."""

    type_name = "read_postgresql"
    label = "Read PostgreSQL"
    kind = "postgresql"
    dialect = database_sql.POSTGRESQL


class ReadMySql(ReadDatabase[ReadMySqlConfig]):
    """Reads a table or a query from MySQL or MariaDB, in a session that cannot write."""

    type_name = "read_mysql"
    label = "Read MySQL"
    kind = "mysql"
    dialect = database_sql.MYSQL


class ReadOther(ReadDatabase[ReadOtherConfig]):
    """Reads a table or a query from any database that SQLAlchemy reaches, such as SQL Server, Oracle or SQLite."""

    type_name = "read_sqlalchemy"
    label = "Read other database"
    kind = "sqlalchemy"
    dialect = database_sql.STANDARD
