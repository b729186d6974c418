"""A year of runs, with what they leave behind. `make-orders` has a third of them, and the last day a twentieth."""

from jobs.definitions.models import Job
from jobs.runs.models import Attempt, DatasetAccess, Run
from jobsite.core.alerts.models import Delivery
from jobsite.core.audit.models import Entry
from schedules.builds.models import Build, Step
from schedules.definitions.models import Firing, Schedule
from tests.large_site.copying import copy, indexed_afterwards
from transformations.datasets.models import Dataset

# The first ids of the copies. A job's version has the job's id.
PROJECTS, JOBS, DATASETS, SCHEDULES = (10**9 + 10**6 * place for place in range(4))
CHAIN = 5


def add(size):
    busiest = Job.objects.get(name="make-orders")
    run = busiest.runs.filter(status="succeeded").earliest("pk")
    earlier = Run.objects.latest("pk").pk
    with indexed_afterwards(Run, Attempt, DatasetAccess, Build, Step, Firing, Delivery, Entry):
        _add_runs(size, run)
        first = max(earlier, Run.objects.latest("pk").pk - size.detailed_runs)
        runs = f"{Run._meta.db_table} r WHERE r.id > {first}"
        _add_attempts(run, runs)
        _add_builds(run, f"{runs} AND r.trigger = 'build' AND r.finished_at IS NOT NULL")
        _add_alerts(f"{runs} AND r.status = 'failed'")
        _add_audit_entries(busiest, f"{runs} AND r.trigger = 'manual'")


def _add_runs(size, run):
    last_day, unfinished = max(size.runs // 20, 20), max(size.runs // 5000, 6)
    age = f"""CASE WHEN n < {last_day} THEN n * interval '1 day' / {last_day}
        ELSE interval '1 day' + n * interval '364 days' / {size.runs} END"""
    job = f"CASE WHEN n % 3 = 0 THEN {run.job_id} ELSE {JOBS} + floor({size.jobs} * random() ^ 1.5)::int END"
    drawn = f"""SELECT n, {job} AS job, now() - interval '1 minute' - {age} AS at
        FROM generate_series({size.runs - 1}, 0, -1) n"""
    status = f"""CASE WHEN n < {unfinished} THEN CASE WHEN n % 5 < 2 THEN 'running' ELSE 'queued' END
        WHEN n % 29 = 7 OR job % 50 = 2 AND job >= {JOBS} THEN 'failed' WHEN n % 101 = 11 THEN 'skipped'
        WHEN n % 503 = 13 THEN 'cancelled' ELSE 'succeeded' END"""
    trigger = "CASE n % 10 WHEN 1 THEN 'manual' WHEN 2 THEN 'job' WHEN 4 THEN 'build' ELSE 'schedule' END"
    in_sales = f"job < {JOBS + size.jobs // 2}"
    copy(
        run,
        f"(SELECT *, {status} AS state, {trigger} AS why FROM ({drawn} OFFSET 0) d) r",
        job_id="job",
        version_id=f"CASE WHEN job >= {JOBS} THEN job ELSE o.version_id END",
        project_id=f"CASE WHEN {in_sales} THEN o.project_id ELSE {PROJECTS} + (job - {JOBS}) / 20 END",
        params="'{}'",
        mode="CASE n % 200 WHEN 21 THEN 'development' ELSE 'production' END",
        trigger="why",
        started_by_id="CASE why WHEN 'manual' THEN (SELECT id FROM access_user WHERE username = 'owner') END",
        status="state",
        error="CASE state WHEN 'failed' THEN 'ValueError: the column `amount` is missing' ELSE '' END",
        attempt="(state NOT IN ('queued', 'skipped'))::int",
        logical_time="at",
        created_at="at",
        started_at="CASE WHEN state NOT IN ('queued', 'skipped') THEN at END",
        finished_at="CASE WHEN state NOT IN ('queued', 'running') THEN at + (1 + n % 50) * interval '1 second' END",
    )


def _add_attempts(run, runs):
    """The running ones have a lease that outlasts any measurement."""
    same = {column: f"r.{column}" for column in ("status", "error", "started_at", "finished_at")}
    copy(run.attempts.get(), f"{runs} AND r.attempt = 1", run_id="r.id", lease_until="now() + '1 day'", **same)
    for access in run.accesses.all():
        dataset = f"{DATASETS} + r.job_id - {JOBS} - {int(not access.is_output)}"
        head = f"(SELECT head_id FROM {Dataset._meta.db_table} WHERE resource_ptr_id = o.dataset_id)"
        succeeded = f"{runs} AND r.status = 'succeeded'"
        copy(
            access,
            f"{succeeded} AND r.job_id < {JOBS}",
            run_id="r.id",
            transaction_id=f"{head} - r.id % 10" if access.is_output else head,
        )
        grown = f"{succeeded} AND r.job_id >= {JOBS}" + ("" if access.is_output else f" AND r.job_id % {CHAIN} > 0")
        copy(access, grown, run_id="r.id", dataset_id=dataset, transaction_id=dataset)


def _add_builds(run, runs):
    """Each has one step, and shares its id with its firing."""
    key, nightly = f"{JOBS} + r.id", Schedule.objects.get(name="nightly").pk
    schedule = f"CASE WHEN r.job_id < {JOBS} THEN {nightly} ELSE {SCHEDULES} + (r.job_id - {JOBS}) / {CHAIN} END"
    same = {"id": key, "schedule_id": schedule, "logical_time": "r.logical_time", "created_at": "r.created_at"}
    ended = {
        "status": "CASE r.status WHEN 'skipped' THEN 'succeeded' ELSE r.status END",
        "finished_at": "r.finished_at",
    }
    copy(run.step.build.firing, runs, **same)
    copy(run.step.build, runs, firing_id=key, project_id="r.project_id", **same, **ended)
    of_job = {"job_id": "r.job_id", "key": "r.job_id", "version_id": "r.version_id", "parents": "'{}'"}
    copy(run.step, runs, build_id=key, run_id="r.id", **of_job, **ended)


def _add_alerts(runs):
    sent = {"status": "'delivered'", "created_at": "r.finished_at", "finished_at": "r.finished_at"}
    copy(
        Delivery.objects.earliest("pk"),
        runs,
        uuid="gen_random_uuid()",
        subject_id="r.job_id",
        next_try_at="NULL",
        **sent,
    )


def _add_audit_entries(job, runs):
    name = f"CASE WHEN r.job_id < {JOBS} THEN o.name ELSE 'job-' || r.job_id - {JOBS} END"
    about = {"resource_id": "r.job_id", "project_id": "r.project_id", "name": name}
    entry = Entry.objects.filter(resource_id=job.pk, action="started").earliest("pk")
    copy(entry, runs, at="r.created_at", username="'user-' || r.id % 199", **about)
