"""The answer to a request that met passing trouble, such as a full disk or an absent database. It needs neither."""

import logging

from django.http import HttpRequest, HttpResponse, JsonResponse, UnreadablePostError
from django.template.loader import render_to_string

from jobsite.core import disk
from jobsite.core.database import OUTAGES
from jobsite.core.faults import Refusal, Unavailable
from jobsite.core.launcher import LaunchError
from jobsite.core.web.bodies import broke_off

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2


def answer_outage(request: HttpRequest, error: Exception) -> HttpResponse | None:
    """None for any other error."""
    if not (refusal := disk.refusal_for(error) or _passing_trouble(error)):
        return None
    logger.warning("`%s` could not be answered: %s", request.path, " ".join(str(error).split()))
    return answer_later(request, refusal)


def answer_later(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    response: HttpResponse
    if request.path.startswith("/api/"):
        response = JsonResponse({"errors": [fault.as_dict() for fault in refusal.faults]}, status=refusal.status)
    else:
        response = HttpResponse(render_to_string("core/refused.html", {"refusal": refusal}), status=refusal.status)
    response["Retry-After"] = str(RETRY_SECONDS)
    # Or Django would log it a second time.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response


def _passing_trouble(error: Exception) -> Refusal | None:
    if isinstance(error, LaunchError):
        return Unavailable("The server could not start a process for this.", hint="Try again in a moment.")
    if isinstance(error, UnreadablePostError):
        return broke_off()
    if not isinstance(error, OUTAGES):
        return None
    # A database that cannot write its log ends without a word to its clients.
    if (space := disk.tightest()).is_full:
        return disk.refusal(space)
    return Unavailable("The database does not answer.", hint="Try again in a moment.")
