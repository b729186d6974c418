from datetime import timedelta

import psycopg
import pytest
from django.db import connection
from django.utils import timezone

from jobs.definitions.models import Job
from jobs.runs.leases import give_up_expired
from jobs.runs.models import Attempt


@pytest.fixture
def abandoned(desk):
    runs = [desk.start(desk.save(name)) for name in ("first", "second")]
    for run in runs:
        desk.claim(run)
    Attempt.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    return runs


def statuses_after_a_sweep(desk, runs):
    give_up_expired(timezone.now())
    return [desk.fresh(run).status for run in runs]


def test_a_job_that_a_frozen_process_holds_does_not_hold_up_the_clock(transactional_db, desk, abandoned, caplog):
    with psycopg.connect(**connection.get_connection_params()) as frozen:
        frozen.execute("select from definitions_job where resource_ptr_id = %s for update", [abandoned[0].job_id])
        assert statuses_after_a_sweep(desk, abandoned) == ["running", "failed"]
    assert statuses_after_a_sweep(desk, abandoned) == ["failed", "failed"]
    assert not caplog.records


def test_a_damaged_job_does_not_keep_other_runs_from_being_given_up(desk, abandoned, caplog):
    Job.objects.filter(name="first").update(settings_json={"retries": "many"})
    assert statuses_after_a_sweep(desk, abandoned) == ["running", "failed"]
    assert f"run {abandoned[0].pk} as lost" in caplog.text
