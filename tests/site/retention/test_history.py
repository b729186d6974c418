from datetime import timedelta

import pytest
from django.contrib.sessions.models import Session
from django.db import IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from jobs.edits.activation import apply_activation
from jobs.runs.models import Attempt, Backfill, Run
from jobs.runs.outcome import Output
from jobsite.core.access.models import ApiToken
from jobsite.core.accounts.models import Invitation, Throttle
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.audit.models import Entry
from schedules.builds.models import Build
from tests.site.retention.support import backup_under_way, names_in

DAYS = {"start": "2024-03-01", "end": "2024-03-03"}
APPENDS = [{"dataset": "orders", "mode": "append"}]


def logged(desk, job, error=None):
    run = desk.work(desk.start(job), error)
    path = run.attempts.get().log_path
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("Loading\n")
    return run, path


def test_a_job_keeps_its_last_run_result_and_success_on_each_branch(desk, later):
    job = desk.save("load")
    ended = [desk.work(desk.start(job), error) for error in (None, "broken", None, "broken", "broken")]
    on_branch = [desk.work(desk.start(job, branch="trial")) for _ in range(2)]
    desk.work(desk.start(job, mode="development", workflow={"type": "python", "code": "1"}))
    skipped = [desk.work(desk.start(job)) for _ in range(2)]
    Run.objects.filter(pk__in=[run.pk for run in skipped]).update(status="skipped")
    assert "runs" not in later(days=399)
    removed = later(days=401)
    assert (removed["runs"], removed["unsaved versions"]) == (6, 1)
    assert set(job.runs.all()) == {ended[2], ended[4], on_branch[1], skipped[1]}


def test_an_unfinished_run_stays_however_old(desk, later):
    job = desk.save("load")
    waiting = desk.start(job)
    desk.work(desk.start(job))
    later(days=10_000)
    assert desk.fresh(waiting).status == "queued"


def test_no_tick_comes_again_after_the_clock_was_set_back(desk, later):
    job = desk.save("load", schedule={"cron": "@daily"})
    ahead = timezone.now() + timedelta(days=500)
    Run.objects.filter(pk=desk.work(desk.start(job)).pk).update(trigger="schedule", logical_time=ahead)
    desk.work(desk.start(job))
    later(days=401)
    apply_activation(job, True)
    assert job.next_tick > ahead


def test_a_run_whose_log_is_gone_says_so(desk, later, api, logged_in, viewer):
    run, path = logged(desk, desk.save("load"), "broken")
    Attempt.objects.update(log_tail="Loading")
    assert later(days=89) == {} and path.exists()
    assert later(days=91) == {"logs": 1} and not path.exists()
    (attempt,) = api(viewer).get(f"/runs/{run.pk}").json()["attempts"]
    assert (attempt["log_removed"], attempt["log_tail"], attempt["error"]) == (True, "", "broken")
    reply = api(viewer).get(f"/runs/{run.pk}/log")
    assert reply.status_code == 404 and "removed by retention" in reply.text
    assert "The log has been removed" in logged_in(viewer).get(run.get_absolute_url()).text


def test_a_log_goes_with_its_run_but_neither_during_a_backup(desk, later, settings):
    settings.KEEP_LOGS_DAYS, job = 0, desk.save("load")
    (run, _), (_, kept) = logged(desk, job), logged(desk, job)
    with backup_under_way():
        assert later(days=401) == {} and desk.fresh(run)
    assert later(days=401) == {"runs": 1}
    assert names_in(kept.parent) == [kept.name]


def append_day(desk, job, day, error=None):
    attempt = desk.claim(desk.start(job, logical_time=f"2024-03-0{day}T00:00Z"))
    dataset = job.head().ports.get().dataset
    desk.end(attempt, error, outputs=[Output(dataset, None, "append", "", False)])


def test_a_day_is_not_appended_again_once_its_run_is_gone(desk, later, api, operator):
    job = desk.save("load", schedule={"cron": "@daily"}, outputs=APPENDS)
    for day, error in [(1, None), (2, "broken"), (3, None), (9, None)]:
        append_day(desk, job, day, error)
    assert later(days=401)["runs"] == 3
    assert api(operator).post("/projects/sales/jobs/load/backfills", DAYS).json()["already_appended"] == 2
    assert [run.logical_time.day for run in job.runs.exclude(backfill=None)] == [2]


def test_nor_by_a_job_downstream_of_a_backfill(desk, later, api, operator):
    job, after = desk.save("load"), desk.save("after", outputs=APPENDS, active=True, trigger_by={"success": ["load"]})
    for day in (1, 9):
        append_day(desk, after, day)
    later(days=401)
    api(operator).post("/projects/sales/jobs/load/backfills", DAYS | {"downstream": True})
    desk.work(job.runs.earliest("logical_time"))
    assert "already been written" in after.runs.latest("pk").reason


def test_a_backfill_keeps_its_runs_until_all_are_old(desk, later, api, operator):
    job = desk.save("load")
    api(operator).post("/projects/sales/jobs/load/backfills", DAYS)
    *first, last = job.runs.order_by("pk")
    for run in first:
        desk.work(run)
    assert "runs" not in later(days=401)
    desk.work(last)
    later(days=401)
    assert list(job.runs.all()) == [last] and not Backfill.objects.exists()


@pytest.mark.long
def test_old_builds_go_as_the_dry_run_said_and_what_was_fresh_stays_so(shop, later):
    shop.chain("raw", "a", "b")
    shop.schedule(targets=["b"], trigger={"dataset_updated": "raw"})
    for _ in range(3):
        shop.update("raw")
        shop.settle()
    expected = {"firings": 2, "builds": 2, "runs": 4}
    assert later(days=401, dry_run=True).items() >= expected.items() and Build.objects.count() == 3
    assert later(days=401).items() >= expected.items()
    assert shop.settle() == [] and shop.steps(Build.objects.get().pk) == {"make-a": "succeeded", "make-b": "succeeded"}
    shop.call("POST", "/schedules/daily/runs")
    assert shop.outcomes() == ["submitted", "ignored"]
    later(days=401)
    assert shop.outcomes() == ["submitted", "ignored"]


def test_a_dry_run_counts_the_logs_that_a_round_removes_with_their_runs(desk, later):
    job = desk.save("load")
    for _ in range(3):
        logged(desk, job)
    assert later(days=401, dry_run=True) == later(days=401) == {"logs": 3, "runs": 2}


def test_audit_entries_stay_for_ever_unless_told_and_only_retention_gets_through(desk, later, settings):
    desk.save("load")
    assert later(days=10_000) == {}
    settings.KEEP_AUDIT_DAYS, count = 365, Entry.objects.count()
    assert later(days=366) == {"audit entries": count}
    desk.save("other")
    with pytest.raises(IntegrityError), transaction.atomic():
        Entry.objects.all().delete()


def test_what_has_expired_goes_and_what_is_in_force_stays(project, owner, logged_in, later):
    now = timezone.now()
    logged_in(owner)
    ApiToken.issue(owner, "lasting"), ApiToken.issue(owner, "brief", expires_at=now)
    Invitation.objects.create(email="analyst@example.org", invited_by=owner, digest="d", expires_at=now)
    Throttle.objects.create(key="k", kind="login", tries=1, ends_at=now + timedelta(minutes=15))
    channel = Channel.objects.create(project=project, name="ops")
    for finished_at in (now, None):
        Delivery.objects.create(channel=channel, subject=project, content={}, created_at=now, finished_at=finished_at)
    assert later() == {}
    Session.objects.update(expire_date=F("expire_date") + timedelta(days=100))
    assert later(days=91) == {"deliveries": 1, "login throttles": 1, "expired invitations": 1, "expired tokens": 1}
    assert later(days=200) == {"sessions": 1}
