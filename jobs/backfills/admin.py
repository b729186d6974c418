from django.contrib import admin

from jobs.backfills.actions import cancel, load_backfill
from jobs.runs.models import Backfill
from jobsite.core.web.admin import ReadOnlyAdmin, bulk_action


@admin.register(Backfill)
class BackfillAdmin(ReadOnlyAdmin):
    list_display = ["id", "job", "start", "end", "parallel", "downstream", "cancelled", "created_by", "created_at"]
    list_filter = ["cancelled", "downstream"]
    list_select_related = ["job", "created_by"]
    search_fields = ["job__name", "job__project__name"]
    actions = [bulk_action("cancel", lambda user, row: cancel(user, load_backfill(user, row.pk)))]
