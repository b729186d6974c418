"""Checking a workflow, and keeping it as a version."""

import hashlib
import json

from django.db.models import Max

from jobs.definitions import tables
from jobs.definitions.bindings import Bindings, bind
from jobs.definitions.checks import faults_in
from jobs.definitions.documents import Workflow
from jobs.definitions.models import Job, Port, Version
from jobs.definitions.pipeline_checks import validate
from jobs.definitions.wiring import wiring_of
from jobsite.core.access.models import Project, User
from jobsite.core.documents import MAIN
from jobsite.core.events.delivery import emit
from jobsite.core.events.models import Kind
from jobsite.core.faults import Invalid
from transformations.pipelines.protocol import Validation
from transformations.pipelines.wiring import Wiring


def check_workflow(user: User, job: Job, branch: str, workflow: Workflow, *, trial: bool = False) -> None:
    """Raise every fault at once. This may start an engine, so do it before taking locks."""
    if workflow.draft:
        return
    assert job.project is not None
    wiring, saved = wiring_of(workflow), job.head(branch) if job.pk and workflow.stages else None
    if faults := faults_in(workflow, bind(user, job.project, branch, wiring, saved)):
        raise Invalid.of(faults)
    if workflow.stages and not trial and not wiring.has_effect:
        hint = "End it with a sink, such as Write dataset, or save it as a draft."
        raise Invalid("The pipeline writes nothing, so a run would have no effect.", "stages", hint=hint)


def validate_pipeline(
    user: User, project: Project, branch: str, workflow: Workflow, saved: Version | None
) -> Validation:
    return validate(workflow, bind(user, project, branch, wiring_of(workflow), saved))


def bind_checked(user: User, project: Project, branch: str, workflow: Workflow) -> Bindings:
    """For a workflow that `check_workflow` has passed. A draft names nothing, as it does not run."""
    bindings = bind(user, project, branch, Wiring() if workflow.draft else wiring_of(workflow))
    if bindings.missing:
        raise Invalid.of(bindings.missing)
    return bindings


def add_head(job: Job, workflow: Workflow, bindings: Bindings, note: str, origin: int | None) -> Version:
    """Make the workflow current on its branch, and create the datasets that it writes. The job's row is locked."""
    for dataset in bindings.outputs.values():
        if dataset.pk is None:
            dataset.save()
    replaced = job.head(bindings.branch)
    # A migration may have spelled out a default since the digest was made.
    logic = replaced.logic if replaced and _logic(replaced.workflow) == _logic(workflow) else _logic(workflow)
    if replaced and not workflow.draft and replaced.logic != logic:
        emit(Kind.LOGIC_CHANGED, job.pk, bindings.branch)
    job.versions.filter(is_head=True, branch=bindings.branch).update(is_head=False)
    number = (job.versions.aggregate(last=Max("number"))["last"] or 0) + 1
    if replaced and workflow.shown_types is None and replaced.workflow.stages == workflow.stages:
        workflow.note_types(replaced.shown_types)  # it has not been checked again
    if origin is None and replaced and replaced.branch != bindings.branch:
        origin = replaced.number
    version = _store(job, workflow, bindings, logic=logic, number=number, is_head=True, note=note, origin=origin)
    if workflow.dbt and replaced and replaced.workflow.dbt and not workflow.draft:
        # Until the project has been read again.
        tables.replace_found(version, list(replaced.ports.filter(is_found=True)))
    elif workflow.stages and bindings.connections:
        tables.connect_stages(version, bindings.connections)
    return version


def common_base(version: Version) -> Version | None:
    """For a version on a branch: the last that it shares with main, from the branch's start or its last promotion."""
    versions = version.job.versions
    own = versions.filter(branch=version.branch, number__lte=version.number)
    crossings = own.exclude(origin=None) | versions.filter(branch=MAIN, origin__in=own.values("number"))
    last = crossings.order_by("-number").first()
    return last and versions.get(number=last.origin)


def add_trial(user: User, job: Job, branch: str, workflow: Workflow) -> Version:
    """Unsaved work for a development run. It is in no history, and creates no dataset."""
    assert job.project is not None
    workflow = workflow.model_copy(update={"draft": False})
    check_workflow(user, job, branch, workflow, trial=True)
    bindings = bind_checked(user, job.project, branch, workflow)
    bindings.outputs.clear()
    bindings.inputs = {name: dataset for name, dataset in bindings.inputs.items() if dataset.pk}
    return _store(job, workflow, bindings, logic=_logic(workflow))


def _store(job: Job, workflow: Workflow, bindings: Bindings, **place: object) -> Version:
    version = Version.objects.create(
        job=job,
        branch=bindings.branch,
        workflow_json=workflow.workflow_json(),
        settings_json=job.settings_json,
        is_draft=workflow.draft,
        incremental=bindings.wiring.incremental,
        # dbt's incremental models and snapshots read their own tables.
        sequential=bindings.wiring.sequential or bool(workflow.dbt),
        pure=bindings.wiring.pure and not any(each.is_outside for each in bindings.inputs.values()),
        uses_logical_time=bindings.wiring.uses_logical_time,
        by_period=bindings.wiring.by_period,
        shown_types=workflow.shown_types or {},
        saved_by=bindings.user,
        runs_as=bindings.user,
        **place,
    )
    version.named.set([resource.pk for resource in bindings.resources])
    Port.objects.bulk_create(
        Port(version=version, dataset=dataset, reference=reference, is_output=is_output)
        for is_output, datasets in ((False, bindings.others_inputs), (True, bindings.outputs))
        for reference, dataset in datasets.items()
    )
    return version


def _logic(workflow: Workflow) -> str:
    """Defaults are left out, so that a key added in a later release does not make every dataset stale."""
    document = workflow.model_dump(
        mode="json",
        include=set(Workflow.model_fields) - {"params", "pure", *workflow.unremarkable},
        exclude={"stages": {"__all__": {"position"}}},
        exclude_defaults=True,
    )
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
