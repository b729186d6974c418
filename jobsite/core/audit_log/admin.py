from django.contrib import admin
from django.db.models import Q

from jobsite.core.audit.models import Entry
from jobsite.core.web.admin import LargeAdmin


@admin.register(Entry)
class EntryAdmin(LargeAdmin):
    list_display = ["at", "username", "action", "kind", "name", "project", "note", "via", "address"]
    list_filter = ["action", "kind", "via", "at"]
    indexed_filters = ["action__exact", "kind__exact", "at__gte", "at__lt", "resource_id"]
    search_fields = ["name", "username"]
    search_help_text = "An object's whole name, or a username."
    ordering = ["-at", "-pk"]

    def matching(self, term: str) -> Q:
        return Q(name=term) | Q(username=term)
