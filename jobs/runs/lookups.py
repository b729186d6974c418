from django.db.models import QuerySet

from jobs.definitions.models import Job
from jobs.runs.models import Attempt, DatasetAccess, Mode, Run
from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import require
from jobsite.core.faults import NotFound
from transformations.datasets.models import Dataset


def load_run(user: User, run_id: int, role: Role = Role.VIEWER) -> Run:
    """Its `job` says what the user may do."""
    run = Run.objects.select_related("version", "started_by").filter(pk=run_id).first()
    job = Job.objects.permitted(user).select_related("project").filter(pk=run.job_id).first() if run else None
    if run is None or job is None:
        raise NotFound(f"There is no run {run_id}.")
    require(job, role)
    assert job.project is not None
    run.job, run.project = job, job.project
    return run


def attempt_of(run: Run, number: int | None = None) -> Attempt | None:
    """By default the latest; None if the run has not started."""
    attempt = run.attempts.filter(number=run.attempt if number is None else number).first()
    if attempt is None and number is not None:
        raise NotFound(f"Run {run.pk} has no attempt {number}.")
    return attempt


def attempt_with_log(run: Run, number: int | None = None) -> Attempt | None:
    attempt = attempt_of(run, number)
    if attempt and attempt.log_removed:
        raise NotFound(
            f"The log of run {run.pk} has been removed by retention.",
            hint="Logs are kept for as long as `JOBSITE_KEEP_LOGS_DAYS` says.",
        )
    return attempt


def runs_in(user: User, project: Project) -> QuerySet[Run]:
    """For a project from `load_project`. Unlike with `Run.objects.permitted`, an index can count them."""
    runs = Run.objects.filter(project=project).exclude(mode=Mode.CHILD)
    if project.can.view:
        return runs
    return runs.filter(job__in=list(Job.objects.permitted(user).filter(project=project).values_list("pk", flat=True)))


def runs_of(job: Job) -> QuerySet[Run]:
    """With the project, by which the index that counts them begins."""
    return job.runs.filter(project=job.project_id).exclude(mode=Mode.CHILD)


def visible_accesses(user: User, run: Run) -> QuerySet[DatasetAccess]:
    visible = run.accesses.filter(dataset__in=Dataset.objects.permitted(user).values("pk"))
    return visible.select_related("dataset__project", "transaction")
