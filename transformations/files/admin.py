from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin
from transformations.files.models import ProjectFile


@admin.register(ProjectFile)
class ProjectFileAdmin(ReadOnlyAdmin):
    list_display = ["path", "project", "size", "updated_at", "uploaded_by"]
    list_filter = ["project"]
    list_select_related = ["project", "uploaded_by"]
    search_fields = ["path", "project__name", "=sha256"]
