from django.contrib import admin

from jobsite.core.web.admin import ReadOnlyAdmin, deletion
from transformations.files.actions import delete_file
from transformations.files.models import ProjectFile


@admin.register(ProjectFile)
class ProjectFileAdmin(ReadOnlyAdmin):
    list_display = ["path", "project", "size", "updated_at", "uploaded_by"]
    list_filter = ["project"]
    list_select_related = ["project", "uploaded_by"]
    search_fields = ["path", "project__name", "=sha256"]
    ordering = ["project_id", "path"]
    actions = [deletion(lambda user, file: delete_file(user, file.project.name, file.path))]
