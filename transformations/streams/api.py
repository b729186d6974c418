from datetime import datetime
from typing import Annotated, Any, Literal

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from jobsite.core.access.resources import load, load_project
from jobsite.core.web.api import Identity, Listing, Window, identity, listing
from jobsite.core.web.http import Request
from transformations.streams import actions, figures, models
from transformations.streams.documents import Settings, StreamAlerts, StreamDocument
from transformations.streams.models import Stream
from transformations.streams.preview import Preview, Trial, preview
from transformations.streams.queries import FailedEvents, FailedSearch, RerunPlan
from transformations.streams.unrouted import unrouted_sets

router = Router(tags=["Data transformation jobs"])
_ONE = "/projects/{project}/transformations/{name}"
# Spelled out in place, as a run's status has taken the name in the OpenAPI document.
StreamStatus = Annotated[str, Field(json_schema_extra={"enum": [*models.Status.values]})]


class Totals(BaseModel):
    """Events since the job was created or last re-run."""

    read: int
    written: int = Field(description="To the Logstores that are its destinations now.")
    dropped: int = Field(description="They reached no destination.")
    failed: int = Field(description="They met a row error, and were not sent again without one.")
    missed: int = Field(description="Retention removed them before they were read.")


class FailedState(BaseModel):
    kept: int = Field(description="Events that a row error has kept from a destination.")
    resending: int = Field(description="Those of them that wait to be sent again.")
    error: str | None = Field(description="Why sending them again waits, or was given up.")


class StreamReply(Identity, Settings):
    read_only = frozenset()

    display_name: str
    description: str
    alerts: StreamAlerts
    version: int
    status: StreamStatus
    error: str | None
    pending: Literal["restart", "rerun"] | None = Field(description="What the saved settings need to take effect.")
    unrouted_result_sets: list[str] = Field(description="No destination takes them, so their rows are dropped.")
    saved_by: str | None
    lag_seconds: float | None = Field(description="How long the oldest unread event has waited.")
    totals: Totals
    failed_events: FailedState


class ShardProgress(BaseModel):
    shard: int
    checkpoint: int | None = Field(description="The position of the next event to read.")
    unread: int
    lag_seconds: float | None
    retrying: str = Field(description="The passing fault after which it will try again.")


class SampleError(BaseModel):
    time: datetime
    shard: int
    position: int
    line: int
    column: int
    word: str
    message: str
    value: str | None = Field(description="Only for those who may read the source.")


class Metrics(BaseModel):
    step_seconds: int
    times: list[int] = Field(description="Unix times at which the steps begin.")
    read: list[int]
    written: list[int]
    dropped: list[int]
    failed: list[int]
    lag_seconds: dict[int, list[float | None]] = Field(description="By shard, the longest wait of an event read.")
    shards: list[ShardProgress]
    row_errors: list[SampleError]
    written_to: dict[str, int] = Field(description="By Logstore, of those that you may see or that the job names.")


class Span(BaseModel):
    hours: int = Field(1, ge=1, le=24)


class StatusChange(BaseModel):
    time: datetime
    status: StreamStatus
    note: str
    user: str | None


def _describe(stream: Any) -> dict[str, Any]:
    """Of a row from `streams_of`."""
    state = {
        "status": stream.status,
        "error": stream.error or None,
        "pending": stream.pending,
        "unrouted_result_sets": unrouted_sets(stream.saved),
        "saved_by": stream.saved_by and stream.saved_by.username,
        "lag_seconds": figures.lag_seconds(stream, stream.behind_since, stream.now),
        "totals": {name: getattr(stream, name) for name in figures.TOTALS},
        "failed_events": {"kept": stream.kept, "resending": stream.resending, "error": stream.resend_error or None},
    }
    return identity(stream) | stream.document | state


def _reply(stream: Stream) -> dict[str, Any]:
    return _describe(figures.with_state(stream))


@router.get("/projects/{project}/transformations", response=Listing[StreamReply])
def list_transformations(request: Request, project: str, window: Query[Window]) -> Any:
    """By name."""
    return listing(figures.streams_of(request.user, load_project(request.user, project)), window, _describe)


@router.put(_ONE, response=StreamReply)
def put_transformation(request: Request, project: str, name: str, document: StreamDocument) -> Any:
    """A new job starts at once. Any other keeps its old settings until it is restarted."""
    return _reply(actions.put_stream(request.user, project, name, document))


@router.get(_ONE, response=StreamReply)
def get_transformation(request: Request, project: str, name: str) -> Any:
    """Its saved settings, its status and its totals."""
    return _reply(load(Stream, request.user, project, name))


@router.delete(_ONE, response={204: None})
def delete_transformation(request: Request, project: str, name: str) -> Status[None]:
    """With its checkpoints, for good. What it has written stays."""
    actions.delete_stream(request.user, project, name)
    return Status(204, None)


@router.post(f"{_ONE}/stop", response=StreamReply)
def stop_transformation(request: Request, project: str, name: str) -> Any:
    """Once this has replied, the job writes nothing more."""
    return _reply(actions.stop_stream(request.user, project, name))


@router.post(f"{_ONE}/start", response=StreamReply)
def start_transformation(request: Request, project: str, name: str) -> Any:
    """Resume a stopped or failed job from its checkpoint, with its saved settings."""
    return _reply(actions.start_stream(request.user, project, name))


@router.post(f"{_ONE}/restart", response=StreamReply)
def restart_transformation(request: Request, project: str, name: str) -> Any:
    """In any status, go on from the checkpoint with the saved settings."""
    return _reply(actions.restart_stream(request.user, project, name))


@router.post(f"{_ONE}/rerun", response=StreamReply)
def rerun_transformation(request: Request, project: str, name: str) -> Any:
    """In any status, start from the beginning with the saved settings. Earlier output stays."""
    return _reply(actions.rerun_stream(request.user, project, name))


@router.get(f"{_ONE}/rerun", response=RerunPlan)
def plan_transformation_rerun(request: Request, project: str, name: str) -> Any:
    """What a re-run would read, and what it would write a second time."""
    from transformations.streams import ranges

    return ranges.rerun_plan(request.user, load(Stream, request.user, project, name))


@router.get(f"{_ONE}/failed", response=FailedEvents)
def search_failed_events(request: Request, project: str, name: str, query: Query[FailedSearch]) -> Any:
    """The events that a row error has kept from a destination. Seeing one takes the viewer role on its source."""
    from transformations.streams import failed_list

    return failed_list.search(request.user, load(Stream, request.user, project, name), query)


@router.post(f"{_ONE}/failed/resend", response=StreamReply)
def resend_failed_events(request: Request, project: str, name: str) -> Any:
    """In any status, put the saved settings into effect, and give each destination what it lacks of these events."""
    return _reply(actions.resend_failed(request.user, project, name))


@router.delete(f"{_ONE}/failed", response=StreamReply)
def discard_failed_events(request: Request, project: str, name: str) -> Any:
    """All of them, for good."""
    return _reply(actions.discard_failed(request.user, project, name))


@router.get(f"{_ONE}/metrics", response=Metrics)
def get_transformation_metrics(request: Request, project: str, name: str, span: Query[Span]) -> Any:
    """Counts over the last hours, each shard's progress, and the latest row errors."""
    stream = load(Stream, request.user, project, name)
    written = {each.reference: each.written for each in figures.destinations(request.user, stream)}
    return figures.series(stream, span.hours) | figures.progress(request.user, stream) | {"written_to": written}


@router.get(f"{_ONE}/history", response=Listing[StatusChange])
def list_transformation_history(request: Request, project: str, name: str, window: Query[Window]) -> Any:
    """Its latest changes of status, newest first."""
    return listing(
        load(Stream, request.user, project, name).history,
        window,
        lambda row: StatusChange(time=row.created_at, status=row.status, note=row.note, user=row.username),
    )


@router.post("/spl/preview", response=Preview)
def preview_rule(request: Request, trial: Trial) -> Any:
    """Run a rule on these events. It adds no time fields, and writes nothing."""
    return preview(trial)
