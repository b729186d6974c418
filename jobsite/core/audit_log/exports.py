"""Entries as the API and the downloads give them."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, Literal

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from pydantic import BaseModel, Field
from pydantic_core import to_json

from jobsite.core import spreadsheets
from jobsite.core.access.models import User
from jobsite.core.audit.models import Action, Entry, Kind, Via
from jobsite.core.audit_log.visibility import in_batches
from jobsite.core.web.http import download

Format = Literal["csv", "jsonl"]


class AuditEntry(BaseModel):
    id: int
    at: datetime
    user: str | None = Field(description="Null for a failed login, and for some commands.")
    via: Via
    token: str | None = Field(description="Its name. Like `address`, only for that user, owners and site admins.")
    address: str | None
    action: Action
    project: str | None
    kind: Kind
    object: str | None
    note: str
    before: dict[str, Any] | None = Field(description="Only the keys that changed.")
    after: dict[str, Any] | None


def describe(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.pk,
        "at": entry.at.astimezone(UTC),
        "user": entry.username or None,
        "via": entry.via,
        "token": entry.token or None,
        "address": entry.address or None,
        "action": entry.action,
        "project": entry.project or None,
        "kind": entry.kind,
        "object": entry.name or None,
        "note": entry.note,
        "before": entry.before,
        "after": entry.after,
    }


def export(user: User, entries: QuerySet[Entry], format: Format, with_bom: bool = False) -> StreamingHttpResponse:
    batches = in_batches(user, entries)
    if format == "csv":
        return download(_as_csv(batches, with_bom), "audit.csv", spreadsheets.CONTENT_TYPE)
    return download(_as_json_lines(batches), "audit.jsonl", "application/x-ndjson")


def _as_csv(batches: Iterable[Sequence[Entry]], with_bom: bool) -> Iterator[str]:
    yield spreadsheets.BOM * with_bom + spreadsheets.csv_lines([AuditEntry.model_fields])
    for batch in batches:
        yield spreadsheets.csv_lines(describe(entry).values() for entry in batch)


def _as_json_lines(batches: Iterable[Sequence[Entry]]) -> Iterator[bytes]:
    for batch in batches:
        yield b"".join(to_json(describe(entry)) + b"\n" for entry in batch)
