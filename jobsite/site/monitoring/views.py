from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from jobsite.core.faults import Forbidden
from jobsite.core.web.api import TokenOrLogin
from jobsite.core.web.http import Request
from jobsite.site.monitoring.state import read_state


def system_page(request: Request) -> HttpResponse:
    context = {"state": read_state(request.user)}
    return render(request, "site/monitoring/live.html" if request.htmx else "site/monitoring/page.html", context)


@login_not_required
@require_safe
@never_cache
def metrics(request: Request) -> HttpResponse:
    """A scraper gets a status and a line, never a login page."""
    try:
        if not (user := TokenOrLogin()(request)):
            text = "Send a site admin's API token as `Authorization: Bearer TOKEN`.\n"
            return HttpResponse(text, "text/plain", status=401, headers={"WWW-Authenticate": "Bearer"})
        state = read_state(user)
    except Forbidden as refusal:
        return HttpResponse(f"{refusal}\n", "text/plain", status=refusal.status)
    # Only a site that is scraped pays for the library.
    from jobsite.site.monitoring.metrics import CONTENT_TYPE, exposition

    return HttpResponse(exposition(state), CONTENT_TYPE)
