from django.urls import path

from transformations.connections import views

_LIST = "projects/<str:project>/connections"
_ONE = f"{_LIST}/<str:name>"

urlpatterns = [
    path(_LIST, views.connection_list, name="connections"),
    path(f"{_LIST}/_new", views.new_connection, name="connection-new"),
    path(_ONE, views.connection_page, name="connection"),
    path(f"{_ONE}/edit", views.edit_connection, name="connection-edit"),
    path(f"{_ONE}/test", views.test_connection, name="connection-test"),
    path(f"{_ONE}/delete", views.delete_connection, name="connection-delete"),
]
