import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
from django.db import connection

from jobsite.core.file_removal import DATA_FILES_LOCK
from transformations.datasets import contents
from transformations.datasets.snapshots import lay_out


def rows_of(view):
    """As the API reads them, and checked against what a job would be given."""
    rows = [row for batch in contents.batches(view) for row in batch.to_pylist()]
    with tempfile.TemporaryDirectory() as folder:
        lay_out(view, Path(folder))
        tables = [pq.ParquetFile(path).read() for path in sorted(Path(folder).iterdir())]
    assert (pa.concat_tables(tables).to_pylist() if tables else []) == rows
    assert view.row_count == len(rows)
    return rows


def ids_of(view):
    return [row["id"] for row in rows_of(view)]


def names_in(folder):
    return sorted(path.name for path in folder.iterdir()) if folder.exists() else []


@contextmanager
def holding(lock, function="pg_advisory_lock"):
    with psycopg.connect(**connection.get_connection_params(), autocommit=True) as other:
        other.execute(f"SELECT {function}(%s)", [lock])
        yield
        other.execute("SELECT pg_advisory_unlock_all()")


def backup_under_way():
    return holding(DATA_FILES_LOCK)
