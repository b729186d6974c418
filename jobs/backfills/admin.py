from django.contrib import admin, messages
from django.db.models import QuerySet

from jobs.backfills import actions
from jobs.backfills.models import Backfill
from jobsite.core.faults import Refusal
from jobsite.core.web.admin import ReadOnlyAdmin
from jobsite.core.web.requests import Request


@admin.register(Backfill)
class BackfillAdmin(ReadOnlyAdmin):
    list_display = ["id", "job", "start", "end", "parallel", "downstream", "cancelled", "created_by", "created_at"]
    list_filter = ["cancelled", "downstream"]
    list_select_related = ["job", "created_by"]
    search_fields = ["job__name", "job__project__name"]
    actions = ["cancel"]

    @admin.action(description="Cancel the selected backfills")
    def cancel(self, request: Request, backfills: QuerySet[Backfill]) -> None:
        for backfill in backfills:
            try:
                actions.cancel(request.user, actions.load_backfill(request.user, backfill.pk))
                self.message_user(request, f"{backfill} is cancelled.")
            except Refusal as refusal:
                self.message_user(request, f"{backfill}: {refusal}", messages.ERROR)
