"""The batch: an Arrow table of events, ready for Parquet.

- `__time__` and `__time_ns_part__`, where present, are int64 columns.
- Fields that many rows have are text columns, NULL in the rows that lack them.
- All others are in `__fields__`, a map column, which is left out when there are none.

A row's fields are its columns from left to right, then its entries in the map. A row whose fields come in another order
than the columns has them in the map from the first that is out of turn. So any table of text columns is a batch, and
every row keeps its field order.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from jobsite.core.faults import Invalid

from . import jsontext
from .frame import MOST_COLUMNS, RAREST_COLUMN, TIME_FIELDS, Column, Frame, Pairs, in_order
from .vectors import TEXT, Items, filled, flags, joined, offsets_of, pick, to_arrow

REST = "__fields__"
_ENTRIES = pa.large_list(pa.struct([pa.field("key", TEXT, nullable=False), pa.field("value", TEXT)]))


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
        items = Items.of(pl.Series(column.cast(_ENTRIES)))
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
    columns = {name: column.values for name, column in dense.items()}
    for name, moved in _misfits(dense, pl.concat(parts), frame.height):
        parts.append(dense[name].entries(name, np.flatnonzero(moved)))
        columns[name] = pick(pl.Series(~moved), columns[name])
    return times | {name: values for name, values in columns.items() if values.count()}, in_order(pl.concat(parts))


def _usual_rank(column: Column) -> float:
    if isinstance(column.rank, int):
        return column.rank
    ranks = column.rank[flags(column.values.is_not_null())]
    return float(ranks.mean()) if len(ranks) else 0


def _misfits(columns: dict[str, Column], rest: pl.DataFrame, height: int) -> Iterator[tuple[str, np.ndarray]]:
    """The columns that some rows must give up to the rest, and those rows: from a row's first field out of turn on."""
    if rest.is_empty() and all(isinstance(column.rank, int) for column in columns.values()):
        return
    present = {name: flags(column.values.is_not_null()) for name, column in columns.items()}
    cut = np.full(height, np.iinfo(np.int64).max)
    np.minimum.at(cut, rest["row"].to_numpy(), rest["rank"].to_numpy())
    lowest = cut.copy()  # Of the ranks to the right.
    for name, column in reversed(columns.items()):
        np.minimum(cut, column.rank, out=cut, where=present[name] & (column.rank > lowest))
        np.minimum(lowest, column.rank, out=lowest, where=present[name])
    for name, column in columns.items():
        if (moved := present[name] & (column.rank >= cut)).any():
            yield name, moved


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
    whole = Frame.blank(sum(batch.num_rows for batch in batches))
    for name in TIME_FIELDS:
        if any(name in batch.column_names for batch in batches):
            parts = [batch[name] if name in batch.column_names else pa.nulls(batch.num_rows) for batch in batches]
            whole.put(name, _end_to_end(parts, pa.int64()))
    whole.merge(_pairs_of(batches), protected=TIME_FIELDS)
    return to_batch(whole)


def _end_to_end(parts: Sequence[pa.Array | pa.ChunkedArray], kind: pa.DataType) -> pl.Series:
    return pl.Series(pa.chunked_array([part.cast(kind) for part in parts], kind).combine_chunks())


def _pairs_of(batches: Sequence[pa.Table]) -> Pairs:
    """The text fields of many batches, with few calls for each: a thousand small ones are common."""
    names, columns, rows, maps, start = [], [], [], [], 0
    for batch in batches:
        own = dict(zip(batch.column_names, batch.columns, strict=True))
        has_map = REST in own and pa.types.is_map(own[REST].type)
        maps.append(own.pop(REST) if has_map else pa.nulls(batch.num_rows, _ENTRIES))
        texts = [name for name in own if name not in TIME_FIELDS]
        names += texts
        columns += [own[name] for name in texts]
        rows += [np.arange(batch.num_rows) + start] * len(texts)
        start += batch.num_rows
    entries = Items.of(_end_to_end(maps, _ENTRIES))
    rest = Pairs.of(entries.owner, *entries.values.struct.unnest())
    codes = np.repeat(np.arange(len(names)) + len(rest.keys), np.array(list(map(len, rows)), np.int64))
    owners = np.concatenate([*rows, rest.rows])
    order = np.argsort(owners, kind="stable")
    return Pairs(
        owners[order],
        np.concatenate([codes, rest.codes])[order],
        pl.concat([rest.keys, pl.Series(names, dtype=pl.String)]),
        pl.concat([_end_to_end(columns, TEXT), rest.values], rechunk=True).gather(order),
    )


def to_columns(batch: pa.Table, names: Sequence[str]) -> pa.Table:
    """A plain table of these fields, wherever the batch keeps them."""
    frame = to_frame(batch)
    frame.narrow_to(names)
    return pa.table({name: to_arrow(frame.get(name, pl.Int64 if name in TIME_FIELDS else pl.String)) for name in names})


def field_counts(batch: pa.Table) -> dict[str, int]:
    """How many rows have each field."""
    frame = to_frame(batch)
    counts = {name: column.values.count() for name, column in frame.columns.items() if column.values.count()}
    return counts | dict(frame.loose.group_by("key", maintain_order=True).len().iter_rows())
