"""Merging new rows into a view: the files that hold their keys are written again, and all others stay.

A deleted key is **buried** with its time, in files that no view shows, so that an older change cannot bring it back.
"""

import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobsite.core import file_removal
from jobsite.core.faults import Invalid, did_you_mean
from jobsite.core.storage import sync
from transformations.datasets import columns, intake, parquet
from transformations.datasets.commits import Merged, StagedOutput
from transformations.datasets.merge_decisions import BURY, NEW, OLD, PLACE, RETIME
from transformations.datasets.parts import Part, blob_path, buried_in
from transformations.datasets.snapshots import View
from transformations.datasets.workshop import Workshop
from transformations.files.leftovers import regular_files
from transformations.pipelines.merges import VALID_FROM, VALID_TO, Merge

DECIDE = "transformations.datasets.merge_decisions:decide"
# So that a change of one row costs little.
FILE_ROWS, FILE_BYTES = 2**18, 64 * 2**20
# In so small a file, a larger dictionary saves no room and takes nearly half the time.
DICTIONARY_BYTES = 2**16
# From so many on, small files are written again together with those that change.
MOST_SMALL_FILES = 32
_START_OVER = "Write to another dataset, or empty this one: run the job once with the mode `snapshot` and no rows."


def merged_output(
    staged: StagedOutput, view: View, merge: Merge, time: datetime, shop: Workshop
) -> StagedOutput | None:
    """None if nothing changes. Without `order_by`, the changes are as of `time`. `staged` is left as it is."""
    if not staged.files and view.transaction:
        return None
    return _Merging(staged, view, merge, time, shop).output()


class _Merging:
    def __init__(self, staged: StagedOutput, view: View, merge: Merge, time: datetime, shop: Workshop) -> None:
        self.staged, self.view, self.time, self.shop, self.folder = staged, view, time, shop, staged.dataset.folder
        held = parquet.load_schema(view.transaction.arrow_schema) if view.transaction else pa.schema([])
        arriving = pa.schema(columns.spelled_like(parquet.load_schema(staged.arrow_schema), held))
        self.merge = merge._replace(
            keys=[_column(arriving, key) for key in merge.keys],
            order_by=merge.order_by and _column(arriving, merge.order_by),
        )
        self.way = {"keys": self.merge.keys, "order_by": self.merge.order_by, "history": merge.history}
        self._check(arriving)
        self.buried = buried_in(view.transaction.merging) if view.transaction else []
        self.schema = self._schema(arriving, held)
        self.plain = pa.schema(self.schema.field(name) for name in self.schema.names if name in arriving.names)
        keys = [(f"k{number}", self.schema.field(key).type) for number, key in enumerate(self.merge.keys)]
        self.grave = pa.schema([*keys, ("raw", self._time_type(self.schema))])
        self.made: list[str] = []

    def _check(self, arriving: pa.Schema) -> None:
        reserved = [*PLACE, *([VALID_FROM, VALID_TO] if self.merge.history else [])]
        if taken := [name for name in arriving.names if name.lower() in reserved]:
            raise Invalid(f"A merge needs the name `{taken[0]}` for itself.", hint="Rename that column.")
        before = self.view.transaction and self.view.transaction.merging
        if before and (changed := [key for key, value in self.way.items() if before[key] != value]):
            raise Invalid(f"Its rows were merged with another `{changed[0]}`.", hint=_START_OVER)
        if self.view.files and not before and self.merge.history:
            raise Invalid("Its rows were written without history.", hint=_START_OVER)
        if any(part.partition_key for part in self.view.files):
            raise Invalid("It has partitions.", hint=_START_OVER)

    def _time_type(self, schema: pa.Schema) -> pa.DataType:
        return schema.field(self.merge.order_by).type if self.merge.order_by else pa.timestamp("us", "UTC")

    def _schema(self, arriving: pa.Schema, held: pa.Schema) -> pa.Schema:
        schema = arriving
        if self.merge.history:
            schema = pa.schema([*arriving, *((name, self._time_type(arriving)) for name in (VALID_FROM, VALID_TO))])
        # With no row yet, its types were a guess.
        if self.view.files or self.buried:
            schema = columns.merged(held, schema, "the dataset", "the new rows", columns.REPLACE_HINT)
            intake.check_fit(self.folder, self.view.files, held, schema)
        return schema

    def output(self) -> StagedOutput | None:
        try:
            return self._output()
        except BaseException:
            file_removal.remove(blob_path(self.folder, blob) for blob in self.made)
            raise

    def _output(self) -> StagedOutput | None:
        old, new = self._exceptions() if self.staged.files else ({}, {})
        small = [number for number, part in enumerate(self.view.files) if part.rows < FILE_ROWS // 8]
        leaving = sorted({*old, *(small if old and len(small) >= MOST_SMALL_FILES else ())})
        sources = [(self.view.files[number], old.get(number), False) for number in leaving]
        sources += [(part, new.get(number), True) for number, part in enumerate(self.staged.files)]
        graves = self._write(self.grave, self._graves(new))
        with ThreadPoolExecutor(self.shop.threads) as threads:
            files = tuple(part for some in threads.map(self._rewrite, _grouped(sources)) for part in some)
        if not (files or graves or leaving) and self.view.transaction:
            return None
        buried = [*self.buried, *graves]
        if len(buried) >= MOST_SMALL_FILES + sum(part.rows for part in buried) // FILE_ROWS:
            buried = self._write(self.grave, parquet.batches_of(self.folder, buried, self.grave))
        sync(self.folder)
        merged = Merged(
            leaving=tuple(self.view.files[number].blob for number in leaving),
            record=self.way | {"buried": buried},
            rows=self.staged.row_count,
            blobs=tuple(self.made),
        )
        schema = self.schema.serialize().to_pybytes()
        return replace(self.staged, arrow_schema=schema, files=files, merged=merged, commits=[])

    def _exceptions(self) -> tuple[dict[int, pa.Table], dict[int, pa.Table]]:
        """Of the stored files and of the new ones, by their number."""
        shop, place = self.shop, self.shop.new_folder()
        request = self.merge._asdict() | {
            "old": shop.link(self.folder, self.view.files, self.schema),
            "new": shop.link(self.folder, self.staged.files, self.plain),
            "buried": shop.link(self.folder, self.buried, self.grave),
            "columns": self.plain.names,
            "order_is_text": self._time_type(self.schema) == pa.string(),
            "time": self.time.isoformat(),
        }
        if problem := shop.call(DECIDE, request, place):
            raise Invalid(str(problem))
        regular_files(place)  # it refuses links
        found = pq.read_table(place / "decisions.parquet").sort_by([(key, "ascending") for key in ("kind", "f", "r")])
        old, new = (_by_file(found.filter(pc.field("kind") == kind)) for kind in (OLD, NEW))
        return old, new

    def _rewrite(self, sources: list[tuple[Part, pa.Table | None, bool]]) -> list[Part]:
        return self._write(self.schema, (batch for source in sources for batch in self._rows(*source)))

    def _rows(self, part: Part, exceptions: pa.Table | None, is_new: bool) -> Iterator[pa.RecordBatch]:
        for batch, own in self._with_exceptions(part, exceptions):
            if self.merge.history and is_new:
                batch = batch.set_column(batch.schema.get_field_index(VALID_FROM), VALID_FROM, self._times(batch))
            retimed = pc.equal(own["action"], RETIME) if own else None
            if own and (later := own.filter(retimed)):
                ends = later["next"].combine_chunks().cast(self.schema.field(VALID_TO).type)
                ends = pc.replace_with_mask(batch[VALID_TO], _mask(batch, later), ends)
                batch = batch.set_column(batch.schema.get_field_index(VALID_TO), VALID_TO, ends)
            yield batch.filter(pc.invert(_mask(batch, own.filter(pc.invert(retimed))))) if own else batch

    def _graves(self, new: dict[int, pa.Table]) -> Iterator[pa.RecordBatch]:
        for number, exceptions in new.items():
            if buried := exceptions.filter(pc.field("action") == BURY):
                for batch, own in self._with_exceptions(self.staged.files[number], buried):
                    gone = batch.filter(_mask(batch, own))
                    yield pa.record_batch([*(gone[key] for key in self.merge.keys), self._times(gone)], self.grave)

    def _times(self, batch: pa.RecordBatch) -> pa.Array:
        if self.merge.order_by:
            return batch[self.merge.order_by]
        return pa.repeat(pa.scalar(self.time, self._time_type(self.schema)), len(batch))

    def _with_exceptions(self, part: Part, exceptions: pa.Table | None) -> Iterator[tuple[pa.RecordBatch, Any]]:
        """Each batch with its own, whose `r` counts from the batch's start."""
        start, rows = 0, exceptions["r"].to_numpy() if exceptions else np.empty(0)
        for batch in parquet.batches_of(self.folder, [part], self.schema):
            self.shop.go_on()
            first, end = np.searchsorted(rows, [start, start + len(batch)])
            own = exceptions[first:end] if exceptions else None
            yield batch, own and own.set_column(own.schema.get_field_index("r"), "r", pc.subtract(own["r"], start))
            start += len(batch)
        # Or a row that has been replaced would stay.
        assert exceptions is None or rows[-1] < start

    def _write(self, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> list[Part]:
        parts, digest = [], columns.digest(schema)
        for held in _filefuls(batches):
            self.made.append(blob := uuid.uuid4().hex)
            parquet.write(path := blob_path(self.folder, blob), schema, held, DICTIONARY_BYTES)
            parts.append(Part(blob, sum(map(len, held)), path.stat().st_size, digest, digest))
        return parts


def _column(schema: pa.Schema, name: str) -> str:
    if not (found := [each for each in schema.names if each.lower() == name.lower()]):
        raise Invalid(f"The new rows have no column `{name}`.", hint=did_you_mean(name, schema.names))
    return found[0]


def _by_file(exceptions: pa.Table) -> dict[int, pa.Table]:
    numbers, starts, counts = np.unique(exceptions["f"].to_numpy(), return_index=True, return_counts=True)
    return {int(number): exceptions.slice(*extent) for number, *extent in zip(numbers, starts, counts, strict=True)}


def _mask(batch: pa.RecordBatch, exceptions: pa.Table | None) -> pa.Array:
    mask = np.zeros(len(batch), bool)
    mask[exceptions["r"].to_numpy() if exceptions else []] = True
    return pa.array(mask)


def _grouped(sources: Iterable[tuple[Part, Any, bool]]) -> Iterator[list[tuple[Part, Any, bool]]]:
    """Small neighbours go into one file."""
    group, rows = [], 0
    for source in sources:
        group.append(source)
        if (rows := rows + source[0].rows) >= FILE_ROWS // 2:
            yield group
            group, rows = [], 0
    yield group


def _filefuls(batches: Iterable[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    held, rows, size = [], 0, 0
    for batch in batches:
        while len(batch):
            held.append(piece := batch[: FILE_ROWS - rows])
            batch, rows, size = batch[len(piece) :], rows + len(piece), size + piece.nbytes
            if rows == FILE_ROWS or size >= FILE_BYTES:
                yield held
                held, rows, size = [], 0, 0
    if held:
        yield held
