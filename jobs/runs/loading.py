from jobs.definitions.models import Job
from jobs.runs.models import Attempt, Run
from jobsite.core.access.models import Role, User
from jobsite.core.access.resources import require
from jobsite.core.faults import NotFound


def load_run(user: User, run_id: int, role: Role = Role.VIEWER) -> Run:
    """Its `job` says what the user may do."""
    run = Run.objects.select_related("version", "started_by").filter(pk=run_id).first()
    job = run and Job.objects.permitted(user).select_related("project").filter(pk=run.job_id).first()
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
