"""What all databases have in common."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations.connections.drivers import NoSuchTable, Unreachable
from transformations.connections.drivers.settings import Settings
from transformations.duck import open_duckdb, quoted
from transformations.schema import type_name

MOST_DIGITS = 38
# What Apache Spark gives a `numeric` that has no declared size.
UNSIZED = pa.decimal128(38, 18)
MOST_TABLES_LISTED = 2000
SYSTEM_SCHEMAS = "('information_schema', 'pg_catalog', 'performance_schema', 'mysql', 'sys')"
Family = Literal["whole", "fraction", "boolean", "date", "time", "binary", "array", "json", "text"]
_UNCHECKED = "set TLS to `require`, which encrypts but does not check who answers"
# What libpq, OpenSSL and the servers say, and the ways on.
_TLS_FAULTS = {
    "does not match host name|Hostname mismatch|IP address mismatch": "The server's certificate is for another name. "
    f"Use that name as the host; or give its CA certificate and set TLS to `verify-ca`; or {_UNCHECKED}.",
    "certificate has expired|certificate is not yet valid": f"Have the server's certificate renewed, or {_UNCHECKED}.",
    "root certificate file|cadata|PEM": "Paste the whole CA certificate again.",
    "certificate verify failed": "The server's certificate has expired, or no trusted authority signed it. Get the "
    f"CA certificate from whoever runs the server and add it to the connection; or {_UNCHECKED}.",
    "does not support SSL|SSL is required but": "The server offers no TLS. Have it switched on there; or, on a network "
    "that you trust, set TLS to `disable`, which sends the data as plain text.",
    "insecure transport": "The server takes only encrypted connections. Set TLS to `verify`.",
}


@dataclass(frozen=True)
class ResultColumn:
    name: str
    type: pa.DataType
    # SQL for its value, in the spelling that its driver reads.
    expression: str


@dataclass(frozen=True)
class SortTerm:
    expression: str
    is_descending: bool
    # Where in the query it can be selected as one more column. None if that could change the rows.
    place: int | None


@dataclass(frozen=True)
class Query:
    sql: str
    columns: list[ResultColumn]
    # For a server that has to be told the query's order again.
    order_by: str = ""

    def clauses(self, where: str = "", limit: int | None = None) -> str:
        """What follows `select <columns>`."""
        return f"from ({self.sql}) q {where} {self.order_by}" + (f" limit {limit}" if limit else "")


@dataclass(frozen=True)
class TableColumn:
    name: str
    declared: str
    family: Family
    required: bool
    computed: bool


@dataclass(frozen=True)
class Table:
    name: str
    sql: str
    columns: list[TableColumn]
    primary_key: list[str]
    unique_keys: list[list[str]]
    transactional: bool = True
    # Whether policies decide which of its rows this user sees and deletes.
    has_row_security: bool = False


@dataclass(frozen=True)
class Staged:
    """The rows to load."""

    files: list[Path]
    schema: pa.Schema
    count: int
    scratch: Path
    where: str = "true"
    """DuckDB's SQL for those of the files' rows that are meant. `schema` may have only some of their columns."""

    def part(self, where: str, names: list[str]) -> "Staged":
        chosen = replace(self, where=where, schema=pa.schema(map(self.schema.field, names)))
        with chosen.opened() as engine:
            return replace(chosen, count=engine.execute("select count(*) from rows").fetchall()[0][0])

    @contextmanager
    def opened(self) -> Iterator[duckdb.DuckDBPyConnection]:
        """DuckDB, which spells values for a server, with the view `rows` of the columns `c0`, `c1` and so on."""
        with open_duckdb(512, self.scratch) as engine:
            rows = engine.read_parquet(list(map(str, self.files)), hive_partitioning=False)
            numbered = ", ".join(f"{quoted(name)} as c{i}" for i, name in enumerate(self.schema.names))
            rows.filter(self.where).project(numbered).create_view("rows")
            yield engine

    def tables(self, rows: int) -> Iterator[pa.Table]:
        """With up to so many rows in each, and the types of `schema`."""
        if self.where != "true":
            with self.opened() as engine:
                for batch in engine.table("rows").to_arrow_reader(rows):
                    yield pa.table(batch.columns, self.schema.names).cast(self.schema)
            return
        for file in self.files:
            with pq.ParquetFile(file, coerce_int96_timestamp_unit="us") as content:
                for batch in content.iter_batches(rows):
                    yield pa.table(batch).select(self.schema.names).cast(self.schema)


class Database(ABC):
    # SQL for the seconds since 1970, also in the middle of a transaction.
    clock: ClassVar[str]
    quote_mark: str
    errors: ClassVar[type[Exception]]
    # The columns that hold values for which the server has no type.
    stand_ins: ClassVar[dict[Family, tuple[Family, ...]]] = {}
    # By what a failure to connect says, the ways on.
    hints: ClassVar[dict[str, str]] = _TLS_FAULTS
    connection: Any

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @contextmanager
    def session(self, *, writable: bool = False) -> Iterator[Self]:
        """One transaction, which changes nothing unless `commit` is called. The server's errors become faults."""
        self.is_writing = writable
        try:
            self.connection = self.connect()
        except (self.errors, OSError) as error:
            cause = self.cause(error)
            hint = next((ways for words, ways in self.hints.items() if re.search(words, cause)), None)
            message = f"Could not connect to `{self.settings.address}`: {cause}"
            raise Unreachable(message, "connection", hint=hint) from None
        try:
            self.start(writable)
            yield self
        except self.errors as error:
            kind = NoSuchTable if self.misses_table(error) else Invalid
            raise kind(f"The database says: {self.cause(error)}") from None
        finally:
            self.close()

    def close(self) -> None:
        self.connection.close()

    def commit(self) -> None:
        self.execute("commit")

    def execute(self, sql: str, values: Iterable[Any] | None = None) -> Any:
        cursor = self.connection.cursor()
        cursor.execute(sql, values)
        return cursor

    def ask(self, query: str) -> tuple[list[str], list[Any]]:
        """Its columns' names and its rows. It can neither spoil nor change the open transaction."""
        self.execute("savepoint jobsite_check")
        try:
            cursor = self.execute(query)
            return [column[0] for column in cursor.description or ()], cursor.fetchall()
        finally:
            self.execute("rollback to savepoint jobsite_check")

    def page(self, columns: str, source: str, limit: int, offset: int = 0) -> str:
        """SQL for some rows of `select <columns> from <source>`."""
        return f"select {columns} from {source} limit {limit} offset {offset}"

    def has_rows(self, source: str) -> bool:
        return bool(self.execute(self.page("1", source, 1)).fetchall())

    def bound(self, value: Any, type: pa.DataType) -> str:
        """SQL for a mark. For a time it may be an earlier one."""
        return plain_literal(value, type)

    def last_number(self, table: Table, column: str) -> int | None:
        """The last that the server has handed out for that column, if it numbers the rows and tells this user."""
        return None

    def now(self) -> float:
        return float(self.execute(f"select {self.clock}").fetchone()[0])

    def quote(self, name: str) -> str:
        return self.quote_mark + name.replace(self.quote_mark, self.quote_mark * 2) + self.quote_mark

    def quote_all(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.quote, names))

    def quote_table(self, name: str) -> str:
        return ".".join(map(self.quote, name.split(".")))

    def create_statement(self, target: str, schema: pa.Schema, keys: list[str], *more: str) -> str:
        parts = [f"{self.quote(field.name)} {self.declare(field.type, field.name in keys)}" for field in schema]
        parts += [f"primary key ({self.quote_all(keys)})"] if keys else []
        return f"create table {target} ({', '.join([*parts, *more])})"

    def query(self, sql: str, order: list[SortTerm]) -> Query:
        """`order` is that of the SQL's own `order by`."""
        return Query(sql, self.describe(sql))

    def query_of(self, table: Table) -> Query:
        return self.query(f"select * from {table.sql}", [])

    def check_target(self) -> None:  # noqa: B027
        """Raises if nothing can be loaded here."""

    def as_stored(self, names: list[str]) -> list[str]:
        """What the server makes of these names of tables or columns."""
        return names

    @abstractmethod
    def connect(self) -> Any: ...

    @abstractmethod
    def start(self, writable: bool) -> None:
        """Begin the transaction, and fix how the server reads and spells values."""

    @abstractmethod
    def cause(self, error: Exception) -> str:
        """One of the library's errors as a sentence."""

    @abstractmethod
    def misses_table(self, error: Exception) -> bool: ...

    @abstractmethod
    def probe(self) -> str: ...

    @abstractmethod
    def describe(self, query: str) -> list[ResultColumn]:
        """A query's columns, without running it."""

    @abstractmethod
    def fetch(
        self, query: Query, columns: list[ResultColumn], where: str, limit: int | None, log: Callable[[str], None]
    ) -> Generator[pa.Table, None, None]:
        """Those columns of its rows, a part at a time."""

    @abstractmethod
    def table_names(self) -> list[str]:
        """The first tables and views that the user has a right on, those that need no schema's name first."""

    @abstractmethod
    def table(self, name: str) -> Table | None: ...

    @abstractmethod
    def followers(self, table: Table, *, itself: bool) -> list[str]:
        """The tables whose rows a foreign key deletes or changes when rows of this one are deleted."""

    @abstractmethod
    def declare(self, type: pa.DataType, is_key: bool) -> str:
        """The type of a new table's column."""

    @abstractmethod
    def creating(self, name: str, schema: pa.Schema, keys: list[str]) -> AbstractContextManager[str]:
        """Gives the new table to fill and commit. Others find it only if the block ends well."""

    @abstractmethod
    def exclude_writers(self, table: Table) -> None:
        """Until the transaction ends; or two loads that replace the same rows would both leave theirs."""

    @abstractmethod
    def insert(self, target: str, columns: list[TableColumn], staged: Staged) -> None:
        """`columns` are the table's, in the order of the staged ones."""

    def append(self, table: Table, columns: list[TableColumn], staged: Staged) -> None:
        self.insert(table.sql, columns, staged)

    @abstractmethod
    def upsert(self, table: Table, columns: list[TableColumn], keys: list[str], staged: Staged) -> None: ...

    @abstractmethod
    def delete(self, table: Table, keys: list[TableColumn], staged: Staged) -> None:
        """The rows that have the staged keys."""


def schema_of(columns: list[ResultColumn]) -> pa.Schema:
    return pa.schema((column.name, column.type) for column in columns)


def plain_literal(value: Any, type: pa.DataType) -> str:
    # Sessions are in UTC. In quotes, MySQL would compare a large number as a float.
    if pa.types.is_temporal(type):
        return f"'{str(value).removesuffix('+00:00')}'"
    return pa.scalar(value, type).cast(pa.string()).as_py()


def cannot_hold(field: pa.Field, error: Exception) -> Invalid:
    return Invalid(
        f"`{field.name}` holds a value that `{type_name(field.type)}` cannot hold ({str(error)[:200]}).",
        hint="Read it through a query that rounds or replaces such values, or casts the column to text.",
    )


def family_of(type: pa.DataType) -> Family:
    types = pa.types
    if types.is_integer(type) or (types.is_decimal(type) and type.scale == 0):
        return "whole"
    if types.is_floating(type) or types.is_decimal(type):
        return "fraction"
    if types.is_list(type):
        return "json" if types.is_nested(type.value_type) else "array"
    tests: dict[Family, Any] = {
        "boolean": types.is_boolean,
        "date": types.is_date,
        "time": types.is_timestamp,
        "binary": types.is_binary,
        "json": types.is_nested,
    }
    return next((family for family, test in tests.items() if test(type)), "text")


def decimal_or_text(precision: int, scale: int) -> pa.DataType:
    """The engines hold 38 digits; longer numbers stay exact as text."""
    return pa.decimal128(precision, scale) if 0 <= scale <= precision <= MOST_DIGITS else pa.string()
