"""Logging a browser in, and how many wrong passwords it may try.

A browser in which a user has logged in before has an allowance of its own, which strangers cannot use up.
"""

import ipaddress
from contextlib import suppress
from datetime import timedelta

from django.conf import settings
from django.contrib import auth
from django.core import signing
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme

from jobsite.core.access.models import User
from jobsite.core.accounts.throttles import Limit
from jobsite.core.audit.origins import client_address
from jobsite.core.faults import NotFound

KNOWN_BROWSER_COOKIE = "jobsite_known"
KNOWN_FOR = timedelta(days=365)
TRIES_PER_PERSON = 10
TRIES_PER_NETWORK = 100
TRIES_PER_USERNAME = 50
LINK_VALID_FOR = timedelta(minutes=15)
_LINK_SALT = "jobsite.login-link"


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


def issue_link(user: User) -> str:
    """The way in that needs neither a password nor the identity provider. Any login of the user voids it."""
    return settings.SITE_URL + reverse("login-link", args=[signing.dumps(_link_state(user), salt=_LINK_SALT)])


def load_link(token: str) -> User:
    with suppress(signing.BadSignature):
        state = signing.loads(token, salt=_LINK_SALT, max_age=LINK_VALID_FOR)
        if (user := User.objects.filter(pk=state[0], is_active=True).first()) and state == _link_state(user):
            return user
    raise NotFound("This link has expired or has been used.", hint="`jobsite login-link` prints a new one.")


def _link_state(user: User) -> list[int | float | None]:
    return [user.pk, user.generation, user.last_login.timestamp() if user.last_login else None]


def login_limits(request: HttpRequest, usernames: list[str]) -> list[Limit]:
    """For one password that is tried on all of those accounts."""
    return list(dict.fromkeys(limit for username in usernames for limit in _limits(request, username)))


def _limits(request: HttpRequest, username: str) -> list[Limit]:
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
