"""Where a change comes from. Actions need not pass it on, as it is kept for the length of the request."""

import ipaddress
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from jobsite.core.access.models import User
from jobsite.core.audit.models import Via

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


def client_address(request: HttpRequest) -> str:
    """Each proxy appends the address that called it to `X-Forwarded-For`. What stands before those is made up."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    try:
        address = ipaddress.ip_address(hops[-1 - settings.PROXIES].strip())
    except (IndexError, ValueError):
        return hops[-1]
    return str(getattr(address, "ipv4_mapped", None) or address)
