import os
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice

import psycopg
import pytest

from jobsite.core.home import Home
from tests.jobs_on_site import LiveProject
from tests.receivers import WebhookReceiver
from tests.running_site import Site
from tests.transformations.streams.support import SPLIT, TO_BOTH, document

pytestmark = pytest.mark.long

JOB = "/transformations/split"
# While the test holds the lock, a batch stops after writing its output and before it records that.
GATE = """
    CREATE FUNCTION gate() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN NEW; END';
    CREATE TRIGGER gate BEFORE UPDATE OF position ON streams_checkpoint FOR EACH ROW EXECUTE FUNCTION gate();
    CREATE TRIGGER gate AFTER DELETE ON streams_failedbatch FOR EACH ROW EXECUTE FUNCTION gate()
"""
AT_THE_GATE = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND objid = 1 AND NOT granted"
AGE = """
    UPDATE logstores_segment SET last_received_at = last_received_at - interval '2 days'
    FROM logstores_shard shard, access_resource store, access_resource project
    WHERE shard_id = shard.id AND logstore_id = store.id AND store.project_id = project.id AND project.name = %s
"""


class Logs(LiveProject):
    def __init__(self, site):
        super().__init__(site)
        for name in ("raw", "out", "odd"):
            self.call("PUT", f"/logstores/{name}", {})

    def post(self, ids, **fields):
        self.call("POST", "/logstores/raw/events", [{"id": number, **fields} for number in ids])

    def ids(self, logstore):
        events = self.call("GET", f"/logstores/{logstore}/events?limit=10000")
        return sorted(int(event["id"]) for event in events["items"])

    def wait_until(self, condition):
        return self.site.wait_for(lambda: condition(job := self.call("GET", JOB)) and job)

    def wait_until_read(self, count):
        return self.wait_until(lambda job: job["totals"]["read"] >= count and job["lag_seconds"] == 0)

    def database(self):
        return psycopg.connect(Home(self.site.home).database_url(), autocommit=True)


@pytest.fixture(scope="module")
def own_site():
    with Site(slots=1, env={"JOBSITE_ENGINE_IDLE_SECONDS": 5}) as site:
        yield site


@pytest.fixture
def logs(own_site):
    return Logs(own_site)


def test_a_worker_killed_five_times_and_while_it_sends_failed_events_again_writes_each_event_exactly_once(logs):
    site, killed = logs.site, set()
    # An id that ends in 1 is divided by zero, and so is missing from `odd` until it is sent again.
    failing = SPLIT.replace("= 1;", "= 1 | where 1 / (cast(id as bigint) % 10 - 1) >= 0;")
    logs.call("PUT", JOB, document(failing, destinations=TO_BOTH))
    starts = iter(range(1, 10_001, 1000))

    def post():
        for start in islice(starts, 2):
            # Large enough that the output is a file.
            logs.post(range(start, start + 1000), filler="x" * 300)

    def send_again():
        logs.call("PUT", JOB, document(SPLIT, destinations=TO_BOTH))
        logs.call("POST", f"{JOB}/failed/resend")

    with logs.database() as database:
        database.execute(GATE)
        for at_the_gate, step in zip([True, False, True, False, True, True], [*[post] * 5, send_again], strict=True):
            worker = site.wait_for(lambda: (pid := site.processes().get("worker")) not in killed and pid)
            if step is send_again:
                assert logs.wait_until_read(10_000)["failed_events"]["kept"] == 1000
            if at_the_gate:
                database.execute("SELECT pg_advisory_lock(1)")
            step()
            if at_the_gate:
                site.wait_for(lambda: database.execute(AT_THE_GATE).fetchone())
            os.kill(worker, signal.SIGKILL)
            killed.add(worker)
            site.wait_for(lambda worker=worker: site.processes().get("worker") != worker)
            database.execute("SELECT pg_advisory_unlock_all()")
            site.wait_for(lambda: not database.execute(AT_THE_GATE).fetchone())
    logs.wait_until(lambda job: not job["failed_events"]["kept"])
    assert logs.call("GET", "/logstores/out")["event_count"] == 10_000
    assert logs.ids("out") == list(range(1, 10_001))
    assert logs.ids("odd") == list(range(1, 10_001, 2))


def test_no_event_is_skipped_while_four_clients_post_at_once(logs):
    logs.call("PUT", JOB, document())
    logs.call("PUT", f"{JOB}-on", document(source="out", to="odd"))
    with ThreadPoolExecutor(4) as clients:
        list(clients.map(lambda start: logs.post(range(start, start + 10)), range(0, 1200, 10)))
    logs.wait_until_read(1200)
    logs.site.wait_for(lambda: len(logs.ids("odd")) >= 1200)
    assert logs.ids("out") == logs.ids("odd") == list(range(1200))


def test_the_job_and_its_alert_say_how_many_events_retention_removed(logs):
    logs.call("PUT", JOB, document())
    logs.post(range(5))
    logs.wait_until_read(5)
    logs.call("POST", f"{JOB}/stop")
    logs.post(range(5, 30)), logs.post(range(30, 47))
    with logs.database() as database, WebhookReceiver() as hook:
        logs.alert_to(hook)

        def expire():
            # Again and again, as compaction may put back a segment as it read it before.
            database.execute(AGE, [logs.name])
            for days in (2, 1):
                logs.call("PUT", "/logstores/raw", {"retention_days": days})
            return not logs.call("GET", "/logstores/raw")["event_count"]

        logs.site.wait_for(expire)
        logs.post([47])
        logs.call("POST", f"{JOB}/start")
        assert "missed 42 events" in hook.wait_for(1)[0].json["message"]
    assert logs.wait_until_read(6)["totals"]["missed"] == 42
    assert logs.ids("out") == [0, 1, 2, 3, 4, 47]


def test_an_end_time_that_comes_with_no_event_ends_the_job_while_a_run_holds_every_slot(logs):
    logs.save("long", "import time; print('on', flush=True); time.sleep(600)")
    logs.wait_for_log(run := logs.start("long"), "on")
    logs.post([1])
    logs.call("PUT", JOB, document(to_time=(datetime.now(UTC) + timedelta(seconds=1)).isoformat()))
    logs.wait_until(lambda job: job["status"] == "succeeded")
    assert (logs.ids("out"), logs.get(run)["status"]) == ([1], "running")
    logs.cancel(run)


def test_a_slot_that_has_long_been_idle_is_replaced_by_a_small_one(logs):
    def slots():
        return {pid for name, pid in logs.site.processes().items() if name.startswith("stream slot")}

    logs.call("PUT", JOB, document())
    logs.post([1])
    logs.wait_until_read(1)
    used = slots()
    logs.site.wait_for(lambda: slots() - used)
    assert "`stream slot" not in logs.site.output
