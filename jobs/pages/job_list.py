from django.db.models import Exists, OuterRef
from django.http import HttpResponse

from jobs.definitions.models import Job, Version
from jobs.pages.job_tables import JobFilters, JobTable
from jobs.runs.recent import attach_recent_runs, with_last_run
from jobsite.core.access.resources import load_project
from jobsite.core.documents import MAIN
from jobsite.core.web.requests import Request
from jobsite.core.web.tables import PagedList


def job_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    ready = Version.objects.in_force(MAIN).filter(job=OuterRef("pk"), is_draft=False)
    jobs = Job.objects.permitted(request.user).filter(project=parent).annotate(is_draft=~Exists(ready))
    listed = with_last_run(jobs).select_related("pool").order_by("name")
    rows = PagedList(request, listed, JobTable, JobFilters, live=3)
    for job in rows.records:
        job.project = parent
    attach_recent_runs(rows.records)
    return rows.respond("jobs/definitions/list.html", {"project": parent})
