from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from transformations.datasets.models import DataFile, Dataset, Transaction


@admin.register(Dataset)
class DatasetAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "head__row_count", "head__size", "head__created_at"]
    list_filter = ["project"]
    list_select_related = ["project", "head"]
    search_fields = ["name", "display_name", "project__name"]


@admin.register(Transaction)
class TransactionAdmin(ReadOnlyAdmin):
    list_display = ["dataset", "branch", "position", "mode", "rows_written", "row_count", "created_at"]
    list_filter = ["mode"]
    search_fields = ["dataset__name", "branch", "partition_key"]


@admin.register(DataFile)
class DataFileAdmin(ReadOnlyAdmin):
    list_display = ["blob", "dataset", "branch", "added", "removed", "rows", "size"]
    list_filter = ["dataset__project"]
    search_fields = ["=blob", "dataset__name"]
