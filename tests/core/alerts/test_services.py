"""What services get through Apprise. A receiver on loopback stands in for each, over TLS."""

import os
from contextlib import ExitStack
from urllib.parse import parse_qs
from uuid import UUID

import certifi
import pytest

from jobsite.core.alerts.channels import send_test
from jobsite.core.alerts.messages import Event
from jobsite.core.alerts.policies import report_news
from tests.core.alerts.conftest import Watched
from tests.receivers import WebhookReceiver

KEY = "a" * 32
PAGERDUTY = ("events.pagerduty.com", f"pagerduty://{KEY}@{KEY}")
LOG = "\n".join(f"line {number}: <{'x' * 90}>" for number in range(30)) + "\nThe last words"


@pytest.fixture
def service(tls, stand_in, channel, job, tmp_path, monkeypatch):
    with ExitStack() as receivers:

        def start(host, url):
            receiver = receivers.enter_context(WebhookReceiver(tls=tls(host)))
            receiver.reply = b'{"requestId": "1", "messages": [{"status": "0"}]}'
            stand_in(receiver)
            monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
            receiver.channel = channel(kind="apprise", url=url)
            job.alerts(failure=["ops"])
            return receiver

        yield start


@pytest.mark.long
@pytest.mark.parametrize(
    ("host", "url", "text_of", "limit"),
    [
        (*PAGERDUTY, lambda body: body["payload"]["summary"], 1024),
        ("discord.com", f"discord://{'1' * 18}/{KEY}?overflow=upstream", lambda body: body["content"], 2000),
        ("alert.victorops.com", f"splunk://route@{KEY}", lambda body: body["state_message"], 400),
    ],
)
def test_a_long_failure_fits_and_keeps_its_link(service, job, settings, host, url, text_of, limit):
    receiver = service(host, url)
    job.fails("It broke: " + "@é " * 400, log_tail=LOG)
    job.fails("It broke again.", log_tail=LOG)
    long_cause, long_log = map(text_of, receiver.accepted)
    for text in (long_cause, long_log):
        assert limit * 0.9 < len(text) <= limit
        assert f"{settings.SITE_URL}/runs/7" in text.split() and "It broke" in text
    assert long_log.endswith("The last words")


def test_a_text_message_gives_up_its_title_before_its_link(service, job, settings):
    receiver = service("rest.nexmo.com", f"vonage://key:secret@{'1' * 11}/{'2' * 11}")
    job.resource.name, settings.SITE_URL = "n" * 64, f"https://{'j' * 60}.example.com"
    job.fails(log_tail=LOG)
    (text,) = parse_qs(receiver.received[0].body.decode())["text"]
    assert len(text) <= 160 and f"{settings.SITE_URL}/runs/7" in text


@pytest.mark.long
@pytest.mark.parametrize(
    ("host", "url", "key", "state", "closed"),
    [
        (*PAGERDUTY, "dedup_key", "event_action", "resolve"),
        (PAGERDUTY[0], f"{PAGERDUTY[1]}?dedup=mine&action=trigger", "dedup_key", "event_action", "resolve"),
        ("alert.victorops.com", f"victorops://route@{KEY}/mine", "entity_id", "message_type", "RECOVERY"),
        ("api.pagertree.com", "pagertree://int_aaaaaaaa", "id", "event_type", "resolve"),
        ("connect.signl4.com", f"signl4://{KEY}", "X-S4-ExternalID", "X-S4-Status", "resolved"),
        ("api.ilert.com", f"ilert://{KEY}", "alertKey", "eventType", "RESOLVE"),
        ("api.incident.io", f"incidentio://{KEY}/{KEY}", "deduplication_key", "status", "resolved"),
        ("api.squadcast.com", f"squadcast://{KEY}", "event_id", "status", "resolve"),
        ("signals.firehydrant.com", f"firehydrant://{KEY}", "idempotency_key", "status", "CLOSED"),
        ("goalert.example.test", f"goalerts://goalert.example.test/{UUID(KEY)}", "dedup", "action", "close"),
    ],
)
def test_a_recovery_closes_the_incident_that_the_failure_opened(service, job, host, url, key, state, closed):
    receiver = service(host, url)
    job.fails()
    job.succeeds()
    assert [body[key] for body in receiver.accepted] == [f"jobsite-{job.resource.uuid}"] * 2
    assert [body.get(state) == closed for body in receiver.accepted] == [False, True]


def test_a_key_outlasts_a_rename_and_is_shared_with_no_other_job_test_or_one_off(service, job, project, owner, day):
    receiver, other = service(*PAGERDUTY), Watched(project, owner, day, "other")
    other.alerts(failure=["ops"])
    job.fails()
    job.resource.name = "renamed"
    job.resource.save()
    report_news(job.resource, Event.LATE, "is lagging")
    other.fails()
    report_news(job.resource, Event.FAILED, "missed 3 events", one_off=True)
    send_test(owner, "sales", "ops")
    day.passes()
    keys = [body["dedup_key"] for body in receiver.accepted]
    assert keys[0] == keys[1] and len(set(keys)) == 4
    assert [body["event_action"] for body in receiver.accepted] == ["trigger"] * 5


@pytest.mark.long
@pytest.mark.parametrize(
    ("host", "url", "path"),
    [
        ("api.eu.opsgenie.com", f"opsgenie://{KEY}?region=eu", "/v2/alerts"),
        ("api.atlassian.com", f"jira://{KEY}", "/jsm/ops/integration/v2/alerts"),
    ],
)
def test_opsgenie_gets_a_test_and_closes_an_alert_by_its_alias(service, job, owner, day, host, url, path):
    receiver = service(host, url)
    send_test(owner, "sales", "ops")
    job.fails()
    receiver.answers.append(503)
    job.succeeds()
    day.passes(minutes=1)
    test, failure, _, recovery = receiver.received
    assert (test.path, failure.path) == (path, path) and "is being tested" in test.json["message"]
    assert recovery.path == f"{path}/{failure.json['alias']}/close?identifierType=alias"
    assert (recovery.headers["Host"], recovery.headers["Authorization"]) == (host, f"GenieKey {KEY}")
    assert "recovered after 1 failure" in recovery.json["note"]


def test_an_untrusted_certificate_is_explained_and_the_other_bundle_still_counts(service, job, day, monkeypatch):
    receiver, authority = service(*PAGERDUTY), os.environ["SSL_CERT_FILE"]
    monkeypatch.setenv("SSL_CERT_FILE", certifi.where())
    job.fails()
    assert "`SSL_CERT_FILE`" in receiver.channel.deliveries.get().error and receiver.received == []
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", authority)
    day.passes(seconds=3)
    assert len(receiver.accepted) == 1
