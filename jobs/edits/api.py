import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice
from operator import not_
from typing import Any

from django.db.models import Prefetch
from django.utils import timezone
from ninja import Query, Router, Status
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from jobs.definitions import history
from jobs.definitions.columns import ColumnLineage, lineage_of_column
from jobs.definitions.documents import (
    PARAM_NAME,
    Engine,
    ForEach,
    JobDocument,
    JobTypeName,
    Params,
    Settings,
    Stages,
    Workflow,
)
from jobs.definitions.models import Job, Version
from jobs.definitions.versions import validate_pipeline
from jobs.edits import actions, branches
from jobs.edits.activation import set_active
from jobs.edits.save import document_of, save_job
from jobsite.core.access.models import Role
from jobsite.core.access.resources import load, load_project
from jobsite.core.cron import CronExpression, Instant, TimeZone, describe, ticks_after
from jobsite.core.documents import MAIN, DisplayName, Name, Part
from jobsite.core.faults import Invalid
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from transformations.datasets.models import Dataset
from transformations.pipelines import macros
from transformations.pipelines.graph import Graph
from transformations.pipelines.protocol import Validation

router = Router(tags=["Jobs"])
JOB = "/projects/{project}/jobs/{name}"


class JobReply(Workflow, Settings, Identity):
    model_config = ConfigDict(extra="ignore")

    active: bool
    version: int
    branch: str = Field(description="Where this version was saved.")
    runs_as: str | None = Field(description="Whose rights it has in other projects.")
    next_tick: datetime | None
    schedule_error: str
    warnings: list[dict[str, str]] = Field([], exclude_if=not_, description="After a save: the jobs that it may break.")


class VersionReply(BaseModel):
    number: int
    branch: str
    current: bool
    draft: bool
    note: str
    saved_by: str | None
    saved_at: datetime
    runs_as: str | None = Field(description="Whose rights it has in other projects.")


class VersionDetail(VersionReply):
    document: dict[str, Any]
    difference: str = Field(description="From the version that it replaced, as a unified diff.")


class Copy(Part):
    name: Name
    display_name: DisplayName = ""


class Pipeline(Part):
    stages: Stages
    params: Params | None = Field(None, description="The job's defaults. Left out, every parameter stands for `1`.")
    engine: Engine = "embedded"
    for_each: ForEach | None = None
    branch: Name = MAIN
    job: Name | None = Field(None, description="Lets someone who may edit only this job check its stages.")

    def workflow(self) -> Workflow:
        params = self.params
        if params is None:
            params = {name: macros.STAND_IN for name in self._parameters_used() if re.fullmatch(PARAM_NAME, name)}
        given = {"stages": self.stages, "engine": self.engine, "for_each": self.for_each}
        return Workflow.checked({"type": "spark", "params": params, **given})

    def _parameters_used(self) -> Iterator[str]:
        settings = [setting for node in Graph(self.stages).nodes.values() if node.stage for setting in node.settings]
        for setting in settings:
            # The validation itself reports a malformed macro.
            with suppress(Invalid):
                yield from (names[0] for function, names in macros.used_in(setting) if function == "param")


class ValidationReply(Validation):
    awaits_spark: SkipJsonSchema[bool] = Field(False, exclude=True)


class CronQuery(BaseModel):
    cron: CronExpression
    timezone: TimeZone = "UTC"
    after: Instant | None = None
    count: int = Field(5, ge=1, le=1000)


class CronReply(BaseModel):
    description: str
    times: list[datetime]


def describe_job(job: Job, version: Version) -> dict[str, Any]:
    state = {key: getattr(job, key) for key in ("active", "next_tick", "schedule_error")}
    state |= {"branch": version.branch, "runs_as": version.runs_as and version.runs_as.username}
    return document_of(job, version) | identity(job) | state | {"warnings": [each.as_dict() for each in job.warnings]}


def describe_version(version: Version) -> dict[str, Any]:
    kept = {key: getattr(version, key) for key in ("number", "branch", "note", "saved_at")}
    people = {key: (user := getattr(version, key)) and user.username for key in ("saved_by", "runs_as")}
    return kept | people | {"current": version.is_head, "draft": version.is_draft}


@router.get("/projects/{project}/jobs", response=Listing[JobReply], by_alias=True)
def list_jobs(
    request: Request, project: str, window: Query[Window], type: JobTypeName | None = None, branch: Name = MAIN
) -> Any:
    """The project's jobs, by name."""
    jobs = Job.objects.permitted(request.user).filter(project=load_project(request.user, project)).order_by("name")
    jobs = jobs.filter(type=type) if type else jobs
    return listing(
        jobs.prefetch_related(
            Prefetch("versions", Version.objects.in_force(branch).select_related("runs_as"), "in_force")
        ),
        window,
        lambda job: describe_job(job, job.in_force[0] if job.in_force else actions.head_of(job, branch)),  # type: ignore[attr-defined]
    )


@router.get(JOB, response=JobReply, by_alias=True)
def get_job(request: Request, project: str, name: str, branch: Name = MAIN) -> Any:
    """The job, with its workflow on that branch, or else on main."""
    job = load(Job, request.user, project, name)
    return describe_job(job, actions.head_of(job, branch))


@router.put(JOB, response=JobReply, by_alias=True)
def put_job(request: Request, project: str, name: str, document: JobDocument, branch: Name = MAIN) -> Any:
    """Create or replace a job. On another branch than main, only its workflow changes."""
    job = save_job(request.user, project, name, document, branch=branch)
    return describe_job(job, actions.head_of(job, branch))


@router.delete(JOB, response={204: None})
def delete_job(request: Request, project: str, name: str) -> Any:
    """Delete the job with its runs. Its datasets stay."""
    actions.delete_job(request.user, load(Job, request.user, project, name))
    return Status(204, None)


@router.post(f"{JOB}/activate", response=JobReply, by_alias=True)
def activate_job(request: Request, project: str, name: str) -> Any:
    """Let its schedule and triggers start it, from now on."""
    set_active(load(Job, request.user, project, name), True)
    return get_job(request, project, name)


@router.post(f"{JOB}/deactivate", response=JobReply, by_alias=True)
def deactivate_job(request: Request, project: str, name: str) -> Any:
    """Stop it from starting by itself. Runs that exist go on."""
    set_active(load(Job, request.user, project, name), False)
    return get_job(request, project, name)


@router.post(f"{JOB}/clone", response=JobReply, by_alias=True)
def clone_job(request: Request, project: str, name: str, naming: Copy) -> Any:
    """A copy that is not active. If the job writes datasets the copy is a draft, as one job produces each."""
    job = actions.clone(request.user, load(Job, request.user, project, name), naming.name, naming.display_name)
    return describe_job(job, actions.head_of(job))


@router.get(f"{JOB}/versions", response=Listing[VersionReply])
def list_versions(request: Request, project: str, name: str, window: Query[Window]) -> Any:
    """Every save, newest first."""
    versions = (
        load(Job, request.user, project, name).versions.exclude(number=None).select_related("saved_by", "runs_as")
    )
    return listing(versions.defer("workflow_json").order_by("-number"), window, describe_version)


@router.get(JOB + "/versions/{int:number}", response=VersionDetail, by_alias=True)
def get_version(request: Request, project: str, name: str, number: int) -> Any:
    """One save, and what it changed."""
    version = actions.version_numbered(load(Job, request.user, project, name), number)
    changes = "\n".join(history.difference(history.predecessor(version), version))
    return describe_version(version) | {
        "document": version.settings_json | version.workflow_json,
        "difference": changes,
    }


@router.post(JOB + "/versions/{int:number}/restore", response=JobReply, by_alias=True)
def restore_version(request: Request, project: str, name: str, number: int, settings: bool = False) -> Any:
    """Save that version's workflow again as the newest. With `settings`, a version on main brings those back too."""
    job = actions.restore(request.user, load(Job, request.user, project, name, Role.EDITOR), number, settings=settings)
    return describe_job(job, actions.head_of(job, actions.version_numbered(job, number).branch))


@router.post("/projects/{project}/pipelines/validate", response=ValidationReply, exclude_none=True)
def validate(request: Request, project: str, pipeline: Pipeline) -> Any:
    """Each stage's schema, and all faults at once. It changes nothing."""
    if pipeline.job:
        job = load(Job, request.user, project, pipeline.job, Role.EDITOR)
        parent, saved = job.project, job.head(pipeline.branch)
    else:
        parent, saved = load_project(request.user, project, Role.EDITOR), None
    assert parent is not None
    return validate_pipeline(request.user, parent, pipeline.branch, pipeline.workflow(), saved).model_dump()


@router.get("/cron", response=CronReply)
def preview_cron(request: Request, query: Query[CronQuery]) -> Any:
    """A schedule in words, and its next times."""
    ticks = ticks_after(query.cron, query.timezone, query.after or timezone.now())
    return {"description": describe(query.cron), "times": list(islice(ticks, query.count))}


@router.get("/projects/{project}/branches", response=list[str])
def list_branches(request: Request, project: str) -> Any:
    """The branches on which any of the jobs that you may see has a workflow of its own."""
    jobs = Job.objects.permitted(request.user).filter(project=load_project(request.user, project))
    heads = Version.objects.filter(job__in=jobs.values("pk"), is_head=True)
    return list(heads.order_by("branch").values_list("branch", flat=True).distinct())


@router.put(JOB + "/branches/{branch}", response=JobReply, by_alias=True)
def copy_to_branch(request: Request, project: str, name: str, branch: Name) -> Any:
    """Give the job a workflow of its own on that branch, as a copy of main's. If it has one, that is a conflict."""
    job = branches.copy_to_branch(request.user, load(Job, request.user, project, name), branch)
    return describe_job(job, actions.head_of(job, branch))


@router.post(JOB + "/branches/{branch}/promote", response=JobReply, by_alias=True)
def promote_branch(
    request: Request, project: str, name: str, branch: Name, on_conflict: branches.OnConflict = "refuse"
) -> Any:
    """Save the branch's workflow on main. Data does not move, and the branch stays.

    If main has changes that the branch lacks, `on_conflict` says whether to keep them (`merge`) or to drop them.
    """
    job = branches.promote(request.user, load(Job, request.user, project, name), branch, on_conflict)
    return describe_job(job, actions.head_of(job))


@router.delete(JOB + "/branches/{branch}", response={204: None})
def delete_branch(request: Request, project: str, name: str, branch: Name) -> Any:
    """Let main's workflow apply on that branch again. Its versions stay in the history."""
    branches.delete_branch(request.user, load(Job, request.user, project, name), branch)
    return Status(204, None)


@router.get("/projects/{project}/datasets/{name}/column", response=ColumnLineage, tags=["Datasets"])
def get_column(request: Request, project: str, name: str, column: str, branch: Name = MAIN) -> Any:
    """What a column is made from, and the jobs that use it."""
    return lineage_of_column(request.user, load(Dataset, request.user, project, name), column, branch)
