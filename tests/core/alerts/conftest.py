import math
import socket
import ssl
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.utils.module_loading import import_string
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from jobsite.core.alerts import one_try
from jobsite.core.alerts.channels import put_channel
from jobsite.core.alerts.documents import AlertSettings, ChannelDocument
from jobsite.core.alerts.models import Channel
from jobsite.core.alerts.policies import Result, check_late, report_result, set_alerts
from jobsite.core.workers.broker import ALERTS_QUEUE
from tests.receivers import MailReceiver, WebhookReceiver


class Day:
    """A clock that tests step. It runs only the tasks that the real queue holds, each after its delay."""

    def __init__(self):
        self.now = datetime(2027, 3, 1, 8, 0, tzinfo=UTC)
        self._tasks = []

    def passes(self, **length):
        end = self.now + timedelta(**length)
        while (due := self._next_event()) and due <= end:
            self.now = max(self.now, due)
            if self._tasks and self._tasks[0][0] <= self.now:
                task = self._tasks.pop(0)[2]
                import_string(task["func"])(*task["args"], clock=lambda: self.now)
        self.now = end

    def _next_event(self):
        deadline = check_late(self.now)
        for row in OrmQ.objects.filter(key=ALERTS_QUEUE):
            task = SignedPackage.loads(row.payload)
            delay = timedelta(seconds=math.floor((row.lock - task["started"]).total_seconds()))
            self._tasks.append((self.now + delay, row.pk, task))
            row.delete()
        self._tasks.sort()
        return min(filter(None, [deadline, self._tasks and self._tasks[0][0]]), default=None)


class Watched:
    """A resource with alerts. Any kind will do; this layer has no jobs."""

    def __init__(self, project, user, day, name="load"):
        self.resource = Channel.objects.create(project=project, name=name, service="webhook")
        self._user, self._day = user, day

    def alerts(self, **settings):
        return set_alerts(self._user, self.resource, AlertSettings.checked(settings), self._day.now)

    def report(self, succeeded, **details):
        details = {"attempt": 1, "attempts": 1} | details
        report_result(self.resource, Result(succeeded, "/runs/7", run_id=7, **details), self._day.now)

    def fails(self, cause="It exited with status 1.", **details):
        self.report(False, cause=cause, **details)
        self._day.passes()

    def succeeds(self, **details):
        self.report(True, **details)
        self._day.passes()


@pytest.fixture
def day(db):
    return Day()


@pytest.fixture
def job(project, editor, day):
    return Watched(project, editor, day)


@pytest.fixture
def channel(owner):
    def put(name="ops", kind="webhook", **keys):
        return put_channel(owner, "sales", name, ChannelDocument.checked({"kind": kind, **keys}))

    return put


@pytest.fixture
def hook():
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture
def mail():
    with MailReceiver() as receiver:
        yield receiver


@pytest.fixture
def tls(tmp_path):
    """`tls(host)` is a server's context. Its self-signed certificate is in `server.pem`."""

    def context_for(host):
        key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
        name = x509.Name.from_rfc4514_string("CN=test")
        draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        signed = draft.add_extension(x509.SubjectAlternativeName([x509.DNSName(host)]), False).sign(
            key, hashes.SHA256()
        )
        private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (tmp_path / "server.pem").write_bytes(signed.public_bytes(Encoding.PEM) + private)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "server.pem")
        return context

    return context_for


@pytest.fixture
def stand_in(monkeypatch):
    """After `stand_in(receiver)`, every name and port leads to that receiver on loopback."""

    def lead_to(receiver):
        host, port = receiver.address.split(":")
        found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, int(port)))]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
        monkeypatch.setenv("no_proxy", "*")

    return lead_to


@pytest.fixture
def ops(channel, hook, job):
    """A webhook that is told of the job's failures."""
    created = channel(url=hook.url)
    job.alerts(failure=["ops"])
    return created


@pytest.fixture
def limit_sends(monkeypatch):
    """`with limit_sends():` gives up on a server quickly. Keep servers that should answer outside it."""

    @contextmanager
    def limited():
        with monkeypatch.context() as patch:
            patch.setattr(one_try, "SEND_SECONDS", 0.5)
            yield

    return limited
