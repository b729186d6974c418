"""Logging a browser in, and how many wrong passwords it may try.

A browser in which a user has logged in before has an allowance of its own, which strangers cannot use up.
"""

import ipaddress
from datetime import timedelta

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme

from jobsite.core.access.models import User
from jobsite.core.accounts.throttling import Limit
from jobsite.core.web.requests import client_address

KNOWN_BROWSER_COOKIE = "jobsite_known"
KNOWN_FOR = timedelta(days=365)
TRIES_PER_PERSON = 10
TRIES_PER_NETWORK = 100
TRIES_PER_USERNAME = 50


def log_in(request: HttpRequest, user: User, to: str) -> HttpResponse:
    auth.login(request, user)
    response = HttpResponseRedirect(to)
    response.set_signed_cookie(
        KNOWN_BROWSER_COOKIE,
        user.username,
        max_age=KNOWN_FOR,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def login_limits(request: HttpRequest, username: str) -> list[Limit]:
    if request.get_signed_cookie(KNOWN_BROWSER_COOKIE, None, max_age=KNOWN_FOR) == username:
        return [Limit("login from a known browser", username, TRIES_PER_PERSON)]
    network = network_of(request)
    return [
        Limit("login as a user from a network", f"{network} {username}", TRIES_PER_PERSON),
        Limit("login from a network", network, TRIES_PER_NETWORK),
        Limit("login as a user", username, TRIES_PER_USERNAME),
    ]


def network_of(request: HttpRequest) -> str:
    """With IPv6, one customer has a whole /64."""
    address = client_address(request)
    return str(ipaddress.ip_network((address, 64), strict=False)) if ":" in address else address


def next_page(request: HttpRequest) -> str:
    """Where the browser was going, if that is on this site."""
    wanted = request.POST.get("next") or request.GET.get("next", "")
    return wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "/"
