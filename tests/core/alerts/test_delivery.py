import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import timedelta

import pytest

from jobsite.core.alerts.channels import send_test
from jobsite.core.alerts.models import Delivery
from jobsite.core.alerts.tasks import deliver
from jobsite.core.database import database_now
from tests.core.alerts.conftest import Watched
from tests.receivers import DRIP, HANG

SLOT = """
import django
django.setup()
from jobsite.core.workers.slot import Slot, serve_slot
serve_slot(None, ["alerts"], Slot)
"""


@contextmanager
def alert_slot():
    """A real one, ended by SIGKILL."""
    with subprocess.Popen([sys.executable, "-c", SLOT], start_new_session=True) as slot:
        try:
            yield
        finally:
            os.killpg(slot.pid, signal.SIGKILL)


@pytest.mark.long
def test_a_hanging_mail_server_shows_on_its_channel_and_the_webhook_lands_on_try_3(
    job, channel, hook, mail, day, limit_sends
):
    mailbox = channel("mail", "email", url=mail.url, to=["team@example.com"])
    webhook = channel("ops", url=hook.url)
    job.alerts(failure=["mail", "ops"])
    mail.answers.append(HANG)
    hook.answers.extend([502, 502])
    job.report(False)
    assert hook.received == []
    with limit_sends():
        deliver(mailbox.pk, mailbox.deliveries.get().pk, lambda: day.now)
    mailbox.refresh_from_db()
    assert mailbox.is_failing and "did not finish answering" in mailbox.last_error
    day.passes(seconds=10)
    assert [call.answer for call in hook.received] == [502, 502, 200]
    assert len({call.body for call in hook.received}) == 1
    assert (webhook.deliveries.get().status, webhook.deliveries.get().tries) == ("delivered", 3)


@pytest.mark.long
@pytest.mark.django_db(transaction=True)
def test_a_delivery_survives_a_kill_in_mid_send(job, ops, hook, day):
    day.now = database_now()
    hook.answers.extend([502, HANG])
    job.report(False)
    with alert_slot():
        hook.wait_for(2)
    assert ops.deliveries.get().status == "pending"
    day.now = database_now()
    day.passes(seconds=30)
    assert [call.answer for call in hook.received] == [502, HANG, 200]
    assert ops.deliveries.get().status == "delivered"


@pytest.mark.long
@pytest.mark.parametrize("answer", [HANG, DRIP])
def test_a_server_that_never_finishes_is_cut_off_and_tried_again(job, ops, hook, day, limit_sends, answer):
    hook.answers.append(answer)
    with limit_sends():
        job.fails()
    delivery = ops.deliveries.get()
    assert (delivery.status, delivery.error) == ("pending", "The server did not finish answering within 0.5 seconds.")


def test_a_task_handed_out_again_sends_nothing_twice(job, ops, hook, day):
    job.report(False)
    delivery = ops.deliveries.get()
    calls = []

    def clock():
        calls.append(day.now)
        # The second reading is after the send and before its record.
        if len(calls) == 2:
            deliver(ops.pk, delivery.pk, lambda: day.now + timedelta(seconds=10))
        return day.now

    deliver(ops.pk, delivery.pk, clock)
    day.passes(hours=1)
    assert len(hook.received) == 1


def test_a_recovery_waits_for_the_failure_before_it(job, ops, hook, day):
    hook.answers.extend([503, 503])
    job.fails()
    job.succeeds()
    day.passes(minutes=1)
    assert [call.json["event"] for call in hook.received] == ["failed", "failed", "failed", "recovered"]


def test_a_dead_channel_gets_one_try_however_many_alerts_wait(job, channel, hook):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = channel("dead", url=f"http://127.0.0.1:{closed.getsockname()[1]}/token")
        channel("ops", url=hook.url)
        job.alerts(failure=["dead", "ops"])
        for _ in range(4):
            job.fails()
    assert len(hook.accepted) == 4
    assert list(dead.deliveries.order_by("pk").values_list("tries", "error")) == [
        (1, "The server could not be reached: connection refused."),
        *[(0, "")] * 3,
    ]


def test_retries_slow_down_and_end_after_a_day_with_the_whole_stale_backlog(job, ops, hook, day):
    hook.answers.extend([500] * 20)
    job.fails()
    job.fails()
    day.passes(hours=1)
    first = ops.deliveries.earliest("pk")
    assert (first.status, first.tries) == ("pending", 12)
    day.now += timedelta(hours=23)
    job.report(True)
    hook.answers.clear()
    hook.answers.append(500)
    day.passes()
    assert list(ops.deliveries.order_by("pk").values_list("status", flat=True)) == ["failed", "failed", "delivered"]


def test_a_permanent_error_ends_that_delivery_and_the_next_goes_on(job, ops, hook, day):
    hook.answers.append(404)
    job.report(False)
    job.report(True)
    day.passes(hours=1)
    assert list(ops.deliveries.order_by("pk").values_list("status", "tries", "error")) == [
        ("failed", 1, "The server answered 404 Not Found."),
        ("delivered", 1, ""),
    ]


def test_retry_after_is_honoured(job, ops, hook, day):
    hook.answers.append((429, {"Retry-After": "120"}))
    job.fails()
    assert ops.deliveries.get().next_try_at == day.now + timedelta(seconds=120)


@pytest.mark.parametrize("repair", ["save", "test"])
def test_a_repaired_channel_does_not_sit_out_its_back_off(job, ops, channel, hook, day, owner, repair):
    hook.answers.append((503, {"Retry-After": "600"}))
    job.fails()
    channel() if repair == "save" else send_test(owner, "sales", "ops")
    day.passes()
    assert ops.deliveries.get(event="failed").status == "delivered"


def test_a_test_is_tried_once(ops, hook, day, owner):
    hook.answers.append(502)
    send_test(owner, "sales", "ops")
    day.passes(hours=1)
    assert (len(hook.received), ops.deliveries.get().status) == (1, "failed")


def test_deleting_a_resource_does_not_strand_the_alerts_behind_its_own(job, channel, hook, day):
    other = Watched(job.resource.project, None, day, "other")
    channel(url=hook.url, default_on_failure=True)
    hook.answers.append(502)
    other.fails()
    job.fails()
    other.resource.delete()
    day.passes(minutes=1)
    assert [body["job"] for body in hook.accepted] == ["load"]


def test_the_task_of_a_deleted_channel_does_nothing(job, ops, hook, day):
    job.report(False)
    ops.delete()
    day.passes()
    assert hook.received == [] and not Delivery.objects.exists()
