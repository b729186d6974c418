"""Any database for which SQLAlchemy has a dialect."""

import os
import re
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy import exc

from jobsite.core.faults import Invalid
from transformations.connections.drivers import CONNECT_SECONDS, Unreachable, libraries, mysql
from transformations.connections.drivers.alchemy_types import (
    MYSQL,
    described_type,
    from_arrow,
    new_type,
    reflected_family,
    reflected_type,
    sampled_type,
    sent_type,
    to_arrow,
)
from transformations.connections.drivers.database import (
    MOST_TABLES_LISTED,
    Database,
    Query,
    ResultColumn,
    Staged,
    Table,
    TableColumn,
    cannot_hold,
    plain_literal,
    schema_of,
)
from transformations.connections.drivers.settings import SqlAlchemySettings

BATCH_ROWS, SAMPLE_ROWS = 10_000, 1000
# Others, such as ClickHouse and Trino, accept a rollback and keep the rows.
ROLL_BACK = ("sqlite", "postgresql", *MYSQL, "mssql", "oracle", "snowflake")
# Elsewhere, creating a table commits at once.
ROLL_BACK_TABLES = ("sqlite", "postgresql", "mssql")
# What makes a session count in UTC and refuse a value that does not fit; and what keeps it from writing.
_SESSIONS = {
    "postgresql": ("set local timezone = 'UTC'", "set transaction read only"),
    **dict.fromkeys(MYSQL, (mysql.SESSION, "start transaction read only")),
    "oracle": ("alter session set time_zone = '+00:00'", "set transaction read only"),
    "snowflake": ("alter session set timezone = 'UTC'", ""),
}
_TIMEOUT_OPTIONS = {
    **dict.fromkeys(["psycopg", "psycopg2", "pymysql", "mysqldb"], "connect_timeout"),
    **dict.fromkeys(["pymssql", "snowflake"], "login_timeout"),
    "pyodbc": "timeout",
    "oracledb": "tcp_connect_timeout",
}
_NO_TABLE = (
    r"no such table|(relation|schema|Object) \S+ does not exist|Table \S+ doesn't exist|Invalid object name|ORA-00942"
)


def open_database(settings: SqlAlchemySettings) -> "AnyDatabase":
    return libraries.driver_module("sqlite").Sqlite(settings) if settings.file else AnyDatabase(settings)


class AnyDatabase(Database):
    errors = exc.SQLAlchemyError
    stand_ins = {"boolean": ("whole",)}
    hints = {}
    settings: SqlAlchemySettings
    connection: sa.Connection

    def __init__(self, settings: SqlAlchemySettings) -> None:
        super().__init__(settings)
        # Snowflake's driver would ask the clouds' metadata services where it runs.
        os.environ["SNOWFLAKE_DISABLE_PLATFORM_DETECTION"] = "true"
        # Such as of a column's type that it does not know, which is then read by its values.
        warnings.simplefilter("ignore", exc.SAWarning)

    def new_engine(self) -> sa.Engine:
        settings = self.settings
        url = sa.make_url(settings.url).set(password=settings.password or None).update_query_pairs(settings.options)
        timeout = _TIMEOUT_OPTIONS.get(url.get_driver_name())
        options: dict[str, Any] = {
            "connect_args": {timeout: CONNECT_SECONDS} if timeout and timeout not in url.query else {}
        }
        if settings.backend == "postgresql":
            # Parsed and written again, a long number in it would lose digits.
            options["json_deserializer"] = lambda text: text if isinstance(text, str) else bytes(text).decode()
        return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **options)

    def connect(self) -> sa.Connection:
        try:
            engine = self.new_engine()
            connection = engine.connect()
        except (ImportError, exc.NoSuchModuleError) as error:
            if lack := libraries.lack():
                raise Unreachable(lack, "connection") from None
            message = f"There is no driver for `{self.settings.url.partition(':')[0]}`: {self.cause(error)}"
            hint = "Name the driver in the connection's URL, as in `mssql+pymssql://`, and give its package there."
            raise Unreachable(message, "connection", hint=hint) from None
        except (TypeError, ValueError) as error:  # a driver's answer to an option that it does not know
            raise exc.ArgumentError(str(error)) from None
        self.dialect = engine.dialect
        self.quote_mark = "`" if self.dialect.identifier_preparer.initial_quote == "`" else '"'
        return connection

    def start(self, writable: bool) -> None:
        usual, read_only = _SESSIONS.get(self.dialect.name, ("", ""))
        for statement in filter(None, [usual, "" if writable else read_only]):
            self.execute(statement)

    def close(self) -> None:
        with suppress(exc.SQLAlchemyError):
            self.connection.close()

    def commit(self) -> None:
        self.connection.commit()

    def execute(self, sql: str, values: Iterable[Any] | None = None, **options: Any) -> Any:
        """As it is written, whatever `%` or `:` it has."""
        assert values is None
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True, **options})

    def cause(self, error: Exception) -> str:
        error = getattr(error, "orig", None) or error
        texts = [each.decode(errors="replace") if isinstance(each, bytes) else each for each in error.args]
        text = next((each for each in reversed(texts) if isinstance(each, str)), str(error))
        return " ".join(re.split(r"\nLINE \d+:", text)[0].split())[:400].rstrip(".") + "."

    def misses_table(self, error: Exception) -> bool:
        return bool(re.search(_NO_TABLE, self.cause(error)))

    def probe(self) -> str:
        with self.session():
            count = len(self.table_names())
        version = ".".join(str(part) for part in self.dialect.server_version_info or () if isinstance(part, int))
        product = f"`{self.dialect.name}` {version}".strip()
        return f"Connected to {product} through `{self.dialect.driver}`. Tables and views in sight: {count:,}."

    def now(self) -> float:
        """No SQL gives every database's time in UTC, and workers' clocks differ by far less than a mark allows."""
        return time.time()

    def quote(self, name: str) -> str:
        # Oracle's and Snowflake's names in capitals are shown in lower case.
        stored = self.dialect.denormalize_name(name) if self.dialect.requires_name_normalize else name
        marks = self.dialect.identifier_preparer
        return marks.initial_quote + str(stored).replace(marks.final_quote, marks.final_quote * 2) + marks.final_quote

    def page(self, columns: str, source: str, limit: int, offset: int = 0) -> str:
        some = sa.select(sa.text("jobsite_columns")).select_from(sa.text("jobsite_source")).limit(limit)
        if offset:
            some = some.offset(offset).order_by(sa.text("(select null)" if self.dialect.name == "mssql" else "1"))
        given = {"jobsite_columns": columns, "jobsite_source": source}
        return re.sub("|".join(given), lambda found: given[found[0]], self._spelled(some))

    def bound(self, value: Any, type: pa.DataType) -> str:
        if not pa.types.is_temporal(type):
            return plain_literal(value, type)
        # SQL Server's `datetime` refuses six places.
        return self._spelled(sa.literal(value.replace(microsecond=0) if isinstance(value, datetime) else value))

    def _spelled(self, clause: sa.ClauseElement) -> str:
        return str(clause.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True}))

    def ask(self, query: str) -> tuple[list[str], list[Any]]:
        # Snowflake has no savepoints, and goes on after an error.
        savepoint = None if self.dialect.name == "snowflake" else self.connection.begin_nested()
        try:
            result = self.execute(query)
            return list(result.keys()), result.fetchall()
        finally:
            if savepoint:
                savepoint.rollback()

    def query_of(self, table: Table) -> Query:
        sql = f"select * from {table.sql}"
        return Query(sql, self.describe(sql, self._types_of(table)))

    def _types_of(self, table: Table) -> dict[str, pa.DataType | None]:
        found = sa.inspect(self.connection).get_columns(*_place_of(table.name))
        return {column["name"]: reflected_type(column["type"]) for column in found}

    def describe(self, query: str, known: Mapping[str, pa.DataType | None] = {}) -> list[ResultColumn]:
        """Where the driver does not tell a type, the first rows do."""
        with self.execute(f"select * from ({query}) q where 1 = 0") as result:
            names, entries = list(result.keys()), result.cursor.description
        types = [
            known.get(name) or described_type(each, self.dialect) for name, each in zip(names, entries, strict=True)
        ]
        rows = [] if all(types) else self.execute(self.page("*", f"({query}) q", SAMPLE_ROWS)).fetchall()
        return [
            ResultColumn(
                name, type or sampled_type([row[at] for row in rows], entries[at], self.dialect), self.quote(name)
            )
            for at, (name, type) in enumerate(zip(names, types, strict=True))
        ]

    def fetch(
        self, query: Query, columns: list[ResultColumn], where: str, limit: int | None, log: Callable[[str], None]
    ) -> Generator[pa.Table, None, None]:
        listed, source = ", ".join(column.expression for column in columns), f"({query.sql}) q {where}"
        sql, places = (
            self.page(listed, source, limit) if limit else f"select {listed} from {source}",
            [*range(len(columns))],
        )
        # In brackets, a query may lose its order.
        if not where and re.search(r"(?i)\border\b", query.sql):
            sql, places = query.sql, list(map(query.columns.index, columns))
        schema, count = schema_of(columns), 0
        with self.execute(sql, yield_per=BATCH_ROWS) as result:
            while rows := result.fetchmany(min(BATCH_ROWS, limit - count) if limit else BATCH_ROWS):
                values = list(zip(*rows, strict=True))
                yield pa.table([_column(values[at], field) for at, field in zip(places, schema, strict=True)], schema)
                if (count := count + len(rows)) == limit:
                    return

    def table_names(self) -> list[str]:
        inspector = sa.inspect(self.connection)
        return sorted([*inspector.get_table_names(), *inspector.get_view_names()])[:MOST_TABLES_LISTED]

    def table(self, name: str) -> Table | None:
        inspector = sa.inspect(self.connection)
        # SQL would find `orders` under the name `Orders`, so we do too.
        spellings = [name] if self.dialect.name in MYSQL else [name, name.lower()]
        if not (found := next((each for each in spellings if inspector.has_table(*_place_of(each))), None)):
            return None
        place = _place_of(found)
        primary = inspector.get_pk_constraint(*place)["constrained_columns"]
        columns = [self._table_column(each, primary) for each in inspector.get_columns(*place)]
        unique, options = [primary] if primary else [], {}
        with suppress(NotImplementedError):
            unique += [each["column_names"] for each in inspector.get_unique_constraints(*place)]
        with suppress(NotImplementedError):
            indexes = [each for each in inspector.get_indexes(*place) if each["unique"]]
            whole = [
                each for each in indexes if not any(key.endswith("_where") for key in each.get("dialect_options", {}))
            ]
            unique += [[column or "" for column in each["column_names"]] for each in whole]
        with suppress(NotImplementedError):
            options = inspector.get_table_options(*place)
        engine = options.get(f"{self.dialect.name}_engine", "InnoDB") if self.dialect.name in MYSQL else "InnoDB"
        sql, keys = self.quote_table(found), [list(key) for key in dict.fromkeys(map(tuple, unique))]
        return Table(found, sql, columns, primary, keys, engine == "InnoDB", self._has_row_security(sql))

    def _has_row_security(self, table: str) -> bool:
        asked = sa.select(sa.func.row_security_active(sa.func.to_regclass(table)))
        return self.dialect.name == "postgresql" and bool(self.connection.scalar(asked))

    def _table_column(self, found: Mapping[str, Any], primary: list[str]) -> TableColumn:
        declared, family = "", reflected_family(found["type"])
        with suppress(exc.CompileError):
            declared = found["type"].compile(self.dialect).lower()
        is_numbered = found.get("identity") or found.get(
            "autoincrement", [found["name"]] == primary and family == "whole"
        )
        is_required = not (found["nullable"] or found.get("default") or is_numbered)
        return TableColumn(found["name"], declared, family, is_required, bool(found.get("computed")))

    def followers(self, table: Table, *, itself: bool) -> list[str]:
        name, schema = _place_of(table.name)
        return [
            other
            for (_, other), keys in sa.inspect(self.connection).get_multi_foreign_keys(schema).items()
            for key in keys
            if key["referred_table"].lower() == name.lower()
            and (itself or other != name)
            and re.match("(?i)cascade|set", key.get("options", {}).get("ondelete") or "")
        ]

    def check_target(self) -> None:
        if self.dialect.name not in ROLL_BACK and not self.settings.has_transactions:
            message = f"`{self.dialect.name}` may keep the rows of a load that fails."
            raise Invalid(message, "connection", hint="If it rolls back, set the connection's `has_transactions`.")

    def declare(self, type: pa.DataType, is_key: bool) -> str:
        return new_type(type, is_key).compile(self.dialect).lower()

    @contextmanager
    def creating(self, name: str, schema: pa.Schema, keys: list[str]) -> Iterator[str]:
        target = self.quote_table(name)
        self.execute(self.create_statement(target, schema, keys) + " engine = InnoDB" * (self.dialect.name in MYSQL))
        try:
            yield target
        except BaseException:
            if self.dialect.name not in ROLL_BACK_TABLES:
                self.close()  # it may be in the middle of a statement
                with AnyDatabase(self.settings).session(writable=True) as other:
                    # Another load may have found it meanwhile.
                    if not other.has_rows(target):
                        other.execute(f"drop table {target}")
                        other.commit()
            raise

    def exclude_writers(self, table: Table) -> None:
        if self.dialect.name in ("postgresql", "oracle"):
            self.execute(f"lock table {table.sql} in share row exclusive mode")
        elif self.dialect.name == "mssql":
            self.execute(f"select top 1 1 from {table.sql} with (tablockx, holdlock)").fetchall()

    def insert(self, target: str, columns: list[TableColumn], staged: Staged) -> None:
        self._send(self._described(target, columns, staged).insert(), columns, staged, "c")

    def upsert(self, table: Table, columns: list[TableColumn], keys: list[str], staged: Staged) -> None:
        target = self._described(table.sql, columns, staged)
        given = {each: sa.bindparam(f"v{at}", type_=each.type) for at, each in enumerate(target.columns)}
        is_key = dict(zip(target.columns, (column.name in keys for column in columns), strict=True))
        same = [each == value for each, value in given.items() if is_key[each]]
        if changes := {each: value for each, value in given.items() if not is_key[each]}:
            self._send(target.update().where(*same).values(changes), columns, staged)
        is_absent = ~sa.exists(sa.select(sa.text("1")).select_from(target).where(*same))
        self._send(target.insert().from_select([*given], sa.select(*given.values()).where(is_absent)), columns, staged)

    def delete(self, table: Table, keys: list[TableColumn], staged: Staged) -> None:
        target = self._described(table.sql, keys, staged)
        same = [each == sa.bindparam(f"v{at}", type_=each.type) for at, each in enumerate(target.columns)]
        self._send(target.delete().where(*same), keys, staged)

    def _described(self, target: str, columns: list[TableColumn], staged: Staged) -> sa.Table:
        """Its columns go by the keys `c0`, `c1` and so on, as a name may hold anything."""
        typed = [
            sa.Column(column.name, self.sent_type(field.type, column), key=f"c{at}")
            for at, (column, field) in enumerate(zip(columns, staged.schema, strict=True))
        ]
        # SQLAlchemy doubles a `%` for the drivers that need it, but only in names that it quotes itself.
        doubled = target.replace("%", "%%") if self.dialect.paramstyle in ("format", "pyformat") else target
        return sa.Table(sa.quoted_name(doubled, quote=False), sa.MetaData(), *typed, implicit_returning=False)

    def sent_type(self, type: pa.DataType, column: TableColumn) -> sa.types.TypeEngine[Any]:
        return sent_type(type, column.family)

    def sent_values(self, values: pa.ChunkedArray, column: TableColumn) -> list[Any]:
        # A new table's columns are not declared yet, and hold arrays as JSON.
        return from_arrow(values, "json" if column.family == "array" and not column.declared else column.family)

    def _send(self, statement: sa.Executable, columns: list[TableColumn], staged: Staged, prefix: str = "v") -> None:
        keys = [f"{prefix}{at}" for at in range(len(columns))]
        for part in staged.tables(BATCH_ROWS):
            values = map(self.sent_values, part.columns, columns)
            if rows := [dict(zip(keys, row)) for row in zip(*values)]:  # noqa: B905
                self.connection.execute(statement, rows)


def _place_of(name: str) -> tuple[str, str | None]:
    schema, _, table = name.rpartition(".")
    return table, schema or None


def _column(values: tuple[Any, ...], field: pa.Field) -> pa.Array:
    try:
        return to_arrow(values, field.type)
    except (ValueError, TypeError, ArithmeticError, pa.ArrowException) as error:
        raise cannot_hold(field, error) from None
