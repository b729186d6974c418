from django.contrib import admin

from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, bulk_action, deletion
from schedules.definitions.models import Firing, FolderWatch, Schedule, ScheduleVersion
from schedules.scheduler.actions import delete_schedule, set_paused


@admin.register(Schedule)
class ScheduleAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "branch", "paused", "next_tick", "version", "saved_by"]
    list_filter = ["paused", "branch"]
    list_select_related = ["project", "saved_by"]
    search_fields = ["name", "display_name", "project__name"]
    actions = [
        bulk_action("pause", lambda _, schedule: set_paused(schedule, True)),
        bulk_action("resume", lambda _, schedule: set_paused(schedule, False)),
        deletion(delete_schedule),
    ]


@admin.register(ScheduleVersion)
class ScheduleVersionAdmin(ReadOnlyAdmin):
    list_display = ["schedule", "number", "saved_by", "saved_at", "note"]
    list_filter = ["saved_at"]
    list_select_related = ["schedule", "saved_by"]
    search_fields = ["schedule__name"]


@admin.register(FolderWatch)
class FolderWatchAdmin(ReadOnlyAdmin):
    list_display = ["pattern", "subscription", "listed_at", "failures", "error"]
    list_filter = ["listed_at"]
    list_select_related = ["subscription__listener"]
    search_fields = ["pattern", "subscription__listener__name"]


@admin.register(Firing)
class FiringAdmin(LargeAdmin):
    list_display = ["schedule", "outcome", "message", "by_hand", "logical_time", "created_at"]
    list_filter = ["outcome", "by_hand"]
    search_fields = ["schedule"]
    list_select_related = ["schedule"]
