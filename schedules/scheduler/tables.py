import django_filters
import django_tables2 as tables

from jobsite.core.web.tables import ActionsColumn, Filters, NameColumn, StatusColumn, Table, TimeColumn
from schedules.definitions.models import Outcome

PAGES = "schedules/scheduler"


def _cell(name: str, heading: str, order_by: str | None = None) -> tables.Column:
    template = f"{PAGES}/cells/{name}.html"
    return tables.TemplateColumn(
        template_name=template, verbose_name=heading, order_by=order_by, orderable=bool(order_by)
    )


class ScheduleTable(Table):
    name = NameColumn()
    builds = _cell("builds", "Builds")
    trigger = _cell("trigger", "Trigger")
    next_time = _cell("next", "Next time", "next_tick")
    last_outcome = StatusColumn("Last outcome")
    last_build_status = StatusColumn("Last build")
    actions = ActionsColumn(f"{PAGES}/cells/actions.html")


class SiteScheduleTable(ScheduleTable):
    project = _cell("project", "Project", "project__name")
    saved_by = tables.Column("Saved by", order_by="saved_by__username")

    class Meta:
        sequence = ("name", "project", "...", "saved_by", "actions")
        exclude = ("builds",)


class FiringTable(Table):
    created_at = TimeColumn("When")
    outcome = StatusColumn()
    result = _cell("result", "Result")
    cause = _cell("cause", "Started by")
    version = tables.Column()

    class Meta:
        orderable = False


class FiringFilters(Filters):
    search_fields = ()

    outcome = django_filters.ChoiceFilter(choices=Outcome.choices, empty_label="Any outcome")


class ScheduleVersionTable(Table):
    number = _cell("version", "Version")
    note = tables.Column()
    saved_by = tables.Column("Saved by")
    saved_at = TimeColumn("Saved")
    restore = ActionsColumn(f"{PAGES}/cells/restore.html")

    class Meta:
        orderable = False
