"""MySQL and MariaDB. PyMySQL is slow over each value, so the server and DuckDB join a row's values into one."""

import re
import ssl
import uuid
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa
import pymysql
from pymysql.constants import ER, FIELD_TYPE, FLAG

from jobsite.core.faults import Invalid
from transformations.connections.drivers import CONNECT_SECONDS
from transformations.connections.drivers.database import (
    Family,
    Query,
    ResultColumn,
    SortTerm,
    Staged,
    Table,
    TableColumn,
    decimal_or_text,
    family_of,
)
from transformations.connections.drivers.text_rows import TextDatabase

# The mode decides what quotes and backslashes mean, and that a value which does not fit is an error.
SESSION = """
    set time_zone = '+00:00', net_write_timeout = 3600,
        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO'
"""
STATEMENT_BYTES = 2**19
BINARY_CHARSET = 63
# Signed and unsigned.
WHOLE = {
    FIELD_TYPE.TINY: (pa.int8(), pa.int16()),
    FIELD_TYPE.SHORT: (pa.int16(), pa.int32()),
    FIELD_TYPE.YEAR: (pa.int16(), pa.int16()),
    FIELD_TYPE.INT24: (pa.int32(), pa.int32()),
    FIELD_TYPE.LONG: (pa.int32(), pa.int64()),
    FIELD_TYPE.LONGLONG: (pa.int64(), pa.decimal128(20, 0)),
}
# With the SQL that spells a value in full.
TYPES = {
    FIELD_TYPE.FLOAT: (pa.float32(), "{} + 0e0"),
    FIELD_TYPE.DOUBLE: (pa.float64(), "{}"),
    FIELD_TYPE.DATE: (pa.date32(), "{}"),
    FIELD_TYPE.DATETIME: (pa.timestamp("us"), "{}"),
    FIELD_TYPE.TIMESTAMP: (pa.timestamp("us", "UTC"), "concat({}, 'Z')"),
    FIELD_TYPE.TIME: (pa.string(), "{}"),
}
TEXT = """concat('"', replace(convert({} using utf8mb4) collate utf8mb4_bin, '"', '""'), '"')"""
DECLARATIONS = {
    pa.bool_(): "boolean",
    pa.int8(): "tinyint",
    pa.int16(): "smallint",
    pa.int32(): "int",
    pa.int64(): "bigint",
    pa.float32(): "float",
    pa.float64(): "double",
    pa.date32(): "date",
}
FAMILIES: dict[Family, str] = {
    "whole": "tinyint smallint mediumint int bigint year bit",
    "fraction": "decimal float double",
    "date": "date",
    "time": "datetime timestamp",
    "binary": "binary varbinary tinyblob blob mediumblob longblob",
    "json": "json",
}
THIS_TABLE = "table_schema = coalesce(%s, database()) and table_name = %s"
COLUMNS = f"""
    select column_name, column_type, data_type,
           is_nullable = 'NO' and column_default is null and extra not like '%%auto_increment%%',
           extra regexp '(VIRTUAL|STORED) GENERATED'
    from information_schema.columns where {THIS_TABLE} order by ordinal_position
"""
KEYS = f"""
    select index_name, column_name, sub_part from information_schema.statistics where {THIS_TABLE} and not non_unique
"""
KEY_REQUIRED = """
    show variables where variable_name in ('sql_require_primary_key', 'innodb_force_primary_key') and value = 'ON'
"""
ROW_ID = "jobsite_row_id bigint unsigned not null auto_increment"
WITHOUT_TRANSACTIONS = f"""
    select 1 from information_schema.tables join information_schema.engines using (engine)
    where {THIS_TABLE} and transactions <> 'YES'
"""
FOLLOWERS = """
    select table_name from information_schema.referential_constraints
    where unique_constraint_schema = coalesce(%s, database()) and referenced_table_name = %s
      and (table_name <> referenced_table_name or %s) and delete_rule not in ('RESTRICT', 'NO ACTION')
"""


class MySql(TextDatabase):
    own_schema = "database()"
    clock = "unix_timestamp(now(6))"
    quote_mark = "`"
    errors = pymysql.Error
    stand_ins = {"boolean": ("whole",)}

    def connect(self) -> Any:
        settings = self.settings
        context = ssl.create_default_context(cadata=settings.ca_certificate or None)
        # As in libpq. Since Python 3.13 the default refuses the certificates of several hosted databases.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.check_hostname = settings.tls == "verify"
        context.verify_mode = ssl.CERT_REQUIRED if settings.verifies else ssl.CERT_NONE
        connection: Any = pymysql.connect(
            **settings.model_dump(include={"host", "port", "user", "database"}),
            password=settings.password.encode(),
            ssl=None if settings.tls in ("prefer", "disable") else context,
            ssl_disabled=settings.tls == "disable",
            connect_timeout=CONNECT_SECONDS,
            read_timeout=CONNECT_SECONDS,
            charset="utf8mb4",
        )
        connection._read_timeout = None  # it was for the login; a query takes as long as it takes
        return connection

    def start(self, writable: bool) -> None:
        self.execute(SESSION)
        self.execute(f"set session transaction isolation level repeatable read, read {'write' if writable else 'only'}")
        self.execute("start transaction")

    def close(self) -> None:
        with suppress(pymysql.Error):
            self.connection.close()

    def cause(self, error: Exception) -> str:
        text = str(error.args[-1] if error.args else error)
        return re.sub(r"\[SSL: \w+\] | \(_ssl\.c:\d+\)", "", text)[:400].rstrip(".") + "."

    def misses_table(self, error: Exception) -> bool:
        return error.args[:1] == (ER.NO_SUCH_TABLE,)

    def probe(self) -> str:
        with self.session():
            version = self.execute("select version()").fetchone()[0]
            encrypted = self.execute("show session status like 'Ssl_cipher'").fetchone()[1]
        product = "MariaDB" if "MariaDB" in version else "MySQL"
        return f"Connected to {product} {version.partition('-')[0]}, {'with' if encrypted else 'without'} TLS."

    def describe(self, query: str) -> list[ResultColumn]:
        # The standard description leaves out the sign and the character set.
        fields = self.execute(f"select * from ({query}) q limit 0")._result.fields
        typed = [(field.name, *result_type(field)) for field in fields]
        return [ResultColumn(name, type, spelling.format(self.quote(name))) for name, type, spelling in typed]

    def query(self, sql: str, order: list[SortTerm]) -> Query:
        """MariaDB drops the order of a query in brackets, and keeps it under a `limit` only while the rows are few."""
        columns, terms = self.describe(sql), []
        for number, term in enumerate(order if "MariaDB" in self.connection.get_server_info() else []):
            name = result_column(term.expression, columns)
            if not name and term.place:
                wider = f"{sql[: term.place]}, {term.expression} as jobsite_order_{number} {sql[term.place :]}"
                if self._accepts(f"from ({wider}) q"):
                    sql, name = wider, f"jobsite_order_{number}"
            if not name and not self._accepts(f"from ({sql}) q order by {term.expression}"):
                message = f"MariaDB cannot keep the order by `{term.expression[:80]}` here."
                raise Invalid(message, "query", hint="Select it under a name, and order by that name.")
            terms.append((f"q.{self.quote(name)}" if name else term.expression) + " desc" * term.is_descending)
        return Query(sql, columns, f"order by {', '.join(terms)}" if terms else "")

    def _accepts(self, clauses: str) -> bool:
        try:
            self.execute(f"select 1 {clauses} limit 0")
        except pymysql.Error:
            if not self.connection.open:
                raise
            return False
        return True

    def csv_lines(self, columns: list[ResultColumn], rest: str) -> Generator[bytes, None, None]:
        # A value too long for the server to join turns NULL, and so does the whole line.
        values = [f"if({self.quote(each.name)} is null, '', {each.expression})" for each in columns]
        line = "concat(" + ", ',', ".join(values) + ", '\\n')"
        cursor = self.connection.cursor(pymysql.cursors.SSCursor)
        cursor.execute(f"select cast({line} as binary) {rest}")
        for (text,) in iter(cursor.read_next, None):
            if text is None:
                raise Invalid("A row is longer than the server's `max_allowed_packet`.", hint="Raise that setting.")
            yield text

    def table(self, name: str) -> Table | None:
        place = place_of(name)
        columns = [
            TableColumn(column, declared, family_named(base), bool(required), bool(computed))
            for column, declared, base, required, computed in self.execute(COLUMNS, place)
        ]
        keys: dict[str, list[str]] = {}
        for index, column, _ in self.execute(KEYS, place):
            keys.setdefault(index, []).append(column or "")
        transactional = not self.execute(WITHOUT_TRANSACTIONS, place).fetchall()
        table = Table(name, self.quote_table(name), columns, keys.get("PRIMARY", []), [*keys.values()], transactional)
        return table if columns else None

    def last_number(self, table: Table, column: str) -> int | None:
        # MySQL's `information_schema` may be a day behind.
        with suppress(self.errors):
            definition = self.execute(f"show create table {table.sql}").fetchone()[1]
            is_numbered = re.search(rf"^ *{re.escape(self.quote(column))} .*AUTO_INCREMENT", definition, re.MULTILINE)
            if is_numbered and (found := re.search(r"^\).* AUTO_INCREMENT=(\d+)", definition, re.MULTILINE)):
                return int(found[1]) - 1
        return None

    def followers(self, table: Table, *, itself: bool) -> list[str]:
        return [name for (name,) in self.execute(FOLLOWERS, (*place_of(table.name), itself))]

    def declare(self, type: pa.DataType, is_key: bool) -> str:
        if pa.types.is_decimal(type):
            return f"decimal({type.precision},{type.scale})"
        if pa.types.is_nested(type):
            return "json"
        if pa.types.is_timestamp(type):
            return "datetime(6)"  # in UTC; a `timestamp` ends in 2038
        if pa.types.is_binary(type):
            return "varbinary(255)" if is_key else "longblob"
        text = "varchar(255) character set utf8mb4 collate utf8mb4_bin" if is_key else "longtext character set utf8mb4"
        return DECLARATIONS.get(type, text)

    @contextmanager
    def creating(self, name: str, schema: pa.Schema, keys: list[str]) -> Iterator[str]:
        # Creating a table commits at once, so it is filled under another name.
        draft = self.quote_table(".".join([*name.split(".")[:-1], f"jobsite_draft_{uuid.uuid4().hex}"]))
        own_key = [f"{ROW_ID} invisible primary key"] if not keys and self.execute(KEY_REQUIRED).fetchall() else []
        self.execute(self.create_statement(draft, schema, keys, *own_key) + " engine = InnoDB")
        try:
            yield draft
            self.execute(f"rename table {draft} to {self.quote_table(name)}")
        except BaseException:
            self.close()  # it may be in the middle of a statement
            with MySql(self.settings).session(writable=True) as other:
                other.execute(f"drop table if exists {draft}")
            raise

    def exclude_writers(self, table: Table) -> None:
        """InnoDB locks the ranges that a delete has looked at."""

    def insert(self, target: str, columns: list[TableColumn], staged: Staged) -> None:
        start = f"insert into {target} ({self.quote_all(column.name for column in columns)}) values ".encode()
        with staged.opened() as engine:
            schema = staged.schema
            values = ", ".join(f"coalesce({literal(f'c{i}', field.type)}, 'NULL')" for i, field in enumerate(schema))
            rows = engine.sql(f"select encode('(' || concat_ws(',', {values}) || ')') from rows")
            waiting: list[bytes] = []
            size = 0
            for batch in rows.to_arrow_reader(16_384):
                for row in batch.column(0).to_pylist():
                    if waiting and size + len(row) > STATEMENT_BYTES:
                        self.connection.query(start + b",".join(waiting))
                        waiting, size = [], 0
                    waiting.append(row)
                    size += len(row)
            if waiting:
                self.connection.query(start + b",".join(waiting))

    def upsert(self, table: Table, columns: list[TableColumn], keys: list[str], staged: Staged) -> None:
        # Not `on duplicate key update`, which would change a row that clashes on some other unique key.
        names = self.quote_all(column.name for column in columns)
        self.execute(
            f"create temporary table jobsite_rows ({ROW_ID} primary key, unique ({self._unique_index(table, keys)})) "
            f"select {names} from {table.sql} limit 0"
        )
        self.insert("jobsite_rows", columns, staged)
        same = " and ".join(f"t.{key} = n.{key}" for key in map(self.quote, keys))
        if others := [self.quote(column.name) for column in columns if column.name not in keys]:
            changes = ", ".join(f"t.{name} = n.{name}" for name in others)
            self.execute(f"update {table.sql} t join jobsite_rows n on {same} set {changes}")
        self.execute(
            f"insert into {table.sql} ({names}) select {names} from jobsite_rows n "
            f"where not exists (select 1 from {table.sql} t where {same})"
        )

    def delete(self, table: Table, keys: list[TableColumn], staged: Staged) -> None:
        names = self.quote_all(key.name for key in keys)
        self.execute(
            f"create temporary table jobsite_keys ({ROW_ID} primary key) select {names} from {table.sql} limit 0"
        )
        self.insert("jobsite_keys", keys, staged)
        self.execute(f"delete {table.sql} from {table.sql} join jobsite_keys using ({names})")

    def _unique_index(self, table: Table, keys: list[str]) -> str:
        """The columns of the table's index on those keys, with their lengths where it takes only a text's start."""
        indexes: dict[str, dict[str, int | None]] = {}
        for index, column, length in self.execute(KEYS, place_of(table.name)):
            indexes.setdefault(index, {})[column] = length
        lengths = next(each for each in indexes.values() if each.keys() == set(keys))
        return ", ".join(self.quote(name) + (f"({length})" if length else "") for name, length in lengths.items())


def place_of(name: str) -> tuple[str | None, str]:
    database, _, table = name.rpartition(".")
    return database or None, table


def family_named(data_type: str) -> Family:
    return next((family for family, names in FAMILIES.items() if data_type in names.split()), "text")


def result_type(field: Any) -> tuple[pa.DataType, str]:
    code, unsigned = field.type_code, bool(field.flags & FLAG.UNSIGNED)
    if code in WHOLE:
        return WHOLE[code][unsigned], "{}"
    if code == FIELD_TYPE.BIT:
        return pa.bool_() if field.length == 1 else WHOLE[FIELD_TYPE.LONGLONG][field.length == 64], "{} + 0"
    if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        return decimal_or_text(field.length - (field.scale > 0) - (not unsigned), field.scale), "{}"
    if field.charsetnr == BINARY_CHARSET and code not in (*TYPES, FIELD_TYPE.JSON, FIELD_TYPE.NULL):
        return pa.binary(), "concat('0x', hex({}))"
    return TYPES.get(code, (pa.string(), TEXT))


def result_column(expression: str, columns: list[ResultColumn]) -> str | None:
    """The one that a term of `order by` gives by its name or number."""
    for number, column in enumerate(columns, 1):
        if expression.lower() in (str(number), f"`{column.name.lower()}`"):
            return column.name
        if expression.isidentifier() and expression.lower() == column.name.lower():
            return column.name
    return None


def literal(value: str, type: pa.DataType) -> str:
    """DuckDB's SQL for the literal that MySQL reads as this value."""
    if pa.types.is_floating(type):  # MySQL has no NaN or infinity, and as text they are refused by name
        return f"if(isfinite({value}), {value}::varchar, '''' || {value} || '''')"
    if family_of(type) in ("whole", "fraction", "boolean"):
        return f"{value}::varchar"
    if pa.types.is_binary(type):
        return f"'X''' || hex({value}) || ''''"
    if pa.types.is_timestamp(type):
        value = f"{value}::timestamp"
    text = f"to_json({value})" if pa.types.is_nested(type) else value
    return rf"'''' || replace(replace({text}::varchar, '\', '\\'), '''', '''''') || ''''"
