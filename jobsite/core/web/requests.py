import ipaddress
from datetime import datetime

from django.conf import settings
from django.http import HttpRequest
from django_htmx.middleware import HtmxDetails

from jobsite.core.access.models import Resource, User


class Request(HttpRequest):
    """A request as views and API calls get it: logged in."""

    user: User
    htmx: HtmxDetails
    # In API calls: the Logstore to which the token is limited.
    token_limit: Resource | None
    token_expiry: datetime | None


def client_address(request: HttpRequest) -> str:
    """Each proxy appends the address that called it to `X-Forwarded-For`. What stands before those is made up."""
    hops = [*request.headers.get("X-Forwarded-For", "").split(","), request.META.get("REMOTE_ADDR", "")]
    try:
        address = ipaddress.ip_address(hops[-1 - settings.PROXIES].strip())
    except (IndexError, ValueError):
        return hops[-1]
    return str(getattr(address, "ipv4_mapped", None) or address)
