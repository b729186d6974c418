from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.views.decorators.cache import never_cache

from jobsite.core.database import OUTAGES
from jobsite.core.workers.models import Worker


@login_not_required
@never_cache
def health(request: HttpRequest) -> HttpResponse:
    """200 once work can run."""
    try:
        trouble = None if Worker.objects.live().exists() else "No worker is running."
    except OUTAGES:
        trouble = "The database does not answer."
    response = HttpResponse(f"{trouble or 'ok'}\n", "text/plain", status=503 if trouble else 200)
    # Django would log every probe of a site that is still starting as an error.
    response._has_been_logged = True  # type: ignore[attr-defined]
    return response
