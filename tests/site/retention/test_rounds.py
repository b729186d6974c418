import errno
import re
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

import psycopg
import pytest
from django.apps import apps
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone
from django_q.models import OrmQ

from jobsite.core import retention
from jobsite.core.accounts.models import Throttle
from jobsite.core.workers.broker import UPKEEP_QUEUE
from jobsite.core.workers.models import Worker
from jobsite.core.workers.retention import own_queue
from jobsite.site.retention import rounds, tasks
from jobsite.site.retention.duties import begin_rounds
from jobsite.site.retention.models import Round
from tests.jobs_on_site import LiveProject
from tests.site.retention.support import holding, names_in
from tests.transformations.logstores.support import do_upkeep

PAGE = Path(__file__).parents[3] / "docs/operations/retention.md"
EVERY_SECOND = {"cron": "* * * * * *", "concurrency": "allow", "catch_up": "all"}


def in_hours(hours):
    return timezone.now() + timedelta(hours=hours)


def test_every_model_has_a_stated_retention():
    stated = set(re.findall(r"`(\w+\.[A-Z]\w+)`", PAGE.read_text()))
    assert stated == {model._meta.label for model in apps.get_models() if not model._meta.proxy}


def test_a_round_begins_once_in_an_interval_and_one_that_was_cut_off_is_taken_up(db):
    # The tests' database may be a copy of one that was migrated hours ago.
    MigrationRecorder.Migration.objects.update(applied=timezone.now())
    for hours, queued in [(0, 0), (2, 1), (2, 1), (2.9, 1), (3.1, 2)]:
        assert begin_rounds(in_hours(hours)) > in_hours(hours)
        assert OrmQ.objects.filter(key=UPKEEP_QUEUE).count() == queued
    do_upkeep()
    assert Round.objects.get().finished_at


def test_a_round_goes_a_batch_at_a_time_and_one_task_at_a_time(db, monkeypatch):
    monkeypatch.setattr(retention, "BATCH", 2)
    monkeypatch.setattr(tasks, "WORK_SECONDS", 0)
    Throttle.objects.bulk_create(Throttle(key=key, kind="login", tries=1, ends_at=in_hours(-1)) for key in "abcde")
    Round.objects.create()
    with holding(rounds.LOCK):
        tasks.work()
    left = [Throttle.objects.count()]
    while not Round.last():
        tasks.work()
        left.append(Throttle.objects.count())
    assert list(dict.fromkeys(left)) == [5, 3, 1, 0]
    assert Round.last().summary == "Removed login throttles (5)."


def test_a_round_goes_on_when_the_disk_has_no_room_for_its_mark(later, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(rounds, "write_private", no_room)
    Throttle.objects.create(key="a", kind="login", tries=1, ends_at=in_hours(-1))
    assert later() == {"login throttles": 1}


def test_each_live_worker_is_asked_to_sweep_its_machine(desk):
    other = desk.add_worker(host="two")
    rounds.run_now()
    assert {task.key for task in OrmQ.objects.all()} == {own_queue(desk.worker), own_queue(other)}
    Worker.objects.filter(pk=other.pk).delete()
    assert rounds.run_now().removed == {"tasks of dead workers": 1}


OLD_RUNS = """
    WITH made AS (
        INSERT INTO runs_run ({columns}, logical_time, created_at, finished_at)
        SELECT {columns}, at, at, at
        FROM runs_run, generate_series(1, 50000) n,
            LATERAL (SELECT now() - interval '100 days' + n * interval '1 minute') t(at)
        RETURNING id, finished_at
    )
    INSERT INTO runs_attempt (run_id, token, started_at, finished_at, {attempt_columns})
    SELECT made.id, gen_random_uuid(), made.finished_at, made.finished_at, {attempt_columns}
    FROM made, (SELECT * FROM runs_attempt LIMIT 1) first
"""


def columns_of(model, *but):
    fields = apps.get_model(model)._meta.concrete_fields
    return ", ".join(f'"{field.column}"' for field in fields if field.name not in but)


@pytest.mark.timeout(900)
@pytest.mark.slowest
def test_old_runs_and_logs_go_in_batches_while_ticks_stay_on_time(start_site):
    site = start_site(env={"JOBSITE_KEEP_RUNS_DAYS": 30, "JOBSITE_SWEEP_INTERVAL_SECONDS": 2})
    live = LiveProject(site)
    for name in ("load", "report"):
        live.save(name, "print('done')")
        live.succeed(name)
    statement = OLD_RUNS.format(
        columns=columns_of("runs.Run", "id", "logical_time", "created_at", "finished_at"),
        attempt_columns=columns_of("runs.Attempt", "id", "run", "token", "started_at", "finished_at"),
    )
    with psycopg.connect((site.home / "database_url").read_text().strip(), autocommit=True) as database:
        with database.transaction():
            database.execute(statement)
            jobs = dict(database.execute("SELECT job_id, max(id) FROM runs_run GROUP BY job_id").fetchall())
            some = database.execute("SELECT job_id, id FROM runs_run WHERE id > 2 AND id % 100 = 0").fetchall()
            for job, run in some:
                (site.home / "data" / "logs" / str(job) / f"{run}-1.log").write_text("done\n")
            live.save("beat", "pass", schedule=EVERY_SECOND, active=True)
        seen = set()

        def is_swept():
            rounds = database.execute("SELECT (removed->'runs')::int, finished_at FROM retention_round").fetchall()
            seen.update(count for count, _ in rounds if count)
            return sum(count for count, finished_at in rounds if count and finished_at) == 100_000 - 2

        site.wait_for(is_swept, 800)
    live.call("POST", "/jobs/beat/deactivate")
    assert len(seen) > 1
    kept = [[run["id"] for run in live.runs(name)] for name in ("load", "report")]
    assert kept == [[first, jobs[job]] for first, job in enumerate(sorted(jobs), 1)]
    logs = [name for job in jobs for name in names_in(site.home / "data" / "logs" / str(job))]
    assert set(logs) <= {f"{run}-1.log" for run in (1, 2, *jobs.values())}
    ticks = [datetime.fromisoformat(run["logical_time"]) for run in live.runs("beat")]
    assert {second - first for first, second in pairwise(ticks)} == {timedelta(seconds=1)}
    said = site.command("manage", "retention", "--dry-run")
    assert (said.returncode, said.stdout.startswith("Would remove")) == (0, True), said.stderr
    assert "ERROR" not in site.output
