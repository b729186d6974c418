from django.urls import path

from schedules.scheduler import lists, views

_LIST = "projects/<project>/schedules"
_ONE = f"{_LIST}/<name>"

urlpatterns = [
    path("schedules", lists.site_list, name="all-schedules"),
    path("projects/<project>/datasets/<name>/schedules", lists.dataset_panel, name="dataset-schedules"),
    path(_LIST, lists.project_list, name="schedules"),
    path(_ONE, views.schedule_page, name="schedule"),
    path(f"{_ONE}/trigger", views.trigger_panel, name="schedule-trigger"),
    path(f"{_ONE}/plan", views.plan_panel, name="schedule-plan"),
    path(f"{_ONE}/versions", views.version_list, name="schedule-versions"),
    path(f"{_ONE}/versions/<int:number>/restore", views.restore, name="schedule-restore"),
    path(f"{_ONE}/audit", views.audit_log, name="schedule-audit"),
    path(f"{_ONE}/start", views.start, name="schedule-start"),
    path(f"{_ONE}/pause", views.switch, {"paused": True}, name="schedule-pause"),
    path(f"{_ONE}/resume", views.switch, {"paused": False}, name="schedule-resume"),
    path(f"{_ONE}/delete", views.delete, name="schedule-delete"),
]
