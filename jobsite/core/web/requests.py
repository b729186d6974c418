from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from jobsite.core.access.models import Resource, User


class Request(HttpRequest):
    """A request as views and API calls get it: logged in."""

    user: User
    htmx: HtmxDetails
    # In API calls: the Logstore to which the token is limited.
    token_limit: Resource | None
