from django.apps import AppConfig


class SchedulesConfig(AppConfig):
    name = "schedules.definitions"
    label = "schedules"
    verbose_name = "Schedules"

    def ready(self) -> None:
        from jobsite.core.audit.reading import screens
        from schedules.definitions.sight import screen_entries

        screens["schedule"] = screen_entries
