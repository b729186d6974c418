"""A job's workflow on other branches than main. Data never moves with it."""

from typing import Any

from django.db import transaction

from jobs.definitions import graph, versions
from jobs.definitions.actions import head_of
from jobs.definitions.documents import JobDocument
from jobs.definitions.models import Job, Version
from jobs.definitions.saving import save_job
from jobsite.core.access.models import Resource, Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import recording as audit
from jobsite.core.documents import MAIN
from jobsite.core.events.emitting import emit
from jobsite.core.events.models import Kind
from jobsite.core.faults import Conflict, Invalid, NotFound


def copy_to_branch(user: User, job: Job, branch: str) -> Job:
    """Save main's workflow on a new branch, though nothing differs yet."""
    return start_branch(user, job, branch, head_of(job).workflow_json, "Copied from main")


def start_branch(user: User, job: Job, branch: str, workflow: dict[str, Any], note: str) -> Job:
    """Save a workflow on a branch where the job has none of its own."""
    assert job.project is not None
    require(job, Role.EDITOR)
    # Whoever saves on that branch meanwhile makes this a conflict.
    document = JobDocument.checked(workflow | {"version": head_of(job).number})
    if branch == MAIN or job.versions.filter(is_head=True, branch=branch).exists():
        raise Conflict(f"The job `{job.name}` already has a workflow on `{branch}`.", "branch")
    return save_job(user, job.project.name, job.name, document, branch=branch, note=note, always=True)


def promote(user: User, job: Job, branch: str) -> Job:
    """Save the branch's workflow on main. The branch stays."""
    assert job.project is not None
    require(job, Role.EDITOR)
    source, target = _own_head(job, branch), head_of(job)
    if source.is_draft:
        raise Conflict(f"The workflow on `{branch}` is a draft.", hint="Finish it in the Job Editor and save it.")
    # Read after the version's number, so that settings saved meanwhile are either kept or a conflict.
    job.refresh_from_db(fields=["settings_json"])
    document = JobDocument.checked(job.settings_json | source.workflow_json | {"version": target.number})
    return save_job(
        user, job.project.name, job.name, document, note=f"Promoted from {branch}", action=audit.Action.PROMOTED
    )


@transaction.atomic
def delete_branch(user: User, job: Job, branch: str) -> None:
    """Main's workflow applies on that branch again. Its versions stay in the history."""
    assert job.project is not None
    require(job, Role.EDITOR)
    graph.lock_graph()
    job.lock()
    head = _own_head(job, branch)
    if (main := job.head()) is None:
        raise Conflict(f"The job `{job.name}` has no workflow on `main`.", hint="Promote a branch, or delete the job.")
    job.versions.filter(pk=head.pk).update(is_head=False)
    audit.record(user, audit.Action.CHANGED, job, f"Deleted its workflow on `{branch}`")
    if head.logic != main.logic and not main.is_draft:
        emit(Kind.LOGIC_CHANGED, job.pk, branch)
    # On that branch, another job may since have taken over one of main's outputs.
    graph.check_ports(job, versions.bind_checked(user, job.project, branch, main.workflow))
    still_named = Resource.objects.filter(pk__in=job.versions.filter(is_head=True).values("named"))
    job.uses.filter(resource__in=head.named.all()).exclude(resource__in=still_named).delete()


def _own_head(job: Job, branch: str) -> Version:
    if branch == MAIN:
        raise Invalid("Name another branch than `main`.", "branch")
    if head := job.versions.filter(is_head=True, branch=branch).first():
        return head
    raise NotFound(f"The job `{job.name}` has no workflow of its own on `{branch[:80]}`.")
