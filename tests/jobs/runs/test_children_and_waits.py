"""Parents and held runs as states in the database, with the test playing worker and clock."""

import random
from datetime import timedelta

import pytest

from jobs.runs import children, retries, stops, waits
from jobs.runs.lookups import load_run
from jobs.runs.models import Run, Wait
from jobs.runs.new_runs import RerunDocument
from jobsite.core.audit.models import Entry
from jobsite.core.database import database_now
from jobsite.core.faults import Conflict, Invalid


@pytest.mark.parametrize("seed", range(4))
def test_whatever_happens_to_its_children_a_parent_ends_once_with_one_result_for_each(desk, seed):
    chance, items = random.Random(seed), list("abcde")
    job = desk.save("wide", for_each={"items": items, "parallel": 2}, retries=seed % 2, retry_delay_seconds=0)
    follower = desk.save("after", active=True, trigger_by={"success": ["wide"]})
    parent, attempts, successes = desk.start(job), [], []
    while parent.status != "succeeded":
        due = list(parent.children.filter(admitted=True, finished_at=None))
        assert len(due) <= 2 and not follower.runs.exists()
        if parent.is_finished:
            parent = retries.retry_failed(desk.user, load_run(desk.user, parent.pk), RerunDocument())
        elif (roll := chance.random()) < 0.25 or not due:
            children.advance(parent.pk)
        elif roll < 0.3:
            run = load_run(desk.user, chance.choice([parent, *due]).pk)
            stops.cancel(desk.user, run.job, run)
        elif roll < 0.6 or not attempts:
            attempts += filter(None, [desk.claim(chance.choice(due))])
        else:
            attempt = attempts.pop(chance.randrange(len(attempts)))
            item = attempt.run.params["item"]
            desk.end(attempt, "No.") if chance.random() < 0.25 else desk.end(attempt, result=item)
            successes += [item] * (desk.fresh(attempt.run).status == "succeeded")
        parent = desk.fresh(parent)
    children.advance(parent.pk)
    assert (parent.result.value, set(successes), follower.runs.count()) == (items, set(items), 1)


@pytest.fixture
def half_done(desk):
    """A failed parent, whose child `a` has succeeded."""
    parent = desk.start(desk.save("wide", for_each={"items": ["a", "b"]}, params={"unit": "EUR"}))
    children.advance(parent.pk)
    for child, error in zip(parent.children.order_by("item"), [None, "No."], strict=True):
        desk.work(child, error)
    children.advance(parent.pk)
    return load_run(desk.user, parent.pk)


@pytest.mark.parametrize("for_each", [{"items": ["a", "b", "c"]}, {"items": ["a", "b"], "param": "shop"}])
def test_children_are_not_retried_for_items_that_the_job_no_longer_has(desk, half_done, for_each):
    desk.save("wide", for_each=for_each, params={"unit": "EUR"})
    with pytest.raises(Conflict, match="`for_each` have changed"):
        retries.retry_failed(desk.user, half_done, RerunDocument())


@pytest.mark.parametrize("unit, first", [("EUR", "succeeded"), ("USD", "queued")])
def test_a_retry_keeps_only_the_children_that_had_its_parameters(desk, half_done, unit, first):
    desk.save("wide", for_each={"items": ["a", "b"], "parallel": 1}, params={"unit": unit}, code="'mended'")
    parent = retries.retry_failed(desk.user, half_done, RerunDocument())
    found = [(child.params["unit"], child.status) for child in parent.children.order_by("item")]
    assert found == [(unit, first), (unit, "queued")]


def test_a_retry_that_never_gets_to_start_leaves_no_child_in_the_queue(desk, half_done):
    desk.save("wide", for_each={"items": ["a", "b"]}, params={"unit": "EUR"}, wait_for={"approval": "owner"})
    parent = retries.retry_failed(desk.user, half_done, RerunDocument())
    waits.tend_waits(database_now() + timedelta(days=8))
    assert (desk.fresh(parent).status, children.counts_of(parent)) == ("failed", {"succeeded": 1, "cancelled": 1})


@pytest.mark.long
def test_ten_thousand_items_become_children_and_one_more_is_refused(desk):
    parent = desk.start(desk.save("wide", for_each={"items": list(range(10_000))}))
    children.advance(parent.pk)
    assert (parent.children.count(), len(desk.offered())) == (10_000, 4)
    with pytest.raises(Invalid, match="10,001 items"):
        desk.save("wider", for_each={"items": list(range(10_001))})


@pytest.mark.parametrize(
    "document, words",
    [
        ({"for_each": {"items": "shops"}}, "Give a list, or `upstream.JOB`"),
        ({"for_each": {"items": "upstream.nobody"}}, "There is no job `nobody`"),
        ({"params": {"bucket": "s3://${env:BUCKET}"}}, "would reach the job as plain text"),
        ({"for_each": {"items": ["${logical_date}"]}}, "would reach the job as plain text"),
        ({"wait_for": {"sql": "select 1"}}, "Give `sql` and `connection`"),
        ({"wait_for": {"sql": "select 1", "connection": "none"}}, "There is no connection `none`"),
        ({"trigger_by": {"all": ["a"], "success": ["a"]}}, "under both"),
    ],
)
def test_faulty_settings_are_refused(desk, document, words):
    with pytest.raises(Invalid, match=words):
        desk.save("job", **document)


@pytest.fixture
def held(desk):
    return desk.start(desk.save("deliver", wait_for={"approval": "editor"}))


def test_only_the_named_role_decides_and_it_is_audited(desk, held, api, operator, editor):
    assert desk.offered() == [] and desk.claim(held) is None
    assert api(operator).post(f"/runs/{held.pk}/approve").status_code == 403
    assert api(editor).post(f"/runs/{held.pk}/approve", {"comment": "Fine"}).status_code == 200
    assert desk.offered() == [held.pk]
    wait = api(operator).get(f"/runs/{held.pk}").json()["wait"]
    assert (wait["approved"], wait["decided_by"], wait["comment"]) == (True, "editor", "Fine")
    assert Entry.objects.filter(action="approved").count() == 1


def test_an_approval_does_not_pass_to_a_rerun_and_outlives_a_change_of_the_job(desk, held, api, owner):
    desk.save("deliver")
    assert desk.claim(held) is None
    desk.save("deliver", wait_for={"approval": "editor"})
    api(owner).post(f"/runs/{held.pk}/approve")
    desk.work(held)
    rerun = Run.objects.get(pk=api(owner).post(f"/runs/{held.pk}/rerun", {}).json()["id"])
    assert desk.claim(rerun) is None


def test_after_its_deadline_it_fails_and_cannot_be_approved(desk, held, api, owner):
    waits.tend_waits(database_now())
    past = database_now() - timedelta(seconds=1)
    Wait.objects.update(deadline=past, next_look=past)
    assert api(owner).post(f"/runs/{held.pk}/approve").status_code == 409
    assert waits.tend_waits(database_now()) is None
    assert desk.fresh(held).error.startswith("Nobody approved it within 7")


def test_a_development_run_neither_waits_nor_fans_out(desk):
    job = desk.save("both", wait_for={"approval": "owner"}, for_each={"items": ["a", "b"]})
    run = desk.start(job, mode="development", params={"item": "b"})
    assert (desk.offered(), run.params) == ([run.pk], {"item": "b"})
