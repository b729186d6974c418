"""The jobs, schedules and stream that run during the drill, and the clients that use the site meanwhile."""

import io
import itertools
import json
import random
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from datetime import datetime

import httpx
import pyarrow as pa
import pyarrow.parquet as pq

from tests.drill.flow import flow_jobs
from tests.drill.site import wait_until
from tests.running_site import WAIT_SECONDS

PROJECT = "/projects/drill"
ON_PURPOSE = 7
FILES = 3
EVENTS_PER_POST = 20

# Seconds between ticks, concurrency and catch-up.
TICKING = {
    "each-second": (1, "allow", "all"),
    "write-ledger": (5, "forbid", "all"),
    "write-latest": (6, "replace", "latest"),
    "doomed": (10, "forbid", "skip"),
    "paged": (4, "forbid", "latest"),
}
# Each job's cause, and how that has to end.
TRIGGERED = {
    "second-link": ("write-ledger", "succeeded"),
    "third-link": ("second-link", "succeeded"),
    "on-failure": ("doomed", "failed"),
}
# The datasets whose rows carry the mark of the attempt that wrote them: their jobs and modes.
MARKED = {
    "ledger": ("write-ledger", "append"),
    "orders": ("by-hand", "append"),
    "latest": ("write-latest", "snapshot"),
    "source": ("write-source", "snapshot"),
}
SCHEDULES = {
    "on-update": {"build": {"type": "single", "targets": ["copy"]}, "trigger": {"dataset_updated": "ledger"}},
    "on-time": {"build": {"type": "full", "targets": ["mirror"]}, "trigger": {"cron": "*/15 * * * * *"}},
    "pipeline": {"build": {"type": "single", "targets": ["totals"]}, "trigger": {"cron": "* * * * *"}},
}
DATASETS = [*MARKED, "copy", "mirror", "totals", "pages", "sales"]
SHOP_RUNS = 2

# Loading Arrow would cost more than all the rest of a run, so it fills its mark into ready-made files.
WRITER = """
import pathlib, random, subprocess, sys, time, uuid

def main(ctx):
    subprocess.Popen(["sleep", "3600"], start_new_session=True)
    mark = uuid.uuid4().hex
    print("mark", mark, flush=True)
    [folder] = ctx.outputs.values()
    for number, blank in enumerate({blanks!r}):
        pathlib.Path(folder, f"{{number}}.parquet").write_bytes(blank.replace(b"x" * 32, mark.encode()))
        time.sleep(random.uniform(0, {pause}))
    if random.random() < 0.15:
        sys.exit({code})
"""
COPIER = """
import shutil

def main(ctx):
    [source], [target] = ctx.inputs.values(), ctx.outputs.values()
    shutil.copytree(source, target, copy_function=shutil.copyfile, dirs_exist_ok=True)
"""
TOTALS = "select count(*) as files, count(distinct mark) as marks from ledger"


def _blank(part):
    file = io.BytesIO()
    pq.write_table(pa.table({"mark": ["x" * 32], "part": [part]}), file, compression="none", write_statistics=False)
    return file.getvalue()


def _jobs():
    def script(code, **more):
        return {"type": "script", "code": code, **more}

    def copier(source, target):
        return {"type": "python", "code": COPIER, "inputs": [source], "outputs": [target], "pure": True, "retries": 10}

    jobs = {"each-second": script("true"), "doomed": script(f"exit {ON_PURPOSE}", retries=1)}
    for dataset, (name, mode) in MARKED.items():
        pause = {"latest": 2.5, "orders": 1}.get(dataset, 0.15)
        code = WRITER.format(blanks=[_blank(part) for part in range(FILES)], pause=pause, code=ON_PURPOSE)
        jobs[name] = {"type": "python", "code": code, "outputs": [{"dataset": dataset, "mode": mode}], "retries": 1}
    jobs |= flow_jobs(_blank(0), ON_PURPOSE)
    for name, (cause, status) in TRIGGERED.items():
        result = "success" if status == "succeeded" else "failure"
        jobs[name] = script("true", trigger_by={result: [cause]}, active=True)
    for name, (seconds, concurrency, catch_up) in TICKING.items():
        jobs[name]["schedule"] = {"cron": f"*/{seconds} * * * * *", "concurrency": concurrency, "catch_up": catch_up}
    jobs["write-copy"] = copier({"dataset": "ledger", "incremental": True}, {"dataset": "copy", "mode": "append"})
    jobs["write-mirror"] = copier("source", "mirror")
    stages = [
        {"name": "ledger", "type": "read_dataset", "config": {"dataset": "ledger"}},
        {"name": "count", "type": "sql", "inputs": ["ledger"], "config": {"query": TOTALS}},
        {
            "name": "out",
            "type": "write_dataset",
            "inputs": ["count"],
            "config": {"dataset": "totals", "mode": "append"},
        },
    ]
    jobs["write-totals"] = {"type": "spark", "stages": stages, "retries": 3}
    return {name: job | {"retry_delay_seconds": 0.5} for name, job in jobs.items()}


class Api:
    """A client that tries either web server until one gives an answer."""

    def __init__(self, site):
        self._site = site
        self._client = httpx.Client(headers={"Authorization": f"Bearer {site.token()}"}, trust_env=False)
        self._turns = itertools.count()
        self.repeats = 0

    def call(self, method, path, *, accept=(), timeout=WAIT_SECONDS, **options):
        deadline = time.monotonic() + WAIT_SECONDS
        while time.monotonic() < deadline:
            if urls := self._site.urls():
                url = f"{urls[next(self._turns) % len(urls)]}/api/v1{path}"
                with suppress(httpx.TransportError):
                    reply = self._client.request(method, url, timeout=timeout, **options)
                    if reply.is_success or reply.status_code in accept:
                        return reply
                    assert reply.is_server_error, f"{method} {path}: {reply.status_code} {reply.text}"
            self.repeats += 1
            time.sleep(0.3)
        raise TimeoutError(f"{method} {path} got no answer within {WAIT_SECONDS} s.")

    def put(self, path, document):
        self.call("PUT", PROJECT + path, json=document)

    def post(self, path, **options):
        return self.call("POST", PROJECT + path, **options).json()

    def items(self, path, **filters):
        found = []
        while page := self.call(
            "GET", PROJECT + path, params={"limit": 10_000, "offset": len(found), **filters}
        ).json()["items"]:
            found += page
        return found


class Workload:
    def __init__(self, api, seed, alert_url, database):
        self._api, self._seed, self._alert_url, self._database = api, seed, alert_url, database
        self._stop = threading.Event()
        self._clients = []
        self.first_ticks = {}
        # What the site has acknowledged.
        self.events_posted, self.started, self.cancelled, self.decided = 0, {}, [], {}

    def start(self):
        api = self._api
        api.put("", {})
        api.put("/channels/ops", {"kind": "webhook", "url": self._alert_url, "default_on_failure": True})
        api.put("/connections/shop", {"kind": "postgresql", "settings": self._database, "max_runs": SHOP_RUNS})
        for name, job in _jobs().items():
            api.put(f"/jobs/{name}", job)
        for name in ("raw", "clean"):
            api.put(f"/logstores/{name}", {"shards": 2})
        destination = {"name": "all", "logstore": "clean", "result_sets": ["default"]}
        api.put("/transformations/stream", {"source": "raw", "rule": "* | project n", "destinations": [destination]})
        for name in TICKING:
            self.first_ticks[name] = datetime.fromisoformat(api.post(f"/jobs/{name}/activate")["next_tick"])
        wait_until(lambda: api.items("/datasets/ledger/rows"), "The pipeline's input was not written")
        for name, schedule in SCHEDULES.items():
            api.put(f"/schedules/{name}", schedule)
        self._clients = [_in_background(each) for each in (self._produce, self._start_and_cancel, self._decide)]

    def stop_clients(self):
        """Each first gets an answer to the call that it has begun."""
        self._stop.set()
        for client in self._clients:
            client.result()

    def stop_ticks(self):
        for name in TICKING:
            self._api.post(f"/jobs/{name}/deactivate")
        for name, schedule in SCHEDULES.items():
            if "cron" in schedule["trigger"]:
                self._api.post(f"/schedules/{name}/pause")

    def _produce(self):
        while not self._stop.wait(1):
            numbers = range(self.events_posted, self.events_posted + EVENTS_PER_POST)
            headers = {"Content-Type": "application/x-ndjson", "Idempotency-Key": f"from-{numbers[0]}"}
            lines = "".join(f"{json.dumps({'n': number})}\n" for number in numbers)
            # Impatient, so that a post is often repeated while a frozen server still holds it.
            self._api.post("/logstores/raw/events", content=lines, headers=headers, timeout=3)
            self.events_posted = numbers.stop

    def _start_and_cancel(self):
        chance = random.Random(self._seed)
        while not self._stop.wait(chance.uniform(2, 6)):
            key = f"order-{len(self.started)}"
            run = self.started[key] = self._api.post("/jobs/by-hand/runs", headers={"Idempotency-Key": key}, timeout=3)[
                "id"
            ]
            if len(self.started) % 2:
                time.sleep(chance.uniform(0, 1))
                if self._api.call("POST", f"/runs/{run}/cancel", accept=[409], timeout=3).is_success:
                    self.cancelled.append(run)

    def _decide(self):
        chance = random.Random(self._seed)
        while not self._stop.wait(2):
            for run in self._api.items("/jobs/deliver/runs", status="queued"):
                if "approval" in run["reason"] and run["id"] not in self.decided:
                    verb = "approve" if chance.random() < 0.8 else "reject"
                    reply = self._api.call("POST", f"/runs/{run['id']}/{verb}", accept=[409], timeout=3)
                    self.decided[run["id"]] = verb, reply.is_success


def _in_background(action):
    """A daemon, unlike an executor's thread, so that Ctrl-C need not wait for it."""
    future = Future()

    def run():
        try:
            future.set_result(action())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
