"""Columns from the folders that a file is in, as in `sales/year=2027/month=01/part-0.parquet`."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, cast
from urllib.parse import unquote

import pyarrow as pa

from transformations.reader.source import Piece, Rows, Source

NO_VALUE = ("", "__HIVE_DEFAULT_PARTITION__")
# Zeros in front of these only make the folders sort. Elsewhere they are part of a code.
PADDED = re.compile(r"(.*_)?(month|week|day|hour|minute|m|mm|d|dd|h|hh|hr)", re.IGNORECASE)
SPELLINGS = {
    pa.int64(): r"0|-?[1-9][0-9]*",
    pa.date32(): r"\d{4}-\d\d-\d\d",
    pa.bool_(): r"(?i:true|false)",
    pa.timestamp("us"): r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d{1,6}0*)?",
}
FROM_FOLDER = {b"from": b"folder"}


def keys_in(path: str) -> dict[str, str | None]:
    """By the `key=value` folders of a path, with the `%2F` escapes that Spark, Arrow and DuckDB write."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1])
    return {unquote(key): None if value in NO_VALUE else unquote(value) for key, sign, value in pairs if key and sign}


def folder_columns(paths: Sequence[str], as_text: Collection[str] = ()) -> dict[str, pa.Array]:
    """Each has a value for each path. `as_text` names, in lower case, those that stay as they are written."""
    names: dict[str, str] = {}
    found = [{names.setdefault(key.lower(), key): value for key, value in keys_in(path).items()} for path in paths]
    columns = {name: pa.array([each.get(name) for each in found], pa.string()) for name in names.values()}
    return {name: text if name.lower() in as_text else _typed(name, text) for name, text in columns.items()}


def _typed(name: str, text: pa.Array) -> pa.Array:
    values = text.drop_null().unique().to_pylist()
    for type, spelling in (SPELLINGS | ({pa.int64(): "-?[0-9]+"} if PADDED.fullmatch(name) else {})).items():
        if values and all(re.fullmatch(spelling, value) for value in values):
            with suppress(pa.ArrowInvalid):
                if pa.types.is_timestamp(type):
                    return text.cast(pa.timestamp("ns")).cast(pa.timestamp("us", "UTC"))
                return text.cast(type)
    return text


def with_folder_columns(sources: list[Source]) -> list[Source]:
    typed = {name.lower() for name in sources[0].options.types or ()}
    if not (columns := folder_columns([source.file.name for source in sources], typed)):
        return sources
    return [
        cast(Source, InFolders(source, {name: values[index] for name, values in columns.items()}))
        for index, source in enumerate(sources)
    ]


class InFolders:
    """Stands in for a source, with its folders' values after its own columns. A column that it has itself stands."""

    def __init__(self, source: Source, values: dict[str, pa.Scalar]) -> None:
        self.source, self.values = source, values

    def __getattr__(self, name: str) -> Any:
        return getattr(self.source, name)

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([*(own := self.source.schema), *self.lacking(own)])

    def lacking(self, schema: pa.Schema) -> list[pa.Field]:
        own = {name.lower() for name in schema.names}
        added = (name for name in self.values if name.lower() not in own)
        return [pa.field(name, self.values[name].type, metadata=FROM_FOLDER) for name in added]

    def widen(self, schema: pa.Schema) -> None:
        self.source.widen(pa.schema(field for field in schema if field.metadata != FROM_FOLDER))

    def sample(self) -> Rows:
        return self.extended(self.source.sample())

    def pieces(self, size: int) -> Iterator[Piece]:
        return (piece._replace(load=partial(self.load, piece.load)) for piece in self.source.pieces(size))

    def load(self, load: Callable[[Collection[str]], Rows], columns: Collection[str]) -> Rows:
        return self.extended(load(columns))

    def extended(self, rows: Rows) -> Rows:
        table = rows.table
        for field in self.lacking(table.schema if self.style == "json" else self.source.schema):
            table = table.append_column(field, pa.repeat(self.values[field.name], len(table)))
        return replace(rows, table=table)
