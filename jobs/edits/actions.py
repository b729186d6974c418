"""What can be done with a saved job, besides saving it again."""

from django.db import transaction

from jobs.definitions.documents import JobDocument
from jobs.definitions.models import Job, Version
from jobs.definitions.versions import common_base
from jobs.definitions.wiring import wiring_of
from jobs.edits.save import document_of, save_job
from jobs.runs.models import Status, log_folder
from jobs.runs.stops import stop_runs
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict, NotFound
from jobsite.core.file_removal import remove_after_commit
from jobsite.core.teams.deletion import delete_resource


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


def restore(user: User, job: Job, number: int, *, settings: bool = False, current: int | None = None) -> Job:
    """Save an earlier version's workflow again, as the newest on its branch. Only main's versions can bring `settings`.

    It is a conflict unless the version that it replaces is `current`.
    """
    assert job.project is not None
    old = version_numbered(job, number)
    head = head_of(job, old.branch)
    # Read after the version's number, so that settings saved meanwhile are either kept or a conflict.
    job.refresh_from_db(fields=["settings_json"])
    kept = {} if old.branch != MAIN else old.settings_json if settings else job.settings_json
    document = JobDocument.checked(kept | old.workflow_json | {"version": current or head.number})
    # A late alert is a reason to stay active.
    if settings and stops_starting(job, old) and not document.alerts.late:
        document.active = False
    # A deleted branch comes back as far behind main as it was.
    base = common_base(old) if old.branch != head.branch else None
    return save_job(
        user,
        job.project.name,
        job.name,
        document,
        branch=old.branch,
        note=f"Restored version {number}",
        origin=base.number if base else None,
        action=audit.Action.RESTORED,
    )


def stops_starting(job: Job, old: Version) -> bool:
    """Whether the settings of that version would leave nothing that starts the job."""
    return old.branch == MAIN and job.can_start_itself and not Job(settings_json=old.settings_json).can_start_itself


def clone(user: User, job: Job, name: str, display_name: str = "") -> Job:
    """The copy is not active. It is a draft if it writes datasets, since one job produces each."""
    assert job.project is not None
    head = head_of(job)
    is_draft = head.is_draft or bool(wiring_of(head.workflow).writes)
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
