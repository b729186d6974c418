from django.contrib import admin

from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, by_name, deletion
from transformations.datasets.actions import delete_dataset
from transformations.datasets.models import CheckResult, DataFile, Dataset, Holding, PendingOutput, Transaction


@admin.register(Dataset)
class DatasetAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "head__row_count", "head__size", "head__created_at"]
    list_filter = ["project"]
    list_select_related = ["project", "head"]
    search_fields = ["name", "display_name", "project__name"]
    actions = [deletion(by_name(delete_dataset))]


@admin.register(Transaction)
class TransactionAdmin(LargeAdmin):
    list_display = ["dataset", "branch", "position", "mode", "rows_written", "row_count", "created_at"]
    list_filter = ["mode"]
    search_fields = ["dataset"]
    list_select_related = ["dataset"]


@admin.register(Holding)
class HoldingAdmin(LargeAdmin):
    list_display = ["dataset", "branch", "mode", "key", "period_text", "added", "removed", "rows"]
    list_filter = ["dataset__project"]
    search_fields = ["dataset"]
    list_select_related = ["dataset"]


@admin.register(DataFile)
class DataFileAdmin(LargeAdmin):
    list_display = ["blob", "dataset", "branch", "added", "removed", "rows", "size"]
    list_filter = ["dataset__project"]
    search_fields = ["dataset"]
    list_select_related = ["dataset"]


@admin.register(PendingOutput)
class PendingOutputAdmin(ReadOnlyAdmin):
    list_display = ["run_id", "dataset", "partition_key", "created_at"]
    list_filter = ["created_at"]
    list_select_related = ["dataset"]
    search_fields = ["dataset__name"]
    exclude = ["arrow_schema"]


@admin.register(CheckResult)
class CheckResultAdmin(LargeAdmin):
    exclude = ["sample", "message"]
    list_display = ["name", "dataset", "branch", "status", "failing_count", "checked_at"]
    list_filter = ["status", "is_latest"]
    search_fields = ["dataset"]
    list_select_related = ["dataset"]
