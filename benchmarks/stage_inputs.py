"""Seeded tables of awkward shapes, and the files that hold them. `scale` multiplies what makes a shape awkward."""

import gzip
import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl  # type: ignore[import-untyped]
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

KEYS = [f"key{number}" for number in range(20)]
MANY_FILES = "many files"
ROWS_IN_A_SMALL_FILE = 20
# Writing a workbook is slow, and a cell holds 32,767 characters at most.
WORKBOOK_CELLS = 25_000


def table_of(rows: int, others: int = 0, empty: float = 0.05, text: int = 0) -> pa.Table:
    """Every shape starts with the same five columns, so that one stage's settings serve them all."""
    random = np.random.default_rng(1)
    numbers = random.integers(0, 10**6, rows).tolist()
    filler = "".join(random.choice(list("abcdefgh ,é"), text))
    columns = {
        "id": np.arange(rows),
        "label": random.choice(KEYS, rows),
        "amount": pa.array(random.integers(0, 10**6, rows) / 100, mask=random.random(rows) < empty),
        "written": [f"{13 + number % 15}/{1 + number % 12:02}/2026" for number in numbers],
        "doc": [f'{{"user": {{"n": {number}}}, "note": "{filler[number % 100 :]}"}}' for number in numbers],
    }
    for index in range(others):
        whole = random.integers(0, 10**4, rows)
        values = [whole, whole / 8, np.char.add("v", whole.astype(str))][index % 3]
        columns[f"c{index}"] = pa.array(values, mask=random.random(rows) < empty)
    return pa.table(columns)


SHAPES: dict[str, Callable[[int], pa.Table]] = {
    "narrow": lambda scale: table_of(20_000 * scale),
    "wide": lambda scale: table_of(500, others=100 * scale - 10),
    "long text": lambda scale: table_of(500, text=3000 * scale),
    "sparse": lambda scale: table_of(3000 * scale, others=60, empty=0.95),
    MANY_FILES: lambda scale: table_of(200 * scale * ROWS_IN_A_SMALL_FILE),
}


def csv_of(table: pa.Table) -> bytes:
    stream = pa.BufferOutputStream()
    pyarrow.csv.write_csv(table, stream)
    return bytes(stream.getvalue())


def ragged_csv(table: pa.Table, path: Path) -> None:
    """The empty fields at the end of a row are left out, and the last column has some."""
    lines = csv_of(table.append_column("last", table["amount"])).splitlines()
    path.write_bytes(b"".join(line.rstrip(b",") + b"\n" for line in lines))


def records(table: pa.Table) -> list[str]:
    return [json.dumps({key: value for key, value in row.items() if value is not None}) for row in table.to_pylist()]


def workbook(table: pa.Table, path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [table.column_names, *(list(row.values()) for row in table.to_pylist())]:
        sheet.append(row)
    book.save(path)


def events(table: pa.Table, path: Path) -> None:
    texts = table.cast(pa.schema((name, pa.string()) for name in table.column_names))
    pq.write_table(texts.append_column("__time__", table["id"]).append_column("__time_ns_part__", table["id"]), path)


FORMATS: dict[str, Callable[[pa.Table, Path], object]] = {
    "csv": lambda table, path: path.write_bytes(csv_of(table)),
    "ragged.csv": ragged_csv,
    "csv.gz": lambda table, path: path.write_bytes(gzip.compress(csv_of(table), 1)),
    "jsonl": lambda table, path: path.write_text("\n".join(records(table))),
    "json": lambda table, path: path.write_text("[" + ",\n".join(records(table)) + "]"),
    "parquet": pq.write_table,
    "xlsx": workbook,
}
WRITERS = FORMATS | {"events.parquet": events}


def files_of(root: Path, shape: str, scale: int, format: str) -> list[Path]:
    folder = root / f"{shape} {scale} {format}".replace(" ", "-")
    if not folder.exists():
        folder.mkdir()
        table = SHAPES[shape](scale) if format == "parquet" else pq.read_table(files_of(root, shape, scale, "parquet"))
        if format == "xlsx":
            table = table[: WORKBOOK_CELLS * scale // table.num_columns // (10 if shape == MANY_FILES else 1)]
        step = ROWS_IN_A_SMALL_FILE if shape == MANY_FILES else len(table)
        for start in range(0, len(table), step):
            WRITERS[format](table.slice(start, step), folder / f"{start:07}.{format}")
    return sorted(folder.iterdir())
