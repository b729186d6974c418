from pathlib import Path
from typing import NamedTuple


class Part(NamedTuple):
    """The columns of `DataFile` that describe its Parquet file. A view may have thousands, so they are tuples."""

    blob: str
    rows: int
    size: int
    columns_digest: str
    layout_digest: str
    partition_key: str = ""


def blob_path(folder: Path, blob: str) -> Path:
    return folder / f"{blob}.parquet"
