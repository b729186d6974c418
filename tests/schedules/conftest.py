"""Schedules and builds in this process. The test plays the clock and the worker."""

import tempfile
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.utils import timezone

from jobs.execution.supplies import PinnedInput, Provisions
from jobs.runs.models import Run
from jobs.runs.outcome import Output
from schedules.builds.advance import advance_builds
from schedules.scheduler.duty import fire_schedules
from tests.cast import Api
from transformations.datasets.commits import commit_output, stage_output
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import view_of


def staged(dataset):
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table({"n": [1]}), Path(folder) / "rows.parquet")
        return stage_output(dataset, Path(folder))


class Shop:
    def __init__(self, desk):
        self.desk, self.api, self.path = desk, Api(desk.user), f"/projects/{desk.project.name}"

    def call(self, method, path, body=None, status=200):
        reply = self.api.call(method, path if path.startswith("/builds/") else self.path + path, body)
        assert reply.status_code == status, reply.content
        return reply.json() if reply.content else None

    def dataset(self, name):
        return Dataset.objects.get_or_create(project=self.desk.project, name=name)[0]

    def job(self, output, *inputs, **document):
        """A pure job, named `make-` and its output."""
        for name in inputs:
            if "/" not in name:
                self.dataset(name)
        return self.desk.save(f"make-{output}", **{"inputs": [*inputs], "outputs": [output], "pure": True} | document)

    def chain(self, *names):
        return [self.job(output, read) for read, output in pairwise(names)]

    def update(self, name, branch="main"):
        output = staged(self.dataset(name))
        return commit_output(output, branch=branch, mode="snapshot", partition_key="", started_at=timezone.now())

    def schedule(self, name="daily", trigger=None, branch="main", status=200, alerts=None, **build):
        document = {"build": {"type": "full"} | build, "trigger": trigger, "branch": branch, "alerts": alerts or {}}
        return self.call("PUT", f"/schedules/{name}", document, status)

    def firings(self, name="daily"):
        """Oldest first."""
        return self.call("GET", f"/schedules/{name}/runs")["items"][::-1]

    def outcomes(self, name="daily"):
        return [firing["outcome"] for firing in self.firings(name)]

    def start(self, branch="main", logical_time=None, **build):
        request = {"build": {"type": "full"} | build, "branch": branch, "logical_time": logical_time}
        return self.call("POST", "/builds", request)["id"]

    def build(self, failing=(), **build):
        """Start one, and see it through."""
        build_id = self.start(**build)
        self.settle(failing)
        return self.call("GET", f"/builds/{build_id}")

    def steps(self, build_id):
        return {step["job"]: step["status"] for step in self.call("GET", f"/builds/{build_id}")["steps"]}

    def clock(self, now=None):
        now = now or timezone.now() + timedelta(seconds=1)
        fire_schedules(now)
        advance_builds(now)

    def queued(self):
        return list(Run.objects.filter(status="queued", admitted=True).order_by("id"))

    def work(self, run, error=None, empty=False, **outcome):
        """As a worker would: read the inputs' heads, and write a row to each output."""
        attempt = self.desk.claim(run)
        ports = list(run.version.ports.all())
        pins = {
            port.reference: PinnedInput(port.dataset, view_of(port.dataset, run.branch), Path(), False)
            for port in ports
            if not port.is_output
        }
        outputs = [
            Output(port.dataset, None if empty or error else staged(port.dataset), "snapshot", "", False)
            for port in ports
            if port.is_output and not run.is_development
        ]
        assert self.desk.end(attempt, error, reads=Provisions(pins).reads(), outputs=outputs, **outcome)

    def settle(self, failing=()):
        """Play clock and worker until all is quiet. Returns the names of the jobs that ran."""
        ran = []
        for _ in range(50):
            self.clock()
            self.clock()
            if not (runs := self.queued()):
                return ran
            for run in runs:
                self.work(run, "It broke." if run.job.name in failing else None)
                ran.append(run.job.name)
        raise AssertionError(f"It never ends: {ran}")


@pytest.fixture
def shop(desk):
    return Shop(desk)


@pytest.fixture
def shop_of():
    return Shop
