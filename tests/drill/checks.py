"""The promises of docs/operations/failures.md. Each check gives a sentence for every breach that it finds."""

import re
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise

from tests.drill.faults import DECK
from tests.drill.workload import FILES, MARKED, ON_PURPOSE, SHOP_RUNS, TICKING, TRIGGERED

_EXPECTED_ERROR = re.compile(
    rf"(\d of \d children .*: )?(Lost: |The launcher |.*\bcode {ON_PURPOSE}\b)|Nobody approved it"
)
# What gunicorn says of a process that the drill has killed.
_KILLED = "was sent SIGKILL"
_TROUBLE_IN_LOG = re.compile(r"^(Traceback \(most recent call last\)|\S+ \S+ (ERROR|CRITICAL) ).*", re.MULTILINE)


def _differences(what, expected, found):
    expected, found = Counter(expected), Counter(found)
    for item in sorted(expected.keys() | found.keys(), key=str):
        if expected[item] != found[item]:
            yield f"{what} {item}: {found[item]} instead of {expected[item]}."


def _whole(marks):
    return [(mark, part) for mark in marks for part in range(FILES)]


def _files(records, dataset):
    return [(row["mark"], row["part"]) for row in records.rows[dataset]]


def _successes(records, job):
    """Their attempts, in the order in which they started."""
    attempts = records.attempts_of(records.runs_of(job, "succeeded"))
    return sorted((each for each in attempts if each["status"] == "succeeded"), key=lambda each: each["started_at"])


def no_tick_is_lost_or_doubled(records):
    for job, (seconds, _, catch_up) in TICKING.items():
        step, first, accounted = timedelta(seconds=seconds), records.first_ticks[job], []
        for run in records.runs_of(job):
            if catch_up == "all" and run["status"] == "skipped":
                continue
            # One skipped run stands for all the ticks that the catch-up policy leaves out.
            missed = re.match(r"Missed (\d+) ticks", run["reason"])
            accounted += [run["logical_time"] - back * step for back in range(int(missed[1]) if missed else 1)]
        last = max([records.ticking_until, *accounted])
        due = [first + number * step for number in range((last - first) // step + 1)]
        yield from _differences(f"Runs of `{job}` for", due, accounted)
    ticks = [build["logical_time"] for build in records.builds if build["schedule"] == "on-time"]
    yield from _differences("Builds for", set(ticks), ticks)


def each_result_triggers_once(records):
    for job, (cause, status) in TRIGGERED.items():
        causes = [run["id"] for run in records.runs_of(cause, status)]
        found = [run["cause"] for run in records.runs_of(job) if run["status"] != "skipped"]
        yield from _differences(f"Runs of `{job}` triggered by run", causes, found)


def each_request_takes_effect_once(records):
    runs = records.runs_of("by-hand")
    yield from _differences("Runs with the key and id", records.started.items(), [(r["key"], r["id"]) for r in runs])
    for run in runs:
        # A cancel that comes after the work is done does not undo it.
        allowed = ("cancelled", "succeeded") if run["id"] in records.cancelled else ("succeeded", "failed")
        if run["status"] not in allowed:
            yield f"Run {run['id']} is {run['status']}, and not {' or '.join(allowed)}."


def runs_take_turns(records):
    for job in (name for name, (_, concurrency, _) in TICKING.items() if concurrency != "allow"):
        attempts = sorted(records.attempts_of(records.runs_of(job)), key=lambda each: each["started_at"])
        for earlier, later in pairwise(attempts):
            if earlier["finished_at"] is None or later["started_at"] < earlier["finished_at"]:
                yield f"Runs {earlier['run']} and {later['run']} of `{job}` overlap."


def nothing_is_stuck(records):
    return [f"Long after the last fault, {what}." for what in records.unfinished]


def each_run_ends_once_and_for_a_known_cause(records):
    succeeded = [run["id"] for run in records.runs if run["status"] == "succeeded"]
    found = [attempt["run"] for attempt in records.attempts if attempt["status"] == "succeeded"]
    yield from _differences("Successful attempts of run", succeeded, found)
    for attempt in records.attempts:
        if attempt["status"] == "failed" and not _EXPECTED_ERROR.match(attempt["error"]):
            yield f"Attempt {attempt['number']} of run {attempt['run']} failed with: {attempt['error']}"


def outputs_are_those_of_the_successes(records):
    for dataset, (job, mode) in MARKED.items():
        marks = [attempt["mark"] for attempt in _successes(records, job)]
        expected = _whole(marks if mode == "append" else marks[-1:])
        yield from _differences(f"Rows in `{dataset}` of", expected, _files(records, dataset))
        changes = [(each["run"], each["rows"]) for each in records.transactions if each["dataset"] == dataset]
        published = [(run["id"], FILES) for run in records.runs_of(job, "succeeded")]
        yield from _differences(f"Transactions in `{dataset}` with the run and rows", published, changes)


def builds_read_whole_inputs(records):
    yield from _differences("Rows in `copy` of", _files(records, "ledger"), _files(records, "copy"))
    mirrored = _files(records, "mirror")
    marks = {attempt["mark"] for attempt in _successes(records, "write-source")} & {mark for mark, _ in mirrored[:1]}
    yield from _differences("Rows in `mirror` of", _whole(marks), mirrored)
    totals, successes = records.rows["totals"], records.runs_of("write-totals", "succeeded")
    if len(totals) != len(successes):
        yield f"The pipeline succeeded {len(successes)} times, and appended {len(totals)} rows."
    for row in totals:
        if row["files"] != FILES * row["marks"]:
            yield f"The pipeline read {row['files']} files of {row['marks']} runs."


def _numbers(records, dataset):
    return [int(row["mark"]) for row in records.rows[dataset]]


def a_cursor_moves_with_its_rows(records):
    return _differences("Rows of page", range(len(records.runs_of("paged", "succeeded"))), _numbers(records, "pages"))


def children_publish_together(records):
    lists = {run["id"]: run["result"] for run in records.runs_of("paged", "succeeded")}
    yield from _differences("Parents for run", list(lists), [run["cause"] for run in records.runs_of("per-shop")])
    parents = records.runs_of("per-shop", "succeeded")
    items = [item for run in parents for item in lists.get(run["cause"], ())]
    yield from _differences("Rows in `sales` of item", items, _numbers(records, "sales"))
    yield from (f"Run {run['id']} gave {run['result']}." for run in parents if run["result"] != lists.get(run["cause"]))
    spans = [(each["started_at"], each["finished_at"]) for each in records.attempts_of(_children(records))]
    for at, _ in spans:
        if sum(start <= at < end for start, end in spans if end) > SHOP_RUNS:
            yield f"More than {SHOP_RUNS} runs used the connection at {at}."


def _children(records):
    return [run for run in records.runs if run["parent"]]


def a_join_starts_once_for_each_whole_period(records):
    left, right = (
        {run["logical_time"] for run in records.runs_of(job, "succeeded")} for job in ("per-shop", "sometimes")
    )
    return _differences("Joins for", left & right, [run["logical_time"] for run in records.runs_of("joined")])


def only_what_is_approved_runs(records):
    causes = [run["id"] for run in records.runs_of("joined", "succeeded")]
    yield from _differences("Deliveries for run", causes, [run["cause"] for run in records.runs_of("deliver")])
    for run in records.runs_of("deliver"):
        verb, is_acknowledged = records.decided.get(run["id"], ("", False))
        has_run = any(not each["error"].startswith("Nobody approved") for each in records.attempts_of([run]))
        if has_run != bool(run["approved"]) or (has_run != (verb == "approve") and (has_run or is_acknowledged)):
            yield f"Run {run['id']} is {run['status']}, although the decision was `{verb}`."


def every_event_arrives_once(records):
    for logstore, numbers in records.events.items():
        yield from _differences(f"Events in `{logstore}` with the number", range(records.events_posted), numbers)


def every_failure_is_alerted(records):
    """An alert may arrive twice, but then with the same id."""
    subjects = defaultdict(set)
    for alert in records.alerts:
        if alert["event"] == "failed":
            is_run = alert["kind"] == "job"
            subjects[alert["id"]].add(f"run {alert['run_id']}" if is_run else f"build {alert['url'].split('/')[-1]}")
    failures = [f"run {run['id']}" for run in records.runs if run["status"] == "failed" and not run["parent"]]
    failures += [f"build {build['id']}" for build in records.builds if build["status"] == "failed"]
    return _differences("Alerts about", failures, [" and ".join(sorted(about)) for about in subjects.values()])


def no_process_is_left(records):
    return [f"Still running after the site was stopped: {command}" for command in records.processes_left]


def no_part_breaks(records):
    yield from (f"This ended by itself: {part}." for part in records.ended_by_itself)
    yield from (f"Retention: {error}" for each in records.rounds for error in each["errors"])
    for name, log in records.logs.items():
        yield from (f"In {name}: {match[0]}" for match in _TROUBLE_IN_LOG.finditer(log) if _KILLED not in match[0])


def counts(records):
    """Each with the least that a minute has to give, far below what it usually does."""
    statuses = Counter(run["status"] for run in records.runs)
    triggers = Counter(run["trigger"] for run in records.runs)
    errors = [attempt["error"] for attempt in records.attempts]
    return {
        "faults": (len(records.faults), 4),
        "ticks": (triggers["schedule"], 60),
        "triggered runs": (triggers["job"], 5),
        "runs that succeeded": (statuses["succeeded"], 30),
        "runs that failed": (statuses["failed"], 1),
        "runs cancelled or replaced": (statuses["cancelled"] + statuses["replaced"], 1),
        "retries": (sum(attempt["number"] > 1 for attempt in records.attempts), 1),
        "attempts lost to a fault": (sum(error.startswith(("Lost", "The launcher")) for error in errors), 0.2),
        "builds that succeeded": (sum(build["status"] == "succeeded" for build in records.builds), 2),
        "pipeline runs": (len(records.runs_of("write-totals", "succeeded")), 0.2),
        "children": (len(_children(records)), 3),
        "joins": (len(records.runs_of("joined")), 0.9),
        "runs approved": (sum(bool(run["approved"]) for run in records.runs), 0.5),
        "dataset transactions": (len(records.transactions), 5),
        "events": (records.events_posted, 60),
        "rounds of retention on record": (len(records.rounds), 1),
        "files merged or swept": (sum(sum(each["removed"].values()) for each in records.rounds), 1),
        "alerts": (len({alert["id"] for alert in records.alerts}), 1),
    }


def enough_happened(records):
    for what, (count, per_minute) in counts(records).items():
        if count < (least := int(per_minute * max(records.seconds / 60, 1))):
            yield f"Too few {what} to prove anything: {count}, and not {least}."
    yield from (f"No fault struck a {kind}." for kind in sorted(set(DECK) - set(records.faults)))


CHECKS = [
    no_tick_is_lost_or_doubled,
    each_result_triggers_once,
    each_request_takes_effect_once,
    runs_take_turns,
    nothing_is_stuck,
    each_run_ends_once_and_for_a_known_cause,
    outputs_are_those_of_the_successes,
    builds_read_whole_inputs,
    a_cursor_moves_with_its_rows,
    children_publish_together,
    a_join_starts_once_for_each_whole_period,
    only_what_is_approved_runs,
    every_event_arrives_once,
    every_failure_is_alerted,
    no_process_is_left,
    no_part_breaks,
    enough_happened,
]
