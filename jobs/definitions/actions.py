"""What can be done with a saved job, besides saving it again."""

from django.db import transaction

from jobs.definitions.documents import JobDocument
from jobs.definitions.models import Job, Version
from jobs.definitions.saving import document_of, save_job
from jobs.runs.models import Status, log_folder
from jobs.runs.stopping import stop_runs
from jobs.types import handler_for
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import delete_resource, require
from jobsite.core.audit import recording as audit
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict, NotFound
from jobsite.core.sweeping import remove_after_commit


def head_of(job: Job, branch: str = MAIN) -> Version:
    """A job that was created on a branch has no version on main, so its latest one stands in, as a draft."""
    if head := job.head(branch):
        return head
    latest = job.versions.filter(is_head=True).latest("number")
    latest.is_draft, latest.workflow_json = True, latest.workflow_json | {"draft": True}
    return latest


def version_numbered(job: Job, number: int) -> Version:
    if version := job.versions.filter(number=number).select_related("saved_by").first():
        return version
    raise NotFound(f"The job `{job.name}` has no version {number}.")


def restore(user: User, job: Job, number: int) -> Job:
    """Save an earlier version again, as the newest on its branch. On main that brings back its settings too."""
    assert job.project is not None
    old = version_numbered(job, number)
    document = JobDocument.checked((old.settings_json if old.branch == MAIN else {}) | old.workflow_json)
    return save_job(
        user,
        job.project.name,
        job.name,
        document,
        branch=old.branch,
        note=f"Restored version {number}",
        action=audit.Action.RESTORED,
    )


def clone(user: User, job: Job, name: str, display_name: str = "") -> Job:
    """The copy is not active. It is a draft if it writes datasets, since one job produces each."""
    assert job.project is not None
    head = head_of(job)
    is_draft = head.is_draft or bool(handler_for(head.workflow).wiring().writes)
    document = document_of(job, head) | {"display_name": display_name, "draft": is_draft, "version": None}
    return save_job(
        user, job.project.name, name, JobDocument.checked(document), note=f"Cloned from {job.name}", new=True
    )


@transaction.atomic
def delete_job(user: User, job: Job) -> None:
    """With its runs and their logs. Its datasets stay."""
    require(job, Role.EDITOR)
    job.lock()
    stop_runs(job.runs.filter(status=Status.QUEUED), Status.CANCELLED, "The job was deleted.")
    if running := job.runs.filter(finished_at=None).first():
        raise Conflict(f"Run #{running.pk} of `{job.name}` is still running.", hint="Cancel it, or let it end.")
    remove_after_commit(log_folder(job.pk))
    delete_resource(user, job)
