"""Posting JSON, for the kinds that do."""

import http.client
import re
from collections.abc import Collection, Mapping
from urllib.parse import SplitResult, urlsplit

import urllib3

from jobsite.core.alerts.kinds.base import SendError
from jobsite.core.alerts.models import Channel
from jobsite.core.faults import Invalid
from jobsite.core.network import basic_login, pool_for, without_login

_PASSING_STATUSES = {408, 409, 423, 425, 429}


def split_url(url: str, schemes: Collection[str]) -> SplitResult:
    """Its errors do not repeat the URL."""
    try:
        parts = urlsplit(url)
        if parts.scheme in schemes and parts.hostname and parts.port != 0 and re.fullmatch(r"[!-~]+", url):
            return parts
    except ValueError:
        pass
    starts = " or ".join(f"`{scheme}://`" for scheme in schemes)
    hint = f"Start it with {starts} and a host, and percent-encode spaces and special characters."
    raise Invalid("This is not a valid URL.", "url", hint=hint)


def check_url(channel: Channel) -> None:
    split_url(channel.url, ["https", "http"])


def post_json(url: str, body: bytes, headers: Mapping[str, str] = {}) -> None:
    headers = {
        "Content-Type": "application/json",
        "User-Agent": "Jobsite",
        **headers,
        **basic_login(url, "Authorization"),
    }
    try:
        # Not its body, which could be endless.
        reply = pool_for(url).request(
            "POST", without_login(url), body=body, headers=headers, retries=False, preload_content=False
        )
    except urllib3.exceptions.HTTPError as error:
        raise _first_cause(error) from None
    if not 200 <= reply.status < 300:
        raise status_error(reply.status, reply.headers.get("Retry-After", ""))


def _first_cause(error: BaseException) -> BaseException:
    """The system's own error says more than what urllib3 wraps it in."""
    cause = error.__cause__ or error.__context__
    return error if isinstance(error, OSError) or cause is None else _first_cause(cause)


def status_error(status: int, retry_after: str = "") -> SendError:
    reason = f"The server answered {status} {http.client.responses.get(status, '')}".rstrip() + "."
    if 300 <= status < 400:
        reason += " Redirects are not followed: give the final URL."
    seconds = int(retry_after) if re.fullmatch(r"[0-9]{1,9}", retry_after) else 0
    return SendError(reason, permanent=status < 500 and status not in _PASSING_STATUSES, retry_after_seconds=seconds)
