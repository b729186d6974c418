"""Turns the CSV that a database sends into typed Arrow columns."""

import io
from abc import abstractmethod
from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import ClassVar, TypeVar

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.json

from transformations.connections.drivers.database import (
    MOST_TABLES_LISTED,
    SYSTEM_SCHEMAS,
    Database,
    Query,
    ResultColumn,
    cannot_hold,
    schema_of,
)
from transformations.connections.drivers.settings import DatabaseSettings

CHUNK_BYTES = 8 * 2**20
_AHEAD = 2
ZERO_DATE = "0000-00-00"
_PARSE = pyarrow.csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False)
T = TypeVar("T")


class TextDatabase(Database):
    """PostgreSQL or MySQL, which spell their rows as CSV far faster than a driver makes objects of them."""

    # SQL for the schema in which a bare name is looked up.
    own_schema: ClassVar[str]
    settings: DatabaseSettings

    @abstractmethod
    def csv_lines(self, columns: list[ResultColumn], rest: str) -> Generator[bytes, None, None]:
        """The rows of `select <columns> <rest>`. NULL is an empty field without quotes."""

    def table_names(self) -> list[str]:
        found = self.execute(
            f"select table_schema = {self.own_schema}, table_schema, table_name from information_schema.tables "
            f"where table_schema not in {SYSTEM_SCHEMAS} order by 1 desc, 2, 3 limit {MOST_TABLES_LISTED}"
        )
        return [name if is_own else f"{schema}.{name}" for is_own, schema, name in found]

    def fetch(
        self, query: Query, columns: list[ResultColumn], where: str, limit: int | None, log: Callable[[str], None]
    ) -> Generator[pa.Table, None, None]:
        zero_dates = Counter[str]()
        with closing(self.csv_lines(columns, query.clauses(where, limit))) as lines, ahead(chunks_of(lines)) as chunks:
            for chunk in chunks:
                yield typed_table(chunk, schema_of(columns), zero_dates)
        for name, count in zero_dates.items():
            log(f"zero dates in `{name}`, read as NULL: {count:,}")


@contextmanager
def ahead(parts: Iterator[T]) -> Iterator[Iterator[T]]:
    """A thread makes the next few, since a server stands still as soon as its socket is full, or empty."""

    def made() -> Iterator[T]:
        coming = deque(thread.submit(next, parts, None) for _ in range(_AHEAD))
        while (part := coming.popleft().result()) is not None:
            coming.append(thread.submit(next, parts, None))
            yield part

    thread = ThreadPoolExecutor(1)
    try:
        yield made()
    finally:
        thread.shutdown(cancel_futures=True)


def chunks_of(lines: Iterable[bytes]) -> Iterator[bytearray]:
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= CHUNK_BYTES:
            yield chunk
            chunk = bytearray()
    if chunk:
        yield chunk


def typed_table(lines: bytearray, schema: pa.Schema, zero_dates: Counter[str]) -> pa.Table:
    """MySQL's zero dates become NULL, and are counted by column."""
    texts = pyarrow.csv.read_csv(
        # The first line keeps Arrow from taking the start of a value for a byte-order mark.
        pa.BufferReader(b"\n" + lines),
        pyarrow.csv.ReadOptions(column_names=schema.names, skip_rows=1, block_size=len(lines) + 2),
        _PARSE,
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(schema.names, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    columns = []
    for field, column in zip(schema, texts.columns, strict=True):
        values = column.combine_chunks()
        if pa.types.is_temporal(field.type) and (zeros := pc.starts_with(values, ZERO_DATE)).true_count:
            zero_dates[field.name] += zeros.true_count
            values = pc.if_else(zeros, None, values)
        try:
            columns.append(typed(values, field.type))
        except pa.ArrowInvalid as error:
            raise cannot_hold(field, error) from None
    return pa.table(columns, schema)


def typed(texts: pa.Array, type: pa.DataType) -> pa.Array:
    if pa.types.is_boolean(type):
        return pc.or_(pc.starts_with(texts, "t"), pc.starts_with(texts, "1"))
    if pa.types.is_binary(type):
        import polars

        return polars.Series(texts).str.slice(2).str.decode("hex").to_arrow().cast(type)
    if pa.types.is_list(type):
        lists = json_lists(texts)
        return pa.ListArray.from_arrays(lists.offsets, typed(lists.values, type.value_type), type, mask=lists.is_null())
    return texts.cast(type)


def json_lists(texts: pa.Array) -> pa.ListArray:
    documents = pc.binary_join_element_wise('{"items":', texts.fill_null("null"), "}\n", "")
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(documents)], documents), "")[0].as_buffer()
    table = pyarrow.json.read_json(
        io.BytesIO(lines),
        pyarrow.json.ReadOptions(block_size=len(lines) + 1),
        pyarrow.json.ParseOptions(explicit_schema=pa.schema({"items": pa.list_(pa.string())})),
    )
    return table["items"].combine_chunks()
