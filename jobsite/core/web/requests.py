from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from jobsite.core.access.models import User


class Request(HttpRequest):
    """A request as views and API calls get it: logged in."""

    user: User
    htmx: HtmxDetails
