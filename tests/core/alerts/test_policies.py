import pytest
from django.db import transaction
from django_q.models import OrmQ

from jobsite.core.access.models import Grant, Resource, Role
from jobsite.core.alerts.documents import AlertSettings
from jobsite.core.alerts.models import Delivery
from jobsite.core.alerts.policies import WITH_ALERTS, alert_settings, set_alerts, set_watching
from jobsite.core.faults import Forbidden, Invalid


def events(hook):
    return [body["event"] for body in hook.accepted]


def test_ninety_grouped_failures_and_a_success_make_three_messages(job, ops, hook, day):
    job.alerts(failure=["ops"], group_repeats=True, remind_after_seconds=3600)
    for number in range(90):
        job.fails(f"Request {number} timed out at {day.now}.")
        day.passes(minutes=1)
    job.succeeds()
    assert [body["title"].partition("sales/load ")[2] for body in hook.accepted] == [
        "failed on attempt 1 of 1",
        "is still failing: 61 failures in a row, the last on attempt 1 of 1",
        "recovered after 90 failures",
    ]
    assert events(hook) == ["failed", "failed", "recovered"]


def test_a_success_on_the_last_attempt_is_silent_and_a_failure_says_attempt_3_of_3(job, ops, hook):
    job.succeeds(attempt=3, attempts=3)
    job.fails(attempt=3, attempts=3)
    (body,) = hook.accepted
    assert "attempt 3 of 3" in body["message"]


def test_a_different_failure_is_not_grouped(job, ops, hook):
    job.alerts(failure=["ops"], group_repeats=True)
    for cause in ("No such table.", "No such table.", "Out of memory."):
        job.fails(cause)
    assert [body["cause"] for body in hook.accepted] == ["No such table.", "Out of memory."]


def test_a_success_ends_a_group(job, ops, hook):
    job.alerts(failure=["ops"], group_repeats=True, recovery=False)
    job.fails()
    job.succeeds()
    job.fails()
    assert events(hook) == ["failed", "failed"]


def test_by_default_every_failure_and_one_recovery_are_told(job, ops, hook):
    for succeeded in (False, False, True, True):
        job.succeeds() if succeeded else job.fails()
    assert events(hook) == ["failed", "failed", "recovered"]


def test_success_channels_hear_only_of_successes(job, channel, hook):
    channel(url=hook.url)
    job.alerts(success=["ops", "ops"])
    job.fails()
    job.succeeds()
    assert events(hook) == ["succeeded"]


def test_the_default_channel_covers_a_resource_until_it_names_one(job, channel, hook):
    channel("everything", url=f"{hook.url}/default", default_on_failure=True)
    channel("ops", url=f"{hook.url}/own")
    job.fails()
    job.succeeds()
    job.alerts(failure=["ops"])
    job.fails()
    assert [call.path for call in hook.received] == ["/hook/default", "/hook/default", "/hook/own"]


def test_a_result_that_is_rolled_back_raises_nothing(job, ops):
    with transaction.atomic():
        job.report(False)
        assert Delivery.objects.count() == OrmQ.objects.count() == 1
        transaction.set_rollback(True)
    assert Delivery.objects.count() == OrmQ.objects.count() == 0


def test_a_result_with_nothing_to_send_takes_at_most_two_queries(job, channel, hook, day, django_assert_num_queries):
    with django_assert_num_queries(1):
        job.report(True)
    with django_assert_num_queries(2):
        job.report(False)
    channel(url=hook.url)
    job.alerts(failure=["ops"], group_repeats=True, late={"after_seconds": 60})
    set_watching(job.resource, True, day.now)
    with django_assert_num_queries(2):
        job.report(True)
    job.report(False)
    with django_assert_num_queries(2):
        job.report(False)


def test_any_cause_and_log_can_be_stored_and_only_their_useful_ends_are_sent(job, ops, hook):
    log = "".join(f"\x1b[31mline {number}\x1b[0m\0\r\n" for number in range(100))
    job.fails("Bad\0 \udcffbyte " + "x" * 5000, log_tail=log)
    (body,) = hook.accepted
    assert body["cause"].startswith("Bad byte x") and len(body["cause"]) == 1000
    assert body["log_tail"].split("\n") == [f"line {number}" for number in range(80, 100)]


def test_settings_are_read_back_with_no_query_per_row(job, ops, django_assert_num_queries):
    assert job.alerts(success=["ops"], failure=["ops"], recovery=False) == [ops]
    with django_assert_num_queries(1):
        found = {row.name: alert_settings(row) for row in Resource.objects.select_related(WITH_ALERTS)}
    assert found["load"] == AlertSettings(success=["ops"], failure=["ops"], recovery=False)
    assert found["ops"] == AlertSettings()


def test_an_unknown_channel_is_a_fault_of_its_field(job, ops):
    with pytest.raises(Invalid) as refusal:
        job.alerts(failure=["opss"])
    assert (refusal.value.faults[0].field, refusal.value.faults[0].hint) == ("alerts.failure", "Did you mean `ops`?")


def test_a_viewer_of_a_channel_cannot_name_it(job, channel, hook, viewer):
    channel(url=hook.url)
    with pytest.raises(Forbidden) as refusal:
        set_alerts(viewer, job.resource, AlertSettings(success=["ops"]))
    assert refusal.value.faults[0].field == "alerts.success"


def test_the_editor_of_one_resource_keeps_its_channels_but_cannot_add_one(job, ops, channel, hook, outsider):
    channel("other", url=hook.url)
    Grant.objects.create(resource=job.resource, user=outsider, role=Role.EDITOR)
    assert set_alerts(outsider, job.resource, AlertSettings(failure=["ops"], recovery=False)) == [ops]
    with pytest.raises(Invalid, match="There is no channel `other`"):
        set_alerts(outsider, job.resource, AlertSettings(failure=["ops", "other"]))
