from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from jobsite.site.retention.models import Round


@admin.register(Round)
class RoundAdmin(ReadOnlyAdmin):
    list_display = ["id", "started_at", "finished_at", "summary", "error"]
    list_filter = ["met_backup"]
    search_fields = ["removed", "errors"]
