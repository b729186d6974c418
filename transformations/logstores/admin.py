from django.contrib import admin

from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, by_name, deletion
from transformations.logstores.actions import delete_logstore
from transformations.logstores.models import Logstore, Receipt, Segment, Shard


@admin.register(Logstore)
class LogstoreAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "retention_days", "shard_count", "updated_at"]
    list_filter = ["project"]
    list_select_related = ["project"]
    search_fields = ["name", "display_name"]
    actions = [deletion(by_name(delete_logstore))]


@admin.register(Shard)
class ShardAdmin(ReadOnlyAdmin):
    list_display = ["number", "logstore", "first_position", "next_position", "received_at"]
    list_filter = ["logstore__project"]
    list_select_related = ["logstore"]
    search_fields = ["logstore__name"]


@admin.register(Segment)
class SegmentAdmin(LargeAdmin):
    list_display = ["__str__", "shard__logstore", "shard", "stored_size", "file", "last_received_at", "settled"]
    list_filter = ["settled"]
    list_select_related = ["shard__logstore"]
    search_fields = ["shard__logstore"]


@admin.register(Receipt)
class ReceiptAdmin(LargeAdmin):
    list_display = ["key", "logstore", "created_at"]
    list_filter = ["created_at"]
    list_select_related = ["logstore"]
    search_fields = ["logstore"]
