"""No request to the API ends in a 500, however odd."""

import json
import socket
from urllib.parse import urlencode

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from ninja.openapi.schema import OpenAPISchema

from jobsite.core.launcher import Launcher
from jobsite.site.root_api import api
from tests.site.walking import calls, send

pytestmark = pytest.mark.django_db

# These reach out, or run what they are sent.
LEFT_OUT = {
    "POST P/channels/*/test",
    "POST P/connections/*/test",
    "POST P/pipelines/validate",
    "POST P/datasets/*/sql",
    "POST P/sql",
    "POST P/sql/download",
    "GET P/datasets/*/profile",
    "GET P/datasets/*/comparison",
}
EXAMPLES = 6
HUGE = 10**30
AWKWARD_TEXTS = ["", "x" * 3000, "\0", "\ud800"]
AWKWARD_TIMES = ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"]
AWKWARD_NUMBERS = [-1, 2**31, 2**63 - 1, HUGE]


@pytest.fixture(scope="module")
def document():
    return json.loads(json.dumps(api.get_openapi_schema(), default=str))


@pytest.fixture
def crashes_of(furnished, monkeypatch, settings):
    """Sends requests as a site admin. No name that they hold is looked up or called, and no process starts."""

    def forbidden(*arguments, **options):
        raise AssertionError("This call reaches outside the process; add it to LEFT_OUT.")

    monkeypatch.setattr(Launcher, "start", forbidden)
    monkeypatch.setattr(Launcher, "call", forbidden)
    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    monkeypatch.setattr(socket.socket, "connect", forbidden)
    settings.SMTP_URL = ""

    def crashes(route, requests):
        for url, body, headers in requests:
            # Saving a pipeline validates it, which calls the addresses in its stages.
            if '"spark"' not in (body or ""):
                reply = send(furnished.people["admin"].api, route.method, url, body, headers=headers)
                if reply.status >= 500:
                    yield f"{route.method} {url[:150]} {(body or '')[:150]} {str(headers)[:50]}: {reply.crash}"

    return crashes


def tried(document):
    return [
        (route, operation)
        for route in calls()
        if route.level and route.key not in LEFT_OUT
        if (operation := document["paths"].get(route.path, {}).get(route.method.lower()))
    ]


def generated(operation, url):
    found = []

    @settings(
        max_examples=EXAMPLES,
        derandomize=True,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(path_parameters=dict.fromkeys((part.name for part in operation.path_parameters), "x")))
    def collect(case):
        query = urlencode(case.query or {}, doseq=True, errors="surrogatepass")
        body = json.dumps(case.body) if isinstance(case.body, dict | list | str) else None
        found.append((f"{url}?{query}", body, {}))

    collect()
    return found


@pytest.mark.long
def test_requests_that_schemathesis_generates_cause_no_500(furnished, document, crashes_of):
    import schemathesis

    schema = schemathesis.openapi.from_dict(document)
    crashes = []
    for route, operation in tried(document):
        if "requestBody" in operation or any(part["in"] == "query" for part in operation["parameters"]):
            crashes += crashes_of(route, generated(schema[route.path][route.method], furnished.fill(route.path)))
    assert not crashes, "\n".join(crashes)


def awkward_values(schema, document, depth=2):
    """Values that fit the schema's type, and that Python or PostgreSQL may choke on."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for branch in schema.get("anyOf", []):
        yield from awkward_values(branch, document, depth)
    if schema.get("format") == "date-time":
        yield from AWKWARD_TIMES
    elif schema.get("format") == "date":
        yield from (time[:10] for time in AWKWARD_TIMES)
    elif schema.get("type") in ("integer", "number"):
        yield from [schema["maximum"]] if "maximum" in schema else AWKWARD_NUMBERS
    elif schema.get("type") == "string" and "enum" not in schema:
        yield from AWKWARD_TEXTS
    for key, part in schema.get("properties", {}).items() if depth else ():
        yield from ({key: value} for value in awkward_values(part, document, depth - 1))


def awkward_requests(site, route, operation, document):
    """A valid request, with one part of it changed."""
    url, body = site.request(route)
    for part in operation["parameters"]:
        for value in awkward_values(part["schema"], document):
            encoded = urlencode({part["name"]: value}, errors="surrogatepass")
            if part["in"] == "query" and part["name"] not in ("limit", "offset"):
                yield f"{url}{'&' if '?' in url else '?'}{encoded}", body, {}
            elif part["in"] == "header" and value != "\ud800":
                yield url, body, {part["name"]: value}
            elif part["in"] == "path" and part["name"] != "project" and value in (HUGE, "x" * 3000):
                yield site.request(route, **{part["name"]: value})[0], body, {}
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    valid = json.loads(body or "{}")
    for change in awkward_values(schema, document):
        yield url, json.dumps(merged(valid, change)), {}


def merged(valid, change):
    if not (isinstance(valid, dict) and isinstance(change, dict)):
        return change
    return valid | {key: merged(valid.get(key), value) for key, value in change.items()}


@pytest.mark.long
def test_huge_numbers_far_dates_and_unstorable_text_cause_no_500(furnished, document, crashes_of):
    crashes = []
    for route, operation in tried(document):
        crashes += crashes_of(route, awkward_requests(furnished, route, operation, document))
    assert not crashes, "\n".join(crashes)


def test_no_name_in_the_openapi_document_stands_for_two_schemas(monkeypatch):
    """The later one would replace the earlier without a word."""
    shapes, add = {}, OpenAPISchema.add_schema_definitions

    def note(self, definitions):
        for name, schema in definitions.items():
            shapes.setdefault(name, set()).add((*schema.get("properties", ()), *schema.get("enum", ())))
        add(self, definitions)

    monkeypatch.setattr(OpenAPISchema, "add_schema_definitions", note)
    api.get_openapi_schema()
    assert len(shapes) > 50
    assert {name: found for name, found in shapes.items() if len(found) > 1} == {}
