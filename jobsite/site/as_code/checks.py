"""The checks that a save of one job makes, for many jobs at once."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from jobs.definitions import graph, versions
from jobs.definitions.bindings import Bindings, bind
from jobs.definitions.checks import faults_in
from jobs.definitions.columns import broken_by
from jobs.definitions.documents import JobDocument, Workflow
from jobs.definitions.models import Job, JobTrigger, Port, Version
from jobs.definitions.wiring import wiring_of
from jobsite.core.access.models import Project, Role
from jobsite.core.access.resources import require
from jobsite.core.documents import same_json
from jobsite.core.faults import Invalid
from jobsite.site.as_code.batch import Batch, State, placed, untangled
from jobsite.site.as_code.sections import JOBS
from jobsite.site.as_code.yaml_text import plain
from transformations.files.store import matching
from transformations.pipelines.fields import has_macro


def _with_new_workflow(state: State, documents: dict[str, JobDocument]) -> dict[str, JobDocument]:
    def workflow_of(document: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in document.items() if key in Workflow.model_fields}

    return {
        name: document
        for name, document in documents.items()
        if not document.draft
        and not (
            name in state[JOBS] and same_json(workflow_of(plain(document)), workflow_of(state[JOBS][name].document))
        )
    }


def changed_pipelines(batch: Batch, state: State) -> list[str]:
    return [
        name for name, document in _with_new_workflow(state, batch.documents[JOBS]).items() if document.type == "spark"
    ]


def bind_pipelines(batch: Batch, project: Project, state: State, names: list[str]) -> dict[str, Bindings]:
    changing = {output for job in _with_new_workflow(state, batch.documents[JOBS]) for output in batch.outputs_of(job)}
    bound = {}
    for name in names:
        with batch.noting(f"jobs.{name}"):
            # No engine starts for someone who may not save the job.
            require(state[JOBS][name].row if name in state[JOBS] else project, Role.EDITOR)
            saved = state[JOBS][name].row.head(batch.branch) if name in state[JOBS] else None
            bindings = bind(batch.user, project, batch.branch, wiring_of(batch.documents[JOBS][name]), saved)
            bindings.changing_inputs = {
                read for read in bindings.inputs if read.removeprefix(f"{project.name}/") in changing
            }
            bindings.sources_may_follow = True
            bound[name] = bindings
    return bound


def check_pipelines(batch: Batch, bound: dict[str, Bindings]) -> None:
    for name, bindings in bound.items():
        with batch.noting(f"jobs.{name}"):
            if faults := faults_in(batch.documents[JOBS][name], bindings):
                raise Invalid.of(faults)
        batch.warnings += [placed(f"jobs.{name}", fault) for fault in bindings.awaited_tables]
        batch.warnings += [
            placed(f"jobs.{name}", read.fault(f"No file matches `{read.name}` yet.", "Upload it before the job runs."))
            for read in bindings.wiring.files_read
            if not has_macro(read.name) and not matching(bindings.project, read.name)
        ]


def check_code(batch: Batch, project: Project, state: State, documents: dict[str, JobDocument]) -> None:
    """After their saves. One that went through has found all that its job names, which need not be looked up again."""
    refused = batch.faulty_places()
    for name, document in _with_new_workflow(state, documents).items():
        if document.type == "spark":
            continue
        binder = bind if f"jobs.{name}" in refused else Bindings
        with batch.noting(f"jobs.{name}"):
            if faults := faults_in(document, binder(batch.user, project, batch.branch, wiring_of(document))):
                raise Invalid.of(faults)


def check_graph(batch: Batch, project: Project, documents: dict[str, JobDocument]) -> None:
    """One pass over the whole graph finds the few jobs that need a look of their own."""
    if not documents:
        return
    saved = dict(Job.objects.filter(project=project, name__in=documents).values_list("pk", "name"))
    ports = Port.objects.filter(version__in=Version.objects.in_force(batch.branch), dataset__table="")
    rows = list(ports.values_list("version__job", "dataset", "is_output"))
    producers = Counter(dataset for _, dataset, is_output in rows if is_output)
    suspects = {job for job, dataset, is_output in rows if is_output and producers[dataset] > 1}
    flows = [(job, dataset) if is_output else (dataset, job) for job, dataset, is_output in rows]
    for cycle in (*_cycles(flows), *_cycles(JobTrigger.objects.values_list("upstream", "job"))):
        suspects.update([node for node in cycle if node in saved][:1])
    for job in Job.objects.filter(pk__in=suspects & saved.keys()).order_by("name"):
        with batch.noting(f"jobs.{job.name}"):
            graph.check_triggers(batch.user, job)
            graph.check_ports(job, versions.bind_checked(batch.user, project, batch.branch, documents[job.name]))


def warn_of_broken_jobs(batch: Batch, project: Project, documents: dict[str, JobDocument]) -> None:
    """Once all are saved, as the jobs downstream may change with them."""
    for job in Job.objects.filter(
        project=project, name__in=[name for name in documents if documents[name].written_types]
    ):
        if head := job.head(batch.branch):
            batch.warnings += [
                placed(f"jobs.{job.name}", each) for each in broken_by(batch.user, head, documents[job.name])
            ]


def _cycles(edges: Iterable[tuple[int, int]]) -> list[list[int]]:
    needs = defaultdict(set)
    for source, target in edges:
        needs[target].add(source)
    return untangled(needs)[1]
