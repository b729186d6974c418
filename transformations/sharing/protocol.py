"""The calls of the Delta Sharing protocol, in its Parquet format."""

import hashlib
import json
from collections.abc import Callable, Iterable
from datetime import datetime
from functools import wraps
from itertools import accumulate
from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.core import signing
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from pydantic import ConfigDict, Field

from jobsite.core.access.models import Project
from jobsite.core.access.resources import load_project
from jobsite.core.documents import Part
from jobsite.core.faults import Invalid, NotFound, Refusal
from jobsite.core.web.api import ONLY_READS
from jobsite.core.web.bodies import parse_json
from jobsite.core.web.http import Request
from transformations.datasets.actions import branches_of, require_branch
from transformations.datasets.models import Transaction
from transformations.datasets.snapshots import view_after
from transformations.files.audited_reads import note_read
from transformations.sharing import files, tables

View = Callable[..., HttpResponseBase]
MOST_ITEMS = 1000
_CODES = {
    400: "INVALID_PARAMETER_VALUE",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    405: "METHOD_NOT_ALLOWED",
}
_NO_FEED = "Changes and streaming are not served. Read the table whole, or as of a version."


class Asked(Part):
    """Newer clients send more, and hints may be ignored."""

    model_config = ConfigDict(extra="ignore")

    maxResults: int = Field(MOST_ITEMS, ge=0)
    pageToken: str | None = None
    version: int | None = None
    timestamp: datetime | None = None
    startingTimestamp: datetime | None = None
    startingVersion: int | None = None
    limitHint: int | None = Field(None, ge=0)
    maxFiles: int | None = Field(None, gt=0)
    includeRefreshToken: bool | None = None
    refreshToken: str | None = None


def _error(status: int, message: str) -> HttpResponse:
    return JsonResponse({"errorCode": _CODES.get(status, "INTERNAL_ERROR"), "message": message}, status=status)


def _open(*methods: str) -> Callable[[View], View]:
    def wrap(view: View) -> View:
        @login_not_required
        @csrf_exempt
        @wraps(view)
        def answer(request: Request, **names: str) -> HttpResponseBase:
            if request.method not in methods:
                return _error(405, f"This address takes {' or '.join(methods)}.")
            try:
                return view(request, **names)
            except Refusal as refusal:
                said = " ".join(f"`{each.field}`: {each}" if each.field else str(each) for each in refusal.faults)
                return _error(400 if refusal.status in (409, 413, 422) else refusal.status, said)

        return answer

    return wrap


def _call(*methods: str) -> Callable[[View], View]:
    """For a token, and never a login. The view gets what was asked, and the names in lower case."""

    def wrap(view: View) -> View:
        @_open(*methods)
        @wraps(view)
        def answer(request: Request, **names: str) -> HttpResponseBase:
            if "Authorization" not in request.headers or not ONLY_READS(request):
                return _error(401, "A valid API token is required.")
            given = parse_json(request.body or b"{}") if request.method == "POST" else request.GET.dict()
            return view(request, Asked.checked(given), **{key: name.lower() for key, name in names.items()})

        return answer

    return wrap


def _sealed(request: Request, value: Any) -> str:
    """It is good for this address alone."""
    return signing.dumps(value, salt=request.path.lower())


def _unsealed(request: Request, token: str) -> Any:
    try:
        return signing.loads(token, salt=request.path.lower())
    except signing.BadSignature:
        raise Invalid("This token was not given out for this address.") from None


def _page(request: Request, asked: Asked, items: Iterable[tuple[str, dict[str, str]]]) -> HttpResponse:
    """It goes on from a name, so that what is added meanwhile makes it neither skip nor repeat."""
    start = _unsealed(request, asked.pageToken) if asked.pageToken else ""
    left, count = sorted(each for each in items if each[0] >= start), min(asked.maxResults, MOST_ITEMS)
    more = {"nextPageToken": _sealed(request, left[count][0])} if len(left) > count else {}
    return JsonResponse({"items": [item for _, item in left[:count]], **more})


def _share(project: Project) -> dict[str, str]:
    return {"name": project.name, "id": str(project.uuid)}


@_call("GET")
def list_shares(request: Request, asked: Asked) -> HttpResponse:
    return _page(request, asked, ((each.name, _share(each)) for each in Project.visible_to(request.user)))


@_call("GET")
def get_share(request: Request, asked: Asked, share: str) -> HttpResponse:
    return JsonResponse({"share": _share(load_project(request.user, share))})


@_call("GET")
def list_schemas(request: Request, asked: Asked, share: str) -> HttpResponse:
    names = branches_of(request.user, load_project(request.user, share))
    return _page(request, asked, ((name, {"name": name, "share": share}) for name in names))


@_call("GET")
def list_tables(request: Request, asked: Asked, share: str, schema: str = "") -> HttpResponse:
    project = load_project(request.user, share)
    if schema:
        require_branch(request.user, project, schema)
    branches = [schema] if schema else branches_of(request.user, project)
    return _page(request, asked, tables.described(request.user, project, branches))


@_call("GET", "HEAD")
def table_version(request: Request, asked: Asked, share: str, schema: str, table: str) -> HttpResponse:
    head = tables.head_of(request.user, share, schema, table)
    at = tables.first_since(head, asked.startingTimestamp) if asked.startingTimestamp else head
    return HttpResponse(headers={"Delta-Table-Version": str(at.position)})


@_call("GET")
def table_metadata(request: Request, asked: Asked, share: str, schema: str, table: str) -> HttpResponse:
    return _lines(_chosen(tables.head_of(request.user, share, schema, table), asked), schema, [])


@_call("POST")
def query_table(request: Request, asked: Asked, share: str, schema: str, table: str) -> HttpResponse:
    from transformations.sharing.delta_types import shared_schema

    at = _chosen(tables.head_of(request.user, share, schema, table), asked)
    dataset, start, listed = at.dataset, 0, None
    if token := asked.pageToken or asked.refreshToken:
        pinned, start, listed = _unsealed(request, token)
        if not (earlier := dataset.transactions.filter(pk=pinned).first()):
            raise NotFound("That version has been removed.", hint="Ask for the table again.")
        at = earlier
    parts = view_after(at).files
    digest = hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
    if start and listed != digest:
        raise Invalid("The table's files have been merged since the first page.", hint="Ask for the table again.")
    if asked.limitHint is not None:
        parts = parts[: 1 + sum(rows < asked.limitHint for rows in accumulate(part.rows for part in parts))]
    end = start + (asked.maxFiles or len(parts))
    found = files.whole_files(dataset, parts[start:end], shared_schema(at.arrow_schema))
    described = files.described(request, request.token_id, dataset, found)
    stamp = {"version": at.position, "timestamp": int(at.created_at.timestamp() * 1000)}
    actions = [{"file": file | stamp} for file in described]
    # Only if asked for, as older clients take every line for a file.
    if asked.maxFiles or asked.includeRefreshToken or token:
        tokens = {"refreshToken": _sealed(request, [at.pk, 0, digest])} if asked.includeRefreshToken else {}
        tokens |= {"nextPageToken": _sealed(request, [at.pk, end, digest])} if end < len(parts) else {}
        actions.append({"endStreamAction": tokens | {"minUrlExpirationTimestamp": described[0]["expirationTimestamp"]}})
    if not start:
        note_read(request.user, dataset, f"Transaction {at.position} on `{at.branch}`, by Delta Sharing")
    return _lines(at, schema, actions)


@_call("GET")
def table_changes(request: Request, asked: Asked, share: str, schema: str, table: str) -> HttpResponse:
    tables.head_of(request.user, share, schema, table)
    raise Invalid(_NO_FEED)


@_open("GET", "HEAD")
def file(request: Request, signed: str) -> HttpResponseBase:
    return files.serve(request, signed)


@_open("GET", "HEAD", "POST")
def unknown_call(request: Request) -> HttpResponse:
    raise NotFound("There is no such call. This is a Delta Sharing endpoint, for a client of that protocol.")


def _chosen(head: Transaction, asked: Asked) -> Transaction:
    if asked.startingVersion is not None:
        raise Invalid(_NO_FEED)
    if asked.version is not None and asked.timestamp:
        raise Invalid("Give `version` or `timestamp`, but not both.")
    return tables.as_of(head, asked.version, asked.timestamp)


def _lines(at: Transaction, branch: str, actions: list[dict[str, Any]]) -> HttpResponse:
    from transformations.sharing.delta_types import schema_text, shared_schema

    metadata = {
        "id": tables.table_id(at.dataset.uuid, branch),
        "name": at.dataset.name,
        "description": at.dataset.description,
        "format": {"provider": "parquet"},
        "schemaString": schema_text(shared_schema(at.arrow_schema)),
        "partitionColumns": [],
        "configuration": {},
        "version": at.position,
        "size": at.size,
    }
    lines = [{"protocol": {"minReaderVersion": 1}}, {"metaData": metadata}, *actions]
    text = "".join(f"{json.dumps(line)}\n" for line in lines)
    return HttpResponse(text, "application/x-ndjson; charset=utf-8", headers={"Delta-Table-Version": str(at.position)})
