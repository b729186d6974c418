from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple


class Part(NamedTuple):
    """The columns of `DataFile` that describe its Parquet file. A view may have thousands, so they are tuples."""

    blob: str
    rows: int
    size: int
    columns_digest: str
    layout_digest: str
    partition_key: str = ""
    first_row: int | None = None
    """Set if only `rows` of the file's rows are meant: a compacted file holds those of many transactions."""


def blob_path(folder: Path, blob: str) -> Path:
    return folder / f"{blob}.parquet"


def buried_in(merging: dict[str, Any] | None) -> list[Part]:
    """The files of the keys that merges have deleted, by a transaction's `merging`."""
    return [Part(*part) for part in merging["buried"]] if merging else []


def between(parts: Iterable[Part], start: int, end: int) -> Iterator[Part]:
    """The parts cut down to their rows from `start` until just before `end`."""
    for part in parts:
        if start <= 0 and part.rows <= end:
            yield part
        elif (first := max(start, 0)) < (last := min(end, part.rows)):
            yield part._replace(first_row=(part.first_row or 0) + first, rows=last - first)
        start, end = start - part.rows, end - part.rows
