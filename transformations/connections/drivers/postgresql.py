"""PostgreSQL, through COPY in both directions."""

import re
import select
import ssl
import tempfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
import pyarrow as pa
import pyarrow.csv

from jobsite.core.network import joined_bundles
from transformations.connections.drivers import CONNECT_SECONDS
from transformations.connections.drivers.database import (
    UNSIZED,
    Family,
    ResultColumn,
    Staged,
    Table,
    TableColumn,
    decimal_or_text,
    family_of,
)
from transformations.connections.drivers.text_rows import TextDatabase, ahead

SESSION = """
    set local timezone = 'UTC'; set local datestyle = 'ISO, YMD'; set local intervalstyle = 'iso_8601';
    set local bytea_output = 'hex'; set local extra_float_digits = 3; set local standard_conforming_strings = on
"""
TYPES = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
    "bytea": pa.binary(),
    "text": pa.string(),
}
DECLARATIONS = {type: name for name, type in TYPES.items()} | {pa.int8(): "int2"}
FAMILIES: dict[str, Family] = {name: family_of(type) for name, type in TYPES.items()}
FAMILIES |= {"numeric": "fraction", "money": "fraction", "json": "json", "jsonb": "json"}
COLUMNS = """
    select attname, format_type(atttypid, atttypmod), base.typname, base.typcategory = 'A',
           attnotnull and not atthasdef and attidentity = '' and own.typdefault is null, attgenerated <> ''
    from pg_attribute
    join pg_type own on own.oid = atttypid
    join pg_type base on base.oid = coalesce(nullif(own.typbasetype, 0), own.oid)
    where attrelid = to_regclass(%s) and attnum > 0 and not attisdropped order by attnum
"""
KEYS = """
    select indisprimary, array(
        select attname::text from pg_attribute
        where attrelid = indrelid and attnum = any((indkey::int2[])[0:indnkeyatts - 1]) order by attnum)
    from pg_index where indrelid = to_regclass(%s) and indisunique and indpred is null and indexprs is null
"""
STORED = "select oid from pg_class where oid = any(%s) and relkind not in ('v', 'm')"
LAST_NUMBER = """
    select last_value from pg_sequences
    where quote_ident(schemaname) || '.' || quote_ident(sequencename) = pg_get_serial_sequence(%s, %s)
    and increment_by > 0
"""
FOLLOWERS = """
    select conrelid::regclass::text from pg_constraint
    where confrelid = to_regclass(%s) and (conrelid <> confrelid or %s) and confdeltype in ('c', 'n', 'd')
"""


class Postgres(TextDatabase):
    own_schema = "current_schema()"
    clock = "extract(epoch from clock_timestamp())"
    quote_mark = '"'
    errors = psycopg.Error

    def connect(self) -> Any:
        settings = self.settings
        with tempfile.TemporaryDirectory() as folder:
            # Naming files that are not there keeps libpq from using this machine's own passwords and keys.
            absent, authority = f"{folder}/absent", Path(folder, "authority.pem")
            if settings.ca_certificate:
                authority.write_text(settings.ca_certificate)
            elif settings.verifies:
                paths = ssl.get_default_verify_paths()
                authority.write_bytes(joined_bundles(paths.openssl_cafile, paths.cafile))
            return psycopg.connect(
                **settings.model_dump(include={"host", "port", "user", "password"}),
                dbname=settings.database,
                sslmode="verify-full" if settings.tls == "verify" else settings.tls,
                sslrootcert=str(authority),
                sslcert=absent,
                passfile=absent,
                gssencmode="disable",
                connect_timeout=CONNECT_SECONDS,
                keepalives_idle=60,
                client_encoding="UTF8",
                application_name="Jobsite",
                autocommit=True,
                prepare_threshold=None,
            )

    def start(self, writable: bool) -> None:
        self.execute(f"begin isolation level read committed {'' if writable else 'read only'}; {SESSION}")

    def cause(self, error: Exception) -> str:
        details = error.diag if isinstance(error, psycopg.Error) else None
        if not (details and details.message_primary):
            return re.split(r"failed: (?:FATAL: +)?", str(error).partition("\n")[0])[-1].rstrip(".") + "."
        column = re.search(r"^COPY .*?, (column [^:]+)", details.context or "")
        sentences = [details.message_primary + (f" ({column[1]})" if column else ""), details.message_detail]
        return " ".join(f"{text[:300].rstrip('.')}." for text in [*sentences, details.message_hint] if text)

    def misses_table(self, error: Exception) -> bool:
        return isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.InvalidSchemaName)

    def probe(self) -> str:
        with self.session():
            version = self.connection.info.parameter_status("server_version").split()[0]
            encrypted = self.connection.pgconn.ssl_in_use
        return f"Connected to PostgreSQL {version}, {'with' if encrypted else 'without'} TLS."

    def describe(self, query: str) -> list[ResultColumn]:
        cursor = self.execute(f"select * from ({query}) q limit 0")
        found = cursor.description or []
        oids, origins = [column.type_code for column in found], [*map(cursor.pgresult.ftable, range(len(found)))]
        arrays = {oid for (oid,) in self.execute("select typarray from pg_type where typarray = any(%s)", [oids])}
        tables = {oid for (oid,) in self.execute(STORED, [origins])}
        return [
            self._result_column(column, column.type_code in arrays, is_stored=origin in tables)
            for column, origin in zip(found, origins, strict=True)
        ]

    def _result_column(self, column: psycopg.Column, is_array: bool, *, is_stored: bool) -> ResultColumn:
        known = psycopg.postgres.types.get(column.type_code)
        name, value = known.name if known else "", self.quote(column.name)
        type = TYPES.get(name, pa.string())
        if name == "numeric" and column.precision:
            type = decimal_or_text(column.precision, column.scale or 0)
        elif name == "money" or name == "numeric":
            type, value = UNSIZED, with_size(value, is_array, may_round=not is_stored)
        if is_array:
            return ResultColumn(column.name, pa.list_(type), f"to_json({value}::text[])")
        return ResultColumn(column.name, type, value)

    def csv_lines(self, columns: list[ResultColumn], rest: str) -> Generator[bytes, None, None]:
        query = f"select {', '.join(column.expression for column in columns)} {rest}"
        with self.connection.cursor().copy(f"copy ({query}) to stdout (format csv)"):
            yield from copied_lines(self.connection.pgconn)

    def as_stored(self, names: list[str]) -> list[str]:
        return self.execute("select %s::text[]::name[]::text[]", [names]).fetchone()[0]

    def table(self, name: str) -> Table | None:
        # SQL would find `orders` under the name `Orders`, so we do too.
        for sql in dict.fromkeys(map(self.quote_table, [name, name.lower()])):
            if found := self.execute(COLUMNS, [sql]).fetchall():
                columns = [
                    TableColumn(column, declared, "array" if is_array else FAMILIES.get(base, "text"), *flags)
                    for column, declared, base, is_array, *flags in found
                ]
                keys = self.execute(KEYS, [sql]).fetchall()
                primary: list[str] = next((key for is_primary, key in keys if is_primary), [])
                (is_guarded,) = self.execute("select row_security_active(to_regclass(%s))", [sql]).fetchone()
                return Table(name, sql, columns, primary, [key for _, key in keys], has_row_security=is_guarded)
        return None

    def last_number(self, table: Table, column: str) -> int | None:
        found = self.execute(LAST_NUMBER, [table.sql, column]).fetchone()
        return found[0] if found else None

    def followers(self, table: Table, *, itself: bool) -> list[str]:
        return [name for (name,) in self.execute(FOLLOWERS, [table.sql, itself])]

    def declare(self, type: pa.DataType, is_key: bool) -> str:
        if pa.types.is_decimal(type):
            return f"numeric({type.precision},{type.scale})"
        if family_of(type) == "array":
            return f"{self.declare(type.value_type, is_key)}[]"
        return "jsonb" if family_of(type) == "json" else DECLARATIONS.get(type, "text")

    @contextmanager
    def creating(self, name: str, schema: pa.Schema, keys: list[str]) -> Iterator[str]:
        self.execute(self.create_statement(self.quote_table(name), schema, keys))
        yield self.quote_table(name)

    def exclude_writers(self, table: Table) -> None:
        self.execute(f"lock table {table.sql} in share row exclusive mode")

    def insert(self, target: str, columns: list[TableColumn], staged: Staged) -> None:
        names = self.quote_all(column.name for column in columns)
        with staged.opened() as engine:
            schema = staged.schema
            values = [spelled(f"c{index}", schema[index].type, each.family) for index, each in enumerate(columns)]
            batches = engine.sql(f"select {', '.join(values)} from rows").to_arrow_reader(16_384)
            statement = f"copy {target} ({names}) from stdin (format csv)"
            with self.connection.cursor().copy(statement) as copy, ahead(map(as_csv, batches)) as parts:
                for lines in parts:
                    copy.write(lines)

    def append(self, table: Table, columns: list[TableColumn], staged: Staged) -> None:
        if table.has_row_security:  # which COPY refuses
            self._insert_by_statement(table, columns, staged)
        else:
            super().append(table, columns, staged)

    def upsert(self, table: Table, columns: list[TableColumn], keys: list[str], staged: Staged) -> None:
        others = [self.quote(column.name) for column in columns if column.name not in keys]
        change = "update set " + ", ".join(f"{name} = excluded.{name}" for name in others) if others else "nothing"
        self._insert_by_statement(table, columns, staged, f"on conflict ({self.quote_all(keys)}) do {change}")

    def delete(self, table: Table, keys: list[TableColumn], staged: Staged) -> None:
        declared = ", ".join(f"{self.quote(key.name)} {key.declared}" for key in keys)
        self.execute(f"create temporary table jobsite_keys ({declared}) on commit drop")
        self.insert("pg_temp.jobsite_keys", keys, staged)
        names = self.quote_all(key.name for key in keys)
        self.execute(f"delete from {table.sql} where ({names}) in (select {names} from pg_temp.jobsite_keys)")

    def _insert_by_statement(self, table: Table, columns: list[TableColumn], staged: Staged, ending: str = "") -> None:
        names = self.quote_all(column.name for column in columns)
        # Spelled out, since a user who may add rows need not be allowed to select any.
        declared = ", ".join(f"{self.quote(column.name)} {column.declared}" for column in columns)
        self.execute(f"create temporary table jobsite_rows ({declared}) on commit drop")
        self.insert("pg_temp.jobsite_rows", columns, staged)
        self.execute(
            f"insert into {table.sql} ({names}) overriding system value "
            f"select {names} from pg_temp.jobsite_rows {ending}"
        )


def as_csv(batch: pa.RecordBatch) -> bytes:
    lines = pa.BufferOutputStream()
    pyarrow.csv.write_csv(batch, lines, pyarrow.csv.WriteOptions(include_header=False))
    return lines.getvalue().to_pybytes()


def copied_lines(link: psycopg.pq.abc.PGconn) -> Iterator[bytes]:
    """Several at a time, from libpq itself: a `Copy` hands over rows more slowly than the server makes them."""
    take, size = link.get_copy_data, 0
    while size >= 0:
        lines = []
        size, line = take(1)
        while size > 0:
            lines.append(line)
            size, line = take(1)
        yield b"".join(lines)
        if size == 0:
            # Not for ever, as TLS may hold bytes that the socket no longer shows.
            select.select([link.socket], [], [], 0.1)
            link.consume_input()
    for result in list(iter(link.get_result, None)):
        if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)


def with_size(value: str, is_array: bool, *, may_round: bool) -> str:
    """SQL for an unsized `numeric` as `UNSIZED`. What must not be rounded stays, to be refused by its column's name.

    The server ends a quotient at a place of its own choice, so a computed value is rounded, unless nothing is left.
    """
    exact = f"{value}::numeric{'[]' * is_array}"
    sized = f"{value}::numeric({UNSIZED.precision},{UNSIZED.scale}){'[]' * is_array}"
    kept = "array_positions({}, 0)" if is_array else "({} = 0)"
    fits = f"{kept.format(sized)} = {kept.format(exact)}" if may_round else f"{sized} = {exact}"
    return f"case when {fits} then {sized} else {exact} end"


def spelled(value: str, type: pa.DataType, target: Family) -> str:
    """DuckDB's SQL for the text that PostgreSQL reads as this value."""
    if target == "array" and family_of(type) == "array":
        item = spelled("item", type.value_type, "text")
        quoted = rf"""coalesce('"' || replace(replace({item}, '\', '\\'), '"', '\"') || '"', 'NULL')"""
        return f"'{{' || array_to_string(list_transform({value}, lambda item: {quoted}), ',') || '}}'"
    if pa.types.is_nested(type):
        return f"to_json({value})::varchar"
    return rf"'\x' || hex({value})" if family_of(type) == "binary" else f"{value}::varchar"
