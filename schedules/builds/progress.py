"""A build's steps as one user may see them."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet
from pydantic import BaseModel, Field

from jobs.definitions.models import Version
from jobs.runs.models import Run
from jobsite.core.access.models import User
from schedules.builds.models import Build, Step, StepStatus
from schedules.planning.graph import Spec, among, load_specs
from schedules.planning.reasons import Names

# A job shows the first of these that one of its steps has.
_MOST_TELLING = ["running", "failed", "blocked", "waiting", "cancelled", "succeeded", "skipped"]


class Brief(NamedTuple):
    pk: int
    key: int
    job: int | None
    version: int | None
    parents: list[int]
    status: str
    about: int | None


class StepView(BaseModel):
    id: int
    job: str | None = Field(description="Null if it was deleted.")
    period: str | None = Field(description="If the job has a step for each of several.")
    inputs: list[str]
    outputs: list[str]
    parents: list[int] = Field(description="The steps that it comes after: of a job with several, the last.")
    status: StepStatus = Field(description="`blocked` waits for another build; `running` may still be queued.")
    why: str | None
    reason: str | None = Field(description="Why it was built, skipped or cancelled.")
    error: str | None
    run_id: int | None
    earlier_runs: list[int] = Field(description="From before a retry.")
    queued_at: datetime | None
    started_at: datetime | None
    finished_at: datetime | None


class Progress:
    """Without the steps of jobs that the user may not see. Only those that are asked for are loaded whole."""

    def __init__(self, user: User, build: Build) -> None:
        steps = [Brief(*row) for row in build.steps.values_list(*Brief._fields)]
        versions = Version.objects.filter(pk__in=among({step.version for step in steps}))
        self._specs = {spec.job: spec for spec in load_specs(versions)}
        datasets = [dataset for spec in self._specs.values() for dataset in (*spec.inputs, *spec.outputs)]
        named = [*datasets, *(pk for step in steps for pk in (step.key, step.about))]
        self._names = Names(user, build.project_id, named)
        self.steps = [step for step in steps if step.job is None or step.key in self._names]
        self._of_job: dict[int, list[Brief]] = defaultdict(list)
        for step in self.steps:
            self._of_job[step.key].append(step)

    def views(self, steps: Iterable[Brief]) -> list[StepView]:
        """In build order."""
        whole = Step.objects.filter(pk__in=among(step.pk for step in steps)).select_related("run")
        return [_view(step, self._specs.get(step.key), self._of_job, self._names) for step in whole]

    def nodes(self) -> list[dict[str, Any]]:
        """One for each job, for the graph."""
        return [self._node(job, steps) for job, steps in self._of_job.items()]

    def _node(self, job: int, steps: list[Brief]) -> dict[str, Any]:
        counts, spec = Counter(step.status for step in steps), self._specs.get(job)
        return {
            "id": job,
            "job": self._names[job] if steps[0].job else None,
            "outputs": self._names.of(spec.outputs) if spec else [],
            "parents": [parent for parent in steps[0].parents if parent in self._of_job],
            "status": (status := min(counts, key=_MOST_TELLING.index)),
            "count": counts[status],
            "steps": len(steps),
            "step": steps[0].pk,
        }


def steps_of(user: User, build: Build) -> list[StepView]:
    progress = Progress(user, build)
    return progress.views(progress.steps)


def runs_of(user: User, build: Build) -> QuerySet[Run]:
    """Oldest first."""
    ids = [pk for run, earlier in build.steps.values_list("run", "earlier_runs") for pk in (run, *earlier)]
    return Run.objects.permitted(user).filter(pk__in=among(ids)).order_by("id")


def _view(step: Step, spec: Spec | None, shown: dict[int, list[Brief]], names: Names) -> StepView:
    run = step.run
    return StepView(
        id=step.pk,
        job=names[step.key] if step.job_id else None,
        period=step.moment and step.moment.period.key,
        inputs=names.of(spec.inputs) if spec else [],
        outputs=names.of(step.only or spec.outputs) if spec else [],
        parents=[shown[key][-1].pk for key in step.parents if key in shown],
        status=StepStatus(step.status),
        why=step.why or None,
        reason=names.explain(step.reason) if step.reason else None,
        error=(run.error or run.reason or None) if run else None,
        run_id=step.run_id,
        earlier_runs=step.earlier_runs,
        queued_at=run.created_at if run else None,
        started_at=run.started_at if run else None,
        finished_at=run.finished_at if run else step.finished_at,
    )
