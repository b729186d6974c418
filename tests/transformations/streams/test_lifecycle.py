from datetime import timedelta

import pytest

from jobsite.core.database import database_now
from tests.transformations.logstores.support import age
from tests.transformations.streams.support import (
    JOB,
    SPLIT,
    TO_BOTH,
    alerts,
    call,
    document,
    events_in,
    ids_in,
    post,
    queued,
    work,
)
from transformations.logstores import upkeep
from transformations.spl import budget
from transformations.streams import turns
from transformations.streams.lag import check_lag
from transformations.streams.models import Checkpoint, Minute, Stream


def status(author):
    return author.get(JOB).json()["status"]


def test_a_new_job_starts_at_once_and_splits_old_and_new_events(author):
    post([1, 2])
    assert author.put(JOB, document(SPLIT, destinations=TO_BOTH)).json()["status"] == "starting"
    work()
    post([3], shard=1)
    work()
    job = author.get(JOB).json()
    assert (ids_in("odd"), ids_in("out")) == ([1, 3], [1, 2, 3])
    assert (job["status"], job["lag_seconds"]) == ("running", 0)
    assert job["totals"] == {"read": 3, "written": 5, "dropped": 0, "failed": 0, "missed": 0}


def test_an_idle_job_has_no_task_and_many_posts_queue_one(author):
    author.put(JOB, document())
    work()
    for number in range(20):
        post([number])
    assert queued().count() == 1
    work(1)
    assert (ids_in(), queued().count()) == (list(range(20)), 0)


def test_a_backlog_does_not_hold_up_another_job(author):
    post(range(200))
    author.put(JOB, document())
    Checkpoint.objects.update(batch_bytes=1)
    author.put(f"{JOB}-too", document(to="odd"))
    work(4)
    assert (len(ids_in()), len(ids_in("odd"))) == (1, 200)


def test_start_resumes_from_the_checkpoint_and_rerun_from_the_beginning(author):
    post([1])
    author.put(JOB, document())
    work()
    post([2])
    assert author.post(f"{JOB}/stop").json()["status"] == "stopped"
    work()
    assert ids_in() == [1]
    author.post(f"{JOB}/start")
    work()
    assert ids_in() == [1, 2]
    author.post(f"{JOB}/rerun")
    work()
    assert ids_in() == [1, 2, 1, 2]
    history = [change["status"] for change in author.get(f"{JOB}/history").json()["items"]]
    assert history[::-1] == ["starting", "running", "stopped", "starting", "running", "starting", "running"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("now", "allowed"),
    [
        ("starting", "stop restart rerun"),
        ("running", "stop restart rerun"),
        ("restarting", "stop restart rerun"),
        ("stopped", "start restart rerun"),
        ("failed", "start restart rerun"),
        ("succeeded", "restart rerun"),
    ],
)
def test_each_status_allows_only_its_actions(author, now, allowed):
    author.put(JOB, document())
    for action in ("stop", "start", "restart", "rerun"):
        Stream.objects.update(status=now)
        assert author.post(f"{JOB}/{action}").status_code == (200 if action in allowed.split() else 409)


def test_a_job_keeps_its_old_settings_until_it_is_restarted(author):
    author.put(JOB, document("* | extend rule = 'old'"))
    assert author.put(JOB, document("* | extend rule = 'new'")).json()["pending"] == "restart"
    post([1])
    work()
    job = author.post(f"{JOB}/restart").json()
    assert (job["status"], job["pending"]) == ("restarting", None)
    post([2])
    work()
    assert [event["rule"] for event in events_in()] == ["old", "new"]


def test_a_new_source_needs_a_rerun(author):
    post([7], "odd")
    author.put(JOB, document())
    assert author.put(JOB, document(source="odd")).json()["pending"] == "rerun"
    assert author.post(f"{JOB}/restart").status_code == 409
    assert author.delete("/projects/sales/logstores/raw").status_code == 409
    author.post(f"{JOB}/rerun")
    work()
    assert ids_in() == [7]
    assert author.delete("/projects/sales/logstores/raw").status_code == 204


def test_a_time_range_takes_what_was_received_in_it_and_then_succeeds(author, channel, api, owner):
    post([1])
    start = database_now()
    post([2]), post([3], shard=1)
    end = database_now()
    post([4])
    api(owner).put(JOB, document(from_time=start.isoformat(), to_time=end.isoformat(), alerts={"success": ["ops"]}))
    work()
    assert (sorted(ids_in()), status(author)) == ([2, 3], "succeeded")
    assert [event for event, _ in alerts()] == ["succeeded"]


def test_a_restart_with_a_later_end_time_goes_on_after_success(author):
    post([1])
    author.put(JOB, document(to_time=database_now().isoformat()))
    post([2])
    work()
    assert (ids_in(), status(author)) == ([1], "succeeded")
    author.put(JOB, document(to_time=database_now().isoformat()))
    author.post(f"{JOB}/restart")
    work()
    assert (ids_in(), status(author)) == ([1, 2], "succeeded")


def test_a_job_waits_for_a_start_time_in_the_future(author):
    start = database_now() + timedelta(days=1)
    author.put(JOB, document(from_time=start.isoformat()))
    post([1])
    assert abs(queued().order_by("lock").last().lock - start) < timedelta(minutes=1)
    work()
    assert (ids_in(), status(author)) == ([], "running")


def test_shards_that_the_source_gains_are_read_too(author):
    author.put(JOB, document())
    work()
    author.put("/projects/sales/logstores/raw", {"shards": 4})
    post([1], shard=3)
    work()
    assert ids_in() == [1]


def test_a_passing_fault_is_retried_later_and_later_and_a_lasting_one_fails_the_job(author, logstores, channel):
    post([{"id": 1, "text": "x" * 300_000}])
    blocker = logstores["out"].folder
    blocker.touch()
    author.put(JOB, document())
    work(2)
    waits = []
    for _ in range(5):
        work(1)
        waits.append(queued().get().lock - database_now())
    assert waits[-1] > waits[0] + timedelta(seconds=3)
    assert "FileExistsError" in author.get(f"{JOB}/metrics").json()["shards"][0]["retrying"]
    assert (status(author), alerts()) == ("running", [])
    work(turns.MOST_FAULTS)
    assert status(author) == "failed"
    blocker.unlink()
    author.post(f"{JOB}/start")
    work()
    check_lag(database_now())
    assert ids_in() == [1]
    assert [event for event, _ in alerts()] == ["failed", "recovered"]


def test_a_batch_that_is_too_costly_is_halved_down_to_the_row_at_fault(author, monkeypatch):
    monkeypatch.setattr(budget, "BASE_BYTES", 2 * budget.MB)
    post({"id": number, "text": "x" * (3000 if number == 7 else 1)} for number in range(9))
    author.put(JOB, document("* | extend wide = replace(text, 'x', text)"))
    work()
    job = author.get(JOB).json()
    assert (job["status"], ids_in()) == ("failed", list(range(7)))
    assert "Event 7 of shard 0 is too costly" in job["error"]


def test_lag_alerts_once_without_any_worker_and_recovery_follows(author, channel):
    author.put(JOB, document(alerts={"lag_seconds": 60}))
    work()
    check_lag(database_now() + timedelta(hours=1))
    post([1])
    check_lag(database_now() + timedelta(seconds=30))
    assert alerts() == []
    for _ in range(2):
        check_lag(database_now() + timedelta(seconds=90))
    work()
    check_lag(database_now())
    (late, text), (recovered, _) = alerts()
    assert (late, recovered) == ("late", "recovered")
    assert "No worker" in text


def test_events_missed_in_all_shards_make_one_alert(author, logstores, channel):
    author.put(JOB, document())
    post([1, 2]), post([3], shard=1)
    for shard in logstores["raw"].shards.all():
        age(shard, days=31)
    post([4])
    upkeep.expire(logstores["raw"].pk)
    work()
    ((_, text),) = alerts()
    assert "missed 3 events" in text
    assert (ids_in(), author.get(JOB).json()["totals"]["missed"]) == ([4], 3)


def test_metrics_count_by_the_minute_and_keep_a_day(author):
    author.put(JOB, document("* | extend n = cast(id as bigint) | where n > 1"))
    old = database_now() - timedelta(hours=25)
    Minute.objects.create(stream=Stream.objects.get(), start=old, shard_number=0, lag_seconds=0, read=9)
    post([1, 2, "a\0b"])
    work()
    metrics = author.get(f"{JOB}/metrics").json()
    assert [sum(metrics[name]) for name in ("read", "written", "dropped", "failed")] == [3, 1, 2, 1]
    assert [(error["position"], error["value"]) for error in metrics["row_errors"]] == [(2, "a\ufffdb")]
    assert not Minute.objects.filter(start=old).exists()


def test_a_task_of_a_deleted_job_does_nothing(author):
    post([1])
    author.put(JOB, document())
    assert author.delete(JOB).status_code == 204
    for row in queued():
        call(row)
    assert (ids_in(), author.get(JOB).status_code) == ([], 404)
