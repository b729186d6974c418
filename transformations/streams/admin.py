from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, bulk_action, by_name, deletion
from transformations.streams.actions import delete_stream, restart_stream, start_stream, stop_stream
from transformations.streams.models import COUNTS, Change, Checkpoint, FailedBatch, Link, Minute, Stream, Tally


@admin.register(Stream)
class StreamAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "status", "source", "pool", "saved_by", "updated_at"]
    list_filter = ["status", "project", "pool"]
    list_select_related = ["project", "source", "pool", "saved_by"]
    search_fields = ["name", "display_name", "source__name"]
    actions = [
        bulk_action("stop", by_name(stop_stream)),
        bulk_action("start", by_name(start_stream)),
        bulk_action("restart", by_name(restart_stream)),
        deletion(by_name(delete_stream)),
    ]


@admin.register(Checkpoint)
class CheckpointAdmin(ReadOnlyAdmin):
    list_display = ["stream", "shard", "position", "state", "behind_since", "faults", *COUNTS, "missed"]
    list_filter = ["state", "stream__project"]
    list_select_related = ["stream", "shard"]
    search_fields = ["stream__name"]
    # They quote events.
    exclude = ["row_errors"]


@admin.register(FailedBatch)
class FailedBatchAdmin(ReadOnlyAdmin):
    list_display = ["failed_at", "stream", "shard", "position", "end", "event_count"]
    list_filter = ["stream__project"]
    list_select_related = ["stream", "shard"]
    search_fields = ["stream__name"]
    # They hold or quote events.
    exclude = ["events", "notes", "reasons"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[FailedBatch]:
        return super().get_queryset(request).defer(*self.exclude)


@admin.register(Tally)
class TallyAdmin(ReadOnlyAdmin):
    list_display = ["stream", "shard", "destination", "position", "end", "written", "is_former"]
    list_filter = ["stream__project"]
    list_select_related = ["stream", "shard", "destination"]
    search_fields = ["stream__name", "destination__name"]


@admin.register(Link)
class LinkAdmin(ReadOnlyAdmin):
    list_display = ["stream", "source", "destination", "kind"]
    list_filter = ["kind", "stream__project"]
    list_select_related = ["stream", "source", "destination"]
    search_fields = ["stream__name", "source__name", "destination__name"]


@admin.register(Minute)
class MinuteAdmin(LargeAdmin):
    list_display = ["start", "stream", "shard_number", *COUNTS, "lag_seconds"]
    list_filter = ["stream__project"]
    list_select_related = ["stream"]
    search_fields = ["stream"]


@admin.register(Change)
class ChangeAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "stream", "status", "user", "note"]
    list_filter = ["status", "stream__project"]
    list_select_related = ["stream", "user"]
    search_fields = ["stream__name", "note"]
