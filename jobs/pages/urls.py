from django.urls import path

from jobs.pages import bulk_dialogs, editor, flows, history, job_actions, job_list, job_settings, panels, run, run_lists
from jobsite.core.web import conflicts, schedule_picker

_LIST = "projects/<str:project>/jobs"
_ONE = f"{_LIST}/<str:name>"

urlpatterns = [
    path(_LIST, job_list.job_list, name="jobs"),
    path(f"{_LIST}/_new", job_settings.new_job, name="job-new"),
    path(_ONE, editor.editor, name="job"),
    path(f"{_ONE}/settings", job_settings.job_settings, name="job-settings"),
    path(f"{_ONE}/history", history.version_list, name="job-history"),
    path(f"{_ONE}/history/<int:number>/restore", history.restore, name="job-restore"),
    path(f"{_ONE}/audit", history.audit_log, name="job-audit"),
    path(f"{_ONE}/start", job_actions.start, name="job-start"),
    path(f"{_ONE}/run", job_actions.run_dialog, name="job-run"),
    path(f"{_ONE}/activate", job_actions.switch, {"active": True}, name="job-activate"),
    path(f"{_ONE}/deactivate", job_actions.switch, {"active": False}, name="job-deactivate"),
    path(f"{_ONE}/clone", job_actions.clone, name="job-clone"),
    path(f"{_ONE}/delete", job_actions.delete, name="job-delete"),
    path(f"{_ONE}/branches/_new", job_actions.new_branch, name="job-branch-new"),
    path(f"{_ONE}/branches/<str:branch>/promote", job_actions.promote, name="job-promote"),
    path(f"{_ONE}/branches/<str:branch>/delete", job_actions.delete_branch, name="job-branch-delete"),
    path("runs/<int:run_id>/trial", editor.trial, name="job-trial"),
    path("schedule-preview", schedule_picker.preview, name="schedule-preview"),
    path("merge", conflicts.merge_dialog, name="merge"),
    path("runs/<int:run_id>", run.run_page, name="run"),
    path("runs/<int:run_id>/cancel", run.cancel, name="run-cancel"),
    path("runs/<int:run_id>/again", run.run_again, name="run-again"),
    path("runs/<int:run_id>/children", flows.child_list, name="run-children"),
    path("runs/<int:run_id>/retry", flows.retry, name="run-retry"),
    path("runs/<int:run_id>/chain", flows.chain, name="run-chain"),
    path("runs/<int:run_id>/approve", flows.decide, {"approves": True}, name="run-approve"),
    path("runs/<int:run_id>/reject", flows.decide, {"approves": False}, name="run-reject"),
    path("runs/<int:run_id>/attempts/<int:number>/log", run.log_piece, name="run-log"),
    path("projects/<project>/runs", run_lists.project_runs, name="runs"),
    path("projects/<project>/runs/cancel", bulk_dialogs.act_on_runs, {"action": "cancel"}, name="runs-cancel"),
    path("projects/<project>/runs/again", bulk_dialogs.act_on_runs, {"action": "rerun"}, name="runs-rerun"),
    path("projects/<project>/jobs/<name>/runs", run_lists.job_runs, name="job-runs"),
    path("projects/<project>/jobs/<name>/durations", run_lists.job_durations, name="job-durations"),
    path("projects/<project>/jobs/<name>/position", panels.job_position, name="job-position"),
    path("projects/<project>/jobs/<name>/state", panels.job_state, name="job-state"),
    path("projects/<project>/jobs/<name>/open-periods", panels.job_open_periods, name="job-open-periods"),
    path("runs/in-pool/<name>", panels.pool_runs, name="pool-runs"),
    path("projects/<project>/datasets/<name>/jobs", panels.dataset_jobs, name="dataset-jobs"),
    path("projects/<project>/datasets/<name>/column", panels.dataset_column, name="dataset-column"),
    path("projects/<project>/datasets/<name>/runs", panels.transaction_runs, name="transaction-runs"),
]
