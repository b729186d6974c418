from django.urls import path

from transformations.streams import views

_LIST = "projects/<str:project>/transformations"
_ONE = f"{_LIST}/<str:name>"

urlpatterns = [
    path(_LIST, views.stream_list, name="transformations"),
    path(f"{_LIST}/_new", views.new_stream, name="stream-new"),
    path(f"{_LIST}/_range", views.time_range, name="stream-range"),
    path(_ONE, views.overview, name="stream"),
    path(f"{_ONE}/edit", views.edit_stream, name="stream-edit"),
    path(f"{_ONE}/rerun", views.rerun_dialog, name="stream-rerun"),
    path(f"{_ONE}/failed", views.failed_events, name="stream-failed"),
    path(f"{_ONE}/failed/resend", views.resend_failed, name="stream-resend"),
    path(f"{_ONE}/failed/discard", views.discard_failed, name="stream-discard"),
    path(f"{_ONE}/delete", views.delete_stream, name="stream-delete"),
    *(path(f"{_ONE}/{verb}", views.control, {"verb": verb}, name=f"stream-{verb}") for verb in views.CONTROLS),
]
