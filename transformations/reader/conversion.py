"""Converting files piece by piece on several threads.

Types are guessed from a sample and checked on every piece. A value that overturns a guess changes the plan, and
only the pieces done under an older plan are done again.
"""

from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations.reader.plan import Key, Plan, Planner
from transformations.reader.source import Piece, Reject, Rows, Source

SAMPLED_FILES = 20
REJECTED = pa.schema([("file", pa.string()), ("line", pa.int64()), ("reason", pa.string()), ("text", pa.string())])

Batch = list[tuple[Source, Piece]]
Loaded = tuple[Source, Rows]


@dataclass
class Outcome:
    """What became of one batch. `plan` is None if the batch showed it to be wrong."""

    plan: Plan | None
    rows: int = 0
    rejected: int = 0
    remarks: Counter[str] = field(default_factory=Counter)
    witnesses: dict[Key, pa.Array] = field(default_factory=dict)
    shapes: list[tuple[Source, pa.Schema]] = field(default_factory=list)


def typed_rows(planner: Planner, plan: Plan, loaded: Sequence[Loaded]) -> tuple[Outcome, pa.Table, list[Reject]]:
    outcome, tables, rejects = Outcome(plan), [plan.schema.empty_table()], []
    # Small files that are alike are typed together, which costs as much as one of them.
    for (style, schema), group in groupby(loaded, lambda each: (each[0].style, each[1].table.schema)):
        alike = list(group)
        if style == "json" and schema != plan.shape:
            outcome.shapes.append((alike[0][0], schema))
            continue
        typed = planner.apply(plan, alike[0][0], pa.concat_tables(rows.table for _, rows in alike))
        outcome.witnesses |= typed.witnesses
        if typed.table is None:
            continue
        fit = np.ones(len(typed.table), bool)
        fit[list(typed.reasons)] = False
        tables.append(typed.table.filter(fit) if typed.reasons else typed.table)
        start = 0
        for source, rows in alike:
            unfit = np.flatnonzero(~fit[start : start + len(rows.table)]).tolist()
            places = rows.places() if unfit else []
            misfits = [
                Reject(source.file.name, places[row][0], typed.reasons[start + row], places[row][1], "types")
                for row in unfit
            ]
            rejects += sorted(rows.rejects + misfits)
            outcome.remarks += rows.remarks
            start += len(rows.table)
    table = pa.concat_tables(tables[1:] or tables)
    outcome.rows, outcome.rejected = len(table), len(rejects)
    outcome.plan = None if outcome.witnesses or outcome.shapes else plan
    return outcome, table, rejects


def revised(planner: Planner, outcome: Outcome) -> Plan:
    for source, schema in outcome.shapes:
        source.widen(schema)
    planner.learn(outcome.witnesses)
    return planner.plan()


def study(planner: Planner) -> list[Loaded]:
    """Show the planner the start of the first files."""
    sources = planner.sources[:SAMPLED_FILES]
    while True:
        samples = [(source, source.sample()) for source in sources]
        for source, rows in samples:
            source.widen(rows.table.schema)
        if all(rows.table.schema == source.schema for source, rows in samples):
            planner.study([(source, rows.table) for source, rows in samples])
            return samples


def first_rows(loaded: Iterator[Loaded], limit: int) -> Iterator[Loaded]:
    for source, rows in loaded if limit else ():
        if len(rows.table) >= limit:
            last_line = rows.places()[limit - 1][0] if rows.rejects else 0
            rejects = [reject for reject in rows.rejects if reject.line < last_line]
            yield source, Rows(rows.table[:limit], rows.places, rejects, rows.remarks)
            return
        yield source, rows
        limit -= len(rows.table)


@dataclass
class Converter:
    planner: Planner
    folder: Path
    keep_rejected: bool
    piece_size: int
    plan: Plan
    outcomes: dict[int, Outcome] = field(default_factory=dict)

    def convert_all(self, threads: int) -> None:
        with ThreadPoolExecutor(threads) as pool:
            running: deque[tuple[int, Future[Outcome]]] = deque()
            while not self.outcomes or self.stale():
                known = self.subtotals()
                for index, batch in enumerate(self.batches()):
                    if index not in self.outcomes or self.outcomes[index].plan != self.plan:
                        running.append((index, pool.submit(self.convert, index, self.plan, batch)))
                    # One more than the threads, so that none waits for the file to be read.
                    while len(running) > threads:
                        self.record(*running.popleft())
                while running:
                    self.record(*running.popleft())
                if known < self.subtotals():
                    # Those rows may also have given a column its type.
                    study(self.planner)
                    self.plan, self.outcomes = self.planner.plan(), {}

    def subtotals(self) -> int:
        return sum(len(source.subtotals) for source in self.planner.sources)

    def convert_first(self, limit: int) -> None:
        """One batch at a time, as each must know how many rows came before it."""
        while not self.outcomes or self.stale():
            self.outcomes.clear()
            for index, batch in enumerate(self.batches()):
                left = limit - sum(outcome.rows + outcome.rejected for outcome in self.outcomes.values())
                if index and (left <= 0 or self.stale()):
                    break
                self.outcomes[index] = outcome = self.convert(index, self.plan, batch, left)
                if outcome.plan is None:
                    self.plan = revised(self.planner, outcome)

    def stale(self) -> bool:
        return any(outcome.plan != self.plan for outcome in self.outcomes.values())

    def record(self, index: int, future: Future[Outcome]) -> None:
        self.outcomes[index] = outcome = future.result()
        if outcome.plan is None:
            self.plan = revised(self.planner, outcome)
            outcome.witnesses = {}

    def batches(self) -> Iterator[Batch]:
        """Pieces gathered until they are worth a file. There is always one batch, if only an empty one."""
        batch: Batch = []
        size, first = 0, True
        for source in self.planner.sources:
            for piece in source.pieces(self.piece_size):
                batch.append((source, piece))
                if (size := size + piece.size) >= self.piece_size * 3 // 4:
                    yield batch
                    batch, size, first = [], 0, False
        if batch or first:
            yield batch

    def convert(self, index: int, plan: Plan, batch: Batch, limit: int | None = None) -> Outcome:
        wanted = {*map(str.lower, plan.schema.names), *plan.watched}
        loaded = ((source, piece.load(own_names(source, wanted))) for source, piece in batch)
        outcome, table, rejects = typed_rows(
            self.planner, plan, list(loaded if limit is None else first_rows(loaded, limit))
        )
        if outcome.plan is None:
            return outcome
        if rejects and not self.keep_rejected:
            hint = f"Correct the file or `{rejects[0].option}`, or connect the error output to set such rows aside."
            raise Invalid(str(rejects[0]), rejects[0].option, hint=hint)
        write(table, self.path("rows", index))
        if rejects:
            write(pa.table(list(zip(*rejects, strict=True))[:4], schema=REJECTED), self.path("rejected", index))
        return outcome

    def path(self, kind: str, index: int) -> Path:
        return self.folder / f"{kind}-{index:06}.parquet"


def own_names(source: Source, wanted: set[str]) -> set[str]:
    return {name for name in source.schema.names if name.lower() in wanted}


def write(table: pa.Table, path: Path) -> None:
    # The file is read once, straight away: nothing that makes it smaller pays for itself.
    pq.write_table(table, path, compression="none", use_dictionary=False, write_statistics=False, store_schema=False)
