import random
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.models import F
from django.utils import timezone

from jobs.runs.models import Position
from jobsite.core.access.resources import load
from jobsite.core.events.models import Event
from jobsite.core.faults import NotFound
from jobsite.site.retention import rounds
from tests.site.retention.support import backup_under_way, ids_of, names_in, rows_of
from tests.transformations.datasets.support import stage, write
from transformations.datasets import compaction, contents
from transformations.datasets.commits import commit_output, discard_output, roll_back
from transformations.datasets.models import DataFile, Dataset, Transaction
from transformations.datasets.parts import blob_path
from transformations.datasets.snapshots import changes_since, newest, view_after, view_of

URL = "/projects/sales/datasets/orders"


def append(dataset, ids, **options):
    return [write(dataset, {"id": [number]}, "append", **options) for number in ids]


def test_replaced_data_goes_after_its_days_and_its_files_after_the_grace(dataset, later):
    for number in range(3):
        write(dataset, {"id": [number]})
    assert later(days=29) == {}
    Transaction.objects.filter(position__lt=3).update(created_at=F("created_at") - timedelta(days=31))
    assert later() == {"replaced dataset files": 1, "records of replaced data": 1}
    assert (ids_of(view_of(dataset, "main", 2)), len(names_in(dataset.folder))) == ([1], 3)
    assert later(hours=2) == {"unused dataset files": 1}
    later(days=10_000)
    assert (ids_of(view_of(dataset, "main")), len(names_in(dataset.folder))) == ([2], 1)


def test_a_dry_run_names_what_it_cannot_count(dataset, later, capsys):
    for number in range(3):
        write(dataset, {"id": [number]})
    foreseen = later(days=31, dry_run=True)
    call_command("retention", dry_run=True)
    said = capsys.readouterr().out.partition("a dry run cannot count:")[2]
    differing = {step for step, _ in later(days=31).items() ^ foreseen.items()}
    assert differing == {"records of replaced data", "unused dataset files"}
    assert differing == {line.strip(" ?") for line in said.strip().splitlines()}
    call_command("retention", dry_run=True)
    assert capsys.readouterr().out == "Would remove nothing.\n"


def test_zero_days_keeps_replaced_data_for_ever(dataset, later, settings):
    settings.KEEP_TRANSACTIONS_DAYS = 0
    write(dataset, {"id": [1]}), write(dataset, {"id": [2]})
    assert later(days=10_000) == {}


@pytest.mark.parametrize("position", [1, 2])
def test_asking_for_a_removed_transaction_says_so(dataset, later, api, logged_in, editor, position):
    for number in range(3):
        write(dataset, {"id": [number]})
    later(days=31)
    client = api(editor)
    replies = [client.get(f"{URL}{path}?transaction={position}") for path in ("", "/rows", "/download")]
    for reply in [*replies, client.post(f"{URL}/rollback", {"transaction": position})]:
        assert reply.status_code == 404 and "removed by retention" in reply.json()["errors"][0]["message"]
    listed = client.get(f"{URL}/transactions").json()["items"]
    assert [(item["position"], item["is_expired"]) for item in listed] == [(3, False), (1, True)]
    page = logged_in(editor).get(f"{URL}/transactions").text
    assert "(data removed)" in page and "Roll back" not in page


def test_a_view_that_expires_while_it_is_loaded_is_refused_rather_than_short(dataset, later):
    first, _ = write(dataset, {"id": [1]}), write(dataset, {"id": [2]})
    later(days=31)
    with pytest.raises(NotFound, match="removed by retention"):
        view_after(first)


def test_a_branch_keeps_the_files_that_main_has_let_go(dataset, later):
    write(dataset, {"id": [1]})
    append(dataset, [2], branch="trial")
    write(dataset, {"id": [3]})
    later(days=10_000)
    assert ids_of(view_of(dataset, "trial")) == [1, 2]


def test_a_live_attempt_keeps_what_it_pinned_and_what_it_has_staged(dataset, desk, later):
    write(dataset, {"id": [1]}), write(dataset, {"id": [2]})
    attempt = desk.claim(desk.start(desk.save("slow")))
    write(dataset, {"id": [3]})
    staged = stage(dataset, {"id": [4]})
    later(days=100)
    assert ids_of(view_of(dataset, "main", 2)) == [2]
    commit_output(staged, branch="main", mode="append", partition_key="", started_at=attempt.started_at)
    assert ids_of(view_of(dataset, "main")) == [3, 4]


def test_a_position_and_the_last_rollback_stay_on_record(dataset, desk, later):
    changes = append(dataset, range(3))
    for _ in range(2):
        roll_back(desk.user, load(Dataset, desk.user, "sales", "orders"), "main", 3)
    append(dataset, range(2))
    Position.objects.create(job=desk.save("reader"), branch="main", transactions={str(dataset.pk): changes[1].pk})
    later(days=31)
    assert sorted(dataset.transactions.values_list("position", flat=True)) == [1, 2, 5, 7]


@pytest.mark.django_db(transaction=True)
def test_a_download_keeps_its_files_however_long_it_takes(dataset, later):
    append(dataset, range(3))
    download = contents.batches(view_of(dataset, "main"))
    with ThreadPoolExecutor(1) as web:
        web.submit(next, download).result()
        write(dataset, {"id": [9]})
        later(days=31)
        assert [batch["id"][0].as_py() for batch in web.submit(list, download).result()] == [1, 2]
        web.submit(lambda: connection.close()).result()
    assert later(days=31) == {"unused dataset files": 3}


def test_converted_copies_go_when_unused_or_with_their_file(dataset, later):
    append(dataset, [1])
    write(dataset, {"id": [2], "more": ["x"]}, "append")
    rows = rows_of(view_of(dataset, "main"))
    assert later(days=44) == {} and len(names_in(dataset.folder)) == 3
    assert later(days=46) == {"unused dataset files": 1}
    assert rows_of(view_of(dataset, "main")) == rows
    write(dataset, {"id": [3]})
    later(days=31)
    assert len(names_in(dataset.folder)) == 1


@pytest.mark.long
def test_ten_thousand_appends_end_as_a_handful_of_files(dataset, later):
    (first,) = append(dataset, [7])
    file, count = DataFile.objects.values().get(), 10_000
    facts = Transaction.objects.values().get()
    numbers = range(2, count + 1)
    Transaction.objects.bulk_create(
        Transaction(**facts | {"id": None, "position": n, "row_count": n, "size": n * first.size}) for n in numbers
    )
    for row in DataFile.objects.bulk_create(
        DataFile(**file | {"id": None, "added": n, "blob": uuid.uuid4().hex}) for n in numbers
    ):
        blob_path(dataset.folder, row.blob).hardlink_to(blob_path(dataset.folder, file["blob"]))
    later(), later(hours=2)
    assert len(names_in(dataset.folder)) == 1
    assert (ids_of(view_of(dataset, "main")), len(ids_of(view_of(dataset, "main", 4321)))) == ([7] * count, 4321)


def test_compaction_changes_no_view_position_freshness_or_trigger(shop, later):
    dataset = shop.dataset("raw")
    changes = append(dataset, range(8))
    shop.job("a", "raw")
    shop.build(targets=["a"])
    shop.schedule(targets=["a"], trigger={"dataset_updated": "raw"})
    assert later() == {"small dataset files, by merging": 7}
    assert newest(dataset, "main") == changes[-1] and not Event.objects.exists()
    assert newest(dataset, "main").size == DataFile.objects.get(dataset=dataset).size
    for number, change in enumerate(changes, 1):
        assert ids_of(view_after(change)) == list(range(number))
        view, starts_over = changes_since(dataset, "main", change)
        assert (ids_of(view), starts_over) == (list(range(number, 8)), False)
    shop.call("POST", "/schedules/daily/runs")
    assert shop.outcomes() == ["ignored"]


def test_files_of_differing_types_are_merged_and_large_ones_are_left(dataset, later, monkeypatch):
    for number in range(10):
        write(dataset, {"id": [number], "note": [None if number % 2 else "x"]}, "append")
    write(dataset, {"id": range(9_000), "note": ["y"] * 9_000}, "append")
    monkeypatch.setattr(compaction, "SMALL_BYTES", 20_000)
    rows, large = rows_of(view_of(dataset, "main")), view_of(dataset, "main").files[-1]
    later()
    view = view_of(dataset, "main")
    assert (rows_of(view), view.files[1:]) == (rows, (large,))


@pytest.mark.parametrize(("mode", "wins", "ids"), [("append", True, [0, 1, 2, 3, 4, 9]), ("snapshot", False, [9])])
def test_a_commit_that_races_a_merge_is_kept(dataset, mode, wins, ids):
    append(dataset, range(5))
    (group,) = compaction.plan(dataset, "main")
    write(dataset, {"id": [9]}, mode)
    assert compaction.merge(dataset, "main", group) == wins
    assert (ids_of(view_of(dataset, "main")), len(names_in(dataset.folder))) == (ids, 6 + wins)


def test_a_run_that_clears_up_late_leaves_its_merged_files_to_readers(dataset, later):
    append(dataset, range(4))
    staged = stage(dataset, {"id": [4]})
    commit_output(staged, branch="main", mode="append", partition_key="", started_at=timezone.now())
    pinned = view_of(dataset, "main")
    later()
    discard_output(staged)
    assert ids_of(pinned) == list(range(5))


def test_a_damaged_dataset_is_reported_and_holds_up_no_other(dataset, project):
    other = Dataset.objects.create(project=project, name="returns")
    append(dataset, range(5)), append(other, range(5))
    blob_path(dataset.folder, view_of(dataset, "main").files[2].blob).unlink()
    assert "`sales/orders`" in rounds.run_now().error
    assert (dataset.data_files.count(), other.data_files.count()) == (5, 1)


@pytest.mark.django_db(transaction=True)
def test_a_dataset_deleted_during_a_backup_keeps_its_files_until_a_later_round(dataset, later, api, editor):
    write(dataset, {"id": [1]})
    with backup_under_way():
        assert api(editor).delete(URL).status_code == 204
        assert later(hours=2) == {} and names_in(dataset.folder)
    later(hours=2)
    assert not dataset.folder.exists()


class Model:
    """What every branch held after each of its transactions, as lists of (partition, row)."""

    def __init__(self, dataset, user, seed):
        self.dataset, self.user, self.random = dataset, user, random.Random(seed)
        self.views, self.readers, self.old, self.ids = {}, [], set(), iter(range(10**6))

    def head(self, branch):
        change = newest(self.dataset, branch)
        return self.views[change] if change else []

    def commit(self, branch):
        mode = self.random.choices(["append", "partition", "snapshot"], [16, 3, 1])[0]
        key, before = self.random.choice("ab") if mode == "partition" else "", self.head(branch)
        ids = [next(self.ids) for _ in range(self.random.choice([1, 1, 3]))]
        head = newest(self.dataset, branch)
        has_note = mode != "snapshot" and head and len(head.schema) > 1
        columns = {"id": ids}
        if has_note or self.random.random() < 0.1:
            columns["note"] = [self.random.choice([None, f"n{number}"]) for number in ids]
        change = write(self.dataset, columns, mode, branch, key)
        kept = [] if mode == "snapshot" else [(held, row) for held, row in before if not key or held != key]
        rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
        self.views[change] = kept + [(key, row) for row in rows]

    def roll_back(self, branch):
        if targets := list(self.dataset.transactions.filter(branch=branch, is_expired=False).order_by("pk")):
            target = self.random.choice(targets)
            self.views[roll_back(self.user, self.dataset, branch, target.position)] = self.views[target]

    def mark(self, branch):
        if change := newest(self.dataset, branch):
            self.readers = [*self.readers[-3:], (branch, change)]

    def wait_a_month(self, _):
        self.dataset.transactions.update(created_at=F("created_at") - timedelta(days=31))
        self.old = set(self.views) - {newest(self.dataset, branch) for branch in ("main", "trial")}

    def sweep(self, _):
        assert not rounds.run_now().errors
        for change in self.random.sample(list(self.views), min(len(self.views), 6)):
            self.check_view(change)
        for branch in ("main", "trial"):
            self.check(view_of(self.dataset, branch), self.head(branch))
        for branch, since in self.readers:
            view, starts_over = changes_since(self.dataset, branch, since)
            self.check(view, self.head(branch)[0 if starts_over else len(self.views[since]) :])

    def check_view(self, change):
        try:
            self.check(view_of(self.dataset, change.branch, change.position), self.views[change])
        except NotFound:
            assert change in self.old

    def check(self, view, expected):
        blank = dict.fromkeys(column["name"] for column in view.schema)
        assert rows_of(view) == [blank | row for _, row in expected]


@pytest.mark.long
@pytest.mark.parametrize("seed", range(3))
def test_no_mix_of_writes_and_rounds_changes_what_a_branch_or_reader_sees(dataset, owner, settings, monkeypatch, seed):
    settings.SWEEP_GRACE_SECONDS = 0
    monkeypatch.setattr(compaction, "FEWEST_FILES", 2)
    monkeypatch.setattr(compaction, "MOST_FILES", 4)
    model = Model(load(Dataset, owner, "sales", "orders"), owner, seed)
    actions = [model.commit, model.roll_back, model.mark, model.wait_a_month, model.sweep]
    for action in model.random.choices(actions, [20, 2, 4, 1, 3], k=90):
        action(model.random.choice(["main", "main", "trial"]))
    model.wait_a_month(None), model.sweep(None)
    current = {file.blob for branch in ("main", "trial") for file in view_of(dataset, branch).files}
    assert set(dataset.data_files.values_list("blob", flat=True)) == current
