"""Many documents as one change: all of it, or nothing."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from django.db import OperationalError, transaction
from psycopg.errors import DeadlockDetected

from jobs.definitions import graph
from jobs.definitions.documents import JobDocument, TriggerBy
from jobs.definitions.models import Job
from jobs.runs.models import Run, Trigger
from jobsite.core.access.models import Project, Resource, Use, User
from jobsite.core.access.resources import holding_every_name, load_project
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict, Fault, Invalid, Refusal
from jobsite.core.teams.projects import ProjectDocument, put_project
from jobsite.site.as_code import checks, leftovers
from jobsite.site.as_code.batch import Batch, Options, State, untangled
from jobsite.site.as_code.changes import Applied, summarise
from jobsite.site.as_code.drift import Drift
from jobsite.site.as_code.export import project_document
from jobsite.site.as_code.sections import DATASETS, FOUNDATIONS, JOBS, SCHEDULES, STREAMS, Section
from jobsite.site.as_code.yaml_text import plain
from transformations.datasets.actions import DatasetDocument
from transformations.datasets.models import Dataset


def apply(user: User, project: str, body: Mapping[str, Any], options: Options) -> Applied:
    if options.prune and options.branch != MAIN:
        raise Invalid("Objects belong to no branch, so they are pruned only by an apply to `main`.", "prune")
    batch = Batch(user, project, body, options)
    try:
        _check_pipelines(batch)
        with transaction.atomic():
            applied = _change(batch)
            transaction.set_rollback(options.dry_run)
    except OperationalError as error:
        if isinstance(error.__cause__, DeadlockDetected):
            raise Conflict("This crossed another change, and was undone.", hint="Apply it again.") from None
        raise
    return applied


def _check_pipelines(batch: Batch) -> None:
    """Engines are slow, so they start with no lock held. To bind the pipelines, what they name is saved and undone."""
    if not any(document.type == "spark" for document in batch.documents[JOBS].values()):
        return
    state = _state(batch, _existing(batch))
    if not (pipelines := checks.changed_pipelines(batch, state)):
        return
    with transaction.atomic():
        project = _put_project(batch, _existing(batch))
        with holding_every_name(project):
            _put_foundations(batch, state)
            bound = checks.bind_pipelines(batch, project, state, pipelines)
        transaction.set_rollback(True)
    checks.check_pipelines(batch, bound)


def _state(batch: Batch, project: Project | None) -> State:
    state = batch.state(project)
    if batch.branch != MAIN:
        batch.confine_to_branch(state)
    return state


def _change(batch: Batch) -> Applied:
    existing = _existing(batch)
    settings_before = existing and project_document(existing)
    project = _put_project(batch, existing)
    graph.lock_graph()
    with holding_every_name(project):
        before = _state(batch, project)
        jobs = batch.differing(JOBS, before)
        doomed = leftovers.left_out(batch, before) if batch.options.prune else {}
        # In the order in which runs and the clock lock them.
        list(Job.locked().filter(project=project, name__in=[*jobs, *doomed.get(JOBS, ())]).values("active"))
        _put_foundations(batch, before)
        _put_in_order(batch, JOBS, jobs, before)
        checks.check_code(batch, project, before, jobs)
        leftovers.delete_workers(batch, before, doomed)
        checks.check_graph(batch, project, jobs)
        _put_in_order(batch, SCHEDULES, batch.differing(SCHEDULES, before), before)
        for name, document in batch.differing(STREAMS, before).items():
            batch.put(STREAMS, name, document)
        leftovers.delete_foundations(batch, before, doomed)
        batch.refuse_if_faulty()
        _warn_of_the_original(batch, project)
        checks.warn_of_broken_jobs(batch, project, jobs)
        after = batch.state(project)
        drift = Drift(batch, project, before, after)
        if (lost := list(drift.overwritten())) and not batch.options.overwrite:
            raise Conflict.of([*lost, Fault("Nothing was changed.", "overwrite")])
        batch.warnings += lost
        drift.record()
        applied = summarise(batch, (settings_before, project_document(project)), before, after)
        surveys = Run.objects.filter(project=project, trigger=Trigger.SAVE, finished_at=None, job__name__in=jobs)
        applied.runs = [] if batch.options.dry_run else list(surveys.values_list("pk", flat=True))
        return applied


def _warn_of_the_original(batch: Batch, project: Project) -> None:
    """A copy may read the project that it is a copy of, but that is easily done by mistake."""
    if not batch.original:
        return
    for section in (JOBS, SCHEDULES, STREAMS):
        given = section.model.objects.filter(project=project, name__in=batch.documents[section])
        seen = Resource.objects.permitted(batch.user).filter(project__name=batch.original)
        uses = Use.objects.filter(dependant__in=given.values("pk"), resource__in=seen.values("pk"))
        for name, used in sorted(uses.values_list("dependant__name", "resource__name")):
            message = f"It names `{batch.original}/{used}`, not that of `{project.name}`."
            hint = f"Unless that is meant, write `{used}`."
            batch.warnings.append(Fault(message, f"{section.key}.{name}", hint=hint))


def _existing(batch: Batch) -> Project | None:
    exists = Project.objects.filter(name=batch.project_name).exists()
    return load_project(batch.user, batch.project_name) if exists else None


def _put_project(batch: Batch, existing: Project | None) -> Project:
    document = batch.project_document
    if document and batch.original:
        document = document.model_copy(update={"display_name": existing.display_name if existing else ""})
    if existing is None:
        return put_project(batch.user, batch.project_name, document or ProjectDocument())
    if document and batch.branch == MAIN and plain(document) != project_document(existing):
        with batch.noting("project"):
            return put_project(batch.user, batch.project_name, document)
    return existing


def _put_foundations(batch: Batch, state: State) -> None:
    """A dataset's checks come last, as they may refer to any other."""
    checked = {}
    for section in FOUNDATIONS:
        for name, document in batch.differing(section, state).items():
            if section is DATASETS and any(check.references for check in document.checks):
                checked[name] = document
                if name in state[section]:
                    continue
                document = document.model_copy(update={"checks": []})
            batch.put(section, name, document)
    _put_outputs(batch, state)
    for name, document in checked.items():
        batch.put(DATASETS, name, document)


def _put_outputs(batch: Batch, state: State) -> None:
    # A job may read what a later one writes.
    for reference in sorted({output for job in batch.given[JOBS] for output in batch.outputs_of(job)}):
        project, _, name = reference.rpartition("/")
        is_unlisted = project or "__" in name
        if is_unlisted and Dataset.objects.filter(project__name=project or batch.project_name, name=name).exists():
            continue
        if reference not in state[DATASETS] and reference not in batch.documents[DATASETS]:
            # The job that writes it will say why not.
            with suppress(Refusal):
                DATASETS.put(batch.user, project or batch.project_name, name, DatasetDocument())


def _put_in_order(batch: Batch, section: Section, documents: dict[str, Any], state: State) -> None:
    """New ones come before those that they trigger. In a ring of them, one is first saved without its trigger."""
    new = documents.keys() - state[section].keys()
    order, rings = untangled({name: _upstream(batch, document) & new for name, document in documents.items()})
    untriggered = {"trigger_by": TriggerBy()} if section is JOBS else {"trigger": None}
    for name in sorted({ring[0] for ring in rings}):
        batch.put(section, name, documents[name].model_copy(update=untriggered))
    for name in order:
        batch.put(section, name, documents[name])


def _upstream(batch: Batch, document: Any) -> set[str]:
    if isinstance(document, JobDocument):
        references = [reference for _, named in document.trigger_by for reference in named]
        references += [document.for_each.source] if document.for_each else []
    else:
        references = [each.schedule_succeeded or each.schedule_failed or "" for _, each in document.conditions]
    return {reference.removeprefix(f"{batch.project_name}/") for reference in references}
