from typing import Any

from jobs.definitions import history
from jobs.definitions.actions import head_of
from jobs.definitions.models import Job
from jobsite.core.web.job_forms import SavingForm


def conflict_context(job: Job, branch: str, form: SavingForm) -> dict[str, Any]:
    """For jobs/definitions/conflict.html: what others have saved since the form was opened."""
    if not form.errors or not (opened := form.cleaned_data.get("version")):
        return {}
    theirs = head_of(job, branch)
    if theirs.number == opened:
        return {}
    lines = history.difference(job.versions.filter(number=opened).first(), theirs)
    return {"theirs": theirs, "lines": lines, "accepted": form.based_on == theirs.number}
