from typing import TYPE_CHECKING

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, resolve_url
from django_htmx.http import HttpResponseClientRedirect

from jobsite.core.web.requests import Request

if TYPE_CHECKING:
    from django.shortcuts import SupportsGetAbsoluteUrl


def done(request: Request, to: "SupportsGetAbsoluteUrl | str", message: str) -> HttpResponse:
    """Say what was done, on the page of that object or address."""
    messages.success(request, message)
    return HttpResponseClientRedirect(resolve_url(to)) if request.htmx else redirect(to)
