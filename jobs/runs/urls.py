from django.urls import path

from jobs.runs.views import log, run

urlpatterns = [
    path("runs/<int:run_id>", run.run_page, name="run"),
    path("runs/<int:run_id>/cancel", run.cancel, name="run-cancel"),
    path("runs/<int:run_id>/again", run.run_again, name="run-again"),
    path("runs/<int:run_id>/attempts/<int:number>/log", log.log_piece, name="run-log"),
]
