from django.contrib import admin
from django.db.models import Q

from jobs.runs import stops
from jobs.runs.lookups import load_run
from jobs.runs.models import Attempt, DatasetAccess, Export, Position, Run, RunResult, State, StrayAppend, Wait
from jobsite.core.access.models import User
from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, bulk_action


def _cancel(user: User, row: Run) -> None:
    run = load_run(user, row.pk)
    stops.cancel(user, run.job, run)


@admin.register(Run)
class RunAdmin(LargeAdmin):
    list_display = ["id", "job", "project", "status", "trigger", "mode", "logical_time", "started_at", "finished_at"]
    list_filter = [("finished_at", admin.EmptyFieldListFilter), "status", "trigger", "mode"]
    list_select_related = ["job", "project"]
    search_fields = ["job", "project"]
    actions = [bulk_action("cancel", _cancel, only=Q(finished_at=None))]
    indexed_filters = ["finished_at__isempty"]


@admin.register(Attempt)
class AttemptAdmin(LargeAdmin):
    list_display = ["__str__", "status", "host", "started_at", "finished_at", "peak_memory_mb", "error"]
    list_filter = ["status"]
    search_fields = ["run__job"]
    number_fields = ["run"]


@admin.register(DatasetAccess)
class DatasetAccessAdmin(LargeAdmin):
    list_display = ["run", "dataset", "is_output", "transaction", "rows", "note"]
    list_filter = ["is_output"]
    list_select_related = ["run", "dataset", "transaction"]
    search_fields = ["dataset", "run__job"]
    number_fields = ["run"]


@admin.register(Export, StrayAppend)
class ExportAdmin(LargeAdmin):
    list_display = ["job", "period_text", "logical_time", "run_id"]
    list_filter = ["job__project"]
    list_select_related = ["job"]
    search_fields = ["job"]


@admin.register(Position)
class PositionAdmin(ReadOnlyAdmin):
    list_display = ["job", "branch", "transactions", "stages"]
    list_filter = ["branch"]
    search_fields = ["job__name", "job__project__name"]


@admin.register(State)
class StateAdmin(ReadOnlyAdmin):
    list_display = ["job", "branch", "revision", "changed_at"]
    list_filter = ["branch"]
    search_fields = ["job__name", "job__project__name"]


@admin.register(RunResult)
class RunResultAdmin(LargeAdmin):
    list_display = ["__str__"]
    list_filter = ["run__status"]
    search_fields = ["run__job"]
    number_fields = ["run"]


@admin.register(Wait)
class WaitAdmin(LargeAdmin):
    list_display = ["__str__", "began_at", "deadline", "approved", "decided_by"]
    list_filter = ["approved"]
    list_select_related = ["decided_by"]
    search_fields = ["run__job"]
    number_fields = ["run"]
