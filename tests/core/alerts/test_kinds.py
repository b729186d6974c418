import base64
import hmac
import time

import pytest

from jobsite.core.alerts.kinds.apprise_url import SCHEMES
from jobsite.core.faults import Invalid
from tests.receivers import MailReceiver

MARKUP = "<!channel> @everyone <b>bold</b> [prize](http://127.0.0.1/x) *é*\nBcc: other@example.com"
TEAM = ["team@example.com", "lead@example.com"]


@pytest.fixture
def send(job, channel):
    """Fail once with a channel of these keys, and return the delivery."""

    def fail(kind, **keys):
        created = channel(kind=kind, **keys)
        job.alerts(failure=["ops"])
        job.fails(MARKUP, log_tail="```\nlast line", attempt=2, attempts=2)
        return created.deliveries.get()

    return fail


def test_a_webhook_gets_the_documented_body_and_a_signature(send, hook, settings):
    delivery = send("webhook", url=hook.url, signing_secret="key")
    (call,) = hook.received
    signed = f"{call.headers['Jobsite-Timestamp']}.".encode() + call.body
    assert call.headers["Jobsite-Signature"] == "sha256=" + hmac.new(b"key", signed, "sha256").hexdigest()
    assert abs(int(call.headers["Jobsite-Timestamp"]) - time.time()) < 300
    assert call.headers["Jobsite-Delivery"] == call.json["id"] == str(delivery.uuid)
    link = f"{settings.SITE_URL}/runs/7"
    assert call.json.items() >= {"event": "failed", "project": "sales", "job": "load", "run_id": 7, "url": link}.items()
    assert all(part in call.json["message"] for part in ("sales/load", "attempt 2 of 2", MARKUP, "last line", link))


def test_a_login_in_a_webhooks_url_becomes_basic_authentication(send, hook):
    send("webhook", url=f"http://jobs:p%40ss@{hook.address}/hook?a=1")
    (call,) = hook.received
    assert (call.path, base64.b64decode(call.headers["Authorization"].split()[1])) == ("/hook?a=1", b"jobs:p@ss")


@pytest.mark.parametrize(("kind", "scheme", "status"), [("webhook", "http", 302), ("apprise", "json", 307)])
def test_a_redirect_is_not_followed(send, hook, kind, scheme, status):
    hook.answers.append((status, {"Location": f"{hook.url}/elsewhere"}))
    delivery = send(kind, url=f"{scheme}://{hook.address}/hook")
    assert len(hook.received) == 1
    assert delivery.status == "failed" and "Redirects are not followed" in delivery.error


def test_slack_gets_users_text_only_in_elements_that_it_does_not_parse(send, hook):
    send("slack", url=hook.url)
    (body,) = hook.accepted
    _, cause, log, link = (part["elements"] for part in body["blocks"][0]["elements"])
    assert (cause, log) == ([{"type": "text", "text": MARKUP}], [{"type": "text", "text": "```\nlast line"}])
    assert link[0]["url"].endswith("/runs/7")
    assert body["text"].endswith("sales/load failed on attempt 2 of 2")


def test_teams_gets_an_adaptive_card_of_plain_text_runs(send, hook):
    hook.answers.append(202)
    assert send("teams", url=hook.url).status == "delivered"
    (attachment,) = hook.received[0].json["attachments"]
    card = attachment["content"]
    assert (attachment["contentType"], card["type"]) == ("application/vnd.microsoft.card.adaptive", "AdaptiveCard")
    assert card["body"][1] == {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": MARKUP}]}
    assert card["actions"][0]["url"].endswith("/runs/7")


def test_mail_is_plain_text_through_the_sites_server_and_users_text_reaches_no_header(send, mail, settings):
    settings.SMTP_URL, settings.MAIL_FROM = mail.url, "Jobsite <jobsite@example.com>"
    send("email", to=TEAM)
    (got,) = mail.received
    assert (got.sender, got.recipients) == ("jobsite@example.com", TEAM)
    assert got.message["Subject"].endswith("sales/load failed on attempt 2 of 2") and "Bcc" not in got.message
    assert got.message.get_content_type() == "text/plain"
    assert MARKUP in got.message.get_content().replace("\r\n", "\n")


@pytest.mark.parametrize(("answer", "status"), [("451 Later", "pending"), ("554 Never", "failed")])
def test_mail_is_retried_only_after_a_passing_refusal(send, mail, answer, status):
    mail.answers.append(answer)
    delivery = send("email", url=mail.url, to=TEAM)
    assert (delivery.status, delivery.error) == (status, f"The mail server refused the message ({answer[:3]}).")


def test_a_refused_recipient_is_reported_and_the_others_get_one_mail(send, day):
    with MailReceiver(unknown=TEAM[1:]) as mail:
        delivery = send("email", url=mail.url, to=TEAM)
        day.passes(hours=1)
    assert [got.recipients for got in mail.received] == [TEAM[:1]]
    assert "`lead@example.com` (550)" in delivery.error


def test_apprise_gets_text_with_no_live_mention_tag_or_link(send, hook):
    send("apprise", url=f"json://{hook.address}/hook")
    (body,) = hook.accepted
    link, _, details = body["message"].partition("\n")
    assert (body["type"], link.endswith("/runs/7")) == ("failure", True)
    assert not any(markup in details for markup in ("<!channel>", "@everyone", "<b>", "](", "://"))
    assert MARKUP in details.replace("\N{ZERO WIDTH SPACE}", "").replace("\r\n", "\n")


@pytest.mark.parametrize("option", ["redirect=yes", "RTO=60", "%63to=60", "a=1;template=card.json", "optional=yes"])
def test_apprise_options_that_lift_a_guard_are_refused(channel, hook, option):
    with pytest.raises(Invalid, match="is not allowed"):
        channel(kind="apprise", url=f"json://{hook.address}/hook?{option}")


def test_apprise_takes_only_listed_services_and_none_is_local(channel, hook):
    with pytest.raises(Invalid, match="supported service"):
        channel(kind="apprise", url=f"form://{hook.address}/hook")
    local = {"syslog", "dbus", "qt", "kde", "glib", "gio", "gnome", "macosx", "swiftdialog", "windows", "blink1"}
    assert SCHEMES.isdisjoint(local)
