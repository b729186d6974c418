"""A project of its own on a real site, driven through the API."""

import uuid
from textwrap import dedent

import psutil
import pytest

# The start of a job's code.
WRITE_ROWS = """
import pyarrow as pa, pyarrow.parquet as pq
def write(ctx, output, rows):
    pq.write_table(pa.Table.from_pylist(rows), ctx.outputs[output] / "rows.parquet")
"""


class LiveProject:
    def __init__(self, site):
        self.site, self.name = site, f"project-{uuid.uuid4().hex[:8]}"
        self.path = f"/projects/{self.name}"
        self.call("PUT", "", {})

    def call(self, method, path, body=None):
        reply = self.site.api.request(method, self.path + path, json=body)
        assert reply.is_success, reply.text
        return reply.json() if reply.content else None

    def save(self, name, code=None, type="python", branch="main", **document):
        document |= {"code": dedent(code)} if code else {}
        return self.call("PUT", f"/jobs/{name}?branch={branch}", {"type": type, **document})

    def start(self, name, **document):
        return self.call("POST", f"/jobs/{name}/runs", document)["id"]

    def run(self, name, **document):
        return self.site.wait_for_run(self.start(name, **document))

    def succeed(self, name, **document):
        run = self.run(name, **document)
        assert run["status"] == "succeeded", f"{run['error']}\n{self.log(run['id'])}"
        return run

    def get(self, run_id):
        return self.site.api.get(f"/runs/{run_id}").raise_for_status().json()

    def runs(self, name):
        """Oldest first."""
        return self.call("GET", f"/jobs/{name}/runs?limit=1000")["items"][::-1]

    def log(self, run_id, **query):
        return self.site.api.get(f"/runs/{run_id}/log", params=query).raise_for_status().text

    def wait_for_log(self, run_id, text):
        return self.site.wait_for(lambda: text in (log := self.log(run_id)) and log)

    def cancel(self, run_id):
        return self.site.api.post(f"/runs/{run_id}/cancel").raise_for_status().json()

    def rows(self, dataset, branch="main"):
        return self.call("GET", f"/datasets/{dataset}/rows?limit=10000&branch={branch}")["items"]

    def alert_to(self, receiver):
        self.call("PUT", "/channels/ops", {"kind": "webhook", "url": receiver.url, "default_on_failure": True})

    def alerts(self):
        """How many have been raised, whether or not they have arrived yet."""
        return self.call("GET", "/channels/ops/deliveries")["count"]


def processes_marked(mark):
    """Live processes with that word in their command line."""
    found = psutil.process_iter(["cmdline", "status"])
    return [each for each in found if mark in (each.info["cmdline"] or []) and each.info["status"] != "zombie"]


@pytest.fixture
def live(site):
    return LiveProject(site)


@pytest.fixture
def mark():
    """A number of seconds to `sleep` that no other process sleeps, by which a test finds the ones that it started."""
    return f"600.{uuid.uuid4().int % 10**9}"
