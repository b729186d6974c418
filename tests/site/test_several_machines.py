"""Two web servers, two clocks and two workers, each in a home of its own, on one database and one data folder."""

import json
import re
import socket
import time
from datetime import datetime, timedelta
from itertools import pairwise

import httpx
import psutil
import pytest

from jobsite.core.home import Home
from jobsite.site.startup.postgres import Postgres
from tests.jobs_on_site import LiveProject, processes_marked
from tests.receivers import WebhookReceiver
from tests.running_site import WAIT_SECONDS, Site
from tests.transformations.streams.support import document

pytestmark = [pytest.mark.long, pytest.mark.slowest]

PARTS = {
    "web-1": ["web", "--port", "0"],
    "web-2": ["web", "--port", "0"],
    "clock-1": ["clock"],
    "clock-2": ["clock"],
    "worker-1": ["worker", "--slots", "2"],
}
# It goes on until the test lets it.
HELD = """
    import socket

    def main(ctx):
        with socket.create_connection(("127.0.0.1", ctx.params["port"])) as gate:
            gate.recv(1)
"""


class Machines(Site):
    """All start at once, on an empty database. `url` and `api` are the first web server's."""

    def start(self):
        home = Home(self.folder / "database")
        home.path.mkdir()
        self.database = Postgres(home, {"fsync": "off", "max_connections": 200})
        self.database.start()
        self.database.wait_until_ready()
        del self.env["JOBSITE_DRAIN_SECONDS"]
        self.env |= {
            "DATABASE_URL": home.database_url(),
            "JOBSITE_DATA": str(self.folder / "data"),
            "JOBSITE_SECRET_KEY": "the same everywhere",
            "JOBSITE_LOG_FORMAT": "json",
            "JOBSITE_LOG_LEVEL": "INFO",
        }
        self.parts = {name: self.start_on(name, *arguments) for name, arguments in PARTS.items()}

        def announced():
            assert all(part.poll() is None for part in self.parts.values()), self.output
            return len(found := re.findall(r"running at (\S+)", self.output)) == 2 and found

        self.urls = self.wait_for(announced)
        self.port = httpx.URL(self.urls[0]).port
        self.parts["worker-2"] = self.start_worker("second")
        self.wait_for(lambda: len((state := self.state())["workers"]) == len(state["clocks"]) == 2)

    def stop(self):
        try:
            super().stop()
        finally:
            self.database.stop()

    def start_on(self, machine, *arguments):
        return self.start_part(*arguments, env={"JOBSITE_HOME": str(self.folder / machine)})

    def start_worker(self, pool):
        self.api.put(f"/node-pools/{pool}", json={"all_projects": True}).raise_for_status()
        return self.start_on(f"worker-of-{pool}", "worker", "--pool", pool, "--slots", "2")

    def state(self):
        return self.api.get("/system").raise_for_status().json()

    def state_of(self, worker):
        return next((each for each in self.state()["workers"] if each["pid"] == worker.pid), None)

    def slots_of(self, worker):
        return [pid for name, pid in self.processes(worker).items() if "slot" in name]

    def on_other_web(self, method, path, **options):
        return self.api.request(method, f"{self.urls[1]}/api/v1{path}", **options).raise_for_status()

    def log_lines(self):
        return [json.loads(line) for line in self.output.splitlines(keepends=True) if re.fullmatch("{.*}\n", line)]


@pytest.fixture(scope="module")
def monitor():
    with WebhookReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def machines(monitor):
    with Machines(env={"JOBSITE_HEARTBEAT_URL": f"{monitor.url}/the-key"}) as site:
        yield site


@pytest.fixture
def live(machines):
    return LiveProject(machines)


@pytest.fixture
def gate():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(WAIT_SECONDS)
        yield listener


def start_held_run(live, gate, pool):
    worker = live.site.start_worker(pool)
    live.save("held", HELD, node_pool=pool, params={"port": gate.getsockname()[1]})
    return worker, live.start("held"), gate.accept()[0]


def test_a_login_on_one_web_server_holds_on_the_other(machines):
    first, second = machines.urls
    with httpx.Client(trust_env=False, timeout=WAIT_SECONDS) as browser:
        browser.get(f"{first}/login")
        form = {"username": "admin", "password": machines.admin_password}
        browser.post(f"{second}/login", data=form | {"csrfmiddlewaretoken": browser.cookies["jobsite_csrf"]})
        assert [browser.get(f"{url}/system").status_code for url in machines.urls] == [200, 200]
    assert machines.on_other_web("GET", "/me").json()["name"] == "admin"


def test_a_run_is_followed_and_cancelled_through_another_web_server(machines, live, mark):
    live.save("long", f"echo under way; sleep {mark}", "script", node_pool="second")
    run = live.start("long")
    machines.wait_for(lambda: "under way" in machines.on_other_web("GET", f"/runs/{run}/log").text)
    assert machines.state_of(machines.parts["worker-2"])["slots_busy"] == 1
    machines.on_other_web("POST", f"/runs/{run}/cancel")
    assert machines.wait_for_run(run)["status"] == "cancelled"
    assert not processes_marked(mark)


def test_data_and_secrets_pass_from_one_machine_to_another(machines, live):
    write = """
        import pyarrow, pyarrow.parquet

        def main(ctx):
            table = pyarrow.table({"length": [len(ctx.secrets["WORD"])]})
            pyarrow.parquet.write_table(table, ctx.outputs["made"] / "part.parquet")
    """
    machines.on_other_web("PUT", f"{live.path}/secrets/WORD", json={"value": "seven77"})
    live.save("write", write, outputs=["made"], secrets=["WORD"])
    live.succeed("write")
    copy = 'cp "$JOBSITE_INPUT_MADE"/*.parquet "$JOBSITE_OUTPUT_COPIED"'
    live.save("copy", copy, "script", inputs=["made"], outputs=["copied"], node_pool="second")
    live.succeed("copy")
    assert machines.on_other_web("GET", f"{live.path}/datasets/copied/rows").json()["items"] == [{"length": 7}]


def test_events_pass_once_through_streams_on_both_workers(machines, live):
    for name in ("raw", "between", "out"):
        live.call("PUT", f"/logstores/{name}", {})
    live.call("PUT", "/transformations/first", document(to="between"))
    live.call("PUT", "/transformations/second", document(source="between", node_pool="second"))
    # Large enough to be files.
    events = [{"id": number, "filler": "x" * 300} for number in range(2000)]
    live.call("POST", "/logstores/raw/events", events[:1000])
    machines.on_other_web("POST", f"{live.path}/logstores/raw/events", json=events[1000:])
    machines.wait_for(lambda: live.call("GET", "/logstores/out")["event_count"] >= 2000)
    arrived = machines.on_other_web("GET", f"{live.path}/logstores/out/events?limit=10000").json()["items"]
    assert sorted(int(event["id"]) for event in arrived) == list(range(2000))


def test_two_clocks_fire_each_tick_once_and_one_goes_on_alone(machines, live):
    live.save("often", "true", "script", schedule={"cron": "* * * * * *", "concurrency": "allow", "catch_up": "all"})
    live.call("POST", "/jobs/often/activate")
    machines.wait_for(lambda: len(live.runs("often")) >= 3)
    machines.parts["clock-1"].terminate()
    assert machines.parts["clock-1"].wait(WAIT_SECONDS) == 0
    so_far = len(live.runs("often"))
    machines.wait_for(lambda: len(live.runs("often")) > so_far)
    live.call("POST", "/jobs/often/deactivate")
    ticks = sorted(datetime.fromisoformat(run["logical_time"]) for run in live.runs("often"))
    assert {later - earlier for earlier, later in pairwise(ticks)} == {timedelta(seconds=1)}
    assert [clock["pid"] for clock in machines.state()["clocks"]] == [machines.parts["clock-2"].pid]


def test_a_draining_worker_finishes_its_run_takes_no_other_and_exits(machines, live, gate):
    worker, held, connection = start_held_run(live, gate, "draining")
    worker.terminate()
    machines.wait_for(lambda: machines.state_of(worker)["state"] == "draining")
    machines.wait_for(lambda: len(machines.slots_of(worker)) == 1)
    live.save("next", "true", "script", node_pool="draining")
    waiting = live.start("next")
    connection.close()
    assert worker.wait(WAIT_SECONDS) == 0
    assert [live.get(run)["status"] for run in (held, waiting)] == ["succeeded", "queued"]
    assert machines.state_of(worker) is None
    assert any(line["pid"] == worker.pid and "Runs have 600 s" in line["message"] for line in machines.log_lines())


def test_a_second_signal_ends_the_runs_and_records_that_before_the_worker_exits(machines, live, gate):
    worker, held, connection = start_held_run(live, gate, "hurried")
    with connection:
        worker.terminate()
        machines.wait_for(lambda: machines.state_of(worker)["state"] == "draining")
        # Any sooner, it would count as an echo of the first.
        time.sleep(0.6)
        worker.terminate()
        worker.wait(WAIT_SECONDS)
    run = live.get(held)
    assert (worker.returncode, run["status"], run["error"]) == (0, "failed", "Lost: its worker was shut down.")


def test_the_run_of_a_slot_that_dies_while_draining_does_not_wait_out_its_lease(machines, live, gate):
    machines.env["JOBSITE_LEASE_SECONDS"] = "3600"
    worker, held, connection = start_held_run(live, gate, "broken")
    del machines.env["JOBSITE_LEASE_SECONDS"]
    with connection:
        worker.terminate()
        machines.wait_for(lambda: len(machines.slots_of(worker)) == 1)
        psutil.Process(*machines.slots_of(worker)).kill()
        assert machines.wait_for_run(held)["error"].startswith("Lost")


@pytest.mark.parametrize(
    ("command", "variable", "value"),
    [("worker", "JOBSITE_SECRET_KEY", "another"), ("clock", "JOBSITE_DATA", "not-shared")],
)
def test_a_machine_that_does_not_belong_is_refused_at_start(machines, command, variable, value):
    done = machines.command(command, env={variable: value})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
    assert variable in done.stderr


def test_the_logs_are_json_with_a_runs_fields_and_without_the_heartbeat_url(machines, live, monitor):
    live.save("short", "true", "script", node_pool="second")
    run = live.succeed("short")["id"]
    began, ended = machines.wait_for(
        lambda: len(lines := [line for line in machines.log_lines() if line.get("run") == run]) == 2 and lines
    )
    assert (began["job"], began["attempt"], began["host"]) == ("short", 1, socket.gethostname())
    assert (ended["project"], ended["status"], ended["part"]) == (live.name, "succeeded", began["part"])
    assert monitor.wait_for(1)[0].path == "/hook/the-key"
    # gunicorn, not Django, answers this.
    with socket.create_connection(("127.0.0.1", machines.port)) as caller:
        caller.sendall(b"not a request\r\n\r\n")
        machines.wait_for(lambda: any(line["logger"] == "gunicorn.error" for line in machines.log_lines()))
    assert "the-key" not in machines.output
    assert not [line for line in machines.log_lines() if line["level"] == "ERROR"]
