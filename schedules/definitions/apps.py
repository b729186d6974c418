from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "schedules.definitions"
    label = "schedules"
    verbose_name = "Schedules"
