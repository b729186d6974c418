"""The mark as a state machine, against a table whose transactions commit in any order."""

import json
import random
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transformations.pipelines.stage import StartOver
from transformations.pipelines.stages import delivered
from transformations.pipelines.stages.delivered import MarkedRows
from transformations.pipelines.stages.marks import Fetched, Mark

START = datetime(2027, 3, 1, 23, tzinfo=UTC)
# By a row's number, and the second in which it was written.
MARKS = {
    "serial": (pa.int64(), lambda number, second: number),
    "sparse": (pa.int32(), lambda number, second: number * 7),
    "unsigned": (pa.decimal128(20, 0), lambda number, second: Decimal(2**63 + number)),
    "decimal": (pa.decimal128(10, 2), lambda number, second: Decimal(number) / 4),
    "time": (pa.timestamp("us", "UTC"), lambda number, second: START + timedelta(seconds=second)),
    "date": (pa.date32(), lambda number, second: (START + timedelta(seconds=second)).date()),
}


class Reader:
    """Stands for both the run's context and the database."""

    def __init__(self, folder, type, keys):
        self.folder, self.position = folder, None
        self.schema = pa.schema([("mark", type), ("number", pa.int64())])
        self.rows = MarkedRows("mark", type, keys or self.schema.names, bool(keys))

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.folder))

    def start_over(self, reason):
        raise StartOver(reason)

    def read(self, rows, second):
        mark, file = Mark(self, self.rows, None), self.new_folder() / "rows.parquet"
        source = pa.Table.from_pylist([dict(zip(self.schema.names, row, strict=True)) for row in rows], self.schema)
        with duckdb.connect() as database:
            database.execute("set TimeZone = 'UTC'").register("source", source)
            found = database.sql(f"from source {mark.narrow('mark')}").to_arrow_table()
        pq.write_table(found.cast(self.schema), file)
        new = mark.take_new(Fetched(file, second, second))
        self.position = json.loads(json.dumps(self.new_position))
        return pq.read_table(new)["number"].to_pylist()


def play(reader, mark_of, seed):
    """Yields after each read what it should have given, and what it gave."""
    chance, second, numbers = random.Random(seed), 0, iter(range(1, 1000))
    table, pending = [], []
    for _ in range(14):
        for _ in range(chance.randrange(5)):
            second += chance.choice([0, 0, 1, 40, 300])
            number = next(numbers)
            if chance.random() > 0.1:  # or it is rolled back
                pending.append((second + chance.choice([0, 0, 30, 600, 899]), (mark_of(number, second), number)))
        second += chance.choice([0, 0, 100, 2000])
        committed = [row for due, row in pending if due <= second]
        pending = [(due, row) for due, row in pending if due > second]
        table += committed
        chance.shuffle(table)
        yield Counter(number for _, number in committed), Counter(reader.read(table, second))
        if reader.rows.has_key and chance.random() < 0.2:
            del table[::2]


@pytest.mark.long
@pytest.mark.parametrize(
    ("kind", "keys"),
    [*((kind, ["number"]) for kind in MARKS), *((kind, ["mark"]) for kind in ("serial", "sparse", "unsigned"))]
    + [(kind, []) for kind in ("serial", "time", "date")],
    ids=str,
)
def test_every_row_is_delivered_once_by_the_first_read_after_its_commit(tmp_path, monkeypatch, kind, keys):
    monkeypatch.setattr(delivered, "MOST_SKIPPED", 2)
    type, mark_of = MARKS[kind]
    if kind not in ("time", "date"):
        monkeypatch.setattr(delivered, "MOST_FINGERPRINTS", 3)
    for expected, given in play(Reader(tmp_path, type, keys), mark_of, f"{kind}{keys}"):
        assert given == expected


@pytest.mark.long
def test_with_too_little_room_a_read_is_right_or_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delivered, "MOST_FINGERPRINTS", 1)
    monkeypatch.setattr(delivered, "MOST_STRETCHES", 2)
    type, mark_of = MARKS["time"]
    refusals = []
    for seed in range(2):
        try:
            for expected, given in play(Reader(tmp_path, type, []), mark_of, seed):
                assert given == expected
        except StartOver as refusal:
            refusals.append(str(refusal))
    assert refusals and all("committed late" in refusal for refusal in refusals)


def test_a_mark_of_another_type_cannot_go_on(tmp_path):
    by_number, by_day = Reader(tmp_path, pa.int64(), []), Reader(tmp_path, pa.date32(), [])
    by_number.read([(20270301, 1)], 0)
    by_day.position = by_number.position
    with pytest.raises(StartOver, match="the type of `mark` has changed"):
        by_day.read([], 0)


def test_a_position_of_version_0_1_0_goes_on(tmp_path):
    reader = Reader(tmp_path, pa.int64(), ["number"])
    seen = [10739017182101939172]
    reader.position = {"subject": 1, "column": "mark", "mark": "5", "floor": "5", "keys": ["number"], "seen": seen}
    rows = [(4, 1), (5, 2), (5, 3), (6, 4)]
    assert (reader.read(rows, 0), reader.read(rows, 1)) == ([3, 4], [])
