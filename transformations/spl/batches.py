"""The batch: an Arrow table of events, ready for Parquet.

- `__time__` and `__time_ns_part__`, where present, are int64 columns.
- Fields that many rows have are text columns, NULL in the rows that lack them.
- All others are in `__fields__`, a map column, which is left out when there are none.

A row's fields are its columns from left to right, then its entries in the map. A row whose fields come in another order
than the columns has them all in the map. So any table of text columns is a batch, and every row keeps its field order.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from jobsite.core.faults import Invalid

from . import jsontext
from .frame import MOST_COLUMNS, RAREST_COLUMN, TIME_FIELDS, Column, Frame, Pairs, in_order
from .vectors import TEXT, Items, filled, flags, joined, offsets_of, pick, to_arrow

REST = "__fields__"


def to_frame(batch: pa.Table) -> Frame:
    frame = Frame.blank(batch.num_rows)
    maps = []
    for name, column in zip(batch.column_names, batch.columns, strict=True):
        if name == REST and pa.types.is_map(column.type):
            maps.append(column)
            continue
        try:
            frame.put(name, pl.Series(column.cast(pa.int64() if name in TIME_FIELDS else TEXT)).rechunk())
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            wanted = "whole numbers" if name in TIME_FIELDS else "text"
            raise Invalid(f"Column `{name}` is {column.type}, and a rule needs {wanted}.", field=name) from None
    for column in maps:
        entry = pa.struct([pa.field("key", TEXT, nullable=False), pa.field("value", TEXT)])
        items = Items.of(pl.Series(column.cast(pa.large_list(entry))))
        frame.merge(Pairs.of(items.owner, *items.values.struct.unnest()), protected=TIME_FIELDS)
    return frame


def _lay_out(frame: Frame) -> tuple[dict[str, pl.Series], pl.DataFrame]:
    """The columns of a frame of text, and the entries that come after them in each row."""
    times = {name: frame.columns[name].values for name in TIME_FIELDS if name in frame.columns}
    dense: dict[str, Column] = {}
    parts = [frame.loose]
    for name, column in sorted(frame.columns.items(), key=lambda item: _usual_rank(item[1])):
        present = frame.height - column.values.null_count()
        if name in times or not present:
            continue
        storable = name not in ("", REST) and "\0" not in name
        if storable and present * RAREST_COLUMN >= frame.height and len(dense) < MOST_COLUMNS:
            dense[name] = column
        else:
            parts.append(column.entries(name, np.arange(frame.height)))
    rest = pl.concat(parts)
    columns = {name: column.values for name, column in dense.items()}
    if (misfits := _misfits(dense, rest, frame.height)).any():
        rest = pl.concat([rest, *(column.entries(name, np.flatnonzero(misfits)) for name, column in dense.items())])
        fits = pl.Series(~misfits)
        columns = {name: pick(fits, values) for name, values in columns.items() if fits.any()}
    return times | columns, in_order(rest)


def _usual_rank(column: Column) -> float:
    if isinstance(column.rank, int):
        return column.rank
    ranks = column.rank[flags(column.values.is_not_null())]
    return float(ranks.mean()) if len(ranks) else 0


def _misfits(columns: dict[str, Column], rest: pl.DataFrame, height: int) -> np.ndarray:
    """The rows whose fields do not come in the order of the columns, followed by the rest."""
    misfits = np.zeros(height, bool)
    if rest.is_empty() and all(isinstance(column.rank, int) for column in columns.values()):
        return misfits
    latest = np.full(height, -1)
    for column in columns.values():
        present = flags(column.values.is_not_null())
        misfits |= present & (column.rank < latest)
        latest = np.where(present, column.rank, latest)
    rows = rest["row"].to_numpy()
    misfits[rows[rest["rank"].to_numpy() < latest[rows]]] = True
    return misfits


def to_batch(frame: Frame) -> pa.Table:
    columns, rest = _lay_out(frame)
    arrays = {name: to_arrow(values) for name, values in columns.items()}
    # Parquet loses the row count of a table without columns.
    if rest.height or not arrays:
        offsets = offsets_of(np.bincount(rest["row"], minlength=frame.height)).astype(np.int32)
        arrays[REST] = pa.MapArray.from_arrays(to_arrow(offsets), to_arrow(rest["key"]), to_arrow(rest["value"]))
    return pa.table(arrays)


def to_objects(frame: Frame) -> pl.Series:
    """Each row of a frame of text as a JSON object of strings."""
    columns, rest = _lay_out(frame)
    keys = jsontext.quote(pl.Series(list(columns), dtype=pl.String))
    members = [
        joined(f'{key}:"', jsontext.escape(values.cast(pl.String)), '"')
        for key, values in zip(keys, columns.values(), strict=True)
    ]
    if rest.height:
        texts = joined('"', jsontext.escape(rest["key"]), '":"', jsontext.escape(rest["value"]), '"')
        listed = Items(texts, rest["row"].to_numpy(), frame.height).lists().list.join(",")
        members.append(pick(listed != "", listed))
    if not members:
        return filled("{}", pl.String, frame.height)
    return joined("{", joined(*members, separator=",", skip_nulls=True), "}")


def concat(batches: Sequence[pa.Table]) -> pa.Table:
    """The rows of one or more batches, whatever their columns, as one batch."""
    batches = [batch for batch in batches if batch.num_rows] or batches[:1]
    if all(batch.schema == batches[0].schema for batch in batches):
        return pa.concat_tables(batches)
    frames = [to_frame(batch) for batch in batches]
    starts = offsets_of(np.array([frame.height for frame in frames]))
    whole = Frame.blank(starts[-1])
    for name in TIME_FIELDS:
        if any(name in frame.columns for frame in frames):
            whole.put(name, pl.concat(frame.get(name, pl.Int64) for frame in frames))
            for frame in frames:
                frame.pop(name)
    entries = pl.concat(
        frame.entries().with_columns(pl.col("row") + start) for frame, start in zip(frames, starts, strict=False)
    )
    whole.merge(Pairs.of(entries["row"].to_numpy(), entries["key"], entries["value"]))
    return to_batch(whole)


def to_columns(batch: pa.Table, names: Sequence[str]) -> pa.Table:
    """A plain table of these fields, wherever the batch keeps them."""
    frame = to_frame(batch)
    return pa.table({name: to_arrow(frame.get(name, pl.Int64 if name in TIME_FIELDS else pl.String)) for name in names})


def field_counts(batch: pa.Table) -> dict[str, int]:
    """How many rows have each field."""
    frame = to_frame(batch)
    counts = {name: column.values.count() for name, column in frame.columns.items() if column.values.count()}
    return counts | dict(frame.loose.group_by("key", maintain_order=True).len().iter_rows())
