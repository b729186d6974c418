"""Jobs that compute real rows, with the test playing the clock and the worker's loop.

An attempt is the product's own, from pinning its inputs to its commit. For speed, Python is called in here.
"""

from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from jobs.execution.sandbox import Sandbox
from jobs.execution.spark import Spark
from jobs.execution.tasks import hand_in, perform
from jobs.runs.models import Run
from jobs.runtime import harness
from jobsite.core.launcher import Exit
from jobsite.core.workers.site_launcher import launcher
from transformations.datasets.commits import commit_output, stage_output
from transformations.datasets.contents import row_objects
from transformations.datasets.snapshots import view_of

COLUMNS = pa.schema({"day": pa.string(), "amount": pa.int64()})
DAY_OF_RAW = "[row for row in read('raw') if row['day'] == str(ctx.logical_date)]"
SUM_OF_DAY = f"[(ctx.logical_date, sum(row['amount'] for row in {DAY_OF_RAW}))]"


def at(day, hour=0):
    return f"2024-03-{day:02}T{hour:02}:00:00Z"


def date_of(day):
    return f"2024-03-{day:02}"


def table_of(rows):
    return pa.Table.from_pylist([{"day": str(day), "amount": amount} for day, amount in rows], COLUMNS)


class Watch:
    last_exit = None

    def __init__(self, fails):
        self.fails = fails

    def raise_if_stopped(self):
        pass

    def launch(self, launch, cause_to_stop, start=None):
        if self.fails:
            return Exit(1)
        if launch.entry != "jobs.runtime.harness:run":
            return launcher().call(launch, 60)
        ctx = harness.context_of(launch.payload, {})
        names = {"ctx": ctx, "read": lambda name: pq.read_table(ctx.inputs[name]).to_pylist()}
        rows = eval(Path(launch.payload["file"]).read_text(), names)
        for folder in ctx.outputs.values() if rows is not None else ():
            pq.write_table(table_of(rows), folder / "rows.parquet")
        return Exit(0)


class Works:
    def __init__(self, shop, folder):
        self.shop, self.desk, self.folder = shop, shop.desk, folder
        self.begun = {}

    def call(self, method, path, body=None, status=200):
        is_global = path.startswith(("/runs/", "/backfills/", "/builds/"))
        reply = self.shop.api.call(method, path if is_global else self.shop.path + path, body)
        assert status in (None, reply.status_code) and reply.status_code < 500, reply.content
        return reply.json() if reply.content else None

    def refused(self, path, body=None, status=409, method="POST"):
        fault = self.call(method, path, body, status)["errors"][0]
        return f"{fault['message']} {fault.get('hint', '')}"

    def source(self, rows, name="raw"):
        pq.write_table(table_of(rows), self.folder / "rows.parquet")
        staged = stage_output(self.shop.dataset(name), self.folder)
        commit_output(staged, branch="main", mode="snapshot", partition_key="", started_at=datetime.now(UTC))

    def job(self, name, mode, code, *inputs, key=None, merge=None, **document):
        """Its code is an expression that gives the rows of the dataset of the same name."""
        outputs = [{"dataset": name, "mode": mode, "partition": key, **(merge or {})}]
        document = {"inputs": [*inputs], "outputs": outputs, "pure": True, "code": code} | document
        return self.desk.save(name, **document)

    def start(self, name, time=None, **body):
        return self.call("POST", f"/jobs/{name}/runs", {"logical_time": time, **body})["id"]

    def run(self, name, time=None, fails=False, **body):
        """With all that it sets off."""
        run = self.start(name, time, **body)
        self.settle(lambda each: fails and each.pk == run)
        return self.call("GET", f"/runs/{run}")

    def begin(self, run, fails=False):
        attempt = self.desk.claim(Run(pk=run) if isinstance(run, int) else run)
        sandbox = Sandbox(attempt, watch := Watch(fails))
        outcome = perform(sandbox, Spark(sandbox), watch)
        sandbox.workspace.remove()
        self.begun[attempt] = sandbox, watch
        return attempt, outcome

    def end(self, attempt, outcome):
        sandbox, watch = self.begun.pop(attempt)
        hand_in(sandbox, watch, outcome)
        sandbox.workspace.remove()

    def settle(self, fails=lambda run: False):
        """Returns each run's job and period."""
        ran = []
        for _ in range(200):
            self.shop.clock()
            self.shop.clock()
            if not (runs := self.shop.queued()):
                return ran
            for run in runs:
                self.end(*self.begin(run, fails(run)))
                ran.append((run.job.name, run.period.key))
        raise AssertionError(f"It never ends: {ran}")

    def build(self, *targets, type="full", fails=lambda run: False, options=None, **body):
        """Returns the build, with what it ran under `ran`."""
        build = self.call("POST", "/builds", {"build": {"type": type, "targets": targets, **(options or {})}, **body})
        ran = self.settle(fails)
        return self.call("GET", f"/builds/{build['id']}") | {"ran": ran}

    def backfill(self, name, first, last, fails=lambda run: False, **body):
        started = self.call("POST", f"/jobs/{name}/backfills", {"start": date_of(first), "end": date_of(last), **body})
        ran = self.settle(fails)
        return started | self.call("GET", f"/backfills/{started['id']}") | {"ran": ran}

    def rows(self, name, branch="main"):
        view = view_of(self.shop.dataset(name), branch)
        return sorted((row["day"], row["amount"]) for row in row_objects(view, 0, 100_000))

    def states(self, name, branch="main"):
        found = self.call("GET", f"/datasets/{name}/partitions?limit=1000&branch={branch}")["items"]
        return {each["key"]: each["state"] for each in found}

    def freshness(self, name):
        found = {each["name"]: each["freshness"] for each in self.call("GET", "/lineage")["nodes"]}
        return found[name]

    def failing(self):
        return [run["job"] for run in self.call("GET", "/overview")["failing"]["items"]]
