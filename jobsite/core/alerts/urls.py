from django.urls import path

from jobsite.core.alerts import views

_LIST = "projects/<str:project>/channels"
_ONE = f"{_LIST}/<str:name>"

urlpatterns = [
    path(_LIST, views.channel_list, name="channels"),
    path(f"{_LIST}/_new", views.new_channel, name="channel-new"),
    path(_ONE, views.channel_page, name="channel"),
    path(f"{_ONE}/health", views.channel_health, name="channel-health"),
    path(f"{_ONE}/edit", views.edit_channel, name="channel-edit"),
    path(f"{_ONE}/test", views.test_channel, name="channel-test"),
    path(f"{_ONE}/delete", views.delete_channel, name="channel-delete"),
    path(f"{_ONE}/deliveries/<uuid:delivery>", views.delivery_dialog, name="channel-delivery"),
]
