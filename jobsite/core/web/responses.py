from collections.abc import Iterable
from typing import TYPE_CHECKING

from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect, resolve_url
from django.utils.http import content_disposition_header
from django_htmx.http import HttpResponseClientRedirect

from jobsite.core.web.requests import Request

if TYPE_CHECKING:
    from django.shortcuts import SupportsGetAbsoluteUrl


def done(request: Request, to: "SupportsGetAbsoluteUrl | str", message: str) -> HttpResponse:
    """Say what was done, on the page of that object or address."""
    messages.success(request, message)
    return HttpResponseClientRedirect(resolve_url(to)) if request.htmx else redirect(to)


def download(chunks: Iterable[str] | Iterable[bytes], filename: str, content_type: str) -> StreamingHttpResponse:
    headers = {"Content-Disposition": str(content_disposition_header(True, filename))}
    return StreamingHttpResponse(chunks, content_type, headers=headers)
