"""The site's routes, and requests that leave nothing behind."""

import re
from contextlib import contextmanager
from dataclasses import dataclass

from django.db import connection, transaction
from django.urls import URLResolver, get_resolver

from jobsite.site.root_api import api
from tests.site import routes

# Noting that a token was used is the one thing that any request may write.
WRITE = re.compile(r'\s*(INSERT|DELETE|UPDATE(?! "access_apitoken" SET "last_used))', re.IGNORECASE)


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    # As the table lists it.
    key: str

    @property
    def is_call(self):
        return self.path.startswith("/api/")

    @property
    def level(self):
        return TABLE.get(f"{self.method}:{self.key}") or TABLE.get(self.key)

    @property
    def subject(self):
        """The word before the first parameter that is not the project."""
        found = re.search(r"([\w-]+)/{", self.path.replace("/projects/{project}", "").replace("/projects/{name}", ""))
        return found and found[1]


def read_table():
    table = {name: level for level, names in routes.PAGES.items() for name in names.split()}
    for level, calls in routes.CALLS.items():
        for methods, path in re.findall(r"(\S+) (\S+)", calls):
            table |= {f"{method} {path}": level for method in methods.split(",")}
    return table


def pages(patterns=None):
    for pattern in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(pattern, URLResolver):
            # Delta Sharing takes no login. tests/transformations/sharing tries its calls as each kind of caller.
            yield from () if pattern.namespace in ("admin", "api", "sharing") else pages(pattern.url_patterns)
        elif str(pattern.pattern) != "^api/":
            path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(pattern.pattern))
            yield from (Route(method, path, pattern.name or path) for method in ("GET", "POST"))


def calls():
    """From the routers, since a call can be left out of the OpenAPI document."""
    for _, router in api._routers:
        for path, view in router.path_operations.items():
            path = re.sub(r"{\w+:", "{", path)
            short = re.sub(r"{\w+}", "*", path.replace("/projects/{project}", "P"))
            for operation in view.operations:
                yield from (Route(method, f"/api/v1{path}", f"{method} {short}") for method in operation.methods)


TABLE = read_table()


def listed():
    return [route for route in (*pages(), *calls()) if route.level]


@contextmanager
def rolled_back():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


@dataclass
class Reply:
    status: int
    headers: dict
    text: str
    writes: list
    crash: str

    @property
    def outcome(self):
        return "login" if self.headers.get("Location", "").startswith(("/login", "/admin/login")) else self.status


class Writes(list):
    """The statements that changed something, and that the product did not take back."""

    def __init__(self):
        self.marks = {}

    def note(self, execute, sql, *arguments):
        if sql.startswith("SAVEPOINT"):
            self.marks[sql] = len(self)
        elif sql.startswith("ROLLBACK TO"):
            del self[self.marks[sql.removeprefix("ROLLBACK TO ")] :]
        elif WRITE.match(sql):
            self.append(sql[:60])
        return execute(sql, *arguments)


def send(client, method, url, body=None, **options):
    writes = Writes()
    cookies = {name: cookie.value for name, cookie in client.cookies.items()}
    kind = "application/x-www-form-urlencoded" if body is None else "application/json"
    with rolled_back(), connection.execute_wrapper(writes.note):
        response = client.generic(method, url, body or "", kind, **options)
        text = response.getvalue().decode(errors="replace")
    client.cookies = type(client.cookies)(cookies)
    return Reply(response.status_code, response.headers, text, writes, repr(response.exc_info and response.exc_info[1]))
