from django.contrib import admin

from jobs.definitions.models import Job, JobTrigger, Port, Version
from jobs.edits.actions import delete_job
from jobs.edits.activation import set_active
from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, bulk_action, deletion


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "type", "pool", "active", "next_tick", "schedule_error"]
    list_filter = ["type", "active", "pool"]
    list_select_related = ["project", "pool"]
    search_fields = ["name", "display_name", "project__name"]
    actions = [
        bulk_action("activate", lambda _, job: set_active(job, True)),
        bulk_action("deactivate", lambda _, job: set_active(job, False)),
        deletion(delete_job),
    ]


@admin.register(JobTrigger)
class JobTriggerAdmin(ReadOnlyAdmin):
    list_display = ["job", "upstream", "on_success"]
    list_filter = ["on_success"]
    search_fields = ["job__name", "upstream__name", "job__project__name"]


@admin.register(Version)
class VersionAdmin(LargeAdmin):
    list_display = ["__str__", "job", "branch", "is_head", "is_draft", "saved_by", "saved_at", "note"]
    list_filter = ["is_head", "is_draft"]
    list_select_related = ["job", "saved_by"]
    search_fields = ["job"]


@admin.register(Port)
class PortAdmin(LargeAdmin):
    list_display = ["reference", "version__job", "version", "is_output"]
    list_filter = ["is_output", "version__is_head"]
    list_select_related = ["version__job"]
    search_fields = ["version__job", "dataset"]
