from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

from ninja import Query, Router
from pydantic import BaseModel, Field

from jobs.backfills import actions
from jobs.backfills.plans import BackfillDocument, Plan, plan
from jobs.backfills.progress import attach_progress
from jobs.definitions.models import Job
from jobs.runs.models import Backfill, Status
from jobsite.core.access.models import User
from jobsite.core.access.resources import load
from jobsite.core.web.api import Listing, Window
from jobsite.core.web.http import Request

router = Router(tags=["Backfills"])


class PlanReply(BaseModel):
    count: int = Field(description="How many runs of the job it makes.")
    already_appended: int = Field(description="How many times are left out, as another run has appended them.")
    first: datetime | None = Field(description="The logical time of its first run.")
    last: datetime | None
    downstream_jobs: list[str]


class BackfillReply(BaseModel):
    id: int
    job: str
    status: Literal["running", "succeeded", "failed", "cancelled"]
    first: datetime | None = Field(description="The logical time of its first run.")
    last: datetime | None
    parallel: int
    downstream: bool
    runs: dict[Status, int] = Field(description="How many have each status, those of downstream jobs included.")
    created_by: str | None
    created_at: datetime


class StartedReply(BackfillReply, PlanReply):
    pass


def _describe_plan(job: Job, planned: Plan) -> dict[str, Any]:
    times = [run.logical_time for run in planned.runs]
    return {
        "count": len(times),
        "already_appended": planned.left_out,
        "first": min(times, default=None),
        "last": max(times, default=None),
        "downstream_jobs": [other.reference_from(job.project_id) for other in planned.downstream],
    }


def _describe(user: User, backfills: Sequence[Backfill]) -> list[dict[str, Any]]:
    attach_progress(user, backfills)
    return [
        {key: getattr(backfill, key) for key in ("id", "parallel", "downstream", "created_at")}
        | {
            "job": backfill.job.name,
            "status": str(backfill.progress.status),
            "first": backfill.start,
            "last": backfill.end,
            "runs": {status: backfill.progress.counts[status] for status in Status},
            "created_by": backfill.created_by and backfill.created_by.username,
        }
        for backfill in backfills
    ]


@router.post("/projects/{project}/jobs/{name}/backfills", response=StartedReply | PlanReply)
def start_backfill(request: Request, project: str, name: str, document: BackfillDocument, dry_run: bool = False) -> Any:
    """Run the job once for each of its past times in those days. A dry run only counts them."""
    job = load(Job, request.user, project, name)
    if dry_run:
        return _describe_plan(job, plan(request.user, job, document))
    backfill, planned = actions.start(request.user, job, document)
    return _describe_plan(job, planned) | _describe(request.user, [backfill])[0]


@router.get("/projects/{project}/jobs/{name}/backfills", response=Listing[BackfillReply])
def list_backfills(request: Request, project: str, name: str, window: Query[Window]) -> Any:
    """The job's backfills, newest first."""
    backfills = load(Job, request.user, project, name).backfills.select_related("created_by").order_by("-id")
    shown = list(backfills[window.offset : window.offset + window.limit])
    return {"count": backfills.count(), "items": _describe(request.user, shown)}


@router.get("/backfills/{int:backfill_id}", response=BackfillReply)
def get_backfill(request: Request, backfill_id: int) -> Any:
    """Its progress. The lists of runs take `?backfill=` with its id."""
    return _describe(request.user, [actions.load_backfill(request.user, backfill_id)])[0]


@router.post("/backfills/{int:backfill_id}/cancel", response=BackfillReply)
def cancel_backfill(request: Request, backfill_id: int) -> Any:
    """Cancel its runs, those of downstream jobs too. It stays `running` until their processes are gone."""
    backfill = actions.load_backfill(request.user, backfill_id)
    actions.cancel(request.user, backfill)
    return _describe(request.user, [backfill])[0]
