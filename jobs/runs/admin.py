from django.contrib import admin, messages
from django.db.models import QuerySet

from jobs.runs import stopping
from jobs.runs.loading import load_run
from jobs.runs.models import Attempt, DatasetAccess, Position, Run
from jobsite.core.faults import Refusal
from jobsite.core.web.admin import ReadOnlyAdmin
from jobsite.core.web.requests import Request


@admin.register(Run)
class RunAdmin(ReadOnlyAdmin):
    list_display = ["id", "job", "project", "status", "trigger", "mode", "logical_time", "started_at", "finished_at"]
    list_filter = ["status", "trigger", "mode"]
    list_select_related = ["job", "project"]
    search_fields = ["=id", "job__name", "project__name"]
    show_full_result_count = False
    actions = ["cancel"]

    @admin.action(description="Cancel the selected runs")
    def cancel(self, request: Request, runs: QuerySet[Run]) -> None:
        cancelled = 0
        for run_id in runs.filter(finished_at=None).values_list("pk", flat=True):
            try:
                run = load_run(request.user, run_id)
                stopping.cancel(request.user, run.job, run)
                cancelled += 1
            except Refusal as refusal:
                self.message_user(request, f"Run #{run_id}: {refusal}", messages.ERROR)
        self.message_user(request, f"Runs cancelled: {cancelled:,}.")


@admin.register(Attempt)
class AttemptAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "status", "host", "started_at", "finished_at", "peak_memory_mb", "error"]
    list_filter = ["status"]
    search_fields = ["=run__id", "run__job__name", "host"]
    show_full_result_count = False


@admin.register(DatasetAccess)
class DatasetAccessAdmin(ReadOnlyAdmin):
    list_display = ["run", "dataset", "is_output", "transaction", "rows", "note"]
    list_filter = ["is_output"]
    list_select_related = ["run", "dataset", "transaction"]
    search_fields = ["=run__id", "dataset__name"]
    show_full_result_count = False


@admin.register(Position)
class PositionAdmin(ReadOnlyAdmin):
    list_display = ["job", "branch", "transactions", "stages"]
    list_filter = ["branch"]
    search_fields = ["job__name", "job__project__name"]
