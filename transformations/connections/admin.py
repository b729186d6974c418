from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin, by_name, deletion
from transformations.connections.actions import delete_connection
from transformations.connections.models import Connection


@admin.register(Connection)
class ConnectionAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "service", "address", "same_in_development", "updated_at"]
    list_filter = ["service", "same_in_development"]
    list_select_related = ["project"]
    search_fields = ["name", "display_name", "project__name"]
    actions = [deletion(by_name(delete_connection))]
