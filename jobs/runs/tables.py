from collections.abc import Iterator, Sequence
from typing import Any

import django_filters
import django_tables2 as tables
from django.db.models import QuerySet, prefetch_related_objects
from django.utils.html import format_html
from django.utils.text import Truncator

from jobs.definitions.models import Job
from jobs.runs.children import item_of
from jobs.runs.models import Mode, Run, Status, Trigger
from jobs.runs.queue_reasons import reasons_of
from jobs.runs.templatetags.runs import value_text
from jobsite.core.web import display
from jobsite.core.web.forms import SearchSelect
from jobsite.core.web.http import Request
from jobsite.core.web.tables import DayFilter, DurationColumn, Filters, IdColumn, PagedList, Table, TimeColumn

POLL_SECONDS = 3
# Children are listed under their parent.
_TRIGGERS = [choice for choice in Trigger.choices if choice[0] != Trigger.PARENT]
_MODES = [choice for choice in Mode.choices if choice[0] != Mode.CHILD]


class RunTable(Table):
    id = IdColumn("Run")
    job = tables.Column(linkify=True)
    status = tables.TemplateColumn(template_name="jobs/pages/runs/status_cell.html")
    trigger = tables.Column("Started by")
    logical_time = tables.Column(attrs={"cell": {"class": "text-nowrap"}})
    started_at = TimeColumn("Started")
    duration = DurationColumn()

    class Meta:
        # Any order but the index's would sort all of a project's runs at each poll.
        orderable = False

    def render_trigger(self, record: Run) -> str:
        if record.trigger == Trigger.MANUAL:
            return str(record.started_by or "A former user")
        return "Another job" if record.trigger == Trigger.JOB else record.get_trigger_display()

    def render_logical_time(self, record: Run) -> str:
        """In the user's zone it may fall on another day than the one that the run is for."""
        shown, day = display.exact_time(record.logical_time), record.shown_date.isoformat()
        return shown if shown.startswith(day) else format_html('{}<div class="row-note">for {}</div>', shown, day)


class JobRunTable(RunTable):
    class Meta(RunTable.Meta):
        exclude = ("job",)


class ChildTable(RunTable):
    item = tables.Column(empty_values=())

    class Meta(RunTable.Meta):
        exclude = ("job", "trigger", "logical_time")
        sequence = ("id", "item", "...")

    def render_item(self, record: Run) -> str:
        return format_html("<code>{}</code>", Truncator(value_text(item_of(record))).chars(120))


class StatusFilters(Filters):
    search_fields = ()

    status = django_filters.ChoiceFilter(label="Status", choices=Status.choices, empty_label="Any status")


class JobRunFilters(StatusFilters):
    trigger = django_filters.ChoiceFilter(label="Trigger", choices=_TRIGGERS, empty_label="Any trigger")
    mode = django_filters.ChoiceFilter(label="Mode", choices=_MODES, empty_label="Any mode")
    since = DayFilter("created_at", "gte", "From")
    until = DayFilter("created_at", "lte", "to")

    def filter_queryset(self, runs: QuerySet[Run]) -> QuerySet[Run]:
        """Going by id, all the runs after that day would be read first."""
        runs = super().filter_queryset(runs)
        return runs.order_by("-created_at", "-id") if self.form.cleaned_data.get("until") else runs


def _jobs_of_project(request: Request) -> QuerySet[Job]:
    assert request.resolver_match is not None
    project = request.resolver_match.kwargs["project"]
    return Job.objects.permitted(request.user).filter(project__name=project).order_by("name")


class RunFilters(JobRunFilters):
    job = django_filters.ModelChoiceFilter(
        label="Job", queryset=_jobs_of_project, to_field_name="name", widget=SearchSelect
    )

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **options)
        self.form.order_fields(["job"])
        self.form.fields["job"].widget.choices = self._job_choices

    def _job_choices(self) -> Iterator[tuple[str, str]]:
        """Without loading each job whole."""
        yield "", "All jobs"
        for name, display_name in _jobs_of_project(self.request).values_list("name", "display_name"):
            yield name, display_name or name


def run_list(
    request: Request, runs: QuerySet[Run], table: type[Table], filters: type[Filters] | None, **options: Any
) -> PagedList:
    rows = PagedList(request, runs, table, filters, **{"live": POLL_SECONDS, **options})
    prepare_rows(rows.records)
    return rows


def prepare_rows(runs: Sequence[Run]) -> None:
    """Sets `why`, each run's reason. A join would be made for every row that paging skips."""
    prefetch_related_objects(runs, "job__project", "started_by")
    reasons = reasons_of(runs)
    for run in runs:
        run.why = reasons.get(run.pk)  # type: ignore[attr-defined]
