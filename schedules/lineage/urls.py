from django.urls import path

from schedules.lineage import calendar, dialogs, fallout, repair_dialog, views

_PAGE = "projects/<project>/lineage"
_DATASET = "projects/<project>/datasets/<name>"

urlpatterns = [
    path(_PAGE, views.lineage_page, name="lineage"),
    path(f"{_PAGE}/_save", views.save_dialog, name="lineage-save"),
    path(f"{_PAGE}/_time", dialogs.time_dialog, name="lineage-time"),
    path(f"{_PAGE}/_alerts", dialogs.alerts_dialog, name="lineage-alerts"),
    path(f"{_DATASET}/calendar", calendar.panel, name="dataset-calendar"),
    path(f"{_DATASET}/repair", repair_dialog.dialog, name="dataset-repair"),
    path(f"{_DATASET}/repair/_plan", repair_dialog.plan, name="dataset-repair-plan"),
    path("runs/<int:run_id>/fallout", fallout.panel, name="run-fallout"),
    path("runs/<int:run_id>/catch-up", fallout.catch_up, name="run-catch-up"),
    path("rid/<rid>", views.open_resource, name="rid"),
]
