from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from transformations.logstores.models import Logstore, Receipt, Segment, Shard


@admin.register(Logstore)
class LogstoreAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "retention_days", "shard_count", "updated_at"]
    list_filter = ["project"]
    list_select_related = ["project"]
    search_fields = ["name", "display_name"]


@admin.register(Shard)
class ShardAdmin(ReadOnlyAdmin):
    list_display = ["number", "logstore", "first_position", "next_position", "received_at"]
    list_filter = ["logstore__project"]
    list_select_related = ["logstore"]
    search_fields = ["logstore__name"]


@admin.register(Segment)
class SegmentAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "shard__logstore", "shard", "stored_size", "file", "last_received_at", "settled"]
    list_filter = ["settled"]
    list_select_related = ["shard__logstore"]
    search_fields = ["shard__logstore__name", "file"]


@admin.register(Receipt)
class ReceiptAdmin(ReadOnlyAdmin):
    list_display = ["key", "logstore", "created_at"]
    list_filter = ["created_at"]
    list_select_related = ["logstore"]
    search_fields = ["key", "logstore__name"]
