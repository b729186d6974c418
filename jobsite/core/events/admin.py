from django.contrib import admin

from jobsite.core.events.models import Event, Subscription
from jobsite.core.web.admin import ReadOnlyAdmin


@admin.register(Subscription)
class SubscriptionAdmin(ReadOnlyAdmin):
    list_display = ["listener", "kind", "resource", "branch", "prefix"]
    list_filter = ["kind"]
    search_fields = ["listener__name", "resource__name"]


@admin.register(Event)
class EventAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "listener_id", "subscription_id", "path", "run_id", "created_at"]
    list_filter = ["created_at"]
    search_fields = ["path"]
