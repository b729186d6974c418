from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from jobsite.site.backup.models import Backup, KeyInUse


@admin.register(Backup)
class BackupAdmin(ReadOnlyAdmin):
    list_display = ["taken_at", "finished_at", "size_bytes", "files", "host", "destination"]
    list_filter = ["taken_at", "host"]
    search_fields = ["host", "destination"]


@admin.register(KeyInUse)
class KeyInUseAdmin(ReadOnlyAdmin):
    list_display = ["fingerprint", "first_used_at"]
    list_filter = ["first_used_at"]
    search_fields = ["fingerprint"]
