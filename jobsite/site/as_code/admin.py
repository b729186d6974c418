from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from jobsite.site.as_code.models import LastApply


@admin.register(LastApply)
class LastApplyAdmin(ReadOnlyAdmin):
    list_display = ["resource", "branch", "applied_at"]
    list_filter = ["branch"]
    list_select_related = ["resource"]
    search_fields = ["resource__name", "resource__project__name"]
