from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.runs.claims import claim, renew_lease
from jobs.runs.leases import give_up_expired
from jobs.runs.models import Attempt, Run
from jobs.runs.stops import cancel
from jobsite.core.access.models import Grant, Project, Role
from jobsite.core.alerts.channels import put_channel
from jobsite.core.alerts.documents import ChannelDocument
from jobsite.core.alerts.models import Delivery
from tests.jobs_by_hand import Desk


@pytest.fixture
def alerts(owner):
    """The alerts raised so far. Nothing sends them here."""
    document = ChannelDocument(kind="webhook", url="http://127.0.0.1:9/", default_on_failure=True)
    put_channel(owner, "sales", "ops", document)
    return lambda: list(Delivery.objects.order_by("id"))


@pytest.fixture
def chain(desk):
    """A job, and a function giving the names of the jobs that it has triggered."""
    upstream = desk.save("load", retries=1, retry_delay_seconds=0)
    desk.save("other")
    desk.save("on-success", active=True, trigger_by={"success": ["other", "load"]})
    desk.save("on-failure", active=True, trigger_by={"failure": ["load"]})
    desk.save("not-active", trigger_by={"success": ["load"], "failure": ["load"]})
    return upstream, lambda: list(Run.objects.filter(trigger="job").values_list("job__name", flat=True))


def expire_leases():
    Attempt.objects.update(lease_until=timezone.now() - timedelta(seconds=1))


def test_a_success_starts_active_jobs_with_its_logical_time_and_links_them(desk, chain, api, viewer):
    upstream, triggered = chain
    run = desk.work(desk.start(upstream, logical_time="2026-01-01T00:00:00Z"))
    assert triggered() == ["on-success"]
    [started] = api(viewer).get(f"/runs/{run.pk}").json()["started"]
    effect = api(viewer).get(f"/runs/{started}").json()
    assert (effect["cause"], effect["logical_time"]) == (run.pk, "2026-01-01T00:00:00.000000Z")
    assert started in desk.offered()


def test_a_failure_counts_only_after_the_last_attempt(desk, chain):
    upstream, triggered = chain
    run = desk.work(desk.start(upstream), "broke")
    assert (run.status, triggered()) == ("queued", [])
    assert (desk.work(run, "broke").status, triggered()) == ("failed", ["on-failure"])


@pytest.mark.parametrize("how", [{"mode": "development"}, {"branch": "fix"}])
def test_development_and_branch_runs_trigger_and_alert_nothing(desk, chain, alerts, how):
    upstream, triggered = chain
    desk.work(desk.start(upstream, **how))
    run = desk.start(upstream, **how)
    while not run.is_finished:
        run = desk.work(run, "broke")
    assert (run.status, triggered(), alerts()) == ("failed", [], [])


def test_a_cancelled_run_is_not_retried_and_triggers_and_alerts_nothing(desk, chain, alerts, owner):
    upstream, triggered = chain
    attempt = desk.claim(desk.start(upstream))
    cancel(owner, upstream, attempt.run)
    desk.end(attempt, "Killed by signal 15")
    assert (desk.statuses(upstream), triggered(), alerts()) == (["cancelled"], [], [])


def test_a_triggered_draft_is_skipped_and_says_why(desk):
    upstream, draft = desk.save("load"), desk.save("next", draft=True, active=True, trigger_by={"success": ["load"]})
    desk.work(desk.start(upstream))
    assert (draft.runs.get().status, "draft" in draft.runs.get().reason) == ("skipped", True)


def test_a_trigger_from_another_project_stops_when_its_author_loses_sight_of_it(desk, owner):
    other = Project.objects.create(name="people")
    membership = Grant.objects.create(resource=other, user=owner, role=Role.OWNER)
    elsewhere = Desk(owner, other)
    upstream = elsewhere.save("pay")
    job = desk.save("next", active=True, trigger_by={"success": ["people/pay"]})
    first, second = elsewhere.start(upstream), elsewhere.start(upstream)
    desk.work(first)
    membership.delete()
    desk.work(second)
    assert desk.statuses(job) == ["queued", "skipped"]


def test_only_the_last_failed_attempt_alerts(desk, alerts):
    job = desk.save("load", retries=2, retry_delay_seconds=0)
    run = desk.start(job)
    assert [desk.work(run, error).status for error in ("broke", "broke", None)] == ["queued", "queued", "succeeded"]
    assert (desk.fresh(run).error, alerts()) == ("", [])
    run = desk.start(job)
    assert [desk.work(run, "broke").status for _ in range(3)] == ["queued", "queued", "failed"]
    [alert] = alerts()
    assert "attempt 3 of 3" in str(alert.content)


def test_a_retry_does_not_start_before_its_delay(desk):
    run = desk.work(desk.start(desk.save("load", retries=1, retry_delay_seconds=600)), "broke")
    assert desk.claim(run) is None
    Run.objects.update(retry_at=timezone.now() - timedelta(seconds=1))
    assert desk.claim(run).number == 2


def test_a_claim_whose_reply_was_lost_can_be_repeated_only_by_its_own_slot(desk):
    attempt = desk.claim(desk.start(desk.save("load")))
    assert claim(attempt.run_id, attempt.token, desk.worker, "nobody") == attempt
    assert desk.claim(attempt.run) is None


def test_an_outcome_is_taken_once(desk, chain):
    upstream, triggered = chain
    attempt = desk.claim(desk.start(upstream))
    assert [desk.end(attempt), desk.end(attempt)] == [True, False]
    assert triggered() == ["on-success"]


def test_a_worker_that_was_given_up_cannot_turn_its_run_into_a_success(desk, alerts):
    attempt = desk.claim(desk.start(desk.save("load")))
    expire_leases()
    give_up_expired(timezone.now())
    assert renew_lease(attempt) and not desk.end(attempt)
    assert desk.fresh(attempt.run).error.startswith("Lost") and len(alerts()) == 1


def test_an_expired_lease_that_nobody_gave_up_can_be_renewed(desk):
    attempt = desk.claim(desk.start(desk.save("load")))
    expire_leases()
    assert renew_lease(attempt) is None
    give_up_expired(timezone.now())
    assert desk.fresh(attempt.run).status == "running"


def test_a_triggered_job_that_cannot_start_does_not_undo_its_cause(desk, chain):
    upstream, _ = chain
    broken = desk.save("broken", active=True, trigger_by={"success": ["load"]})
    broken.settings_json["schedule"] = {"cron": "@daily", "timezone": "Withdrawn/Zone"}
    broken.save()
    run = desk.work(desk.start(upstream))
    assert run.status == "succeeded"
    assert dict(run.effects.values_list("job__name", "status")) == {"on-success": "queued", "broken": "skipped"}


def test_a_report_is_kept_whatever_text_it_holds(desk):
    attempt = desk.claim(desk.start(desk.save("load")))
    desk.end(attempt, "bad\0row", report={"rows": [{"a\0": "b\0\udcff", "picture": "x" * 1_000_000, "n": 1}]})
    [row] = Attempt.objects.get().report["rows"]
    assert row == {"a\ufffd": "b\ufffd\ufffd", "picture": "x" * 9_999 + "…", "n": 1}
    assert desk.fresh(attempt.run).error == "bad\ufffdrow"
