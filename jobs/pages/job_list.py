from typing import Any

import django_filters
import django_tables2 as tables
from django.db.models import Exists, F, OuterRef, QuerySet
from django.http import HttpResponse
from django.utils.safestring import mark_safe

from jobs.definitions.models import Job, JobType, Version
from jobs.runs.models import Run, Status
from jobs.runs.recent import attach_recent_runs, with_last_run
from jobsite.core.access.resources import load_project
from jobsite.core.documents import MAIN
from jobsite.core.web import display
from jobsite.core.web.http import Request
from jobsite.core.web.tables import ActionsColumn, Filters, NameColumn, PagedList, Table, TimeColumn


def _cell(name: str, heading: str, **options: Any) -> tables.Column:
    return tables.TemplateColumn(template_name=f"jobs/pages/cells/{name}.html", verbose_name=heading, **options)


def _nulls_last(jobs: QuerySet[Job], key: str, descending: bool) -> tuple[QuerySet[Job], bool]:
    return jobs.order_by(F(key).desc(nulls_last=True) if descending else F(key).asc(nulls_last=True)), True


def _in_brief(run: Run) -> str:
    took = f", took {display.duration(run.duration)}" if run.started_at and run.finished_at else ""
    return f"{run}: {run.status}, {display.exact_time(run.created_at)}{took}"


class JobTable(Table):
    name = NameColumn()
    type = _cell("type", "Type")
    starts = _cell("starts", "Starts")
    last_run = _cell("last_run", "Last run", initial_sort_descending=True)
    recent_runs = tables.Column(orderable=False, empty_values=())
    actions = ActionsColumn("jobs/pages/cells/actions.html")

    def render_recent_runs(self, value: list[Run]) -> str:
        """There are hundreds on a page, which is too many for a template. None holds a user's text."""
        marks = (
            f'<a href="{run.get_absolute_url()}" data-status="{run.status}" title="{_in_brief(run)}"></a>'
            for run in reversed(value)
        )
        return mark_safe(f'<div class="job-run-strip">{"".join(marks)}</div>')

    def order_starts(self, jobs: QuerySet[Job], descending: bool) -> tuple[QuerySet[Job], bool]:
        return _nulls_last(jobs, "next_tick", descending)

    def order_last_run(self, jobs: QuerySet[Job], descending: bool) -> tuple[QuerySet[Job], bool]:
        return _nulls_last(jobs, "last_run_id", descending)


class JobFilters(Filters):
    type = django_filters.ChoiceFilter(label="Type", choices=JobType.choices, empty_label="All types")
    last_result = django_filters.ChoiceFilter(
        label="Last result", choices=Status.choices, empty_label="Any result", null_label="Never run"
    )
    active = django_filters.ChoiceFilter(
        label="Active", choices=[("True", "Active"), ("False", "Not active")], empty_label="Active or not"
    )
    pool = django_filters.ChoiceFilter("pool__name", label="Node pool", empty_label="All node pools")

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        pools = self.queryset.order_by("pool__name").values_list("pool__name", "pool__name").distinct()
        self.filters["pool"].extra["choices"] = list(pools)


class VersionTable(Table):
    number = _cell("version", "Version")
    branch = tables.Column()
    saved_by = tables.Column("Saved by")
    saved_at = TimeColumn("When")
    note = tables.Column(orderable=False)
    actions = ActionsColumn("jobs/pages/cells/restore.html")


def job_list(request: Request, project: str) -> HttpResponse:
    parent = load_project(request.user, project)
    ready = Version.objects.in_force(MAIN).filter(job=OuterRef("pk"), is_draft=False)
    jobs = Job.objects.permitted(request.user).filter(project=parent).annotate(is_draft=~Exists(ready))
    listed = with_last_run(jobs).select_related("pool").order_by("name")
    rows = PagedList(request, listed, JobTable, JobFilters, live=3)
    for job in rows.records:
        job.project = parent
    attach_recent_runs(rows.records)
    return rows.respond("jobs/pages/list.html", {"project": parent})
