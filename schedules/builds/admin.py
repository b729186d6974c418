from django.contrib import admin

from jobsite.core.web.admin import LargeAdmin, bulk_action
from schedules.builds.actions import cancel, retry
from schedules.builds.models import Build, Step


@admin.register(Build)
class BuildAdmin(LargeAdmin):
    list_display = ["__str__", "project", "schedule", "type", "branch", "status", "created_at", "finished_at"]
    list_filter = ["status", "type"]
    list_select_related = ["project", "schedule"]
    search_fields = ["schedule", "project"]
    actions = [bulk_action("cancel", cancel), bulk_action("retry", retry)]


@admin.register(Step)
class StepAdmin(LargeAdmin):
    list_display = ["__str__", "job", "status", "why", "run", "finished_at"]
    list_filter = ["status"]
    list_select_related = ["job", "run"]
    search_fields = ["job", "build__schedule"]
    number_fields = ["build"]
