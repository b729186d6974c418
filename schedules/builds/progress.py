"""A build's steps as one user may see them."""

from datetime import datetime

from django.db.models import QuerySet
from pydantic import BaseModel, Field

from jobs.definitions.models import Version
from jobs.runs.models import Run
from jobsite.core.access.models import User
from schedules.builds.models import Build, Step, StepStatus
from schedules.planning.graph import Spec, among, load_specs
from schedules.planning.reasons import Names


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


def steps_of(user: User, build: Build) -> list[StepView]:
    """In build order, without the steps of jobs that the user may not see."""
    steps = list(build.steps.select_related("run"))
    versions = Version.objects.filter(pk__in=among({step.version_id for step in steps}))
    specs = {spec.job: spec for spec in load_specs(versions)}
    datasets = [dataset for spec in specs.values() for dataset in (*spec.inputs, *spec.outputs)]
    names = Names(user, build.project_id, [*datasets, *(pk for step in steps for pk in (step.key, step.about))])
    shown = [step for step in steps if step.job_id is None or step.key in names]
    last_of_job = {step.key: step for step in shown}
    return [_view(step, specs.get(step.key), last_of_job, names) for step in shown]


def runs_of(user: User, build: Build) -> QuerySet[Run]:
    """Oldest first."""
    ids = [pk for run, earlier in build.steps.values_list("run", "earlier_runs") for pk in (run, *earlier)]
    return Run.objects.permitted(user).filter(pk__in=among(ids)).order_by("id")


def _view(step: Step, spec: Spec | None, shown: dict[int, Step], names: Names) -> StepView:
    run = step.run
    return StepView(
        id=step.pk,
        job=names[step.key] if step.job_id else None,
        period=step.moment and step.moment.period.key,
        inputs=names.of(spec.inputs) if spec else [],
        outputs=names.of(spec.outputs) if spec else [],
        parents=[shown[key].pk for key in step.parents if key in shown],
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
