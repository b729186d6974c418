"""Files at HTTP URLs."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import urllib3

from jobsite.core.faults import Invalid
from transformations.connections.drivers import CONNECT_SECONDS, Unreachable
from transformations.connections.drivers.settings import HttpSettings
from transformations.connections.drivers.stores import Entry, RemoteStore

READ_SECONDS = 120


class WebServer(RemoteStore):
    """With no settings, it takes whole URLs and sends no secret."""

    def __init__(self, settings: HttpSettings | None = None) -> None:
        self.base_url = settings.base_url if settings else None
        self.secret_header = {settings.header_name: settings.header_value} if settings and settings.header_value else {}
        self.urls: dict[str, str] = {}

    def probe(self) -> str:
        assert self.base_url
        with self.answer(self.base_url) as response:
            status = f"{response.status} {response.reason}"
        if response.status in (401, 403) or response.status >= 500:
            raise Invalid(f"The server answered {status}.")
        return f"The server answered {status} at the base URL."

    def candidates(self, pattern: str) -> list[Entry]:
        is_whole = pattern.lower().startswith(("http://", "https://"))
        if is_whole and self.base_url:
            raise Invalid("With a connection, give only what follows its base URL.", "url")
        if not (is_whole or self.base_url):
            raise Invalid("Write it like `https://example.com/data.csv`, or choose an HTTP connection.", "url")
        url = pattern if is_whole else f"{self.base_url}/{pattern.lstrip('/')}"
        # A query may hold a secret, so only its digest tells two files apart.
        path, _, query = pattern.partition("?")
        name = f"{hashlib.sha256(query.encode()).hexdigest()[:8]}:" * bool(query) + unquote(path)
        self.urls[name] = url
        return [Entry(name, None)]

    @contextmanager
    def answer(self, url: str, headers: dict[str, str] | None = None) -> Iterator[Any]:
        """A redirect to another server does not take the secret header along."""
        retries = urllib3.Retry(
            connect=1,
            read=1,
            other=0,
            status=2,
            redirect=5,
            backoff_factor=0.5,
            status_forcelist=(429, 502, 503, 504),
            raise_on_status=False,
            respect_retry_after_header=False,
            remove_headers_on_redirect=["Authorization", *self.secret_header],
        )
        try:
            parts = urlsplit(url)
            proxy = None if proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
            with urllib3.ProxyManager(proxy) if proxy else urllib3.PoolManager() as pool:
                response = pool.request(
                    "GET",
                    url,
                    headers=self.secret_header | (headers or {}),
                    retries=retries,
                    timeout=urllib3.Timeout(connect=CONNECT_SECONDS / 2, read=READ_SECONDS),
                    preload_content=False,
                )
                with closing(response):
                    yield response
        except (urllib3.exceptions.HTTPError, ValueError) as error:
            cause = str(getattr(error, "reason", None) or error).rpartition("): ")[2]
            raise Unreachable(f"Could not fetch `{url.partition('?')[0]}`: {cause.rstrip('.')}.", "url") from None

    @contextmanager
    def opened(self, entry: Entry) -> Iterator[Any]:
        url = self.urls[entry.name]
        with self.answer(url) as response:
            if response.status != 200:
                raise Unreachable(f"`{url.partition('?')[0]}` answered {response.status} {response.reason}.", "url")
            response.auto_close = False
            content = io.BufferedReader(response)
            if content.peek().lstrip()[:14].lower().startswith((b"<!doctype html", b"<html")):
                raise Invalid("The URL gives a web page, not a file of data.", "url", hint="Does it need a login?")
            yield content

    def tail(self, entry: Entry, count: int) -> bytes | None:
        with self.answer(self.urls[entry.name], {"Range": f"bytes=-{count}"}) as response:
            return response.read() if response.status == 206 else None
