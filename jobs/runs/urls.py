from django.urls import path

from jobs.runs.views import lists, log, panels, position, run

urlpatterns = [
    path("runs/<int:run_id>", run.run_page, name="run"),
    path("runs/<int:run_id>/cancel", run.cancel, name="run-cancel"),
    path("runs/<int:run_id>/again", run.run_again, name="run-again"),
    path("runs/<int:run_id>/attempts/<int:number>/log", log.log_piece, name="run-log"),
    path("projects/<project>/runs", lists.project_runs, name="runs"),
    path("projects/<project>/jobs/<name>/runs", lists.job_runs, name="job-runs"),
    path("projects/<project>/jobs/<name>/durations", lists.job_durations, name="job-durations"),
    path("projects/<project>/jobs/<name>/position", position.job_position, name="job-position"),
    path("runs/in-pool/<name>", panels.pool_runs, name="pool-runs"),
    path("projects/<project>/datasets/<name>/jobs", panels.dataset_jobs, name="dataset-jobs"),
    path("projects/<project>/datasets/<name>/runs", panels.transaction_runs, name="transaction-runs"),
]
