from datetime import datetime
from itertools import islice
from typing import Annotated, Any, Literal

import ninja
from django.db.models import QuerySet
from django.http import FileResponse, StreamingHttpResponse
from ninja import Header, Query, Router
from pydantic import BaseModel, Field, JsonValue

from jobs.definitions.models import Job, Version
from jobs.runs import (
    artifacts,
    bulk,
    chains,
    children,
    joins,
    logs,
    new_runs,
    positions,
    retries,
    states,
    stops,
    upstream,
    waits,
)
from jobs.runs.lookups import attempt_with_log, load_run, runs_in, runs_of, visible_accesses
from jobs.runs.models import Engine, Run, Status, Trigger, Wait
from jobs.runs.new_runs import CONFIRM, RerunDocument, RunDocument
from jobs.runs.queue_reasons import QueueReason, reasons_of
from jobs.runs.reports import visible_report
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import load, load_project
from jobsite.core.cron import Instant
from jobsite.core.documents import MAIN, Name, Part
from jobsite.core.faults import Invalid, did_you_mean
from jobsite.core.web.api import Listing, Window
from jobsite.core.web.http import Request
from jobsite.core.web.paging import part_of
from transformations.files.api import BYTES

router = Router(tags=["Runs"])
ShownMode = Literal["production", "development"]


class RunReply(BaseModel):
    id: int
    project: str
    job: str
    status: Status
    attempt: int = Field(description="The attempt that is next, under way, or was the last.")
    trigger: Trigger
    mode: ShownMode
    branch: str
    version: int | None
    params: dict[str, JsonValue]
    logical_time: datetime
    period: str = Field(description="Its day, or the start of its stretch if the job runs several times a day.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    error: str | None
    reason: str | None = Field(description="Why it is queued, or was skipped, cancelled or replaced.")
    waits_for: int | None
    place: int | None = Field(description="From 1, in the line for its pool's slots and memory. Only a GET gives it.")
    engine_used: Engine | None = Field(description="For Spark and PySpark jobs, once the run has started.")
    engine_reason: str | None = Field(description="Why that engine.")
    started_by: str | None
    cause: int | None = Field(description="The run that triggered it.")
    backfill: int | None
    parent: int | None = Field(description="The run that made it for one of its items.")


class AttemptReply(BaseModel):
    number: int
    status: Status
    host: str
    started_at: datetime
    finished_at: datetime | None
    error: str
    log_tail: str
    log_removed: bool = Field(description="By retention.")
    git_commit: str
    peak_memory_mb: int | None
    report: dict[str, JsonValue]


class AccessReply(BaseModel):
    dataset: str
    branch: str | None
    transaction: int | None = Field(description="Its position on that branch.")
    partitions: list[str] | None = Field(description="The first and the last, if it read only those.")
    rows: int
    note: str


class WaitReply(BaseModel):
    approval: str | None = Field(description="The role that may approve it, unless it waits for a query.")
    query: str
    began_at: datetime
    deadline: datetime
    ended_at: datetime | None
    problem: str = Field(description="Why the query last failed.")
    approved: bool | None
    decided_by: str | None
    comment: str


class RunDetail(RunReply):
    result: JsonValue = Field(description="What it returned; a list, in order, if it fanned out.")
    upstream: dict[str, JsonValue] = Field(description="The results that it got, by job.")
    files: list[str] = Field(description="Those whose arrival fired it.")
    children: dict[Status, int] | None = Field(description="How many have each status, if it fans out.")
    wait: WaitReply | None = Field(description="Its `wait_for`, from when its turn has come.")
    commit: str | None = Field(description="The Git commit that its latest attempt ran.")
    attempts: list[AttemptReply]
    reads: list[AccessReply]
    writes: list[AccessReply]
    started: list[int] = Field(description="The runs that it triggered.")


class StateReply(BaseModel):
    value: dict[str, JsonValue] = Field(description="With secrets masked.")
    run: int | None = Field(description="The run that last changed it.")
    changed_at: datetime | None


class OpenPeriodReply(BaseModel):
    period: str
    succeeded: list[str]
    waits_for: list[str]
    hidden: int = Field(description="How many further jobs it waits for, which you may not see.")


class LogSearch(BaseModel):
    q: str = Field(min_length=1, max_length=logs.MAX_QUERY_CHARACTERS, description="Plain text, in any case.")
    attempt: int | None = None
    limit: int = Field(100, ge=1, le=1000)


class LogMatches(BaseModel):
    items: list[logs.Match]
    more: bool = Field(description="There are further matches, past `limit`.")


class Confirmation(Part):
    confirm: bool = Field(False, description=CONFIRM)


class StatusFilter(Window):
    status: Status | None = None


class Criteria(BaseModel):
    status: Status | None = None
    trigger: Trigger | None = None
    mode: ShownMode | None = None
    backfill: int | None = None
    since: Instant | None = Field(None, serialization_alias="created_at__gte", description="Created then or later.")
    until: Instant | None = Field(None, serialization_alias="created_at__lte", description="Created then or earlier.")


class ProjectCriteria(Criteria):
    job: Name | None = Field(None, serialization_alias="job__name")


class RunFilter(Criteria, Window):
    pass


class ProjectRunFilter(ProjectCriteria, Window):
    pass


RunId = Annotated[int, Field(ge=1, lt=2**63)]


class BulkCancel(Part):
    runs: list[RunId] = Field(max_length=bulk.MOST["cancel"])


class BulkRerun(Confirmation):
    runs: list[RunId] = Field(max_length=bulk.MOST["rerun"])


class SelectionReply(BaseModel):
    runs: list[int] = Field(description="Those that the action is for, or was done to.")
    left_out: list[bulk.LeftOut] = Field(description="By reason.")


class BulkRerunReply(SelectionReply):
    started: list[int] = Field(description="The new run for each of `runs`.")
    questions: list[bulk.Question] = Field(description="These start only with `confirm`.")


_PLAIN_KEYS = ("id", "status", "trigger", "branch", "logical_time", "engine_used", "engine_reason")
_TIME_KEYS = ("created_at", "started_at", "finished_at")


def describe_run(run: Run, reason: QueueReason | None = None) -> dict[str, Any]:
    return {key: getattr(run, key) for key in (*_PLAIN_KEYS, *_TIME_KEYS)} | {
        "project": run.project.name,
        "job": run.job.name,
        "mode": run.shown_mode,
        "params": children.shown_params(run),
        "parent": run.parent_id,
        "attempt": max(run.attempt, 1),
        "period": run.period.key,
        "version": run.version and run.version.number,
        "error": run.error or None,
        "reason": reason and reason.text,
        "waits_for": reason and reason.waits_for,
        "place": reason and reason.place,
        "started_by": run.started_by and run.started_by.username,
        "cause": run.cause_id,
        "backfill": run.backfill_id,
    }


def describe_runs(runs: QuerySet[Run]) -> list[dict[str, Any]]:
    loaded = list(
        runs.select_related("job", "project", "version", "started_by").defer(
            "version__workflow_json", "version__settings_json"
        )
    )
    # Only a parent needs its workflow, for the name of its item.
    whole = Version.objects.in_bulk({run.version_id for run in loaded if run.fans_out})
    for run in loaded:
        run.version = whole.get(run.version_id, run.version)
    reasons = reasons_of(loaded)
    return [describe_run(run, reasons.get(run.pk)) for run in loaded]


def _with_reason(run: Run, *, with_place: bool = False) -> dict[str, Any]:
    """A place takes a look at the whole queue, which would slow down whoever starts many runs."""
    return describe_run(run, reasons_of([run], with_places=with_place).get(run.pk))


def _matching(runs: QuerySet[Run], query: BaseModel) -> QuerySet[Run]:
    return runs.filter(**query.model_dump(exclude={"limit", "offset"}, exclude_none=True, by_alias=True))


def _list(runs: QuerySet[Run], query: Window, order: str = "-id") -> dict[str, Any]:
    runs = _matching(runs, query).order_by(order)
    return {"count": runs.count(), "items": describe_runs(part_of(runs, query.offset, query.offset + query.limit))}


def _accesses(user: User, run: Run) -> dict[str, list[dict[str, Any]]]:
    found: dict[str, list[dict[str, Any]]] = {"reads": [], "writes": []}
    for access in visible_accesses(user, run).order_by("pk"):
        found["writes" if access.is_output else "reads"].append(
            {
                "dataset": access.dataset.reference_from(run.project_id),
                "branch": access.transaction and access.transaction.branch,
                "transaction": access.transaction and access.transaction.position,
                "partitions": access.keys,
                "rows": access.rows,
                "note": access.note,
            }
        )
    return found


def _flow(user: User, run: Run) -> dict[str, Any]:
    wait = Wait.objects.select_related("decided_by").filter(pk=run.pk).first()
    plain = WaitReply.model_fields.keys() - {"approval", "decided_by"}
    return {
        "result": upstream.result_of(run) if run.status == Status.SUCCEEDED else None,
        "upstream": {
            each.job.reference_from(run.project_id): got for each, got in upstream.visible_upstream(user, run)
        },
        "files": run.files,
        "children": children.counts_of(run) if run.fans_out else None,
        "wait": wait
        and {key: getattr(wait, key) for key in plain}
        | {"approval": wait.condition.approval, "decided_by": wait.decided_by and wait.decided_by.username},
    }


@router.post("/projects/{project}/jobs/{name}/runs", response=RunReply)
def start_run(
    request: Request,
    project: str,
    name: str,
    document: RunDocument = RunDocument(),  # noqa: B008
    key: str = Header("", alias="Idempotency-Key", max_length=200),
) -> Any:
    """Start a run. A repeated request with the same `Idempotency-Key` gets that first run, and another one 409."""
    return _with_reason(new_runs.start_by_hand(request.user, load(Job, request.user, project, name), document, key))


@router.get("/projects/{project}/jobs/{name}/runs", response=Listing[RunReply])
def list_job_runs(request: Request, project: str, name: str, query: Query[RunFilter]) -> Any:
    """The job's runs, newest first."""
    return _list(runs_of(load(Job, request.user, project, name)), query)


@router.get("/projects/{project}/runs", response=Listing[RunReply])
def list_runs(request: Request, project: str, query: Query[ProjectRunFilter]) -> Any:
    """The project's runs, newest first."""
    return _list(runs_in(request.user, load_project(request.user, project)), query)


def _select(request: Request, name: str, action: bulk.Action, query: ProjectCriteria) -> dict[str, Any]:
    user, known = request.user, ProjectCriteria.model_fields
    project = load_project(user, name)
    # Without the filter that was meant, more runs would be chosen.
    if unknown := next((key for key in request.GET if key not in known), None):
        raise Invalid(f"There is no filter `{unknown[:80]}`.", hint=did_you_mean(unknown, known))
    return vars(bulk.select(user, project, action, _matching(runs_in(user, project), query)))


@router.get("/projects/{project}/runs/cancel", response=SelectionReply)
def select_to_cancel(request: Request, project: str, query: Query[ProjectCriteria]) -> Any:
    """Which of the runs that match can be cancelled, and why the others cannot. It changes nothing."""
    return _select(request, project, "cancel", query)


@router.post("/projects/{project}/runs/cancel", response=SelectionReply)
def cancel_runs(request: Request, project: str, document: BulkCancel) -> Any:
    """Cancel exactly these runs."""
    return vars(bulk.cancel(request.user, load_project(request.user, project), document.runs))


@router.get("/projects/{project}/runs/rerun", response=SelectionReply)
def select_to_rerun(request: Request, project: str, query: Query[ProjectCriteria]) -> Any:
    """Which of the runs that match can be run again, and why the others cannot. It changes nothing."""
    return _select(request, project, "rerun", query)


@router.post("/projects/{project}/runs/rerun", response=BulkRerunReply)
def rerun_runs(request: Request, project: str, document: BulkRerun) -> Any:
    """Run exactly these runs again. The same request, sent twice, starts each once."""
    parent = load_project(request.user, project)
    return vars(bulk.rerun(request.user, parent, document.runs, lambda _: document.confirm))


@router.get("/runs/{int:run_id}", response=RunDetail)
def get_run(request: Request, run_id: int) -> Any:
    """The run, with its attempts and what it read, wrote and triggered."""
    run = load_run(request.user, run_id)
    attempts = list(run.attempts.order_by("number").values(*AttemptReply.model_fields))
    for attempt in attempts:
        attempt["report"] = visible_report(request.user, run, attempt["report"])
    started = run.effects.permitted(request.user).order_by("pk").values_list("pk", flat=True)
    details = {"attempts": attempts, "commit": (attempts and attempts[-1]["git_commit"]) or None}
    details |= _flow(request.user, run)
    if not run.is_finished:
        return _with_reason(run, with_place=True) | details | {"reads": [], "writes": [], "started": []}
    return _with_reason(run) | details | _accesses(request.user, run) | {"started": list(started)}


@router.get("/runs/{int:run_id}/log", openapi_extra={"responses": {200: {"content": {"text/plain": {}}}}})
def get_log(request: Request, run_id: int, attempt: int | None = None, offset: Annotated[int, Field(ge=0)] = 0) -> Any:
    """The log as plain text, of the latest attempt by default. To follow it, pass `X-Log-Size` back as `offset`."""
    found = attempt_with_log(load_run(request.user, run_id), attempt)
    size = logs.size_of(found.log_path) if found else 0
    if found and not found.finished_at:
        size = logs.whole_characters_end(found.log_path, size)
    return StreamingHttpResponse(
        logs.text_blocks(found.log_path, offset, size) if found else [],
        content_type="text/plain; charset=utf-8",
        headers={"X-Log-Size": str(size), "Content-Disposition": f'attachment; filename="run-{run_id}.log"'},
    )


@router.get("/runs/{int:run_id}/log/search", response=LogMatches)
def search_log(request: Request, run_id: int, query: Query[LogSearch]) -> Any:
    """The lines of the whole log that hold `q`. Each has its number, and the byte `offset` at which its text starts."""
    found = attempt_with_log(load_run(request.user, run_id), query.attempt)
    matches = list(islice(logs.search(found.log_path, query.q), query.limit + 1)) if found else []
    return {"items": matches[: query.limit], "more": len(matches) > query.limit}


@router.post("/runs/{int:run_id}/cancel", response=RunReply)
def cancel_run(request: Request, run_id: int) -> Any:
    """A running run stays `running` until all its processes are gone."""
    run = load_run(request.user, run_id, Role.OPERATOR)
    stops.cancel(request.user, run.job, run)
    return _with_reason(load_run(request.user, run_id))


@router.post("/runs/{int:run_id}/rerun", response=RunReply)
def rerun(request: Request, run_id: int, document: RerunDocument = RerunDocument()) -> Any:  # noqa: B008
    """A new run of the job as it is now, with this run's logical time and the parameters that were set for it."""
    run = load_run(request.user, run_id, Role.OPERATOR)
    return _with_reason(new_runs.run_again(request.user, run.job, run, document))


@router.get("/runs/{int:run_id}/artifacts/{path:path}", openapi_extra={"responses": {200: BYTES}})
def download_artifact(request: Request, run_id: int, path: str, attempt: int | None = None) -> FileResponse:
    """A file that the run has kept. Each attempt's `report` lists them under `artifacts`; by default the latest."""
    found = artifacts.path_of(attempt_with_log(load_run(request.user, run_id), attempt), path)
    return FileResponse(found.open("rb"), as_attachment=True, content_type="application/octet-stream")


@router.get("/runs/{int:run_id}/children", response=Listing[RunReply])
def list_children(request: Request, run_id: int, query: Query[StatusFilter]) -> Any:
    """The runs that it made with `for_each`, in the order of their items."""
    return _list(load_run(request.user, run_id).children.all(), query, "item")


@router.post("/runs/{int:run_id}/retry", response=RunReply)
def retry_run(request: Request, run_id: int, document: RerunDocument = RerunDocument()) -> Any:  # noqa: B008
    """A new run that takes up only the children, or the dbt models and tests, that did not succeed."""
    return _with_reason(retries.retry_failed(request.user, load_run(request.user, run_id, Role.OPERATOR), document))


@router.post("/runs/{int:run_id}/approve", response=RunReply)
def approve_run(request: Request, run_id: int, decision: waits.Decision = waits.Decision()) -> Any:  # noqa: B008
    """Let a run that waits for approval start. It takes the role that the job's `wait_for` names."""
    waits.decide(request.user, load_run(request.user, run_id), decision, approves=True)
    return _with_reason(load_run(request.user, run_id))


@router.post("/runs/{int:run_id}/reject", response=RunReply)
def reject_run(request: Request, run_id: int, decision: waits.Decision = waits.Decision()) -> Any:  # noqa: B008
    """End a run that waits for approval as cancelled, with the comment as its reason."""
    waits.decide(request.user, load_run(request.user, run_id), decision, approves=False)
    return _with_reason(load_run(request.user, run_id))


@router.get("/runs/{int:run_id}/chain", response=Listing[chains.Step])
def get_chain(request: Request, run_id: int) -> Any:
    """The runs that set each other off through Trigger By, before and after this one. Oldest first."""
    steps = chains.chain_of(request.user, load_run(request.user, run_id))
    return {"count": len(steps), "items": steps}


@router.get("/projects/{project}/jobs/{name}/open-periods", response=Listing[OpenPeriodReply])
def list_open_periods(request: Request, project: str, name: str) -> Any:
    """The latest periods that only some of the jobs under `trigger_by.all` have succeeded for."""
    job = load(Job, request.user, project, name)
    items = [
        {
            "period": each.period.key,
            "succeeded": [other.reference_from(job.project_id) for other in each.succeeded],
            "waits_for": [other.reference_from(job.project_id) for other in each.awaited],
            "hidden": each.hidden,
        }
        for each in joins.open_periods(request.user, job)
    ]
    return {"count": len(items), "items": items}


@router.get("/projects/{project}/jobs/{name}/state", response=StateReply)
def get_state(request: Request, project: str, name: str, branch: Name = MAIN) -> Any:
    """What the next run gets as `ctx.state`."""
    state = states.state_of(load(Job, request.user, project, name), branch)
    return {"value": state.shown, "run": state.run_id, "changed_at": state.changed_at}


@router.delete("/projects/{project}/jobs/{name}/state", response={204: None})
def reset_state(
    request: Request,
    project: str,
    name: str,
    branch: Name = MAIN,
    document: Confirmation = Confirmation(),  # noqa: B008
) -> Any:
    """Empty it (editors). If the job appends to a dataset that has rows, that must be confirmed."""
    states.reset_state(load(Job, request.user, project, name), branch, document.confirm)
    return ninja.Status(204, None)


@router.get("/projects/{project}/jobs/{name}/position", response=Listing[positions.Progress])
def get_position(request: Request, project: str, name: str, branch: Name = MAIN) -> Any:
    """How far the job's last success has read each incremental input. Empty if the next run reads everything."""
    inputs = positions.progress_of(request.user, load(Job, request.user, project, name), branch)
    return {"count": len(inputs), "items": inputs}


@router.delete("/projects/{project}/jobs/{name}/position", response={204: None})
def reset_position(
    request: Request,
    project: str,
    name: str,
    branch: Name = MAIN,
    document: Confirmation = Confirmation(),  # noqa: B008
) -> Any:
    """Have the next run read everything (editors). It replaces appended datasets, but appends to a database again."""
    positions.reset_position(load(Job, request.user, project, name), branch, document.confirm)
    return ninja.Status(204, None)
