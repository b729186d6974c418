"""Merges, beside a plain model of what they mean."""

import random
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobsite.core.access.models import Role
from jobsite.core.faults import Invalid
from tests.transformations.datasets.support import workshop
from transformations.datasets import compaction, merging
from transformations.datasets.commits import Moved, commit_output, roll_back, stage_output
from transformations.datasets.contents import row_objects
from transformations.datasets.merge_decisions import decide
from transformations.datasets.snapshots import changes_since, view_of
from transformations.pipelines.merges import Merge

COLUMNS = pa.schema({"id": pa.int64(), "at": pa.int64(), "op": pa.string()})
BY_TIME = Merge(["ID"], "at", "op = 'D'", history=False)
DAY = datetime(2026, 1, 1, tzinfo=UTC)


class Merger:
    def __init__(self, dataset, folder):
        self.dataset, self.shop = dataset, workshop(folder, decide)

    def prepare(self, rows, merge=BY_TIME, branch="main", time=DAY):
        table = rows if isinstance(rows, pa.Table) else pa.table(list(zip(*rows, strict=True)), COLUMNS)
        pq.write_table(table, (folder := self.shop.new_folder()) / "rows.parquet")
        staged = stage_output(self.dataset, folder)
        return merging.merged_output(staged, view_of(self.dataset, branch), merge, time, self.shop)

    def commit(self, merged, branch="main"):
        return merged and commit_output(merged, branch=branch, mode="merge", partition_key="", started_at=DAY)

    def merge(self, rows, merge=BY_TIME, branch="main", **more):
        return self.commit(self.prepare(rows, merge, branch, **more), branch)

    def rows(self, branch="main", position=None):
        found = row_objects(view_of(self.dataset, branch, position), 0, 10**6)
        return sorted((tuple(row.values()) for row in found), key=str)

    def blobs(self):
        return {part.blob for part in view_of(self.dataset, "main").files}


@pytest.fixture
def merger(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr(merging, "FILE_ROWS", 4)
    return Merger(dataset, tmp_path)


def expected(changes, history):
    """Of two changes with one time, the later to come counts."""
    by_key, rows = {}, []
    for key, time, op in changes:
        by_key.setdefault(key, {})[time] = op
    for key, ops in by_key.items():
        for time, until in pairwise([*sorted(ops), None]):
            if ops[time] != "D" and (history or until is None):
                rows.append((key, time, ops[time], *((time, until) if history else ())))
    return sorted(rows, key=str)


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in (1, 2))])
def test_changes_in_any_order_with_branches_rollbacks_and_compaction(merger, owner, monkeypatch, seed, history):
    monkeypatch.setattr(merging, "MOST_SMALL_FILES", 3)
    monkeypatch.setattr(compaction, "FEWEST_FILES", 2)
    chance, seen, views = random.Random(seed), {"main": []}, {}
    merger.dataset.user_role = Role.OWNER
    for _ in range(14):
        branch = chance.choice(["main", "main", "trial"])
        before = seen.get(branch, seen["main"])
        batch = [(chance.randrange(12), chance.randrange(8), chance.choice("UVD")) for _ in range(chance.randint(1, 9))]
        if change := merger.merge(batch, BY_TIME._replace(history=history), branch):
            seen[branch] = views[branch, change.position] = before + batch
        assert merger.rows(branch) == expected(before + batch, history)
        if chance.random() < 0.2:
            branch, position = chance.choice(list(views))
            seen[branch] = views[branch, position]
            roll_back(owner, merger.dataset, branch, position)
        for group in compaction.plan(merger.dataset, branch) if chance.random() < 0.3 else ():
            compaction.merge(merger.dataset, branch, group)
    for (branch, position), changes in views.items():
        assert merger.rows(branch, position) == expected(changes, history)


def test_only_the_files_that_hold_the_keys_are_written_again_and_a_repeat_changes_nothing(merger):
    first = merger.merge([(key, 1, "U") for key in range(12)])
    before = merger.blobs()
    added = merger.merge([(20, 1, "U")])
    assert changes_since(merger.dataset, "main", first)[0].row_count == 1
    merger.merge(changes := [(5, 2, "V"), (6, 2, "D")])
    assert (len(before), len(before - merger.blobs())) == (3, 1)
    assert changes_since(merger.dataset, "main", added)[1], "A reader of new rows has to start over."
    assert merger.merge(changes) is merger.merge([(6, 1, "U")]) is None


def test_a_merge_that_compaction_has_overtaken_is_not_committed(merger):
    for key in range(5):
        merger.merge([(key, 1, "U")])
    prepared = merger.prepare([(2, 2, "V")])
    [group] = compaction.plan(merger.dataset, "main")
    compaction.merge(merger.dataset, "main", group)
    for branch in ("main", "trial"):
        with pytest.raises(Moved):
            merger.commit(prepared, branch)


def test_without_an_order_history_goes_by_the_runs_time_and_only_a_change_is_a_version(merger):
    by_run = Merge(["id"], None, "op = 'D'", history=True)
    for day, op in enumerate("UUVDU"):
        merger.merge([(1, 0, op), (1, 0, op)], by_run, time=DAY + timedelta(day))
    spans = [(op, start[8:10], end and end[8:10]) for _, _, op, start, end in merger.rows()]
    assert spans == [("U", "01", "03"), ("U", "05", None), ("V", "03", "04")]


def test_times_as_text_are_compared_as_times_and_columns_may_be_added(merger):
    merge = Merge(["id"], "at", None, history=False)
    merger.merge(pa.table({"id": pa.array([1, 2], pa.int32()), "at": ["2026-01-01T10:00:00+02:00"] * 2}), merge)
    merger.merge(pa.table({"id": [1, 2**40], "at": ["2026-01-01T09:00:00Z"] * 2, "note": ["new"] * 2}), merge)
    assert [(key, note) for key, _, note in merger.rows()] == [(1, "new"), (2**40, "new"), (2, None)]


@pytest.mark.parametrize(
    "rows, change, words",
    [
        ([(None, 1, "U")], {}, "`id` is NULL in 1 of"),
        ([(1, None, "U")], {}, "`at` is NULL"),
        ([(1, 1, "U"), (1, 1, "V")], {"order_by": None}, "Set `order_by`"),
        ([(1, 1, "9")], {"order_by": "op"}, "would sort wrongly"),
        ([(1, 1, "U")], {"keys": ["idd"]}, "Did you mean `id`"),
        ([(1, 1, "U")], {"delete_when": "opp = 1"}, "opp"),
        ([(1, 1, "U")], {"delete_when": "(select count(*) from read_text('/etc/hostname')) > 0"}, "Permission"),
    ],
)
def test_what_has_no_right_result_is_refused(merger, rows, change, words):
    with pytest.raises(Invalid, match=words):
        merger.merge(rows, BY_TIME._replace(**change))


def test_history_cannot_be_switched_off_over_the_versions(merger):
    merger.merge([(1, 1, "U"), (1, 2, "V")], BY_TIME._replace(history=True))
    with pytest.raises(Invalid, match="another `history`"):
        merger.merge([(1, 3, "U")])


@pytest.mark.parametrize("history", [False, True])
def test_names_match_in_any_letter_case(merger, history):
    merge = BY_TIME._replace(history=history)
    merger.merge([(1, 1, "I"), (2, 1, "I"), (3, 1, "D")], merge)
    change = merger.merge(pa.table({"ID": [1, 3, 4], "At": [2, 0, 2], "OP": ["U", "D", "I"]}), merge)
    assert [column["name"] for column in change.schema][:3] == ["id", "at", "op"]
    current = [row[:3] for row in merger.rows() if not history or row[-1] is None]
    assert current == [(1, 2, "U"), (2, 1, "I"), (4, 2, "I")]
