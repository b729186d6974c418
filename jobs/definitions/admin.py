from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from jobs.definitions.activation import set_active
from jobs.definitions.models import Job, JobTrigger, Port, Version
from jobsite.core.access.models import Role
from jobsite.core.web.admin import ReadOnlyAdmin


@admin.register(Job)
class JobAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "type", "pool", "active", "next_tick", "schedule_error"]
    list_filter = ["type", "active", "pool"]
    list_select_related = ["project", "pool"]
    search_fields = ["name", "display_name", "project__name"]
    actions = ["activate", "deactivate"]

    @admin.action(description="Activate the selected jobs")
    def activate(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        self._switch(request, jobs, True)

    @admin.action(description="Deactivate the selected jobs")
    def deactivate(self, request: HttpRequest, jobs: QuerySet[Job]) -> None:
        self._switch(request, jobs, False)

    def _switch(self, request: HttpRequest, jobs: QuerySet[Job], active: bool) -> None:
        allowed = Job.objects.permitted(request.user, Role.OPERATOR).filter(pk__in=jobs)  # type: ignore[arg-type]
        for job in allowed:
            set_active(job, active)
        self.message_user(request, f"{'Activated' if active else 'Deactivated'} {len(allowed)} of {len(jobs)}.")


@admin.register(JobTrigger)
class JobTriggerAdmin(ReadOnlyAdmin):
    list_display = ["job", "upstream", "on_success"]
    list_filter = ["on_success"]
    search_fields = ["job__name", "upstream__name", "job__project__name"]


@admin.register(Version)
class VersionAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "job", "branch", "is_head", "is_draft", "saved_by", "saved_at", "note"]
    list_filter = ["is_head", "is_draft"]
    list_select_related = ["job", "saved_by"]
    search_fields = ["job__name", "job__project__name", "branch", "note"]


@admin.register(Port)
class PortAdmin(ReadOnlyAdmin):
    list_display = ["reference", "version__job", "version", "is_output"]
    list_filter = ["is_output", "version__is_head"]
    list_select_related = ["version__job"]
    search_fields = ["dataset__name", "version__job__name", "dataset__project__name"]
