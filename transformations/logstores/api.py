"""The calls import what reads and writes events when they run, as it loads Arrow."""

from dataclasses import asdict, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

from django.conf import settings
from django.http import HttpResponse
from ninja import Header, Query, Router, Status
from pydantic import BaseModel, Field
from pydantic_core import to_json

from jobsite.core.access.resources import load, load_project
from jobsite.core.web.api import ONLY_READS, Identity, Listing, TokenOrLogin, Window, identity, listing
from jobsite.core.web.http import Request
from transformations import spl
from transformations.logstores import actions
from transformations.logstores.actions import LogstoreDocument
from transformations.logstores.models import Logstore
from transformations.logstores.otlp_replies import JSON
from transformations.logstores.queries import Count, Event, Found, Histogram, Search

if TYPE_CHECKING:
    from transformations.logstores.intake import Parser

router = Router(tags=["Logstores"])
_ONE = "/projects/{project}/logstores/{name}"
_ALSO_SHIPPERS = TokenOrLogin(takes_limited_tokens=True)


class LogstoreReply(Identity):
    display_name: str
    description: str
    retention_days: int
    shards: int
    join_lines: bool
    first_line: str
    alerts: actions.LogstoreAlerts
    event_count: int
    stored_bytes: int
    last_received_at: datetime | None


class Accepted(BaseModel):
    accepted: int


class PostHeaders(BaseModel):
    idempotency_key: str = Field(
        "", alias="Idempotency-Key", max_length=200, description="A post repeated within 24 hours is stored once."
    )


class PostOptions(BaseModel):
    shard_key: str = Field("", description="Posts with the same key go to the same shard, which keeps their order.")


class UploadOptions(PostOptions):
    only_new: bool = Field(False, description="Answer 409 if the Logstore still has the events of an equal file.")


class Word(BaseModel):
    name: str
    signature: str
    summary: str
    aliases: list[str]


class Language(BaseModel):
    instructions: list[Word]
    functions: list[Word]
    keywords: list[str]


def _body(*content_types: str) -> dict[str, Any]:
    return {"requestBody": {"content": {kind: {"schema": {"type": "string"}} for kind in content_types}}}


_EVENTS_BODY = _body("application/x-ndjson", "application/json", "text/plain")


def _describe(logstore: Logstore) -> dict[str, Any]:
    state = {key: getattr(logstore, key) for key in actions.STATE}
    return identity(logstore) | actions.document_of(logstore) | state


@router.get("/projects/{project}/logstores", response=Listing[LogstoreReply])
def list_logstores(request: Request, project: str, window: Query[Window]) -> Any:
    """By name."""
    return listing(actions.logstores_of(request.user, load_project(request.user, project)), window, _describe)


@router.put(_ONE, response=LogstoreReply)
def put_logstore(request: Request, project: str, name: str, document: LogstoreDocument) -> Any:
    """Create a Logstore or change its settings. With fewer shards, the events of the others stay."""
    return _describe(actions.with_state(actions.put_logstore(request.user, project, name, document)))


@router.get(_ONE, response=LogstoreReply)
def get_logstore(request: Request, project: str, name: str) -> Any:
    """Its settings, and how much it holds."""
    return _describe(actions.with_state(load(Logstore, request.user, project, name)))


@router.delete(_ONE, response={204: None})
def delete_logstore(request: Request, project: str, name: str) -> Status[None]:
    """With all its events, and the tokens that are limited to it. Refused while a job uses it."""
    actions.delete_logstore(request.user, project, name)
    return Status(204, None)


@router.post(f"{_ONE}/events", response=Accepted, auth=_ALSO_SHIPPERS, openapi_extra=_EVENTS_BODY)
def post_events(
    request: Request, project: str, name: str, headers: Header[PostHeaders], options: Query[PostOptions]
) -> Any:
    """Store events, all or none, and reply once they are durable. `Content-Encoding: gzip` is understood.

    JSON lines and text may have 1 GB, with 16 MB a line; a JSON array or object may have 128 MB.
    """
    from transformations.logstores.intake import LARGEST_POST, format_of

    logstore = actions.load_for_writing(request, project, name)
    return _receive(request, logstore, *format_of(request.content_type or "", LARGEST_POST), headers, options)


@router.post(f"{_ONE}/uploads", response=Accepted, openapi_extra=_EVENTS_BODY)
def upload_events(
    request: Request, project: str, name: str, headers: Header[PostHeaders], options: Query[UploadOptions]
) -> Any:
    """As posting events, for a file of lines as large as the site allows for uploads."""
    from transformations.logstores.intake import format_of

    logstore = actions.load_for_writing(request, project, name)
    return _receive(
        request, logstore, *format_of(request.content_type or "", settings.MAX_UPLOAD_BYTES), headers, options
    )


@router.post(f"{_ONE}/v1/logs", auth=_ALSO_SHIPPERS, openapi_extra=_body("application/x-protobuf", "application/json"))
def post_otlp_logs(
    request: Request, project: str, name: str, headers: Header[PostHeaders], options: Query[PostOptions]
) -> HttpResponse:
    """OTLP/HTTP, up to 32 MB. Point `OTEL_EXPORTER_OTLP_ENDPOINT` at this address without its `/v1/logs`.

    A refusal has OTLP's `Status` as its body: 400 for bad data, and 503 with `Retry-After` for a full disk.
    """
    from transformations.logstores import otlp

    logstore, kind = actions.load_for_writing(request, project, name), request.content_type or ""
    _receive(request, logstore, partial(otlp.parse, kind), otlp.LARGEST_MESSAGE, headers, options)
    return HttpResponse("{}" if kind == JSON else "", content_type=kind)


def _receive(
    request: Request, logstore: Logstore, parser: "Parser", limit: int, headers: PostHeaders, options: PostOptions
) -> Accepted:
    from transformations.logstores.intake import Post, receive

    length = int(request.headers.get("Content-Length") or 0)
    encoding = request.headers.get("Content-Encoding", "").lower()
    post = Post(request, parser, limit, length, encoding, headers.idempotency_key, options.shard_key)
    if isinstance(options, UploadOptions):
        post = replace(post, is_file=True, only_new=options.only_new)
    return Accepted(accepted=receive(logstore, post))


@router.get(f"{_ONE}/events", response=Listing[Event])
def list_events(request: Request, project: str, name: str, window: Query[Window]) -> HttpResponse:
    """In the order of their arrival. `count` is the whole Logstore's. A list ends early at 64 MB."""
    from transformations.logstores.arrival_order import oldest_first

    count, events = oldest_first(load(Logstore, request.user, project, name), window.offset, window.limit)
    # Checking each event against the reply's model would take most of the time.
    return HttpResponse(to_json({"count": count, "items": events}), content_type="application/json")


@router.post(f"{_ONE}/search", response=Found, auth=ONLY_READS)
def search_events(request: Request, project: str, name: str, query: Search) -> Any:
    """The results of a rule, from the last event received backwards.

    A call scans for a bounded time, so a page may be short or empty: go on until `cursor` is null.
    """
    from transformations.logstores.search import search

    return search(load(Logstore, request.user, project, name), query)


@router.post(f"{_ONE}/histogram", response=Histogram, auth=ONLY_READS)
def count_events(request: Request, project: str, name: str, query: Count) -> Any:
    """Events by their `__time__`, in steps that begin at multiples of `step_seconds`."""
    from transformations.logstores.histogram import histogram

    return histogram(load(Logstore, request.user, project, name), query)


@router.get("/spl/language", response=Language)
def get_language(request: Request) -> Any:
    """SPL's instructions, functions and keywords, for editors."""
    return {
        "instructions": [asdict(entry) for entry in spl.list_instructions()],
        "functions": [asdict(entry) for entry in spl.list_functions()],
        "keywords": spl.list_keywords(),
    }
