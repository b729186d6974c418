import os
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Event

import pytest
from django.db import connection, transaction

from jobsite.core.database import database_now
from jobsite.core.faults import Conflict, NotFound
from tests.transformations.logstores.support import add, age, do_upkeep, ids_of, numbered, read_ids
from transformations import spl
from transformations.logstores import appends, arrival_order, compaction, segments, shard_reads, upkeep
from transformations.logstores.actions import LogstoreDocument, delete_logstore, put_logstore
from transformations.logstores.job_inputs import lay_out
from transformations.logstores.models import Segment, Shard, appended
from transformations.pipelines.stages.logstores import ReadLogstoreConfig

KILOBYTE = "x" * 1000


def files(logstore):
    return list(logstore.folder.glob("*"))


def pass_grace(logstore):
    for path in files(logstore):
        os.utime(path, (path.stat().st_mtime - upkeep.GRACE.total_seconds() - 1,) * 2)


def in_thread(action):
    def run():
        try:
            return action()
        finally:
            connection.close()

    return ThreadPoolExecutor(1).submit(run)


@pytest.mark.parametrize("max_bytes", [1, 40_000, 1 << 30])
def test_events_are_read_in_order_whatever_the_size_of_a_read(shard, max_bytes):
    add(shard, range(3))
    add(shard, range(3, 30), padding=KILOBYTE * 10)
    add(shard, range(30, 32), other="field")
    assert read_ids(shard, 0, max_bytes) == list(range(32))


def test_a_read_keeps_to_its_size_and_its_end(shard):
    add(shard, range(400), padding=KILOBYTE)
    assert 80 < shard_reads.read(shard, 10, 100_000).batch.num_rows <= 100
    assert ids_of(shard_reads.read(shard, 10, 100_000, end=13).batch) == [10, 11, 12]
    assert shard_reads.read(shard, 13, 100_000, end=13) is None


def test_a_large_batch_becomes_several_segments(shard, monkeypatch):
    monkeypatch.setattr(segments, "FULL_SIZE", 300_000)
    add(shard, range(900), padding=KILOBYTE)
    assert len(files(shard.logstore)) == 3
    assert read_ids(shard) == list(range(900))


def test_events_keep_their_own_time_and_others_get_the_present(shard):
    before = int(time.time())
    appends.commit(appends.stage(shard.logstore, spl.from_json(b'[{"__time__": 5}, {"a": 1}]')), shard)
    own, stamped = spl.to_rows(shard_reads.read(shard, 0, 1000).batch)
    assert own == {"__time__": "5", "__time_ns_part__": "0"}
    assert before <= int(stamped["__time__"]) <= time.time()


def test_a_commit_that_was_rolled_back_leaves_nothing_and_can_be_repeated(shard):
    staged = appends.stage(shard.logstore, numbered(range(300), padding=KILOBYTE))
    with transaction.atomic():
        appends.commit(staged, shard)
        transaction.set_rollback(True)
    add(shard, [-1])
    appends.commit(staged, shard)
    assert read_ids(shard) == list(range(-1, 300))


def test_events_staged_for_so_long_that_the_sweep_may_take_them_are_refused(shard):
    staged = appends.stage(shard.logstore, numbered([1]))
    staged.began -= upkeep.GRACE.total_seconds() - 60
    with pytest.raises(Conflict):
        appends.commit(staged, shard)


def test_appending_sends_a_signal_with_the_new_position(shard):
    seen = []

    def note(shard, **_):
        seen.append((shard.pk, shard.next_position))

    appended.connect(note)
    add(shard, range(3))
    appended.disconnect(note)
    assert seen == [(shard.pk, 3)]


def test_the_receiving_time_does_not_go_back_with_the_clock(shard):
    later = database_now() + timedelta(hours=1)
    Shard.objects.update(received_at=later)
    add(shard, [1])
    assert shard_reads.received_at(shard, 0) == later


def test_compaction_changes_no_event_position_or_receiving_time(shard):
    marks = []
    for number in range(20):
        marks.append(database_now())
        add(shard, [2 * number, 2 * number + 1], **{f"field{number % 3}": "x"})

    def state():
        rows = [row for at in range(40) for row in spl.to_rows(shard_reads.read(shard, at, 1).batch)]
        return [list(row.items()) for row in rows], [shard_reads.received_at(shard, at) for at in range(40)]

    before = state()
    do_upkeep(minutes=1)
    assert shard.segments.count() <= 2  # Two if the hour has just turned.
    assert state() == before
    assert [shard_reads.position_at(shard, mark) for mark in [*marks, database_now()]] == list(range(0, 41, 2))


@pytest.mark.long
def test_many_small_posts_leave_few_files(shard, monkeypatch):
    monkeypatch.setattr(compaction, "MOST_SEGMENTS", 20)
    for number in range(120):
        add(shard, range(number * 10, number * 10 + 10), padding=KILOBYTE)
        if number % 30 == 29:
            do_upkeep(minutes=1)
    pass_grace(shard.logstore)
    do_upkeep(hours=2)
    assert 1 <= len(files(shard.logstore)) <= 3
    assert shard.segments.count() <= 8
    assert read_ids(shard) == list(range(1200))


def test_a_reader_outlives_the_compaction_of_what_it_reads(shard):
    for number in range(3):
        add(shard, range(number * 300, number * 300 + 300), padding=KILOBYTE)
    pass_grace(shard.logstore)
    held = list(shard.segments.order_by("end"))
    do_upkeep(hours=2)
    assert shard.segments.count() < 3
    assert [number for part in held for number in ids_of(segments.load(shard.logstore.folder, part))] == list(
        range(900)
    )


def test_the_sweep_takes_only_old_files_that_no_row_names(shard):
    logstore = shard.logstore
    add(shard, range(300), padding=KILOBYTE)
    appends.stage(logstore, numbered(range(300), padding=KILOBYTE))
    pass_grace(logstore)
    under_way = appends.stage(logstore, numbered(range(300, 600), padding=KILOBYTE))
    do_upkeep(hours=2)
    assert len(files(logstore)) == 2
    appends.commit(under_way, shard)
    assert read_ids(shard) == list(range(600))


def test_retention_removes_old_events_and_a_reader_sees_how_many(shard, monkeypatch):
    monkeypatch.setattr(upkeep, "MOST_FILES", 1)
    add(shard, range(300), padding=KILOBYTE)
    age(shard, days=1)
    add(shard, range(300, 305))
    age(shard, days=2)
    add(shard, range(305, 310))
    age(shard, days=29)
    do_upkeep(hours=2)
    shard.refresh_from_db()
    assert (shard.first_position, shard.next_position) == (305, 310)
    assert shard_reads.read(shard, 7, 1000).position == 305
    pass_grace(shard.logstore)
    do_upkeep(hours=2)
    assert files(shard.logstore) == []


def test_a_shorter_retention_applies_at_once(shard, editor):
    add(shard, [1])
    age(shard, days=2)
    put_logstore(editor, "sales", "web", LogstoreDocument(retention_days=1))
    do_upkeep(seconds=0)
    assert read_ids(shard) == []


def test_deleting_a_logstore_removes_its_files_and_refuses_what_was_staged(shard, editor):
    add(shard, range(300), padding=KILOBYTE)
    staged = appends.stage(shard.logstore, numbered([1]))
    delete_logstore(editor, "sales", "web")
    with pytest.raises(NotFound), transaction.atomic():
        appends.commit(staged, shard)
    do_upkeep(minutes=2)
    assert not shard.logstore.folder.exists()
    assert not Segment.objects.exists()


@pytest.mark.long
@pytest.mark.django_db(transaction=True)
def test_a_reader_skips_nothing_while_four_write_and_compaction_runs(shard):
    def write(first):
        for number in range(first, first + 25):
            add(shard, [number])
            if number % 10 == 0:
                compaction.compact(shard.pk)

    writers = [in_thread(lambda first=first: write(first)) for first in range(0, 100, 25)]
    seen = []
    while not all(writer.done() for writer in writers):
        seen += read_ids(shard, len(seen))
    [writer.result() for writer in writers]
    seen += read_ids(shard, len(seen))
    assert sorted(seen) == list(range(100))
    times = [shard_reads.received_at(shard, position) for position in range(100)]
    assert times == sorted(times)


@pytest.mark.django_db(transaction=True)
def test_the_final_position_for_a_time_waits_for_an_append_under_way(shard):
    appending = Event()

    @transaction.atomic
    def append_until_waited_for():
        add(shard, [1])
        appending.set()
        with connection.cursor() as cursor:
            while not cursor.rowcount > 0:
                cursor.execute("SELECT FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")

    writer = in_thread(append_until_waited_for)
    assert appending.wait(60)
    assert shard_reads.final_position_at(shard, database_now() + timedelta(hours=1)) is None
    assert shard_reads.final_position_at(shard, database_now()) == 1
    writer.result()


def test_a_batch_job_is_told_how_many_new_events_expired_unread(shard, tmp_path):
    config = ReadLogstoreConfig(logstore="web", incremental=True)
    add(shard, range(2))
    position = lay_out(shard.logstore, config, None, tmp_path / "first").position
    add(shard, range(2, 5))
    age(shard, days=31)
    add(shard, range(5, 7))
    upkeep.expire(shard.logstore_id)
    supply = lay_out(shard.logstore, config, position, tmp_path / "second")
    assert (supply.missed, [count for *_, count in supply.parts]) == (3, [2])


def test_a_list_holds_no_event_that_arrived_after_it_was_counted(logstore, shard, monkeypatch):
    add(shard, range(3))
    walk = shard_reads.walk

    def post_then_walk(*arguments):
        monkeypatch.undo()
        add(shard, [3])
        return walk(*arguments)

    monkeypatch.setattr(shard_reads, "walk", post_then_walk)
    count, events = arrival_order.oldest_first(logstore, 0, 100)
    assert count == len(events) == 3
