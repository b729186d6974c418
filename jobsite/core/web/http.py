"""A request as views get it, and their usual replies."""

from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, resolve_url
from django.urls import reverse
from django.utils.http import content_disposition_header
from django_htmx.http import HttpResponseClientRedirect
from django_htmx.middleware import HtmxDetails

from jobsite.core.access.models import Project, Resource, User
from jobsite.core.faults import Invalid

if TYPE_CHECKING:
    from django.shortcuts import SupportsGetAbsoluteUrl


class Request(HttpRequest):
    """A request as views and API calls get it: logged in."""

    user: User
    htmx: HtmxDetails
    # In API calls: the Logstore to which the token is limited.
    token_limit: Resource | None
    token_expiry: datetime | None
    token_id: int


def whole_number(text: str, name: str) -> int:
    if not text.isdecimal() or len(text) > 18:
        raise Invalid(f"`{name}` must be a whole number.", name)
    return int(text)


def number_in(request: Request, name: str) -> int | None:
    return whole_number(request.GET.get(name, ""), name) if name in request.GET else None


def done(request: Request, to: "SupportsGetAbsoluteUrl | str", message: str) -> HttpResponse:
    """Say what was done, on the page of that object or address."""
    messages.success(request, message)
    return HttpResponseClientRedirect(resolve_url(to)) if request.htmx else redirect(to)


def deleted(request: Request, project: str, listing: str, what: str) -> HttpResponse:
    """On that list of the project's. Someone whose only grant was on this thing no longer sees the project."""
    stays = Project.visible_to(request.user).filter(name=project).exists()
    return done(request, reverse(listing, args=[project]) if stays else "/", f"Deleted {what}.")


def download(chunks: Iterable[str] | Iterable[bytes], filename: str, content_type: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": str(content_disposition_header(True, filename))}
    return StreamingHttpResponse(chunks, content_type, headers=headers)
