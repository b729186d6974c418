"""Posting JSON, for the kinds that do."""

import base64
import http.client
import re
import urllib.error
import urllib.request
from collections.abc import Collection, Mapping
from urllib.parse import SplitResult, unquote, urlsplit

from jobsite.core.alerts.kinds.base import SendError
from jobsite.core.alerts.models import Channel
from jobsite.core.faults import Invalid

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
    parts = urlsplit(url)
    headers = {"Content-Type": "application/json", "User-Agent": "Jobsite", **headers}
    if parts.username is not None:
        login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
        headers["Authorization"] = "Basic " + base64.b64encode(login.encode()).decode()
    target = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    # Unlike `urlopen`, this has no handler that follows redirects.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler(urllib.request.getproxies_environment()))
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.HTTPSHandler())
    try:
        with opener.open(urllib.request.Request(target, body, headers)) as reply:
            if not 200 <= reply.status < 300:
                raise status_error(reply.status, reply.headers.get("Retry-After", ""))
    except urllib.error.URLError as error:
        raise (error.reason if isinstance(error.reason, OSError) else error) from None


def status_error(status: int, retry_after: str = "") -> SendError:
    reason = f"The server answered {status} {http.client.responses.get(status, '')}".rstrip() + "."
    if 300 <= status < 400:
        reason += " Redirects are not followed: give the final URL."
    seconds = int(retry_after) if re.fullmatch(r"[0-9]{1,9}", retry_after) else 0
    return SendError(reason, permanent=status < 500 and status not in _PASSING_STATUSES, retry_after_seconds=seconds)
