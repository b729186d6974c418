from django.contrib import admin

from jobsite.core.alerts import channels
from jobsite.core.alerts.models import Channel, Delivery, Policy
from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, bulk_action, by_name, deletion


@admin.register(Channel)
class ChannelAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "service", "default_on_failure", "last_delivered_at", "last_error"]
    list_filter = ["service", "default_on_failure"]
    list_select_related = ["project"]
    search_fields = ["name", "display_name", "project__name"]
    actions = [bulk_action("test", by_name(channels.send_test)), deletion(by_name(channels.delete_channel))]


@admin.register(Policy)
class PolicyAdmin(ReadOnlyAdmin):
    list_display = ["resource", "failures", "is_late", "late_at"]
    list_filter = ["is_late", "resource__kind"]
    search_fields = ["resource__name", "resource__project__name"]


@admin.register(Delivery)
class DeliveryAdmin(LargeAdmin):
    list_display = ["__str__", "channel", "status", "tries", "error", "created_at"]
    list_filter = ["status", "event"]
    search_fields = ["channel", "subject"]
    list_select_related = ["channel"]
