"""The requests that `pages` times. The reads are found by asking for each address and looking at what it offers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from html import unescape
from itertools import count
from typing import Any

import httpx

from tests.large_site.polls import elements_of, polls_in

SALES = "/api/v1/projects/sales"
# The first that fits an address says what it is.
KINDS = {
    "Exports": r"/(export|download)$",
    "Previews": r"^/projects/\w+/datasets/\w+$|/rows$|/events$",
    "Admin lists": r"^/admin/",
    "API reads": r"^/api/",
    "Pages": "",
}
MOST_CHOICES, DEEP_PAGE = 8, 300
SEARCHES = ["job-1", "user-1", "absent"]
_serial = count()


@dataclass(frozen=True)
class Ask:
    kind: str
    url: str
    method: str = "GET"
    # A `description` in it differs each time, so that each save changes something.
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return f"{self.method} {self.url}".removeprefix("GET ")

    def send(self, client: httpx.Client) -> httpx.Response | None:
        """None if it is not for this person, or takes no such method."""
        body = self.body | {"description": str(next(_serial))} if "description" in (self.body or ()) else self.body
        reply = client.request(self.method, self.url, json=body, headers=self.headers)
        assert reply.status_code < 400 or reply.status_code in (403, 404, 405), f"{self}: {reply} {reply.text[:300]}"
        return reply if reply.is_success else None


def reads(client: httpx.Client, addresses: dict[str, str]) -> Iterator[Ask]:
    schema = client.get("/api/v1/openapi.json").json()
    for url in dict.fromkeys(addresses.values()):
        kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, url))
        ask = Ask(kind, url)
        if kind == "Exports":
            yield ask
        elif reply := ask.send(client):
            yield ask
            if "html" in reply.headers.get("Content-Type", ""):
                yield from (Ask("Polls", poll.url, headers=poll.headers) for poll in polls_in(url, reply.text))
                yield from (Ask(kind, _with(url, query)) for query in page_queries(reply.text))
            elif reply.text.startswith('{"count"'):
                yield from (Ask(kind, _with(url, query)) for query in _list_queries(url, reply.json(), schema))


def _with(url: str, query: str) -> str:
    return str(httpx.URL(url).copy_merge_params(query))


def page_queries(text: str) -> Iterator[str]:
    """Each order of a page's list, a page far down, and what its filters offer."""
    for tag, given in elements_of(text):
        key, _, value = given.get("href", "").partition("?")[2].partition("=")
        if tag == "a" and "-by-" in given.get("id", ""):
            yield from (f"{key}={sign}{value.removeprefix('-')}" for sign in ("", "-"))
        elif tag == "a" and given.get("id", "").endswith("-next"):
            yield f"{key}={DEEP_PAGE}"
    if 'id="changelist"' in text:
        yield from ("q=job-1", "p=2") if "?p=2" in text else ("q=job-1",)
        # The last choice of each of the Django admin's filters.
        yield from map(unescape, re.findall(r'<a href="\?([^"]+)">[^<]*</a></li>\s*</ul>', text))
    for form in re.findall(r'<form class="list-filters".*?</form>', text, re.DOTALL):
        for name, options in re.findall(r'<select name="([\w-]+)"(.*?)</select>', form, re.DOTALL):
            yield from (f"{name}={choice}" for choice in re.findall(r'value="([^"]+)"', options)[:MOST_CHOICES])
        yield from (f"{name}={word}" for name in re.findall(r'"search" name="([\w-]+)"', form) for word in SEARCHES)
        for name in re.findall(r'"date" name="([\w-]+)"', form):
            yield f"{name}={datetime.now(UTC).date() - timedelta(days=180)}"


def _list_queries(url: str, listed: dict[str, Any], schema: dict[str, Any]) -> Iterator[str]:
    """The middle of a list, and the choices of each of its filters."""
    if listed["count"] > len(listed["items"]):
        yield f"offset={listed['count'] // 2}"
    path = next(
        path for path in schema["paths"] if re.fullmatch(re.sub(r"{\w+}", "[^/]+", path), url.partition("?")[0])
    )
    for parameter in schema["paths"][path]["get"]["parameters"]:
        if kind := re.search(r"#/components/schemas/(\w+)", str(parameter["schema"])):
            choices = schema["components"]["schemas"][kind[1]].get("enum", [])
            yield from (f"{parameter['name']}={choice}" for choice in choices[:MOST_CHOICES])


def writes() -> Iterator[Ask]:
    job = {"type": "python", "code": "pass", "inputs": ["dataset-2"], "outputs": ["dataset-3"], "description": ""}
    schedule = {"build": {"type": "full", "targets": ["dataset-4"]}, "description": ""}
    for method, path, body in (
        ("PUT", "/jobs/job-3", job),
        ("POST", "/jobs/job-3/runs", {}),
        ("POST", "/jobs/make-orders/deactivate", None),
        ("PUT", "/datasets/orders", {"description": ""}),
        ("PUT", "/schedules/schedule-0", schedule),
        ("POST", "/plan", {"build": schedule["build"]}),
        ("PUT", "/members/user-1", {"role": "viewer"}),
        ("POST", "/logstores/raw-events/events", [{"content": "a line"}]),
    ):
        yield Ask("Writes", SALES + path, method, body)
    for query in ("select * from dataset limit 100", "select customer, sum(amount) from dataset group by 1"):
        yield Ask(f"SQL `{query}`", f"{SALES}/datasets/orders/sql", "POST", {"query": query})
