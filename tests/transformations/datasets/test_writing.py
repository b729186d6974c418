import os
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import timedelta

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.db import connection

from jobsite.core.access.models import Role
from jobsite.core.faults import Invalid
from transformations.datasets.commits import discard_output, roll_back, stage_output
from transformations.datasets.contents import row_objects
from transformations.datasets.snapshots import changes_since, lay_out, view_of


@pytest.mark.parametrize(
    "leave",
    [
        lambda path, other: path.symlink_to(other),
        lambda path, other: path.hardlink_to(other),
        lambda path, other: os.mkfifo(path),
        lambda path, other: path.write_bytes(other.read_bytes()[:-9]),
        lambda path, other: (path.mkdir(), other.rename(path / "part.parquet")),
    ],
)
def test_anything_but_a_whole_regular_file_is_refused_by_name(dataset, new_folder, leave):
    pq.write_table(pa.table({"n": [1]}), other := new_folder() / "other.parquet")
    leave((folder := new_folder()) / "bad.parquet", other)
    with pytest.raises(Invalid, match=r"bad\.parquet"):
        stage_output(dataset, folder)


def test_changed_columns_read_the_same_everywhere(dataset, write, new_folder):
    write({"n": pa.array([1], pa.int32()), "note": [None]})
    write({"note": ["b"], "extra": [True], "n": [2.5]}, "append")
    lay_out(view_of(dataset, "main"), folder := new_folder())
    assert duckdb.sql(f"from '{folder}/*.parquet'").fetchall() == [(1, None, None), (2.5, "b", True)]
    assert pd.read_parquet(folder).to_numpy().tolist() == [[1, None, None], [2.5, "b", True]]


@pytest.mark.parametrize("columns", [{"n": ["x"]}, {"other": [1]}, {"n": [0.5]}])
def test_an_incompatible_append_is_refused_naming_the_column(write, columns):
    write({"n": [2**53 + 1]})
    with pytest.raises(Invalid, match="`n`"):
        write(columns, "append")


def test_a_filtered_frame_loses_its_row_numbers_and_discarding_removes_its_file(dataset, new_folder):
    frame = pd.DataFrame({"at": pd.to_datetime(["2027-01-01"] * 3), "kind": pd.Categorical(list("abc"))})
    frame.iloc[[2, 0, 1]].to_parquet((folder := new_folder()) / "a.parquet")
    staged = stage_output(dataset, folder)
    (blob,) = dataset.folder.iterdir()
    assert pq.read_schema(blob) == pa.schema({"at": pa.timestamp("us"), "kind": pa.string()})
    discard_output(staged)
    assert not blob.exists()


def test_the_snapshot_that_started_later_stands(write):
    later = write({"n": [1]})
    assert write({"n": [2]}, started_at=later.started_at - timedelta(seconds=1)) is None


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_random_histories_agree_with_a_plain_model(dataset, write, editor, seed):
    chance, states, seen = random.Random(seed), {"main": [], "dev": []}, {}
    dataset.user_role = Role.EDITOR
    for step in range(40):
        branch, mode = chance.choice(list(states)), chance.choice(["snapshot", "append", "partition", "rollback"])
        held = (states[branch] or states["main"] or [[]])[-1]
        if mode == "rollback" and states[branch]:
            index = chance.randrange(len(states[branch]))
            roll_back(editor, dataset, branch, index + 1)
            states[branch].append(states[branch][index])
        elif mode != "rollback":
            key, values = chance.choice("ab") if mode == "partition" else "", [step] * chance.randrange(3)
            write({"n": pa.array(values, pa.int64())}, mode, branch, key)
            kept = [] if mode == "snapshot" else [row for row in held if not key or row[0] != key]
            states[branch].append(kept + [(key, value) for value in values])
        for name in states:
            since, rows = seen.get(name, (None, []))
            view, restarted = changes_since(dataset, name, since)
            seen[name] = view.transaction, ([] if restarted else rows) + row_objects(view, 0, 1000)
            assert seen[name][1] == [{"n": value} for _, value in (states[name] or states["main"] or [[]])[-1]]
    for name, history in states.items():
        for position, expected in enumerate(history, 1):
            view = view_of(dataset, name, position)
            assert row_objects(view, 0, 1000) == [{"n": value} for _, value in expected]
            assert view.transaction.row_count == len(expected)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:4] + bytes(40) + data[44:], lambda data: data.replace(b"ab", b"\xff!")]
)
def test_damage_behind_a_valid_footer_is_refused(dataset, new_folder, damage):
    pq.write_table(pa.table({"t": ["ab"] * 99}), path := new_folder() / "bad.parquet", compression="none")
    path.write_bytes(damage(path.read_bytes()))
    assert pq.read_metadata(path).num_rows == 99
    with pytest.raises(Invalid, match=r"bad\.parquet` is not a valid"):
        stage_output(dataset, path.parent)
    assert not list(dataset.folder.iterdir())


def test_the_time_now_is_stored_and_nanoseconds_get_their_cure(dataset, write):
    assert write(pd.DataFrame({"at": [pd.Timestamp.now()]})).schema == [{"name": "at", "type": "timestamp_ntz"}]
    with pytest.raises(Invalid, match=r"frame\['at'\].dt.floor"):
        write(pd.DataFrame({"at": [pd.Timestamp(1)]}))


@pytest.mark.django_db(transaction=True)
def test_concurrent_appends_each_get_a_position(dataset, write):
    def append(number):
        with closing(connection):
            return write({"n": [number]}, "append").position

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(append, range(12))) == list(range(1, 13))
    view = view_of(dataset, "main")
    assert (view.transaction.row_count, sorted(row["n"] for row in row_objects(view, 0, 99))) == (12, list(range(12)))
