"""Real processes, real signals and a real PostgreSQL restart, on a site of this file's own with short limits."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from itertools import pairwise

import psutil
import psycopg
import pytest

from jobsite.core.home import Home
from tests.jobs_on_site import processes_marked
from tests.receivers import WebhookReceiver
from tests.running_site import Site

pytestmark = pytest.mark.long

LEASE_SECONDS = 4
FORBID = {"cron": "0 0 1 1 *", "concurrency": "forbid"}
WRITE_THEN_SLEEP = """
    python -c "import duckdb; duckdb.sql('select 1 as n').write_parquet('$JOBSITE_OUTPUT_ROWS/part.parquet')"
    echo written
    sleep "$JOBSITE_PARAM_SECONDS" || true
"""


@pytest.fixture(scope="module")
def site():
    limits = {"JOBSITE_LEASE_SECONDS": LEASE_SECONDS, "JOBSITE_STOP_GRACE_SECONDS": 1, "JOBSITE_DRAIN_SECONDS": 0}
    with Site(slots=2, env=limits) as own:
        yield own


@pytest.fixture
def receiver(live):
    with WebhookReceiver() as listening:
        live.alert_to(listening)
        yield listening


@pytest.fixture
def own_worker(site):
    """A pool with one slot, so that the test knows which process holds its run: `(pool, slot's pid)`."""
    pool = f"pool-{time.monotonic_ns()}"
    site.api.put(f"/node-pools/{pool}", json={"all_projects": True}).raise_for_status()
    worker = site.start_part("worker", "--pool", pool, "--slots", "1")
    yield pool, site.wait_for(lambda: site.processes(worker).get("slot 1"))
    os.killpg(worker.pid, signal.SIGCONT)
    worker.terminate()
    worker.wait()


def times(run, *keys):
    return [datetime.fromisoformat(run[key]) for key in keys]


def assert_one_at_a_time(runs):
    for earlier, later in pairwise(run for run in runs if run["started_at"]):
        assert earlier["finished_at"] <= later["started_at"]


def test_a_tick_a_trigger_and_five_manual_starts_go_one_at_a_time_on_two_workers(live, site, mark):
    second_worker = site.start_part("worker", "--slots", "2")
    live.save("upstream", "pass")
    job = {"params": {"seconds": 0}, "trigger_by": {"success": ["upstream"]}, "active": True}
    code = 'sleep "$JOBSITE_PARAM_SECONDS" || true'
    live.save("load", code, "script", schedule=FORBID, **job)
    live.start("load", params={"seconds": mark})
    live.succeed("upstream")
    live.save("load", code, "script", schedule=FORBID | {"cron": "* * * * * *"}, **job)
    site.wait_for(lambda: any(run["trigger"] == "schedule" for run in live.runs("load")))
    live.call("POST", "/jobs/load/deactivate")
    for _ in range(4):
        live.start("load")
    waiting = live.runs("load")
    assert [run["waits_for"] for run in waiting[1:]] == [run["id"] for run in waiting[:-1]]
    site.wait_for(lambda: processes_marked(mark))[0].kill()
    site.wait_for_run(waiting[-1]["id"])
    runs = live.runs("load")
    assert {run["status"] for run in runs} == {"succeeded"}
    assert {run["trigger"] for run in runs} == {"manual", "job", "schedule"}
    assert_one_at_a_time(runs)
    second_worker.terminate()
    second_worker.wait()


def test_replace_ends_the_old_process_before_the_new_one_starts(live, site, receiver, mark):
    code = f"trap '' TERM; echo started; sleep {mark}"
    live.save("load", code, "script", schedule=FORBID | {"concurrency": "replace"})
    live.save("on-failure", "pass", trigger_by={"failure": ["load"]}, active=True)
    seen = set()
    for _ in range(3):
        run_id = live.start("load")
        live.wait_for_log(run_id, "started")
        [sleeper] = site.wait_for(lambda: processes_marked(mark))
        assert sleeper.pid not in seen
        seen.add(sleeper.pid)
    runs = live.runs("load")
    assert [run["status"] for run in runs] == ["replaced", "replaced", "running"]
    assert_one_at_a_time(runs)
    live.cancel(run_id)
    site.wait_for_run(run_id)
    assert (live.alerts(), live.runs("on-failure")) == (0, [])


def test_a_killed_worker_takes_its_job_along_and_the_next_run_starts(live, site, receiver, own_worker, mark):
    pool, slot = own_worker
    code = 'setsid sleep "$JOBSITE_PARAM_SECONDS" & sleep "$JOBSITE_PARAM_SECONDS"'
    live.save("load", code, "script", params={"seconds": 0}, schedule=FORBID, node_pool=pool)
    lost, following = live.start("load", params={"seconds": mark}), live.start("load")
    site.wait_for(lambda: len(processes_marked(mark)) == 2)
    os.kill(slot, signal.SIGKILL)
    assert site.wait_for_run(lost, 60)["error"].startswith("Lost")
    assert not processes_marked(mark)
    assert site.wait_for_run(following)["status"] == "succeeded"
    receiver.wait_for(2)
    assert [(alert["event"], alert["run_id"]) for alert in receiver.accepted] == [
        ("failed", lost),
        ("recovered", following),
    ]


def test_a_worker_killed_between_claim_and_start_loses_only_that_attempt(live, site, own_worker):
    pool, slot = own_worker
    live.save("load", "print('ran')", schedule=FORBID, node_pool=pool, retries=1, retry_delay_seconds=0)
    live.succeed("load")
    # With its launcher frozen, the slot can claim a run but not start it.
    launchers = [
        each
        for each in psutil.process_iter(["cmdline"])
        if f"launcher/{psutil.Process(slot).ppid()}/" in " ".join(each.info["cmdline"] or [])
    ]
    assert launchers
    for process in launchers:
        process.suspend()
    run_id = live.start("load")
    site.wait_for(lambda: live.get(run_id)["status"] == "running")
    for process in (psutil.Process(slot), *launchers):
        process.kill()
    run = site.wait_for_run(run_id, 60)
    assert [attempt["status"] for attempt in run["attempts"]] == ["failed", "succeeded"]
    assert [live.log(run_id, attempt=number) for number in (1, 2)] == ["", "ran\n"]


@pytest.mark.parametrize("job_ends_meanwhile", [False, True])
@pytest.mark.slowest
def test_a_frozen_worker_that_was_given_up_publishes_nothing(live, site, own_worker, mark, job_ends_meanwhile):
    pool, slot = own_worker
    live.save("load", WRITE_THEN_SLEEP, "script", params={"seconds": mark}, outputs=["rows"], node_pool=pool)
    live.save("after", "pass", node_pool=pool)
    run_id = live.start("load")
    [sleeper] = site.wait_for(lambda: processes_marked(mark))
    os.kill(slot, signal.SIGSTOP)
    if job_ends_meanwhile:
        sleeper.kill()
    lost = site.wait_for_run(run_id, 60)
    os.kill(slot, signal.SIGCONT)
    live.succeed("after")
    assert lost["error"].startswith("Lost") and live.get(run_id) == lost
    assert (processes_marked(mark), live.rows("rows")) == ([], [])


def test_a_run_is_cancelled_only_once_all_its_processes_are_gone(live, site, mark):
    live.save("stubborn", f"trap '' TERM; sleep {mark} & setsid sleep {mark} & sleep {mark}", "script")
    run_id = live.start("stubborn")
    site.wait_for(lambda: len(processes_marked(mark)) == 3)
    assert live.cancel(run_id)["status"] == "running"
    assert site.wait_for_run(run_id)["status"] == "cancelled"
    assert not processes_marked(mark)


def test_a_timeout_ends_the_processes_and_alerts_once(live, receiver, mark):
    live.save("slow", f"sleep {mark}", "script", timeout_seconds=1)
    run = live.run("slow")
    assert (run["status"], run["error"], processes_marked(mark)) == ("failed", "Timed out after 1 s.", [])
    receiver.wait_for(1)
    assert live.alerts() == 1 and "Timed out" in receiver.accepted[0]["message"]


@pytest.mark.parametrize("code, status", [(0, "succeeded"), (1, "failed")])
def test_bytes_that_are_not_text_break_neither_log_nor_alert(live, receiver, code, status):
    live.save("binary", rf"printf 'a\0b\377\376\n'; echo done; exit {code}", "script")
    run = live.run("binary")
    assert (run["status"], live.log(run["id"])) == (status, "a\ufffdb\ufffd\ufffd\ndone\n")
    if code:
        receiver.wait_for(1)
        assert "done" in run["attempts"][0]["log_tail"] and receiver.accepted[0]["run_id"] == run["id"]


@pytest.mark.parametrize(
    "code, cause",
    [
        ("import os; os.kill(os.getpid(), 9)", "signal 9"),
        ("import time; held = b'x' * 300_000_000; time.sleep(600)", "more than its 100 MB of memory"),
    ],
)
def test_a_kill_is_named_in_the_error_and_in_one_alert(live, receiver, code, cause):
    live.save("doomed", code, resources={"driver": {"memory_mb": 100}})
    assert cause in live.run("doomed")["error"]
    receiver.wait_for(1)
    assert live.alerts() == 1 and cause in receiver.accepted[0]["message"]


@pytest.mark.slowest
def test_two_clocks_make_each_tick_once_although_one_is_killed(live, site):
    site.api.put("/node-pools/unserved", json={"all_projects": True}).raise_for_status()
    second = site.start_part("clock")
    schedule = {"cron": "* * * * * *", "concurrency": "allow", "catch_up": "all"}
    names = [f"job-{number}" for number in range(50)]
    for name in names:
        live.save(name, "pass", schedule=schedule, node_pool="unserved")
    start = max(datetime.fromisoformat(live.call("POST", f"/jobs/{name}/activate")["next_tick"]) for name in names)
    ticks = [start + timedelta(seconds=second) for second in range(10)]

    def fired(tick):
        return all(datetime.fromisoformat(job["next_tick"]) > tick for job in live.call("GET", "/jobs")["items"])

    site.wait_for(lambda: fired(ticks[4]))
    os.kill(site.processes()["clock"], signal.SIGKILL)
    site.wait_for(lambda: fired(ticks[-1]))
    for name in names:
        live.call("POST", f"/jobs/{name}/deactivate")
    second.terminate()
    runs = [
        (run["job"], *times(run, "logical_time", "created_at"))
        for run in live.call("GET", "/runs?limit=10000")["items"]
    ]
    assert sorted((job, tick) for job, tick, _ in runs if tick in ticks) == sorted(
        (name, tick) for name in names for tick in ticks
    )
    assert all(tick <= created for _, tick, created in runs)


def test_each_of_100_runs_triggers_exactly_one_although_a_clock_restarts(live, site):
    second = site.start_part("clock")
    live.save("a", "true", "script")
    live.save("b", "true", "script", trigger_by={"success": ["a"]}, active=True)
    causes = [live.start("a") for _ in range(50)]
    os.kill(site.processes()["clock"], signal.SIGKILL)
    causes += [live.start("a") for _ in range(50)]
    site.wait_for(lambda: live.call("GET", "/runs?status=succeeded&limit=0")["count"] >= 200)
    assert sorted(run["cause"] for run in live.runs("b")) == causes
    second.terminate()


def test_every_run_ends_once_when_postgresql_restarts(live, site, mark):
    outputs = [{"dataset": "rows", "mode": "append"}]
    live.save("load", WRITE_THEN_SLEEP, "script", params={"seconds": 0}, outputs=outputs)
    ids = [live.start("load", params={"seconds": mark}) for _ in range(2)]
    sleepers = site.wait_for(lambda: len(found := processes_marked(mark)) == 2 and found)
    ids += [live.start("load") for _ in range(20)]
    site.stop_database()
    sleepers[0].kill()
    site.start_database()
    sleepers[1].kill()
    assert {(run["status"], run["attempt"]) for run in map(site.wait_for_run, ids)} == {("succeeded", 1)}
    assert len(live.rows("rows")) == 22


@pytest.mark.slowest
def test_healthy_runs_outlast_an_outage_longer_than_their_lease(live, site, mark):
    outputs = [{"dataset": "rows", "mode": "append"}]
    live.save("load", WRITE_THEN_SLEEP, "script", params={"seconds": mark}, outputs=outputs)
    ids = [live.start("load") for _ in range(2)]
    sleepers = site.wait_for(lambda: len(found := processes_marked(mark)) == 2 and found)
    site.stop_database(signal.SIGQUIT)
    sleepers[0].kill()
    time.sleep(LEASE_SECONDS + 1)
    site.start_database()
    time.sleep(LEASE_SECONDS + 1)
    sleepers[1].kill()
    assert {(run["status"], run["attempt"]) for run in map(site.wait_for_run, ids)} == {("succeeded", 1)}
    assert len(live.rows("rows")) == 2


def test_a_healthy_run_outlasts_the_machines_sleep(live, site, mark):
    live.save("load", f"sleep {mark} || true", "script")
    run_id = live.start("load")
    [sleeper] = site.wait_for(lambda: processes_marked(mark))
    parts = site.processes()
    slots = [parts["slot 1"], parts["slot 2"]]
    for pid in (*slots, parts["clock"]):
        os.kill(pid, signal.SIGSTOP)
    time.sleep(LEASE_SECONDS + 1)
    # The worst order: the clock wakes first, and sees the lease long expired.
    os.kill(parts["clock"], signal.SIGCONT)
    time.sleep(0.5)
    for pid in slots:
        os.kill(pid, signal.SIGCONT)
    sleeper.kill()
    assert site.wait_for_run(run_id)["status"] == "succeeded"


def test_a_run_that_a_shutdown_interrupts_is_retried_after_the_next_start(live, site, mark):
    live.save("load", f"sleep {mark} || true", "script", retries=1, retry_delay_seconds=0)
    run_id = live.start("load")
    site.wait_for(lambda: processes_marked(mark))
    site.stop()
    assert not processes_marked(mark)
    site.start()
    site.wait_for(lambda: processes_marked(mark))[0].kill()
    attempts = site.wait_for_run(run_id)["attempts"]
    assert [(each["status"], each["error"]) for each in attempts] == [
        ("failed", "Lost: its worker was shut down."),
        ("succeeded", ""),
    ]


@pytest.fixture
def database(site):
    with psycopg.connect(Home(site.home).database_url(), autocommit=True) as connection:
        yield connection


def test_a_worker_frozen_inside_its_commit_holds_up_neither_the_job_nor_the_clock(
    live, site, own_worker, database, mark
):
    pool, slot = own_worker
    live.save("load", f"sleep {mark} || true", "script", node_pool=pool)
    live.save("after", "pass", node_pool=pool)
    run_id = live.start("load")
    [sleeper] = site.wait_for(lambda: processes_marked(mark))
    with database.transaction():
        database.execute("select from definitions_job for no key update")
        sleeper.kill()
        site.wait_for(lambda: database.execute("select from pg_locks where not granted").rowcount)
        os.kill(slot, signal.SIGSTOP)
    assert site.wait_for_run(run_id, 60)["error"].startswith("Lost")
    os.kill(slot, signal.SIGCONT)
    live.succeed("after")


def test_a_web_server_frozen_inside_its_commit_lets_go_of_the_job_and_asks_for_a_repeat(live, site, database):
    live.save("load", "pass")
    web = psutil.Process(site.processes()["web"]).children()
    with ThreadPoolExecutor() as client:
        try:
            with database.transaction():
                database.execute("select from definitions_job for no key update")
                reply = client.submit(site.api.post, f"{live.path}/jobs/load/runs")
                site.wait_for(lambda: database.execute("select from pg_locks where not granted").rowcount)
                for process in web:
                    process.suspend()
            database.execute("set lock_timeout = '60s'")
            site.wait_for(lambda: not database.execute("select from pg_locks where not granted").rowcount)
            database.execute("select from definitions_job for no key update")
        finally:
            for process in web:
                process.resume()
    assert (reply.result().status_code, live.runs("load")) == (503, [])


def test_a_task_that_loses_its_connection_is_not_lost(live, site, database):
    live.call("PUT", "/logstores/raw", {"shards": 1})
    waiter = "select pg_terminate_backend(pid) from pg_locks where not granted"
    alert_slots = [psutil.Process(pid) for name, pid in site.processes().items() if name.startswith("alert slot")]
    for slot in alert_slots:
        slot.suspend()
    live.call("POST", "/logstores/raw/events", {"n": 1})
    with database.transaction():
        database.execute("select from logstores_shard for update")
        for slot in alert_slots:
            slot.resume()
        site.wait_for(lambda: database.execute(waiter).rowcount)
    site.wait_for(lambda: database.execute("select from logstores_shard where compaction_due_at is null").rowcount, 60)


def test_a_timeout_ends_the_job_while_the_database_hangs(live, site, database, mark):
    live.save("slow", f"sleep {mark}", "script", timeout_seconds=LEASE_SECONDS)
    run_id = live.start("slow")
    site.wait_for(lambda: processes_marked(mark))
    with database.transaction():
        database.execute("select from runs_attempt where run_id = %s for update", [run_id])
        site.wait_for(lambda: not processes_marked(mark), 60)
    assert site.wait_for_run(run_id)["status"] == "failed"


def test_a_run_can_still_be_cancelled_after_a_renewal_was_refused(live, site, database, mark):
    live.save("slow", f"sleep {mark}", "script")
    run_id = live.start("slow")
    site.wait_for(lambda: processes_marked(mark))
    database.execute(f"alter table runs_attempt add constraint refusal check (run_id <> {run_id}) not valid")
    site.wait_for(lambda: 'constraint "refusal"' in site.output)
    database.execute("alter table runs_attempt drop constraint refusal")
    live.cancel(run_id)
    assert (site.wait_for_run(run_id)["status"], processes_marked(mark)) == ("cancelled", [])


def test_a_worker_whose_row_is_gone_brings_it_back_and_goes_on(live, site, database):
    site.api.put("/node-pools/forgotten", json={"all_projects": True}).raise_for_status()
    live.save("load", "pass", node_pool="forgotten")
    worker = site.start_part("worker", "--pool", "forgotten", "--slots", "1")
    site.wait_for(lambda: site.processes(worker).get("slot 1"))
    database.execute("delete from workers_worker where pid = %s", [worker.pid])
    live.succeed("load")
    site.wait_for(lambda: database.execute("select from workers_worker where pid = %s", [worker.pid]).rowcount)
    worker.terminate()
