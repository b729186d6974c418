"""The formats of tables that are kept as files, in a folder or a bucket."""

from typing import Any, NamedTuple

from transformations.connections.drivers.libraries import DELTA, ICEBERG, Libraries, driver_module

KINDS = ("folder", "s3")


class Format(NamedTuple):
    label: str
    libraries: Libraries
    # Matches a file that only such a table has.
    sign: str


FORMATS = {
    "delta": Format("Delta Lake", DELTA, "_delta_log/*.*"),
    "iceberg": Format("Iceberg", ICEBERG, "metadata/*.metadata.json"),
}


def open_table(format: str, store: Any, path: str, **options: Any) -> Any:
    return driver_module(format).Table(store, path, **options)


def name_of(format: str, path: str) -> str:
    """As an outside table."""
    return f"{format}:{path}"


def is_name(kind: str, name: str) -> bool:
    """Of an outside table in a connection of that kind."""
    format, _, path = name.partition(":")
    return kind in KINDS and format in FORMATS and not {"", ".", ".."} & set(path.split("/"))


def libraries_for(kind: str, names: list[str]) -> list[Libraries]:
    """For those outside tables of a connection."""
    return [FORMATS[name.partition(":")[0]].libraries for name in names if is_name(kind, name)]
