from django.urls import path

from schedules.builds import views

_ONE = "builds/<int:build_id>"

urlpatterns = [
    path("projects/<project>/builds", views.build_list, name="builds"),
    path(_ONE, views.build_page, name="build"),
    path(f"{_ONE}/cancel", views.cancel, name="build-cancel"),
    path(f"{_ONE}/retry", views.retry, name="build-retry"),
    path("runs/<int:run_id>/build", views.run_build, name="run-build"),
    path("backfills/<int:backfill_id>/build", views.backfill_build, name="backfill-build"),
]
