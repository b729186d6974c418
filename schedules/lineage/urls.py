from django.urls import path

from schedules.lineage import dialogs, fallout, views

_PAGE = "projects/<project>/lineage"

urlpatterns = [
    path(_PAGE, views.lineage_page, name="lineage"),
    path(f"{_PAGE}/_save", views.save_dialog, name="lineage-save"),
    path(f"{_PAGE}/_time", dialogs.time_dialog, name="lineage-time"),
    path(f"{_PAGE}/_alerts", dialogs.alerts_dialog, name="lineage-alerts"),
    path("runs/<int:run_id>/fallout", fallout.panel, name="run-fallout"),
    path("runs/<int:run_id>/catch-up", fallout.catch_up, name="run-catch-up"),
    path("rid/<rid>", views.open_resource, name="rid"),
]
