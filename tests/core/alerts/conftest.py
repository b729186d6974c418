import math
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from django.utils.module_loading import import_string
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from jobsite.core.alerts import sending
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
            patch.setattr(sending, "SEND_SECONDS", 0.5)
            yield

    return limited
