"""Encryption and logins, against aiosmtpd."""

from contextlib import ExitStack
from importlib import import_module
from urllib.parse import quote

import pytest
from aiosmtpd.smtp import AuthResult
from django.apps import apps

from jobsite.core.accounts.mail import send_mail
from tests.receivers import MailReceiver

pytestmark = pytest.mark.filterwarnings("ignore:.*login_data", "ignore:Requiring AUTH")
HOST, TO = "mail.example.test", ["team@example.com"]
USER, PASSWORD = "jörg", "p@ss wörd/密码"
LOGIN = f"{quote(USER)}:{quote(PASSWORD, safe='')}"
CHANNEL = "/projects/sales/channels/ops"


def accept_one_login(server, session, envelope, mechanism, data):
    return AuthResult(success=(data.login, data.password) == (USER.encode(), PASSWORD.encode()), handled=False)


@pytest.fixture
def serve(stand_in):
    with ExitStack() as servers:

        def start(**options):
            server = servers.enter_context(MailReceiver(authenticator=accept_one_login, **options))
            stand_in(server)
            return server

        yield start


@pytest.fixture
def trusted(tls, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.pem"))
    return tls(HOST)


@pytest.fixture
def send(job, channel):
    def fail(url, **keys):
        created = channel(kind="email", url=url, to=TO, **keys)
        job.alerts(failure=["ops"])
        job.fails()
        return created.deliveries.get()

    return fail


@pytest.mark.parametrize(
    ("url", "without"),
    [
        (f"smtp://{LOGIN}@{HOST}", "LOGIN"),
        (f"smtps://{LOGIN}@{HOST}", "PLAIN"),
        (f"smtp://jörg:p%40ss wörd%2F密码@{HOST}:587", "PLAIN"),
    ],
)
def test_a_login_in_any_script_works_over_tls(send, serve, trusted, url, without):
    encryption = {"tls": trusted, "auth_require_tls": False} if url.startswith("smtps") else {"tls_context": trusted}
    server = serve(auth_required=True, auth_exclude_mechanism=[without], **encryption)
    assert send(url, sender="data@example.com").status == "delivered"
    assert [got.sender for got in server.received] == ["data@example.com"]


@pytest.mark.parametrize(
    ("without", "words"), [([], "refused the user name or password (535)"), (["PLAIN", "LOGIN"], "no way to log in")]
)
def test_a_login_that_cannot_work_is_a_lasting_fault(send, serve, trusted, without, words):
    serve(tls_context=trusted, auth_exclude_mechanism=without)
    delivery = send(f"smtp://jobs:w%C3%B6rd@{HOST}")
    assert delivery.status == "failed" and words in delivery.error


def test_mail_to_another_host_is_not_sent_in_plain_text_until_that_is_chosen(send, serve, channel, day):
    server = serve()
    error = send(f"smtp://{HOST}").error
    assert "offers no encryption" in error and "`smtp+plain://`" in error and server.received == []
    channel(kind="email", url=f"smtp+plain://{HOST}", to=TO)
    day.passes()
    assert len(server.received) == 1


@pytest.mark.parametrize("host", [HOST, "localhost"])
def test_a_password_is_not_sent_unencrypted(send, serve, host):
    server = serve(auth_require_tls=False)
    assert "the password was not sent" in send(f"smtp://{LOGIN}@{host}", tls="if_offered").error
    assert server.received == []


def test_a_certificate_for_another_name_is_refused(send, serve, trusted):
    server = serve(tls_context=trusted)
    assert "certificate" in send("smtp://other.example.test").error
    assert server.received == []


def test_a_test_explains_an_untrusted_certificate_and_the_way_on_works(serve, tls, channel, api, owner, day, client):
    server, created = serve(tls_context=tls(HOST)), channel(kind="email", url=f"smtp://{HOST}", to=TO)
    api(owner).post(f"{CHANNEL}/test")
    day.passes()
    error = created.deliveries.get().error
    assert "`SSL_CERT_FILE`" in error and "Required, with any certificate" in error and server.received == []
    assert api(owner).put(CHANNEL, {"kind": "email", "to": TO, "tls": "unverified"}).json()["tls"] == "unverified"
    api(owner).post(f"{CHANNEL}/test")
    day.passes()
    assert len(server.received) == 1


def test_a_stored_channel_keeps_its_setting_and_shows_it_until_its_url_changes(serve, channel, job, api, owner, client):
    server, own = serve(), channel(kind="email", url=f"smtp://{HOST}", to=TO)
    import_module("jobsite.core.alerts.migrations.0002_mail_encryption").keep_optional(apps, None)
    client.force_login(owner)
    assert "Only if the server offers it" in client.get(CHANNEL).text
    assert '<option value="if_offered" selected>' in client.get(f"{CHANNEL}/edit").text
    assert channel(kind="email", url=own.url, to=TO).tls == channel(kind="email", to=TO).tls == "if_offered"
    job.alerts(failure=["ops"])
    job.fails()
    assert len(server.received) == 1
    channel(kind="email", url=f"smtp://{HOST}:587", to=TO)
    assert "Required, with a trusted certificate" in client.get(CHANNEL).text


def test_the_sites_own_mail_follows_the_same_rule(serve, tls, settings):
    settings.SMTP_URL = f"smtp://{HOST}"
    serve()
    assert "offers no encryption" in send_mail(TO[0], "Hello", "Text")
    server = serve(tls_context=tls(HOST))
    assert "`JOBSITE_SMTP_TLS`" in send_mail(TO[0], "Hello", "Text")
    settings.SMTP_TLS = "unverified"
    assert send_mail(TO[0], "Hello", "Text") is None and len(server.received) == 1
