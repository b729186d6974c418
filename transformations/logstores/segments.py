"""A segment's events as bytes: a Parquet file, or Arrow's own format in the segment's row."""

import uuid
from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import SupportsInt

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobsite.core.storage import make_folder, sync
from transformations.logstores.models import Segment

TIME, NANOSECONDS = "__time__", "__time_ns_part__"
# Sizes in memory. A segment is always decoded whole, so this is also the least that a reader works on.
FULL_SIZE = 8 << 20
SMALLEST_FILE = 256 << 10

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
# Arrow soon gives up a dictionary for values that seldom repeat, which makes files smaller and quicker.
_DICTIONARY_SIZE = 64 << 10
_IN_ROW = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_FROM_ROW = pa.ipc.IpcReadOptions(use_threads=False)


def write(folder: Path, batch: pa.Table) -> Segment:
    """An unsaved segment with no place in a shard yet. Its file, if it has one, is on disk."""
    times = pc.min_max(batch[TIME]).as_py()
    segment = Segment(position=0, end=batch.num_rows, size=batch.nbytes, min_time=times["min"], max_time=times["max"])
    if segment.size < SMALLEST_FILE:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema, options=_IN_ROW) as writer:
            writer.write_table(batch.combine_chunks())
        segment.data = sink.getvalue().to_pybytes()
        segment.stored_size = len(segment.data)
        return segment
    segment.file = f"{uuid.uuid4().hex}.parquet"
    path = folder / segment.file
    make_folder(folder)
    pq.write_table(batch, path, compression="zstd", write_statistics=False, dictionary_pagesize_limit=_DICTIONARY_SIZE)
    sync(path)
    sync(folder)
    segment.stored_size = path.stat().st_size
    return segment


def load(folder: Path, segment: Segment, columns: Collection[str] | None = None) -> pa.Table:
    """Whole, or those of these columns that it has."""
    if segment.data is not None:
        batch = pa.ipc.open_stream(segment.data, options=_FROM_ROW).read_all()
        return batch.select([name for name in batch.column_names if name in columns]) if columns else batch
    with pq.ParquetFile(folder / segment.file) as file:
        return file.read(columns and [name for name in file.schema_arrow.names if name in columns], use_threads=False)


def arrivals_of(segment: Segment) -> np.ndarray:
    """A row for each post: its position, and its receiving time in microseconds."""
    return np.frombuffer(segment.arrivals, "<i8").reshape(-1, 2)


def received(segment: Segment, positions: np.ndarray | int) -> np.ndarray:
    """The receiving times at these positions, in microseconds."""
    starts, times = arrivals_of(segment).T
    return times[starts.searchsorted(positions, "right") - 1]


def arrival(position: int, received_at: datetime) -> bytes:
    return np.array([position, to_microseconds(received_at)], "<i8").tobytes()


def to_microseconds(time: datetime) -> int:
    return (time - _EPOCH) // _MICROSECOND


def from_microseconds(microseconds: SupportsInt) -> datetime:
    return _EPOCH + int(microseconds) * _MICROSECOND
