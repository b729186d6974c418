"""Where a change comes from. Actions need not pass it on, as it is kept for the length of the request."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.http import HttpRequest, HttpResponse

from jobsite.core.access.models import User
from jobsite.core.audit.models import Via
from jobsite.core.web.requests import client_address

_source: ContextVar[HttpRequest | Via] = ContextVar("source", default=Via.COMMAND)


@contextmanager
def coming_from(source: HttpRequest | Via) -> Iterator[None]:
    earlier = _source.set(source)
    try:
        yield
    finally:
        _source.reset(earlier)


def origin_middleware(respond: Callable[[HttpRequest], HttpResponse]) -> Callable[[HttpRequest], HttpResponse]:
    def with_origin(request: HttpRequest) -> HttpResponse:
        with coming_from(request):
            return respond(request)

    return with_origin


def caller() -> User | None:
    """Who sent the request, for actions that are not told."""
    user = getattr(_source.get(), "user", None)
    return user if isinstance(user, User) else None


def origin() -> dict[str, str]:
    """As an entry's fields."""
    source = _source.get()
    if isinstance(source, Via):
        return {"via": source}
    token = getattr(source, "token_name", "")
    via = Via.TOKEN if token else Via.ADMIN if source.path.startswith("/admin/") else Via.BROWSER
    return {"via": via, "token": token, "address": client_address(source)}
