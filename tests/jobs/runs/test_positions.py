from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.runs.leases import give_up_expired
from jobs.runs.models import Attempt, Position
from jobsite.core.faults import Invalid
from transformations.datasets.models import Dataset

PATH = "/projects/sales/jobs/copy/position"


@pytest.fixture
def job(desk, project):
    Dataset.objects.create(project=project, name="orders")
    job = desk.save("copy", inputs=[{"dataset": "orders", "incremental": True}])
    marks = {"db": {"column": "<id>", "mark": "17", "seen": [1]}}
    for branch in ("main", "trial"):
        Position.objects.create(job=job, branch=branch, transactions={Dataset.objects.get().pk: None}, stages=marks)
    return job


def test_the_panel_shows_the_position_and_offers_editors_a_reset(job, logged_in, editor, operator, outsider):
    panel = logged_in(editor).get(PATH).text
    assert ("orders" in panel, "&lt;id&gt;</code> up to 17" in panel, "Reset" in panel) == (True, True, True)
    assert "Reset" not in logged_in(operator).get(PATH).text
    assert logged_in(outsider).get(PATH).status_code == 404
    logged_in(editor).post(PATH)
    assert "The next run reads everything" in logged_in(editor).get(PATH).text


def test_a_reset_takes_an_editor_and_leaves_other_branches(job, api, editor, operator):
    assert api(operator).delete(PATH).status_code == 403
    assert api(editor).delete(f"{PATH}?branch=trial").status_code == 204
    assert [api(operator).get(PATH + query).json()["count"] for query in ("", "?branch=trial")] == [2, 0]


def test_a_job_without_incremental_inputs_has_no_panel(desk, logged_in, owner):
    desk.save("copy")
    assert logged_in(owner).get(PATH).content == b""


def test_a_code_job_cannot_write_increments_as_partitions(job, desk):
    with pytest.raises(Invalid, match="second run under one partition key of `out`"):
        desk.save("copy", inputs=job.head().workflow.inputs, outputs=[{"dataset": "out", "mode": "partition"}])


def test_a_run_lost_during_an_outside_append_is_not_retried(desk):
    run = desk.start(desk.save("copy", retries=2))
    with desk.claim(run).workspace as workspace:
        workspace.append_marker.touch()
        Attempt.objects.update(lease_until=timezone.now() - timedelta(hours=1))
        give_up_expired(timezone.now())
    assert (desk.fresh(run).status, "so it is not retried" in desk.fresh(run).error) == ("failed", True)
