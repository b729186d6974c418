"""The conventions of the REST API: who is calling, lists, and JSON in and out."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja.renderers import JSONRenderer
from ninja.responses import NinjaJSONEncoder
from ninja.security import HttpBearer
from ninja.utils import check_csrf
from pydantic import BaseModel, Field

from jobsite.core.access.models import ApiToken, Resource, User
from jobsite.core.faults import Forbidden
from jobsite.core.web.paging import part_of

M = TypeVar("M", bound=Model)
T = TypeVar("T")

MAX_LIMIT = 10_000


class TokenOrLogin(HttpBearer):
    """Scripts send a token; Jobsite's own pages call the API with their login and a CSRF token."""

    def __init__(self, takes_limited_tokens: bool = False, only_reads: bool = False) -> None:
        """A call that takes limited tokens has to check `request.token_limit`. Every GET counts as only reading."""
        super().__init__()
        self._takes_limited_tokens, self._only_reads = takes_limited_tokens, only_reads

    def __call__(self, request: HttpRequest) -> User | None:
        request.token_limit = request.token_expiry = None  # type: ignore[attr-defined]
        if self.header in request.headers:
            return super().__call__(request)
        if not isinstance(request.user, User):
            return None
        if check_csrf(request):
            raise Forbidden("The CSRF check failed.", hint="Reload the page, or send an API token.")
        return request.user

    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        if not (found := ApiToken.authenticate(token)):
            return None
        if found.limit and not self._takes_limited_tokens:
            raise limited_token_refusal(found.limit)
        if found.only_reads and not (self._only_reads or request.method == "GET"):
            raise Forbidden("This token may only read.", hint="Create another for changes.")
        request.token_id = found.pk  # type: ignore[attr-defined]
        request.user, request.token_limit = found.user, found.limit  # type: ignore[attr-defined]
        request.token_expiry, request.token_name = found.expires_at, found.name  # type: ignore[attr-defined]
        return found.user


# For a call that is no GET only because it needs a body.
ONLY_READS = TokenOrLogin(only_reads=True)


def limited_token_refusal(limit: Resource) -> Forbidden:
    return Forbidden(f"This token may only send events to the Logstore `{limit.reference_from(None)}`.")


class _Encoder(NinjaJSONEncoder):
    def default(self, value: Any) -> Any:
        if isinstance(value, datetime):
            return value.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")
        return super().default(value)


class Renderer(JSONRenderer):
    encoder_class = _Encoder


class Window(BaseModel):
    limit: int = Field(100, ge=0, le=MAX_LIMIT)
    offset: int = Field(0, ge=0, le=2**62)


class Listing(BaseModel, Generic[T]):
    count: int
    items: list[T]


def listing(rows: QuerySet[M], window: Window, describe: Callable[[M], Any]) -> dict[str, Any]:
    shown = part_of(rows, window.offset, window.offset + window.limit)
    return {"count": rows.count(), "items": [describe(row) for row in shown]}


class Identity(BaseModel):
    """What GET adds to every resource's document."""

    name: str
    rid: str
    created_at: datetime
    updated_at: datetime


def identity(resource: Resource) -> dict[str, Any]:
    return {key: getattr(resource, key) for key in Identity.model_fields}
