from django.urls import path

from jobs.definitions.views import actions, editor, history, listing, settings
from jobsite.core.web import conflicts, schedule_picker

_LIST = "projects/<str:project>/jobs"
_ONE = f"{_LIST}/<str:name>"

urlpatterns = [
    path(_LIST, listing.job_list, name="jobs"),
    path(f"{_LIST}/_new", settings.new_job, name="job-new"),
    path(_ONE, editor.editor, name="job"),
    path(f"{_ONE}/settings", settings.job_settings, name="job-settings"),
    path(f"{_ONE}/history", history.version_list, name="job-history"),
    path(f"{_ONE}/history/<int:number>/restore", history.restore, name="job-restore"),
    path(f"{_ONE}/audit", history.audit_log, name="job-audit"),
    path(f"{_ONE}/start", actions.start, name="job-start"),
    path(f"{_ONE}/run", actions.run_dialog, name="job-run"),
    path(f"{_ONE}/activate", actions.switch, {"active": True}, name="job-activate"),
    path(f"{_ONE}/deactivate", actions.switch, {"active": False}, name="job-deactivate"),
    path(f"{_ONE}/clone", actions.clone, name="job-clone"),
    path(f"{_ONE}/delete", actions.delete, name="job-delete"),
    path(f"{_ONE}/branches/_new", actions.new_branch, name="job-branch-new"),
    path(f"{_ONE}/branches/<str:branch>/promote", actions.promote, name="job-promote"),
    path(f"{_ONE}/branches/<str:branch>/delete", actions.delete_branch, name="job-branch-delete"),
    path("runs/<int:run_id>/trial", editor.trial, name="job-trial"),
    path("schedule-preview", schedule_picker.preview, name="schedule-preview"),
    path("merge", conflicts.merge_dialog, name="merge"),
]
