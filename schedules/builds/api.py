from datetime import date, datetime
from typing import Any

from ninja import Query, Router
from pydantic import BaseModel, Field

from jobs.runs.api import Confirmation, RunReply, describe_runs
from jobsite.core.access.resources import load_project
from jobsite.core.documents import Name
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.http import Request
from schedules.builds import actions
from schedules.builds.models import Build, BuildStatus
from schedules.builds.new_builds import BuildRequest, build_once
from schedules.builds.progress import StepView, runs_of, steps_of
from schedules.definitions.documents import BuildType

router = Router(tags=["Builds"])
BUILD = "/builds/{int:build_id}"


class BuildFacts(BaseModel):
    id: int
    status: BuildStatus
    cancelling: bool = Field(description="It was asked to stop.")
    type: BuildType
    branch: str
    force: bool
    abort_on_failure: bool
    logical_time: datetime
    start: date | None = Field(description="The first day, if it builds the periods of some.")
    end: date | None
    created_at: datetime
    finished_at: datetime | None


class BuildReply(BuildFacts):
    project: str
    schedule: str | None
    started_by: str | None


class BuildDetail(BuildReply):
    steps: list[StepView] = Field(description="In build order.")
    runs: list[RunReply] = Field(description="Oldest first.")


class BuildFilter(Window):
    status: BuildStatus | None = None
    schedule: Name | None = None


def describe_build(build: Build) -> dict[str, Any]:
    return {key: getattr(build, key) for key in BuildFacts.model_fields} | {
        "project": build.project.name,
        "schedule": build.schedule and build.schedule.name,
        "started_by": build.started_by and build.started_by.username,
    }


@router.get("/projects/{project}/builds", response=Listing[BuildReply])
def list_builds(request: Request, project: str, query: Query[BuildFilter]) -> Any:
    """The project's builds, newest first."""
    wanted = {"status": query.status, "schedule__name": query.schedule, "project": load_project(request.user, project)}
    builds = Build.objects.permitted(request.user).filter(**{key: value for key, value in wanted.items() if value})
    return listing(builds.select_related("project", "schedule", "started_by").order_by("-id"), query, describe_build)


@router.post("/projects/{project}/builds", response=BuildDetail)
def start_one_build(request: Request, project: str, document: BuildRequest) -> Any:
    """Build a selection once, with no schedule. It needs the operator role on each job that it would run."""
    return get_build(request, build_once(request.user, load_project(request.user, project), document).pk)


@router.get(BUILD, response=BuildDetail)
def get_build(request: Request, build_id: int) -> Any:
    """The build, with those of its steps and runs whose jobs you may see."""
    build = actions.load_build(request.user, build_id)
    details = {"steps": steps_of(request.user, build), "runs": describe_runs(runs_of(request.user, build))}
    return describe_build(build) | details


@router.post(f"{BUILD}/cancel", response=BuildDetail)
def cancel_build(request: Request, build_id: int) -> Any:
    """Cancel its runs, and the steps that have not started."""
    actions.cancel(request.user, actions.load_build(request.user, build_id))
    return get_build(request, build_id)


@router.post(f"{BUILD}/retry", response=BuildDetail)
def retry_build(request: Request, build_id: int, document: Confirmation = Confirmation()) -> Any:  # noqa: B008
    """Judge every step afresh, for the same logical time, and run those that failed or are out of date."""
    actions.retry(request.user, actions.load_build(request.user, build_id), document.confirm)
    return get_build(request, build_id)
