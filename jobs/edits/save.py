"""Creating and changing a job. The forms and the API both end here."""

from typing import Any

from django.db import transaction

from jobs.definitions import graph, tables, versions
from jobs.definitions.columns import broken_by
from jobs.definitions.documents import JobDocument, Settings, Workflow
from jobs.definitions.models import Job, JobTrigger, Version
from jobs.definitions.wait_queries import filled_query
from jobs.definitions.wiring import wiring_of
from jobs.edits.activation import apply_activation
from jobs.edits.reliances import take_over
from jobs.runs import failures
from jobs.runs.new_runs import follow_settings, survey
from jobsite.core.access.models import Resource, Role, User
from jobsite.core.access.resources import load_for_put, resolve, set_uses
from jobsite.core.alerts.policies import set_alerts
from jobsite.core.audit import entries as audit
from jobsite.core.documents import MAIN, check_name, same_json
from jobsite.core.faults import Conflict, Fault, Invalid
from jobsite.core.periods import splits_days
from jobsite.core.workers.pools import granted_pool
from transformations.connections.models import Connection
from transformations.pipelines.macros import Values
from transformations.pipelines.wiring import Wiring


def document_of(job: Job, version: Version) -> dict[str, Any]:
    """What, saved again, changes nothing."""
    return job.settings_json | version.workflow_json | {"version": version.number}


def save_job(
    user: User,
    project: str,
    name: str,
    document: JobDocument,
    *,
    branch: str = MAIN,
    note: str = "",
    new: bool = False,
    always: bool = False,
    in_batch: bool = False,
    origin: int | None = None,
    action: audit.Action | None = None,
) -> Job:
    """Create or replace a job. With `new`, a name that is taken is a fault. `always` makes a version, changed or not.

    With `in_batch` the caller holds the graph's lock, and checks the workflow and the graph before it commits.
    """
    check_name(name)
    check_name(branch, "branch")
    if not in_batch:
        job = _load(user, project, name, new)
        head = _current_head(job, branch, document)
        if not (head and _holds(head, document)):
            versions.check_workflow(user, job, branch, document)
        elif document.stages and document.settings_json() == job.settings_json and _has_failed(job, branch):
            # Saving it as it is accepts the types that its sources have now.
            try:
                versions.check_workflow(user, job, branch, document)
            except Invalid:
                document.note_types(head.shown_types)
    with transaction.atomic():
        # One save at a time on the whole site: it is quick, and no two can deadlock over the datasets they create.
        graph.lock_graph()
        job = _load(user, project, name, new)
        if job.pk:
            job.lock()
        before = _audited(job, branch) if job.pk else None
        _save(user, job, document, branch, note, always, in_batch, origin)
        said = ". ".join(filter(None, [note, "" if branch == MAIN else f"On `{branch}`"]))
        audit.saved(user, job, before, said, after=_audited(job, branch), action=action)
    if document.written_types and not in_batch and (head := job.head(branch)):
        job.warnings = list(broken_by(user, head, document))
    return job


@audit.state_of.register(Job)
def _audited(job: Job, branch: str = MAIN) -> audit.State:
    head = job.head(branch)
    return (document_of(job, head) if head else job.settings_json) | {"active": job.active}


def _holds(head: Version | None, document: JobDocument) -> bool:
    return head is not None and same_json(head.workflow.workflow_json(), document.workflow_json())


def _has_failed(job: Job, branch: str) -> bool:
    return failures.standing().filter(job=job, branch=branch).exists()


def _load(user: User, project: str, name: str, new: bool) -> Job:
    job = load_for_put(Job, user, project, name)
    if new and job.pk:
        raise Invalid(f"This project already has a job named `{name}`.", "name", hint="Choose another name.")
    return job


def _current_head(job: Job, branch: str, document: JobDocument) -> Version | None:
    head = job.head(branch) if job.pk else None
    if head and document.version is not None and document.version != head.number:
        raise Conflict(
            f"`{head.saved_by or 'Someone'}` saved version {head.number} after you opened version {document.version}.",
            "version",
            hint="Look at their changes in the job's history, then save again.",
        )
    return head


def _save(
    user: User,
    job: Job,
    document: JobDocument,
    branch: str,
    note: str,
    always: bool,
    in_batch: bool,
    origin: int | None,
) -> None:
    assert job.project is not None
    head = _current_head(job, branch, document)
    before = job.settings_json if job.pk else {}
    settings = document.settings_json()
    if job.pk and branch != MAIN:
        _refuse_settings_on_branch(job, document)
        settings = before
    is_retyped = head is not None and document.shown_types not in (None, head.shown_types)
    if always or is_retyped or settings != before or not _holds(head, document):
        if branch == MAIN or not job.pk:
            job.type = document.type
        named = _save_settings(user, job, settings)
        if not in_batch:
            graph.check_triggers(user, job)
        bindings = versions.bind_checked(user, job.project, branch, document)
        _check_timing(job, document, bindings.wiring)
        named += _check_wait(user, job, document)
        version = versions.add_head(job, document, bindings, note, origin)
        if document.for_each and document.for_each.source:
            version.named.add(_source_of_items(user, job, document.for_each.source))
        if document.dbt and not document.draft and not _holds(head, document):
            survey(job, version, branch)
        if not in_batch:
            graph.check_ports(job, bindings)
        set_uses(job, [*named, *Resource.objects.filter(pk__in=job.versions.filter(is_head=True).values("named"))])
    elif head:
        take_over(user, head)
        if document.stages and not document.draft:
            tables.connect_stages(
                head, {each.name: each for each in Connection.objects.filter(pk__in=head.named.all())}
            )
    if before and settings != before:
        follow_settings(job)
    active = job.active if document.active is None else document.active
    if active != job.active or _timing(settings) != _timing(before):
        apply_activation(job, active)


def _check_timing(job: Job, workflow: Workflow, wiring: Wiring) -> None:
    """The faults that only show beside the job's schedule, or that of the job that triggers it."""
    if not (wiring.uses_logical_time and (cadence := job.cadence())):
        return
    faults = wiring.undecided_keys if splits_days(cadence) else []
    in_its_zone = wiring_of(workflow, Values(workflow.params, timezone=cadence[0][1]))
    # The others are found by the workflow's own check.
    if faults := faults + ([] if wiring.faults else in_its_zone.faults):
        raise Invalid.of(faults)


def _timing(settings: dict[str, Any]) -> tuple[str | None, str | None]:
    schedule = settings.get("schedule") or {}
    return schedule.get("cron"), schedule.get("timezone")


def _refuse_settings_on_branch(job: Job, document: JobDocument) -> None:
    given = document.settings_json() | {"active": job.active if document.active is None else document.active}
    current = job.settings_json | {"active": job.active}
    keys = document.model_fields_set & {*given, *current}
    if changed := sorted(key for key in keys if given.get(key) != current.get(key)):
        hint = "Change it on `main`."
        raise Invalid.of(Fault(f"`{key}` belongs to the job, not to a branch.", key, hint=hint) for key in changed)


def _save_settings(user: User, job: Job, settings_json: dict[str, Any]) -> list[Resource]:
    """Returns the resources that the settings name."""
    assert job.project is not None
    job.settings_json, job.settings = settings_json, Settings.model_validate(settings_json)
    job.display_name, job.description = job.settings.display_name, job.settings.description
    job.pool = granted_pool(job.project, job.settings.node_pool)
    job.save()
    channels = set_alerts(user, job, job.settings.alerts)
    return [job.pool, *channels, *_save_triggers(user, job)]


def _save_triggers(user: User, job: Job) -> list[Job]:
    assert job.project is not None
    triggers = {}
    for result, references in job.settings.trigger_by:
        for reference in references:
            upstream = resolve(Job, user, job.project, reference, Role.VIEWER, f"trigger_by.{result}")
            triggers[upstream, result == "failure"] = JobTrigger(
                job=job, upstream=upstream, on_success=result != "failure", joins=result == "all"
            )
    _check_join([each.upstream for each in triggers.values() if each.joins])
    job.triggers.all().delete()
    JobTrigger.objects.bulk_create(triggers.values())
    return [upstream for upstream, _ in triggers]


def _check_join(jobs: list[Job]) -> None:
    """An hour is never a day, so such jobs would wait for each other for ever."""
    if len(jobs) > 1 and len({splits_days(cadence) for job in jobs if (cadence := job.cadence())}) > 1:
        message = "Some of these jobs run several times a day and others do not, so they share no period."
        raise Invalid(message, "trigger_by.all", hint="Use a schedule of builds, whose trigger can wait for any mix.")


def _check_wait(user: User, job: Job, workflow: Workflow) -> list[Connection]:
    """Returns what `wait_for` names."""
    assert job.project is not None
    if not ((condition := job.settings.wait_for) and condition.connection):
        return []
    connection = resolve(Connection, user, job.project, condition.connection, Role.EDITOR, "wait_for.connection")
    zone = next((zone for _, zone in job.cadence()), "UTC")
    filled_query(condition, connection, Values(None if workflow.draft else workflow.params, timezone=zone))
    return [connection]


def _source_of_items(user: User, job: Job, reference: str) -> Job:
    assert job.project is not None
    source = resolve(Job, user, job.project, reference, Role.VIEWER, "for_each.items")
    if source.pk == job.pk:
        raise Invalid("The items cannot come from the job itself.", "for_each.items")
    if source.project_id != job.project_id and not job.triggers.filter(upstream=source).exists():
        raise Invalid(f"`{reference}` is in another project, so it must also be in Trigger By.", "for_each.items")
    return source
