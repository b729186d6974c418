"""Each check passes on sound records, and objects to every breach that it is there to find."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.drill import checks
from tests.drill.faults import DECK, plan
from tests.drill.records import Records
from tests.drill.workload import FILES, MARKED, TICKING, TRIGGERED

START = datetime(2026, 1, 1, tzinfo=UTC)


def add_run(records, job, status="succeeded", trigger="build", second=0, **more):
    run_id = len(records.runs) + 1
    run = {"id": run_id, "job": job, "status": status, "trigger": trigger, "cause": None, "reason": "", "key": ""}
    run |= {"parent": None, "result": None, "approved": None}
    records.runs.append(run | {"logical_time": START + timedelta(seconds=second)} | more)
    began = START + timedelta(seconds=run_id)
    attempt = {"run": run_id, "started_at": began, "finished_at": began, "mark": f"mark-{run_id}"}
    records.attempts.append(attempt | {"number": 1, "status": "failed", "error": "Lost: gone.", "mark": "lost"})
    records.attempts.append(attempt | {"number": 2, "status": status, "error": "It exited with code 7."})
    if status == "failed" and not more.get("parent"):
        records.alerts.append({"id": f"alert-{run_id}", "event": "failed", "kind": "job", "run_id": run_id})
    return run_id


def add_flow(records):
    paged = records.runs_of("paged")
    records.rows |= {name: [{"mark": f"{page:032}"} for page in range(len(paged))] for name in ("pages", "sales")}
    for page, run in enumerate(paged):
        run["result"] = [page]
        parent = add_run(records, "per-shop", cause=run["id"], second=page, result=[page])
        add_run(records, "per-shop", parent=parent)
        add_run(records, "sometimes", "succeeded" if page else "skipped", second=page)
        if page:
            delivery = add_run(records, "deliver", cause=add_run(records, "joined", second=page), approved=True)
            records.decided[delivery] = "approve", True


def overlap_children(records):
    for attempt in records.attempts_of(checks._children(records)):
        attempt["started_at"] = START


def files_of(mark):
    return [{"mark": mark, "part": part} for part in range(FILES)]


@pytest.fixture
def records():
    """Of a minute in which all went as promised."""
    sound = Records(60, [*DECK], dict.fromkeys(TICKING, START), START + timedelta(seconds=59), 100, {}, [], [], [])
    for job, (seconds, *_) in TICKING.items():
        for second in range(0, 60, seconds):
            add_run(sound, job, "failed" if job == "doomed" else "succeeded", "schedule", second)
    for job, (cause, status) in TRIGGERED.items():
        for run in sound.runs_of(cause, status):
            add_run(sound, job, trigger="job", cause=run["id"])
    for key, status in (("first", "succeeded"), ("second", "cancelled")):
        sound.started[key] = add_run(sound, "by-hand", status, key=key)
    sound.cancelled.append(sound.started["second"])
    for job in ("write-source", "write-totals"):
        add_run(sound, job)
    for dataset, (job, mode) in MARKED.items():
        ids = [run["id"] for run in sound.runs_of(job, "succeeded")]
        sound.transactions += [{"dataset": dataset, "run": run, "rows": FILES} for run in ids]
        sound.rows[dataset] = [row for run in ids[0 if mode == "append" else -1 :] for row in files_of(f"mark-{run}")]
    sound.rows |= {"copy": [*sound.rows["ledger"]], "mirror": [*sound.rows["source"]]}
    sound.rows["totals"] = [{"files": 2 * FILES, "marks": 2}]
    add_flow(sound)
    sound.builds = [{"id": n, "schedule": "on-time", "status": "succeeded", "logical_time": n} for n in (1, 2)]
    sound.events = {"raw": [*range(100)], "clean": [*range(100)]}
    sound.rounds = [{"removed": {"workspaces": 1}, "errors": []}]
    sound.logs = {"web-1.log": "2026-01-01 00:00:00,000 WARNING jobsite: Waiting for the database"}
    return sound


def drop(records, job, index):
    records.runs.remove(records.runs_of(job)[index])


def last_attempt(records, job):
    return records.attempts_of(records.runs_of(job))[-1]


def log(text):
    return lambda records: records.logs.update(clock=f"Started.\n{text}\n")


BREACHES = {
    checks.no_tick_is_lost_or_doubled: {
        "first lost": lambda r: drop(r, "each-second", 0),
        "last lost": lambda r: drop(r, "doomed", -1),
        "doubled": lambda r: add_run(r, "each-second", second=5),
        "off its time": lambda r: add_run(r, "doomed", second=1),
        "skipped although all are owed": lambda r: r.runs_of("each-second")[3].update(status="skipped"),
        "run and called missed": lambda r: r.runs_of("doomed")[3].update(reason="Missed 2 ticks from"),
        "built twice": lambda r: r.builds.append(r.builds[0]),
    },
    checks.each_result_triggers_once: {
        "lost": lambda r: drop(r, "on-failure", 0),
        "doubled": lambda r: r.runs.append(r.runs_of("third-link")[0]),
        "by the wrong result": lambda r: r.runs_of("write-ledger")[0].update(status="failed"),
    },
    checks.each_request_takes_effect_once: {
        "lost": lambda r: drop(r, "by-hand", 0),
        "doubled": lambda r: add_run(r, "by-hand", key="first"),
        "cancel ignored": lambda r: r.runs_of("by-hand")[1].update(status="failed"),
    },
    checks.runs_take_turns: {
        "overlap": lambda r: last_attempt(r, "write-ledger").update(started_at=START, finished_at=None)
    },
    checks.nothing_is_stuck: {"run": lambda r: r.unfinished.append("run 1 is queued")},
    checks.each_run_ends_once_and_for_a_known_cause: {
        "two successes": lambda r: r.attempts[0].update(status="succeeded"),
        "Jobsite's own fault": lambda r: r.attempts[0].update(error="Jobsite itself failed (KeyError)."),
    },
    checks.outputs_are_those_of_the_successes: {
        "partial": lambda r: r.rows["ledger"].pop(),
        "doubled": lambda r: r.rows["orders"].extend([*r.rows["orders"]]),
        "of a lost attempt": lambda r: r.rows["ledger"].extend(files_of("lost")),
        "stale": lambda r: r.rows.update(latest=files_of(f"mark-{r.runs_of('write-latest')[0]['id']}")),
        "of no run": lambda r: r.transactions.append({"dataset": "source", "run": None, "rows": FILES}),
        "once partial": lambda r: r.transactions[-2].update(rows=1),
    },
    checks.builds_read_whole_inputs: {
        "update missed": lambda r: r.rows["copy"].pop(),
        "read twice": lambda r: r.rows["copy"].append(r.rows["copy"][0]),
        "of a lost attempt": lambda r: r.rows.update(mirror=files_of("lost")),
        "partial": lambda r: r.rows["totals"][0].update(files=1),
        "not appended": lambda r: r.rows["totals"].clear(),
    },
    checks.a_cursor_moves_with_its_rows: {
        "page lost": lambda r: r.rows["pages"].pop(),
        "page fetched twice": lambda r: r.rows["pages"].append(r.rows["pages"][0]),
    },
    checks.children_publish_together: {
        "no parent": lambda r: drop(r, "per-shop", 0),
        "partial": lambda r: r.rows["sales"].pop(),
        "of a failed parent": lambda r: r.runs_of("per-shop")[0].update(status="failed"),
        "wrong result": lambda r: r.runs_of("per-shop")[0].update(result=[]),
        "too many on the connection": overlap_children,
    },
    checks.a_join_starts_once_for_each_whole_period: {
        "lost": lambda r: drop(r, "joined", 0),
        "after a skip": lambda r: add_run(r, "joined"),
        "doubled": lambda r: add_run(r, "joined", second=1),
    },
    checks.only_what_is_approved_runs: {
        "lost": lambda r: drop(r, "deliver", 0),
        "unasked": lambda r: r.decided.clear(),
        "although rejected": lambda r: r.runs_of("deliver")[0].update(approved=False),
    },
    checks.every_event_arrives_once: {
        "lost": lambda r: r.events["clean"].pop(),
        "doubled": lambda r: r.events["raw"].append(3),
    },
    checks.every_failure_is_alerted: {
        "lost": lambda r: r.alerts.pop(),
        "repeated under another id": lambda r: r.alerts.append(r.alerts[0] | {"id": "other"}),
        "two under one id": lambda r: r.alerts[0].update(id=r.alerts[1]["id"]),
        "of a build": lambda r: r.builds[0].update(status="failed"),
    },
    checks.no_process_is_left: {"job": lambda r: r.processes_left.append("sleep 3600")},
    checks.no_part_breaks: {
        "ended": lambda r: r.ended_by_itself.append("clock-1"),
        "retention": lambda r: r.rounds[0]["errors"].append("It failed."),
        "traceback": log("Traceback (most recent call last):"),
        "error": log("2026-01-01 00:00:00,000 ERROR jobs: The task failed"),
    },
    checks.enough_happened: {
        "no events": lambda r: setattr(r, "events_posted", 0),
        "little for so long": lambda r: setattr(r, "seconds", 600),
        "database spared": lambda r: r.faults.remove("database"),
    },
}


def test_sound_records_pass(records):
    assert [breach for check in checks.CHECKS for breach in check(records)] == []


@pytest.mark.parametrize("check, name", [(check, name) for check in checks.CHECKS for name in BREACHES[check]])
def test_a_check_finds_its_breach(records, check, name):
    BREACHES[check][name](records)
    assert list(check(records))


def test_an_alert_may_be_repeated_under_its_id(records):
    records.alerts.append(records.alerts[0])
    assert not list(checks.every_failure_is_alerted(records))


def test_one_skipped_run_accounts_for_the_ticks_that_it_counts(records):
    drop(records, "doomed", 2)
    records.runs_of("doomed")[2].update(status="skipped", reason="Missed 2 ticks from")
    assert not list(checks.no_tick_is_lost_or_doubled(records))


@pytest.mark.parametrize("seed", range(5))
def test_a_seed_fixes_its_faults_and_a_minute_strikes_every_kind_of_part(seed):
    assert plan(seed, 60) == plan(seed, 60) != plan(seed + 1, 60)
    assert {fault.kind for fault in plan(seed, 60)} == set(DECK)
