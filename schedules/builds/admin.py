from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from schedules.builds.models import Build, Step


@admin.register(Build)
class BuildAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "project", "schedule", "type", "branch", "status", "created_at", "finished_at"]
    list_filter = ["status", "type"]
    list_select_related = ["project", "schedule"]
    search_fields = ["project__name", "schedule__name"]


@admin.register(Step)
class StepAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "job", "status", "why", "run", "finished_at"]
    list_filter = ["status"]
    list_select_related = ["job", "run"]
    search_fields = ["job__name", "build__schedule__name"]
    ordering = ["-id"]
