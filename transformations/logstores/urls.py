from django.urls import path

from transformations.logstores import views

_LIST = "projects/<str:project>/logstores"
_ONE = f"{_LIST}/<str:name>"

urlpatterns = [
    path(_LIST, views.logstore_list, name="logstores"),
    path(f"{_LIST}/_new", views.new_logstore, name="logstore-new"),
    path(_ONE, views.events_page, name="logstore"),
    path(f"{_ONE}/send", views.sending_page, name="logstore-send"),
    path(f"{_ONE}/details", views.details_page, name="logstore-details"),
    path(f"{_ONE}/upload", views.upload_dialog, name="logstore-upload"),
    path(f"{_ONE}/audit", views.audit_page, name="logstore-audit"),
    path(f"{_ONE}/edit", views.edit_logstore, name="logstore-edit"),
    path(f"{_ONE}/delete", views.delete_logstore, name="logstore-delete"),
]
