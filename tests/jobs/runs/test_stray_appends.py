"""What a run has appended outside before it failed is not appended again unconfirmed."""

from datetime import UTC, datetime

import pytest

from jobs.runs import gate
from jobs.runs.models import Run, Status, StrayAppend, Trigger
from jobs.runs.parts import Parts
from tests.jobs.runs.test_resuming import ROWS, stage, with_stages

MONDAY, TUESDAY = (datetime(2026, 3, day, tzinfo=UTC) for day in (2, 3))
LOAD = stage("load", "write_postgresql", "rows", connection="db", table="target")
A_DAY = stage("rows", "sql", query="select '${logical_date}' as day")


def failed_on_monday(desk, source, status=Status.FAILED):
    job = desk.save("copy")
    with_stages(job, source, LOAD)
    job.versions.update(incremental=source is ROWS)
    desk.end(desk.claim(desk.start(job, logical_time=MONDAY)), status=status, appended_outside=True)
    return job


def is_tick_refused(job, time):
    run = Run(job=job, version=job.head(), trigger=Trigger.SCHEDULE, logical_time=time)
    return bool(gate.doubles_ahead(run, Parts(run.version)))


@pytest.mark.parametrize("status", [Status.FAILED, Status.CANCELLED])
def test_its_period_has_to_be_confirmed_and_others_go_on(desk, status):
    job = failed_on_monday(desk, A_DAY, status)
    assert (is_tick_refused(job, MONDAY), is_tick_refused(job, TUESDAY)) == (True, False)
    desk.end(desk.claim(desk.start(job, logical_time=TUESDAY, confirm=True)))
    with pytest.raises(gate.NeedsConfirmation, match="had begun to append"):
        desk.start(job, logical_time=MONDAY)
    desk.end(desk.claim(desk.start(job, logical_time=MONDAY, confirm=True)))
    assert not StrayAppend.objects.exists()


def test_an_incremental_job_waits_in_every_period_and_outlasts_the_run(desk):
    job = failed_on_monday(desk, ROWS)
    job.runs.all().delete()
    assert is_tick_refused(job, TUESDAY)
    with_stages(job, ROWS, LOAD | {"config": LOAD["config"] | {"mode": "upsert", "keys": ["id"]}})
    assert not is_tick_refused(job, TUESDAY)
