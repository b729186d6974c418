"""Creating runs, whoever or whatever asks for them."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import groupby
from operator import attrgetter
from typing import Any, Literal

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from jobs.definitions import versions
from jobs.definitions.documents import Params, Resources, Workflow
from jobs.definitions.models import Job, Version
from jobs.definitions.wiring import wiring_of
from jobs.runs import admission, gate, positions, states, stops, upstream
from jobs.runs.models import Clock, Mode, Run, Status, Trigger
from jobs.runs.parts import Parts
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.audit import entries as audit
from jobsite.core.compiled import Argument, Compiled
from jobsite.core.cron import Instant, previous_tick
from jobsite.core.database import database_now
from jobsite.core.documents import MAIN, Name, Part, same_json
from jobsite.core.faults import Conflict, Fault, Invalid, TooLarge, did_you_mean
from jobsite.core.periods import Moment, moment_for, period_at
from jobsite.core.workers import fair_queue
from jobsite.core.workers.models import NodePool, Worker
from transformations.engines import EngineSettings

IS_DRAFT = "The job is a draft: it has no valid workflow on this branch."
CONFIRM = "Go ahead even if rows would be doubled, replaced with earlier ones, or dropped."
PLACEMENT = ("pool", "resources", "memory_mb")
AIM = ("logical_time", "period_text", "interval_start", "cause_zone", "unless_commit", "upstream_ids")


class RunDocument(Part):
    params: Params = Field({}, description="Values for some of the job's parameters.")
    mode: Literal["production", "development"] = "production"
    branch: Name = MAIN
    logical_time: Instant | None = Field(None, description="The instant that the run is for; by default, now.")
    workflow: Workflow | None = Field(None, description="Unsaved work to run instead, in development mode.")
    confirm: bool = Field(False, description=CONFIRM)


class RerunDocument(Part):
    params: Params = Field({}, description="Values beside, or in place of, those that were set for that run.")
    downstream: bool = Field(False, description="Jobs that wait for it under `trigger_by.all` run again too.")
    confirm: bool = Field(False, description=CONFIRM)


def start_by_hand(
    user: User, job: Job, document: RunDocument, idempotency_key: str = "", repeats: Run | None = None
) -> Run:
    require(job, Role.OPERATOR)
    trial = _trial(user, job, document)
    with transaction.atomic():
        job.lock()
        if idempotency_key and (first := job.runs.filter(idempotency_key=idempotency_key).first()):
            return _repeated(first, document)
        version = trial or job.head(document.branch)
        if version is None or version.is_draft:
            raise Conflict(IS_DRAFT, hint="Finish it in the Job Editor and save it.")
        run = new_run(
            job,
            version,
            Trigger.MANUAL,
            repeats.moment if repeats else document.logical_time or timezone.now(),
            mode=document.mode,
            branch=document.branch,
            started_by=user,
            idempotency_key=idempotency_key,
            is_for_now=document.logical_time is None,
            confirmed=document.confirm,
            overrides=document.params,
        )
        run.params = checked_params(version, document.params)
        if run.fans_out and (param := version.item_param) in document.params:
            hint = "To try one item, run the job in development mode."
            raise Invalid(f"Each child gets its item as `{param}`, so it cannot be set.", f"params.{param}", hint=hint)
        if repeats:
            _take_over(run, repeats)
        if reason := _to_confirm(run, Parts(version)):
            raise gate.NeedsConfirmation(reason)
        if complaint := never_fits(run):
            raise Conflict(complaint, "resources")
        if submit(run).is_finished:
            raise TooLarge(run.reason, hint="Wait for some of them to start, or cancel them.")
        asked = document.model_dump(mode="json", exclude={"workflow"}, exclude_defaults=True)
        audit.record(user, audit.Action.STARTED, job, str(run), after=asked or None)
        return run


@transaction.atomic
def run_again(user: User, job: Job, run: Run, document: RerunDocument = RerunDocument()) -> Run:  # noqa: B008
    """The job as it is now, for the same time. Parameters that nobody set follow its present defaults."""
    if run.is_child:
        raise Conflict("A child cannot be run by itself.", hint=f"Retry the failed children of run #{run.parent_id}.")
    if run.is_survey:
        require(job, Role.OPERATOR)
        job.lock()
        return survey(job, job.head(run.branch), run.branch)
    version = job.head(run.branch)
    kept = {name: value for name, value in run.overrides.items() if version and name in version.workflow.params}
    asked = {"mode": run.mode, "branch": run.branch, "logical_time": run.logical_time, "confirm": document.confirm}
    new = start_by_hand(user, job, RunDocument.checked({**asked, "params": kept | document.params}), repeats=run)
    if document.downstream:
        Run.objects.filter(pk=new.pk).update(chain_from=new.pk)
    return new


def _take_over(run: Run, earlier: Run) -> None:
    """What was handed to the run that it repeats."""
    run.repeats, run.files, run.chain_from = earlier.pk, earlier.files, earlier.chain_from
    if not run.job.timetable():
        run.interval_start = earlier.interval_start or run.interval_start
    # A join is run again to take in what its jobs have made since.
    if upstream.first_trigger(earlier) == Trigger.JOB and not run.job.settings.trigger_by.all:
        run.upstream_ids = earlier.upstream_ids


def survey(job: Job, version: Version | None, branch: str) -> Run:
    """Have a worker read a dbt job's project. The job's row is locked."""
    if not (version and version.is_dbt):
        raise Conflict("The job is no longer a dbt job.")
    return submit(new_run(job, version, Trigger.SAVE, timezone.now(), mode=Mode.DEVELOPMENT, branch=branch))


def _repeated(first: Run, document: RunDocument) -> Run:
    params = (first.version.workflow_json["params"] if first.version else {}) | document.params
    asked = [document.mode, document.branch, document.logical_time or first.logical_time]
    given = [first.mode, first.branch, first.logical_time]
    if asked != given or not same_json(params, first.params):
        message = f"This `Idempotency-Key` started run #{first.pk}, with other parameters, time, mode or branch."
        raise Conflict(message, hint="Use a new key for a new request.")
    return first


def _to_confirm(run: Run, parts: Parts) -> str:
    """All of it, since one confirmation covers it all."""
    found = gate.objection(run, parts, rivals=_has_rivals(run))
    is_open = parts.version.incremental and not run.confirmed
    loss = positions.loss_ahead(run, wiring_of(parts.version.workflow, run.values)) if is_open else ""
    doubles = found.reason if found else "", gate.doubles_ahead(run, parts)
    ahead = "" if run.confirmed or run.is_development else gate.far_ahead(run.logical_time)
    return " ".join(filter(None, [ahead, *doubles, loss, states.loss_ahead(run)]))


def _has_rivals(run: Run) -> bool:
    return run.is_repair or run.job.settings.policy != "replace"


def checked_params(version: Version, given: dict[str, Any]) -> dict[str, Any]:
    defaults = version.workflow_json["params"]
    if unknown := [name for name in given if name not in defaults]:
        raise Invalid.of(
            Fault(
                f"The job has no parameter `{name}`.",
                f"params.{name}",
                hint=did_you_mean(name, defaults) or "Add it to the job, with a default.",
            )
            for name in unknown
        )
    return defaults | given


def _trial(user: User, job: Job, document: RunDocument) -> Version | None:
    if document.workflow is None:
        return None
    require(job, Role.EDITOR)
    if document.mode != Mode.DEVELOPMENT:
        raise Invalid("Unsaved work can only be run in development mode.", "workflow")
    return versions.add_trial(user, job, document.branch, document.workflow)


def new_run(job: Job, version: Version | None, trigger: Trigger, when: datetime | Moment, **details: Any) -> Run:
    """An unsaved run, with the job's settings as they are now. A moment is handed on by whatever starts it."""
    run = Run(
        job=job,
        project_id=job.project_id,
        version=version,
        trigger=trigger,
        params=version.workflow_json["params"] if version else {},
        **details,
    )
    if isinstance(when, datetime):
        cadence = job.cadence()
        zone = cadence[0][1] if cadence else "UTC"
        when = Moment(when, period_at(when, zone, cadence), zone)
    if not run.is_development:
        run.fans_out, run.held = bool(version and version.item_param), bool(job.settings.wait_for)
    _set_moment(run, when)
    place(run)
    return run


def _set_moment(run: Run, moment: Moment) -> None:
    run.logical_time, run.cause_zone = moment.time, moment.zone
    run.period_text = str(moment_for(run.job.timetable(), moment).period)
    # A run that triggers it hands on its own.
    for cron, zone in run.job.timetable() if run.cause_id else run.job.cadence():
        run.interval_start = previous_tick(cron, zone, moment.time)


def aim(run: Run, moment: Moment) -> None:
    """Make it a run for another period, by the fields in `AIM`."""
    _set_moment(run, moment)
    ticks = (previous_tick(cron, zone, moment.time) for cron, zone in run.job.cadence())
    run.interval_start, run.unless_commit = next(ticks, None), ""
    run.upstream_ids = upstream.pinned_anew(run)


def pass_gate(run: Run, parts: Parts | None = None) -> gate.Objection | None:
    """For a run that no person has asked for. It is aimed at the later period, if that is all that it takes."""
    found = gate.objection(run, parts, rivals=_has_rivals(run))
    if found and found.instead:
        aim(run, found.instead)
        found = gate.objection(run, parts, rivals=_has_rivals(run))
    return found


def place(run: Run) -> None:
    """Set the fields in `PLACEMENT` from the job's settings as they are now."""
    if not Job.pool.is_cached(run.job):
        [run.job.pool] = _pool(run.job.pool_id)
    run.pool, run.resources = run.job.pool, run.job.settings_json["resources"]
    engine = engine_of(run)
    run.memory_mb = engine.local_memory_mb if engine else run.resources["driver"]["memory_mb"]


@Compiled
def _pool(pk: Argument) -> QuerySet[NodePool]:
    return NodePool.objects.filter(pk=pk)


def follow_settings(job: Job) -> None:
    """After a save, with the job's row locked: its queued runs take its pool, resources, priority and policy."""
    queued = job.runs.filter(finished_at=None, status=Status.QUEUED).order_by("id")
    elsewhere = queued.exclude(pool=job.pool, resources=job.settings_json["resources"])
    moved = list(elsewhere.select_for_update(of=["self"], no_key=True))
    job.runs.filter(finished_at=None, status=Status.RUNNING, fans_out=True).update(pool=job.pool)
    by_version = attrgetter("version_id")
    for _, group in groupby(sorted(moved, key=by_version), by_version):
        first, *others = group
        first.job = job
        place(first)
        alike = Run.objects.filter(pk__in=[run.pk for run in (first, *others)])
        alike.update(short_of_memory=False, **{field: getattr(first, field) for field in PLACEMENT})
    fair_queue.withdraw([run.pk for run in moved])
    fair_queue.set_priority(job.pk, job.priority)
    for run in filter(attrgetter("admitted"), moved):
        run.job, run.pool = job, job.pool
        admission.dispatch(run, run.retry_at - database_now() if run.retry_at else timedelta())
    admission.admit_waiting(job)


def engine_of(run: Run) -> EngineSettings | None:
    """For the job types that have one."""
    if run.version is None or run.version.workflow_json["type"] not in ("spark", "pyspark"):
        return None
    resources, pool = Resources.model_validate(run.resources), run.pool or NodePool()
    kind = run.version.workflow_json["engine"]
    return EngineSettings(
        kind="spark" if kind == "spark" or run.version.workflow_json["type"] == "pyspark" else "sail",
        driver_cores=resources.driver.cores,
        driver_memory_mb=resources.driver.memory_mb,
        executor_cores=resources.executor.cores,
        executor_memory_mb=resources.executor.memory_mb,
        executor_instances=resources.executor.instances,
        master=pool.spark_master if kind == "spark" else "",
        conf=pool.spark_settings if kind == "spark" else {},
        app_name=f"{run.job.name} (run {run.pk})",
    )


def never_fits(run: Run) -> str | None:
    assert run.pool is not None
    most = max((worker.memory_mb for worker in _live_workers(run.pool_id)), default=None)
    if most is None or run.memory_mb <= most:
        return None
    return (
        f"The job asks for {run.memory_mb:,} MB of memory, and the largest worker of the node pool "
        f"`{run.pool.name}` has {most:,} MB. Lower its resources, or choose another pool."
    )


@Compiled
def _live_workers(pool: Argument) -> QuerySet[Worker]:
    return Worker.objects.live().filter(pool=pool)


def submit(run: Run) -> Run:
    """Queue a new run under its job's concurrency policy. The job's row is locked."""
    if not run.backfill_id and (complaint := admission.no_room(run.job, 1, in_backfills=False)):
        return skip(run, complaint)
    submit_all([run])
    return run


def submit_all(runs: Sequence[Run]) -> None:
    """Likewise, in a few statements however many there are. The caller limits their number."""
    for run in runs:
        if not run.is_finished and (run.version is None or run.version.is_draft):
            mark_skipped(run, IS_DRAFT)
    queued = [run for run in runs if not run.is_finished]
    admission.admit_new(queued)
    Run.objects.bulk_create(runs)
    admission.dispatch_all(run for run in queued if run.admitted)
    for run in [run for run in queued if not run.admitted]:
        if run.is_repair:
            admission.admit_waiting(run.job)
        elif run.job.settings.policy == "replace":
            earlier = admission.lane_of(run).filter(pk__lt=run.pk)
            stops.stop_runs(earlier, Status.REPLACED, f"Replaced by run #{run.pk}.")
            admission.admit_waiting(run.job)


def skip(run: Run, reason: str) -> Run:
    """Put on record that a run was due and why it did not happen."""
    mark_skipped(run, reason).save(force_insert=True)
    return run


def mark_skipped(run: Run, reason: str) -> Run:
    run.status, run.reason, run.finished_at = Status.SKIPPED, reason, Clock()
    return run
