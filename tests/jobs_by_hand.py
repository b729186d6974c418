"""Jobs and runs in this process, with the test playing the worker: it claims and finishes, and starts no process."""

import uuid

import pytest
from django_q.models import OrmQ
from django_q.signing import SignedPackage

from jobs.definitions.documents import JobDocument
from jobs.definitions.models import Job
from jobs.edits.save import save_job
from jobs.runs.admission import EXECUTE
from jobs.runs.claims import claim
from jobs.runs.commit import finish
from jobs.runs.models import Run, Status
from jobs.runs.new_runs import RunDocument, start_by_hand
from jobs.runs.outcome import Outcome
from jobsite.core.access.resources import load
from jobsite.core.workers.models import NodePool, Worker


class Desk:
    def __init__(self, user, project):
        self.user, self.project = user, project
        self.worker = self.add_worker()

    def add_worker(self, pool="default", host="one", memory_mb=1_000_000):
        pool = NodePool.objects.get(name=pool)
        return Worker.objects.create(pool=pool, host=host, pid=1, slots=4, memory_mb=memory_mb, confined=True)

    def save(self, name, branch="main", **document):
        document = JobDocument.checked({"type": "python", "code": "pass"} | document)
        return save_job(self.user, self.project.name, name, document, branch=branch)

    def start(self, job, **document):
        job = load(Job, self.user, self.project.name, job.name)
        return start_by_hand(self.user, job, RunDocument.checked(document))

    def claim(self, run, worker=None):
        return claim(run.pk, uuid.uuid4(), worker or self.worker, "nobody")

    def end(self, attempt, error=None, **outcome):
        return finish(attempt, Outcome(Status.FAILED, error, **outcome) if error else Outcome(**outcome))

    def work(self, run, error=None):
        assert self.end(self.claim(run), error)
        return self.fresh(run)

    def fresh(self, run):
        return Run.objects.get(pk=run.pk)

    def statuses(self, job):
        return list(job.runs.order_by("id").values_list("status", flat=True))

    def offered(self):
        """The ids of the runs in the queue table, in order."""
        tasks = (SignedPackage.loads(row.payload) for row in OrmQ.objects.order_by("id"))
        return [task["args"][0] for task in tasks if task["func"] == EXECUTE]


@pytest.fixture
def desk(owner, project):
    return Desk(owner, project)
