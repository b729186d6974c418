"""Calls to the site that JOBSITE_URL and JOBSITE_TOKEN name."""

import json
import os
import re
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException, HTTPResponse
from typing import Any
from urllib.parse import quote, urlencode

from jobsite.site.client import CommandFailed

TIMEOUT_SECONDS = 60
_ADDRESS = r"https?://(\[[0-9a-fA-F:]+\]|[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?)(:\d{1,5})?(/[\w./~%-]*)?"


class Outage(CommandFailed):
    """It may pass, and the call may or may not have taken effect."""


class Refused(CommandFailed):
    def __init__(self, errors: list[dict[str, str]]) -> None:
        super().__init__(" ".join(map(in_words, errors)))
        self.errors = errors


def in_words(error: Mapping[str, str]) -> str:
    stage = error.get("stage") and f"stage `{error['stage']}`"
    place = ", ".join(filter(None, [stage, error.get("field")]))
    return " ".join(filter(None, [place and f"{place}:", error["message"], error.get("hint")]))


def project_path(project: str) -> str:
    return f"/projects/{quote(project, safe='', errors='replace')}"


class Site:
    def __init__(self) -> None:
        self.url = os.environ.get("JOBSITE_URL", "").strip().rstrip("/")
        self._token = os.environ.get("JOBSITE_TOKEN", "").strip()
        if not re.fullmatch(_ADDRESS, self.url, re.ASCII):
            problem = "is not a web address" if self.url else "is not set"
            raise CommandFailed(f"JOBSITE_URL {problem}. Give the site's, such as `http://127.0.0.1:8000`.")
        if not re.fullmatch(r"[!-~]+", self._token):
            problem = "is not a token" if self._token else "is not set"
            raise CommandFailed(f"JOBSITE_TOKEN {problem}. Create one at {self.url}, under API Tokens.")
        # Unlike `urlopen`, this follows no redirect, so the token goes nowhere else.
        self._opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.ProxyHandler, urllib.request.HTTPHandler, urllib.request.HTTPSHandler):
            self._opener.add_handler(handler())

    def json(self, path: str, **options: Any) -> Any:
        with self.open(path, "application/json", **options) as reply:
            return json.loads(reply.read())

    @contextmanager
    def open(
        self,
        path: str,
        expected_type: str,
        *,
        query: Mapping[str, Any] = {},
        body: Any = None,
        headers: Mapping[str, str] = {},
        timeout: float | None = TIMEOUT_SECONDS,
    ) -> Iterator[HTTPResponse]:
        """A POST if there is a body, and else a GET."""
        request = urllib.request.Request(
            f"{self.url}/api/v1{path}?{urlencode(query, errors='replace')}".removesuffix("?"),
            None if body is None else json.dumps(body).encode(),
            {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json", **headers},
        )
        try:
            with self._opener.open(request, timeout=timeout) as reply:
                if reply.status != 200 or reply.headers.get_content_type() != expected_type:
                    raise self._failure(reply)
                yield reply
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Outage(
                f"No answer from {self.url} (JOBSITE_URL): {getattr(cause, 'strerror', 0) or cause}."
            ) from None

    def _failure(self, reply: HTTPResponse) -> CommandFailed:
        if 300 <= reply.status < 400:
            target = reply.headers.get("Location", "").partition("/api/v1")[0]
            return CommandFailed(f"{self.url} redirects to {target!r}. Set JOBSITE_URL to the site's own address.")
        if reply.status >= 500 or reply.status == 429:
            return Outage(f"{self.url} answered {reply.status} {reply.reason}.")
        if reply.status == 401:
            return CommandFailed(f"{self.url} does not accept JOBSITE_TOKEN. It is wrong, has expired or was revoked.")
        try:
            return Refused(json.loads(reply.read())["errors"])
        except (ValueError, LookupError, TypeError):
            return CommandFailed(f"{self.url} answered {reply.status}, but not as Jobsite does. Check JOBSITE_URL.")
