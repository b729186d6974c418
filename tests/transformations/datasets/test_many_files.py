"""An output's small files are joined, and give what they would have given one by one."""

import os
import random
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobsite.core.faults import Invalid
from transformations.datasets import intake, joining, parquet
from transformations.datasets.commits import stage_output

NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


def fill(folder, tables):
    for number, table in enumerate(tables):
        pq.write_table(pa.table(table), folder / f"part-{number}.parquet")
    return folder


def rows_of(staged):
    schema = parquet.load_schema(staged.arrow_schema)
    return [
        row for batch in parquet.batches_of(staged.dataset.folder, staged.files, schema) for row in batch.to_pylist()
    ]


@pytest.mark.parametrize("count", [200, pytest.param(5000, marks=pytest.mark.long)])
def test_many_small_files_take_one_row_and_one_sync_and_tell_their_progress(dataset, new_folder, monkeypatch, count):
    folder, synced, reached, fsync = fill(new_folder(), ({"n": [n]} for n in range(count))), [], [], os.fsync
    dataset.folder.mkdir(parents=True)
    monkeypatch.setattr(os, "fsync", lambda file: (synced.append(os.fstat(file).st_ino), fsync(file)))
    staged = stage_output(dataset, folder, reach=reached.append)
    (blob,) = dataset.folder.iterdir()
    assert synced == [blob.stat().st_ino, dataset.folder.stat().st_ino]
    assert len(staged.files) == 1 and rows_of(staged) == [{"n": n} for n in range(count)]
    assert f"150 of {count:,} files read" in reached
    assert reached[-1] == f"{count:,} of {count:,} rows checked and stored"


def random_tables(chance):
    for _ in range(8):
        number = chance.choice([pa.int32(), pa.uint8(), pa.int64(), pa.float64()])
        order, is_blank = chance.choice([1, -1]), chance.random() < 0.4
        for _ in range(chance.randint(1, 4)):
            size = chance.choice([0, 1, 3, 400])
            words = [chance.choice([None, "a", f"b{chance.random()}"]) for _ in range(size)]
            columns = {
                "n": pa.array([chance.randrange(200) for _ in words], number),
                "a.word": pa.nulls(size, pa.bool_()) if is_blank else pa.array(words, pa.string()).dictionary_encode(),
                "at": pa.array([NOON] * size, pa.timestamp("ns", "Asia/Tokyo")),
                "sum": pa.array([Decimal("1.25")] * size, pa.decimal128(9, 2)),
                "list": pa.array([[word] for word in words], pa.list_(pa.string())),
                "nothing": pa.nulls(size, pa.int64()),
            }
            yield dict(list(columns.items())[::order])


@pytest.mark.parametrize("seed", range(4))
def test_joining_changes_no_row_type_or_order(dataset, new_folder, monkeypatch, seed):
    tables = list(random_tables(random.Random(seed)))
    apart = stage_output(dataset, fill(new_folder(), tables))
    monkeypatch.setattr(intake, "MANY_FILES", 2)
    monkeypatch.setattr(joining, "SMALL_BYTES", 4000)
    monkeypatch.setattr(joining, "JOINED_BYTES", 30_000)
    joined = stage_output(dataset, fill(new_folder(), tables))
    assert len(joined.files) < len(apart.files)
    assert joined.arrow_schema == apart.arrow_schema and rows_of(joined) == rows_of(apart)


def test_pandas_still_gets_its_own_types_back(dataset, new_folder):
    frames = [pd.DataFrame({"id": pd.array([2**60 + 1] + [None] * (n % 3), "Int64")}) for n in range(intake.MANY_FILES)]
    assert len(stage_output(dataset, fill(new_folder(), frames)).files) == 1
    pd.testing.assert_frame_equal(pd.read_parquet(dataset.folder), pd.concat(frames, ignore_index=True))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-9]),
        lambda path: path.write_bytes(path.read_bytes()[:4] + bytes(40) + path.read_bytes()[44:]),
        lambda path: pq.write_table(pa.table({"n": [1]}), path),
        lambda path: pq.write_table(pa.table({"t": [1]}), path),
    ],
)
def test_one_bad_file_among_many_is_named_and_nothing_stays(dataset, new_folder, monkeypatch, spoil):
    monkeypatch.setattr(joining, "JOINED_BYTES", 20_000)
    folder = fill(new_folder(), [{"t": ["ab"] * 99}] * 60)
    spoil(folder / "part-55.parquet")
    with pytest.raises(Invalid, match=r"`part-55\.parquet`"):
        stage_output(dataset, folder)
    assert not list(dataset.folder.iterdir())
