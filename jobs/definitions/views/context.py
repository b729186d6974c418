from typing import Any

from django.db.models import Exists, OuterRef

from jobs.definitions.actions import head_of
from jobs.definitions.models import Job
from jobs.runs.models import Mode, Run, Status
from jobsite.core.access.models import Role
from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, check_name
from jobsite.core.web.requests import Request


def job_context(request: Request, project: str, name: str, role: Role = Role.VIEWER) -> dict[str, Any]:
    """What jobs/definitions/job_base.html needs. `on_branch` ends a link that stays on the branch."""
    job = load(Job, request.user, project, name, role)
    job.project = load_project(request.user, project)
    branch = request.GET.get("branch") or MAIN
    check_name(branch, "branch")
    return {
        "job": job,
        "project": job.project,
        "version": head_of(job, branch),
        "branch": branch,
        "failed_run": _standing_failure(job, branch),
        "on_branch": branch_query(branch),
        "branches": job.versions.filter(is_head=True).exclude(branch=MAIN).order_by("branch").values("branch"),
    }


def _standing_failure(job: Job, branch: str) -> Run | None:
    """Its latest production failure, unless it has succeeded since."""
    runs = job.runs.filter(branch=branch, mode=Mode.PRODUCTION)
    later = runs.filter(status=Status.SUCCEEDED, pk__gt=OuterRef("pk"))
    newest = runs.filter(status=Status.FAILED).order_by("-pk").values("pk")[:1]
    return Run.objects.filter(~Exists(later), pk__in=newest).first()


def branch_query(branch: str) -> str:
    return "" if branch == MAIN else f"?branch={branch}"


def job_url(job: Job, branch: str = MAIN) -> str:
    return job.get_absolute_url() + branch_query(branch)


def role_for(request: Request) -> Role:
    """For a form that viewers may read."""
    return Role.EDITOR if request.method == "POST" else Role.VIEWER
