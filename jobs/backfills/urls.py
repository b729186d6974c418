from django.urls import path

from jobs.backfills import views

_OF_JOB = "projects/<project>/jobs/<name>/backfills"

urlpatterns = [
    path(_OF_JOB, views.job_backfills, name="job-backfills"),
    path(f"{_OF_JOB}/_new", views.new_backfill, name="job-backfill"),
    path(f"{_OF_JOB}/_plan", views.backfill_plan, name="job-backfill-plan"),
    path("backfills/<int:backfill_id>", views.backfill_page, name="backfill"),
    path("backfills/<int:backfill_id>/cancel", views.cancel, name="backfill-cancel"),
]
