from django.contrib import admin

from jobsite.core.web.admin import LargeAdmin, ReadOnlyAdmin, by_name, deletion
from transformations.workbench.models import PastQuery, SavedQuery
from transformations.workbench.saved import delete_query


@admin.register(SavedQuery)
class SavedQueryAdmin(ReadOnlyAdmin):
    list_display = ["name", "project", "pinned", "updated_at"]
    list_filter = ["project"]
    list_select_related = ["project"]
    search_fields = ["name", "display_name", "project__name"]
    actions = [deletion(by_name(delete_query))]


@admin.register(PastQuery)
class PastQueryAdmin(LargeAdmin):
    exclude = ["query"]
    list_display = ["key", "user", "project", "status", "started_at", "seconds"]
    list_filter = ["status"]
    list_select_related = ["user", "project"]
    search_fields = ["project"]
