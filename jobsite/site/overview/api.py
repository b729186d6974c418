from datetime import datetime
from typing import Any, Literal

from django.utils import timezone
from ninja import Router
from pydantic import BaseModel, Field

from jobs.runs.api import RunReply, describe_runs
from jobs.runs.models import Status
from jobsite.core.access.resources import load_project
from jobsite.core.web.api import Listing
from jobsite.core.web.http import Request
from jobsite.site.overview.figures import Overview
from jobsite.site.overview.timeline import Bar

router = Router(tags=["Projects"])


class NextTick(BaseModel):
    kind: Literal["job", "schedule"]
    name: str
    time: datetime


class StalledJob(BaseModel):
    job: str
    active: bool
    schedule_error: str | None


class TimelineRow(BaseModel):
    job: str
    bars: list[Bar] = Field(description="One for each quarter of an hour in which runs started, with the worst status.")


class FailingCheck(BaseModel):
    dataset: str
    name: str
    status: str
    failing_count: int


class OverviewReply(BaseModel):
    counts: dict[Status, int] = Field(description="The runs that are unfinished, or ended in the last 24 hours.")
    unfinished: Listing[RunReply]
    failing: Listing[RunReply] = Field(description="Each job's last failure that no success has cured.")
    failing_checks: Listing[FailingCheck]
    upcoming: list[NextTick]
    stalled: Listing[StalledJob] = Field(description="Jobs that have a schedule, but will not start by it.")
    timeline: Listing[TimelineRow]


@router.get("/projects/{project}/overview", response=OverviewReply)
def get_overview(request: Request, project: str) -> Any:
    """The figures of the project's home page. Each list holds the first few, and `count` says how many there are."""
    overview = Overview(request.user, load_project(request.user, project), timezone.now())
    timeline = overview.timeline
    return {
        "counts": overview.counts,
        "unfinished": {
            "count": overview.unfinished_count,
            "items": describe_runs(overview.unfinished),
        },
        "failing": {"count": len(overview.failure_ids), "items": describe_runs(overview.failures)},
        "failing_checks": {
            "count": overview.failing_check_count,
            "items": [vars(each) | {"dataset": each.dataset.name} for each in overview.failing_checks],
        },
        "upcoming": [{"kind": each.kind, "name": each.name, "time": each.next_tick} for each in overview.upcoming],
        "stalled": {
            "count": overview.stalled_count,
            "items": [
                {"job": job.name, "active": job.active, "schedule_error": job.schedule_error or None}
                for job in overview.stalled
            ],
        },
        "timeline": {
            "count": len(timeline.rows) + timeline.jobs_left_out,
            "items": [{"job": row.job.name, "bars": row.bars} for row in timeline.rows],
        },
    }
