from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from jobsite.site.system.models import ClockProcess, DataFolder


@admin.register(ClockProcess)
class ClockAdmin(ReadOnlyAdmin):
    list_display = ["host", "pid", "overdue", "started_at", "seen_at", "pinged_at", "ping_error"]
    list_filter = ["seen_at"]
    search_fields = ["host"]


@admin.register(DataFolder)
class DataFolderAdmin(ReadOnlyAdmin):
    list_display = ["site_id", "is_marked"]
    list_filter = ["is_marked"]
    search_fields = ["site_id"]
