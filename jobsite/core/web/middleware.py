import json
from collections.abc import Callable
from datetime import tzinfo
from typing import Any, cast

from django.contrib import messages
from django.contrib.auth import middleware as auth
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.utils import timezone
from django.utils.deprecation import MiddlewareMixin
from django.utils.http import url_has_allowed_host_and_scheme
from django_htmx.http import HttpResponseClientRefresh, trigger_client_event

from jobsite.core.cron import zone_named
from jobsite.core.database import OUTAGES
from jobsite.core.faults import Forbidden, Invalid, NotFound, Refusal, TooLarge
from jobsite.core.web.bodies import read_form
from jobsite.core.web.http import Request
from jobsite.core.web.outages import answer_outage


class LoginRequiredMiddleware(auth.LoginRequiredMiddleware):
    def process_view(self, request: HttpRequest, *view: Any) -> Any:
        # The API answers 401 by itself.
        return None if request.path.startswith("/api/") else super().process_view(request, *view)

    def handle_no_permission(self, request: Any, view_func: Any) -> HttpResponseRedirect:
        if request.htmx or not request.accepts("text/html"):
            # The page stays, with its work, and has the user log in elsewhere.
            return HttpResponse(status=401)  # type: ignore[return-value]
        return super().handle_no_permission(request, view_func)


def time_zone_middleware(respond: Callable[[Request], HttpResponse]) -> Callable[[Request], HttpResponse]:
    """Pages are in their user's time zone. The API is in UTC for everyone."""

    def in_zone(request: Request) -> HttpResponse:
        try:
            zone = None if request.path.startswith("/api/") else _zone_of(request.user)
        except OUTAGES as error:
            # This is a page's first query, and no `process_exception` sees what a middleware raises.
            return cast(HttpResponse, answer_outage(request, error))
        with timezone.override(zone):
            return respond(request)

    return in_zone


def _zone_of(user: object) -> tzinfo | None:
    """A zone can be withdrawn after a user has chosen it."""
    try:
        return zone_named(getattr(user, "time_zone", None) or "UTC")
    except Invalid:
        return None


def api_errors_middleware(respond: Callable[[Request], HttpResponse]) -> Callable[[Request], HttpResponse]:
    """The errors that Django itself answers have the API's shape too."""
    causes = {
        405: "This address does not take that method. See /api/v1/docs.",
        500: "Jobsite itself failed. The web server's log has the details.",
    }

    def shaped(request: Request) -> HttpResponse:
        response = respond(request)
        if response.status_code not in causes or not request.path.startswith("/api/"):
            return response
        response["Content-Type"] = "application/json"
        response.content = json.dumps({"errors": [{"message": causes[response.status_code]}]})
        return response

    return shaped


class RefusalMiddleware(MiddlewareMixin):
    """Shows what a view was refused: as an error page, or as a message on the page where the button was.

    It also delivers the messages of HTMX requests.
    """

    def process_request(self, request: Request) -> HttpResponse | None:
        # PostgreSQL cannot hold or compare a NUL.
        texts = (request.path, *request.headers.values())
        if any("\0" in str(text) for text in texts) or "%00" in request.META.get("QUERY_STRING", ""):
            return HttpResponseBadRequest("An address or a header cannot contain a NUL character.", "text/plain")
        if request.method == "POST" and not request.path.startswith("/api/"):
            try:
                read_form(request)
            except Refusal as refusal:
                return self.process_exception(request, refusal)
        return None

    def process_exception(self, request: Request, error: Exception) -> HttpResponse | None:
        if not isinstance(error, Refusal):
            return answer_outage(request, error)
        origin = request.headers.get("Referer", "")
        can_go_back = request.method == "POST" and url_has_allowed_host_and_scheme(origin, {request.get_host()})
        # A reload would lose what was typed into a form that is too large.
        if isinstance(error, NotFound | Forbidden | TooLarge) or not can_go_back:
            return render(request, "core/refused.html", {"refusal": error}, status=error.status)
        messages.error(request, str(error))
        return HttpResponseClientRefresh() if request.htmx else redirect(origin)

    def process_response(self, request: Request, response: HttpResponse) -> HttpResponse:
        """Messages go out with an HTMX response, unless a whole page follows. A poll takes none that wait for one."""
        if response.status_code == 405 and request.method == "GET" and not request.path.startswith("/api/"):
            # Logging in leads on to the address that was asked for, even if a button posted to it.
            response.content = render_to_string("405.html")
        waiting = messages.get_messages(request)
        page_follows = any(header in response for header in ("HX-Redirect", "HX-Refresh", "Location"))
        if request.htmx and getattr(waiting, "added_new", False) and not waiting.used and not page_follows:  # type: ignore[union-attr]
            toasts = [{"text": str(message), "level": message.level_tag} for message in waiting]
            trigger_client_event(response, "toasts", {"toasts": toasts})
        return response
