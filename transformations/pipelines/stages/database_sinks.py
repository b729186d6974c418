"""Sinks for databases."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self, TypeVar

from pydantic import Field, model_validator

from jobsite.core.faults import Invalid
from transformations.checks import Look
from transformations.pipelines import fields
from transformations.pipelines.fields import FILLED, ColumnNames, Config, LatestOnly, TableName, refuse
from transformations.pipelines.macros import uses_logical_time
from transformations.pipelines.merges import DELETE_WHEN, DeleteWhen
from transformations.pipelines.protocol import CONFIRM
from transformations.pipelines.stage import Postponed, Sink
from transformations.pipelines.stages.connection_drivers import (
    TABLE,
    MySqlConnection,
    OtherConnection,
    PostgresConnection,
    driver,
    while_editing,
)

if TYPE_CHECKING:
    import pyarrow as pa

    from transformations.connections.drivers.database import Database, Staged
    from transformations.connections.drivers.loads import Load
    from transformations.connections.drivers.table_loads import TableLoad
    from transformations.pipelines.context import Configurer, Context, RunContext

CONDITION = "For the mode `replace`, in the database's own SQL. It must be true for every new row."
TABLE_IS_GONE = "its table is gone"
LoadT = TypeVar("LoadT", bound="Load")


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
    delete_when: DeleteWhen | None = Field(None, title="Delete when", description=f"For `upsert`. {DELETE_WHEN}")
    latest_only: LatestOnly = False

    @model_validator(mode="after")
    def mode_has_what_it_needs(self) -> Self:
        if self.mode == "upsert" and not self.keys:
            refuse("keys", "The mode `upsert` needs key columns.")
        if self.delete_when and self.mode != "upsert":
            refuse("delete_when", "`delete_when` needs the mode `upsert`.")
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


class WriteOtherConfig(WriteConfig):
    connection: OtherConnection
    condition: Annotated[str, FILLED, fields.STANDARD_CONDITION] | None = Field(
        None, title="Condition", description=CONDITION
    )


WriteT = TypeVar("WriteT", bound=WriteConfig)


class WriteDatabase(Sink[WriteT]):
    marks_its_append = True
    check_needs_engine = False
    kind: ClassVar[str]

    @property
    def repeatable(self) -> bool:
        return self.config.mode != "append"

    @property
    def overwrites(self) -> bool:
        return self.replaces and not uses_logical_time(self.config, "table", "condition")

    @property
    def replaces(self) -> bool:
        return self.config.mode in ("overwrite", "replace")

    def configure_pipeline(self, configurer: Configurer) -> None:
        with while_editing():
            database = driver(configurer, self.config.connection, self.kind)
        super().configure_pipeline(configurer)
        if fields.has_macro(self.config.table):
            raise Postponed("Its table's name holds a macro, so the table is checked when it runs.")
        with while_editing():
            type(self)(self.name, configurer.with_defaults(self.config)).check(configurer, database)

    def prepare_run(self, context: RunContext) -> None:
        if self.name in context.request.continued:
            with driver(context, self.config.connection, self.kind).session() as database:
                if not database.table(self.config.table):
                    context.start_over(TABLE_IS_GONE)

    def stage(self, context: RunContext, files: list[Path]) -> None:
        from transformations.connections.drivers.database import Staged
        from transformations.pipelines.rows import count_rows

        self.database = driver(context, self.config.connection, self.kind)
        self.load = self.check(context, self.database)
        self.rows = Staged(files, input_schema(context), count_rows(files), context.new_folder())
        if self.config.mode == "upsert":
            self.load.check_keys(self.rows)
            self.load.split(self.rows, self.rows.schema.names)
        if self.name in context.request.newcomers:
            self.refuse_doubles()

    def refuse_doubles(self) -> None:
        with self.database.session() as database:
            table = database.table(self.config.table)
            if table and database.has_rows(table.sql):
                raise may_double(table.name, "upsert")

    def check(self, context: Context, database: Database) -> TableLoad:
        from transformations.connections.drivers.table_loads import TableLoad

        config = self.config
        keys = [context.find(key, f"keys.{index}").name for index, key in enumerate(config.keys)]
        context.stop_if_faulty()
        examination = context.supplies.examinations.get(self.name)
        asked = config.model_dump(include={"table", "mode", "condition", "delete_when"})
        load = TableLoad(**asked, keys=[*dict.fromkeys(keys)], examination=examination)
        with database.session():
            table = load.check(database, input_schema(context))
        if table and config.condition:
            with context.checking("condition"), database.session():
                database.describe(f"select 1 from {table.sql} where ({config.condition})")
        return load

    def publish(self, context: RunContext, files: list[Path]) -> None:
        context.report.table = Look()
        with self.database.session(writable=True):
            marking(self.load, self.rows, context).perform(self.database, self.rows, context.report.table)


def marking(load: LoadT, rows: Staged, context: RunContext) -> LoadT:
    return replace(load, before_commit=context.mark_append) if load.mode == "append" and rows.count else load


def may_double(table: str, mode_by_key: str) -> Invalid:
    message = f"`{table}` is about to get everything, and already has rows, which may be the same."
    return Invalid(message, "table", hint=f"Empty the table, or load it with `{mode_by_key}`. {CONFIRM}")


def input_schema(context: Context) -> pa.Schema:
    from pyspark.sql.pandas.types import to_arrow_schema

    return to_arrow_schema(context.table().schema.toNullable(), timezone="UTC")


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


class WriteOther(WriteDatabase[WriteOtherConfig]):
    """Loads a table in one transaction, through SQLAlchemy. Development and branch runs skip it."""

    type_name = "write_sqlalchemy"
    label = "Write other database"
    kind = "sqlalchemy"
