"""Files at HTTP URLs."""

import hashlib
import io
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

import urllib3

from jobsite.core.faults import Invalid
from jobsite.core.network import basic_login, pool_for, without_login
from transformations.connections.drivers import CONNECT_SECONDS, Unreachable
from transformations.connections.drivers.settings import HttpSettings
from transformations.connections.drivers.stores import Entry, RemoteStore

READ_SECONDS = 120
MOST_REDIRECTS = 5
MOST_RETRIES = 5
BUSY = (429, 502, 503, 504)
# How long a busy server is waited for in all: by a download, and while someone waits for a test or a check.
PATIENT_SECONDS, HASTY_SECONDS = 600, 2
# Arrow's names for them. Unlike urllib3, it notices a stream that is cut off.
CODINGS = {"gzip": "gzip", "x-gzip": "gzip", "deflate": "gzip", "br": "brotli", "zstd": "zstd"}
_RETRY = urllib3.Retry(connect=1, read=1, other=0, redirect=False, respect_retry_after_header=False)


class WebServer(RemoteStore):
    """With no settings, it takes whole URLs, and sends no secret but a login that is in one."""

    def __init__(self, settings: HttpSettings | None = None) -> None:
        self.base_url = settings.base_url if settings else None
        self.secret_header = {settings.header_name: settings.header_value} if settings and settings.header_value else {}
        self.urls: dict[str, str] = {}
        self.patience = HASTY_SECONDS

    def probe(self) -> str:
        assert self.base_url
        with self.answer(self.base_url) as response:
            status = f"{response.status} {response.reason}"
        if response.status in (401, 403, 407) or response.status >= 500:
            raise Invalid(f"The server answered {status}.")
        return f"The server answered {status} at the base URL."

    def candidates(self, pattern: str) -> list[Entry]:
        is_whole = pattern.lower().startswith(("http://", "https://"))
        if is_whole and self.base_url:
            raise Invalid("With a connection, give only what follows its base URL.", "url")
        if not (is_whole or self.base_url):
            raise Invalid("Write it like `https://example.com/data.csv`, or choose an HTTP connection.", "url")
        url = pattern if is_whole else f"{self.base_url}/{pattern.lstrip('/')}"
        try:
            urllib3.util.parse_url(url)
        except ValueError:
            # Not repeated, as there is no telling which part of it is a password.
            hint = "In a password, write `/` as `%2F`, `?` as `%3F` and `#` as `%23`."
            raise Invalid("The URL's host or port is not valid.", "url", hint=hint) from None
        # A query may hold a secret, so only its digest tells two files apart.
        path, _, query = without_login(pattern).partition("?")
        name = f"{hashlib.sha256(query.encode()).hexdigest()[:8]}:" * bool(query) + unquote(path)
        self.urls[name] = url
        return [Entry(name, None)]

    def fetch(self, entry: Entry, scratch: Path) -> Path:
        self.patience = PATIENT_SECONDS
        return super().fetch(entry, scratch)

    @contextmanager
    def answer(self, url: str, headers: dict[str, str] | None = None) -> Iterator[Any]:
        """After any redirects, and after waiting for a busy server."""
        try:
            with ExitStack() as stack:
                waits: list[float] = []
                while True:
                    response = self._follow(url, headers or {}, stack)
                    if (wait := self._wait_after(response, waits, url)) is None:
                        break
                    stack.close()
                    print(f"`{shown(url)}` answered {response.status}. Trying again in {wait:.0f} s.", flush=True)
                    time.sleep(wait)
                    waits.append(wait)
                yield response
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            cause = str(getattr(error, "reason", None) or error).rpartition("): ")[2]
            raise Unreachable(f"Could not fetch `{shown(url)}`: {cause.rstrip('.')}.", "url") from None

    def _follow(self, url: str, headers: dict[str, str], stack: ExitStack) -> Any:
        """A redirect to another server does not take the secret header or the login along."""
        secret = self.secret_header | basic_login(url, "Authorization")
        for _ in range(MOST_REDIRECTS + 1):
            url = without_login(url)
            response = stack.enter_context(pool_for(url)).request(
                "GET",
                url,
                headers=secret | headers,
                retries=_RETRY,
                redirect=False,
                timeout=urllib3.Timeout(connect=CONNECT_SECONDS / 2, read=READ_SECONDS),
                preload_content=False,
                decode_content=False,
            )
            stack.enter_context(closing(response))
            if not (location := response.get_redirect_location()):
                return response
            url, before = urljoin(url, location), url
            secret = secret if _origin(url) == _origin(before) else {}
        raise ValueError("too many redirects")

    def _wait_after(self, response: Any, waits: list[float], url: str) -> float | None:
        """None if this answer is the last."""
        if response.status not in BUSY:
            return None
        try:
            asked = _RETRY.get_retry_after(response)
        except urllib3.exceptions.InvalidHeader:
            asked = None
        if asked is None:
            return len(waits) if len(waits) < 2 else None
        if sum(waits) + asked > self.patience:
            message = (
                f"`{shown(url)}` answered {response.status} {response.reason}, and asks for {asked:,.0f} s of rest."
            )
            raise Unreachable(message, "url", hint="Try again then.")
        return asked if len(waits) < MOST_RETRIES else None

    @contextmanager
    def opened(self, entry: Entry) -> Iterator[Any]:
        url = self.urls[entry.name]
        with self.answer(url) as response:
            if response.status != 200:
                raise Unreachable(f"`{shown(url)}` answered {response.status} {response.reason}.", "url")
            response.auto_close = False
            content = io.BufferedReader(response)
            for coding in _codings(response):
                content = io.BufferedReader(_Unpacked(content, coding))
            if content.peek().lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
                raise Invalid("The URL gives a web page, not a file of data.", "url", hint="Does it need a login?")
            yield content

    def tail(self, entry: Entry, count: int) -> bytes | None:
        with self.answer(self.urls[entry.name], {"Range": f"bytes=-{count}"}) as response:
            return response.read() if response.status == 206 and not _codings(response) else None


class _Unpacked(io.RawIOBase):
    def __init__(self, packed: io.BufferedReader, coding: str) -> None:
        import pyarrow as pa

        if not packed.peek():
            raise ValueError("the compressed answer is cut off")
        self.stream = pa.CompressedInputStream(packed, coding)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self.stream.readinto(buffer)
        except OSError:
            raise ValueError("the compressed answer is cut off or damaged") from None


def shown(url: str) -> str:
    """Without the parts that may hold a secret."""
    return without_login(url).partition("?")[0]


def _codings(response: Any) -> list[str]:
    """In the order in which to undo them."""
    names = re.findall(r"[\w-]+", response.headers.get("Content-Encoding", "").lower())
    return [CODINGS[name] for name in reversed(names) if name in CODINGS]


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
