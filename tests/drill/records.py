"""All that the checks judge, as plain values: what the site holds at the end, and what the drill saw from outside."""

import re
from dataclasses import dataclass, field
from datetime import datetime

from psycopg.rows import dict_row

from tests.drill.workload import DATASETS, MARKED

_RUNS = """
    select run.id, job.name as job, job_id, status, trigger, logical_time, run.created_at, cause_id as cause, reason,
        idempotency_key as key, parent_id as parent, result.value as result, wait.approved
    from runs_run run join access_resource job on job.id = job_id
    left join runs_runresult result on result.run_id = run.id left join runs_wait wait on wait.run_id = run.id
    order by run.id
"""
_ATTEMPTS = "select run_id as run, number, status, error, started_at, finished_at from runs_attempt order by id"
_BUILDS = """
    select build.id, schedule.name as schedule, status, logical_time
    from builds_build build join access_resource schedule on schedule.id = schedule_id order by build.id
"""
_TRANSACTIONS = """
    select dataset.name as dataset, position, rows_written as rows, run_id as run
    from datasets_transaction change
    join access_resource dataset on dataset.id = change.dataset_id
    left join runs_datasetaccess access on access.transaction_id = change.id and is_output
    order by change.id
"""
_ROUNDS = "select removed, errors from retention_round where finished_at is not null order by id"
_UNFINISHED = """
    select format('run %s is %s', id, status) from runs_run where finished_at is null
    union all select format('an attempt of run %s is running', run_id) from runs_attempt where finished_at is null
    union all select format('build %s is running', id) from builds_build where finished_at is null
    union all select format('alert %s is pending: %s', id, error) from alerts_delivery where status = 'pending'
    union all select format('event %s has not reached its schedule', id) from events_event
    union all select format('schedule %s is due', resource_ptr_id) from schedules_schedule where is_due
    union all select format('the stream is at %s of %s', position, next_position)
        from streams_checkpoint join logstores_shard shard on shard.id = shard_id
        where position is distinct from next_position
"""


@dataclass
class Records:
    seconds: float
    # The kind of part that each one struck.
    faults: list[str]
    first_ticks: dict[str, datetime]
    ticking_until: datetime
    events_posted: int
    # Run ids by idempotency key.
    started: dict[str, int]
    cancelled: list[int]
    alerts: list[dict]
    ended_by_itself: list[str]

    # By run: `approve` or `reject`, and whether the site acknowledged it.
    decided: dict[int, tuple[str, bool]] = field(default_factory=dict)
    unfinished: list[str] = field(default_factory=list)
    runs: list[dict] = field(default_factory=list)
    attempts: list[dict] = field(default_factory=list)
    builds: list[dict] = field(default_factory=list)
    transactions: list[dict] = field(default_factory=list)
    rounds: list[dict] = field(default_factory=list)
    rows: dict[str, list[dict]] = field(default_factory=dict)
    events: dict[str, list[int]] = field(default_factory=dict)
    processes_left: list[str] = field(default_factory=list)
    logs: dict[str, str] = field(default_factory=dict)

    def runs_of(self, job, status=None):
        return [run for run in self.runs if run["job"] == job and status in (None, run["status"]) and not run["parent"]]

    def attempts_of(self, runs):
        ids = {run["id"] for run in runs}
        return [attempt for attempt in self.attempts if attempt["run"] in ids]


def unfinished(connection):
    return sorted(row[0] for row in connection.execute(_UNFINISHED))


def read_site(records, site, api):
    with site.database.connect() as connection, connection.cursor(row_factory=dict_row) as cursor:
        records.unfinished = unfinished(connection)
        records.runs, records.attempts, records.builds, records.transactions, records.rounds = (
            cursor.execute(query).fetchall() for query in (_RUNS, _ATTEMPTS, _BUILDS, _TRANSACTIONS, _ROUNDS)
        )
    records.rows = {name: api.items(f"/datasets/{name}/rows") for name in DATASETS}
    for name in ("raw", "clean"):
        records.events[name] = [int(event["n"]) for event in api.items(f"/logstores/{name}/events")]
    for job, _ in MARKED.values():
        for attempt in records.attempts_of(records.runs_of(job)):
            log = api.call("GET", f"/runs/{attempt['run']}/log", params={"attempt": attempt["number"]}).text
            attempt["mark"] = (mark := re.search(r"mark (\w{32})", log)) and mark[1]
