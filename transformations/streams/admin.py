from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from transformations.streams.models import COUNTS, Change, Checkpoint, Link, Minute, Stream


@admin.register(Stream)
class StreamAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "status", "source", "pool", "saved_by", "updated_at"]
    list_filter = ["status", "project", "pool"]
    list_select_related = ["project", "source", "pool", "saved_by"]
    search_fields = ["name", "display_name", "source__name"]


@admin.register(Checkpoint)
class CheckpointAdmin(ReadOnlyAdmin):
    list_display = ["stream", "shard", "position", "state", "behind_since", "faults", *COUNTS, "missed"]
    list_filter = ["state", "stream__project"]
    list_select_related = ["stream", "shard"]
    search_fields = ["stream__name"]
    # They quote events.
    exclude = ["row_errors"]


@admin.register(Link)
class LinkAdmin(ReadOnlyAdmin):
    list_display = ["stream", "source", "destination", "kind"]
    list_filter = ["kind", "stream__project"]
    list_select_related = ["stream", "source", "destination"]
    search_fields = ["stream__name", "source__name", "destination__name"]


@admin.register(Minute)
class MinuteAdmin(ReadOnlyAdmin):
    list_display = ["start", "stream", "shard_number", *COUNTS, "lag_seconds"]
    list_filter = ["stream__project"]
    list_select_related = ["stream"]
    search_fields = ["stream__name"]


@admin.register(Change)
class ChangeAdmin(ReadOnlyAdmin):
    list_display = ["created_at", "stream", "status", "user", "note"]
    list_filter = ["status", "stream__project"]
    list_select_related = ["stream", "user"]
    search_fields = ["stream__name", "note"]
