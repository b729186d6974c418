from typing import Any

from jobs.definitions.models import Job, Version
from jobs.edits.actions import head_of
from jobs.runs import failures
from jobs.runs.models import Run
from jobs.runs.parts import Parts
from jobsite.core.access.models import Role
from jobsite.core.access.resources import load, load_project
from jobsite.core.documents import MAIN, check_name
from jobsite.core.faults import Fault
from jobsite.core.periods import splits_days
from jobsite.core.web.http import Request


def job_context(request: Request, project: str, name: str, role: Role = Role.VIEWER) -> dict[str, Any]:
    """What jobs/pages/job_base.html needs. `on_branch` ends a link that stays on the branch."""
    job = load(Job, request.user, project, name, role)
    job.project = load_project(request.user, project)
    branch = request.GET.get("branch") or MAIN
    check_name(branch, "branch")
    return {
        "job": job,
        "project": job.project,
        "version": (version := head_of(job, branch)),
        "risks": _risks(job, version),
        "branch": branch,
        "failed_run": _standing_failure(job, branch),
        "on_branch": branch_query(branch),
        "branches": job.versions.filter(is_head=True).exclude(branch=MAIN).order_by("branch").values("branch"),
    }


def _standing_failure(job: Job, branch: str) -> Run | None:
    return failures.standing().filter(job=job, branch=branch).order_by("-pk").first()


def _risks(job: Job, version: Version) -> list[Fault]:
    """Settings that can lose data. A job may have them from the time when they were the default."""
    if version.is_draft:
        return []
    parts = Parts(version)
    by_day = [each for each in parts.targets if each.mode == "partition" and each.template == "${logical_date}"]
    hint = "If a run writes only its own rows, set the key to `${logical_period}`."
    return parts.wiring.risks + [
        Fault(f"It runs several times a day, and each run replaces the whole day of `{each.name}`.", hint=hint)
        for each in (by_day if by_day and splits_days(job.cadence()) else [])
    ]


def branch_query(branch: str) -> str:
    return "" if branch == MAIN else f"?branch={branch}"


def job_url(job: Job, branch: str = MAIN) -> str:
    return job.get_absolute_url() + branch_query(branch)


def role_for(request: Request) -> Role:
    """For a form that viewers may read."""
    return Role.EDITOR if request.method == "POST" else Role.VIEWER
