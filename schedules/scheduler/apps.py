from django.apps import AppConfig


class SchedulerConfig(AppConfig):
    name = "schedules.scheduler"

    def ready(self) -> None:
        from jobsite.core.audit_log.visibility import screens
        from schedules.scheduler.hidden_names import screen_entries

        screens["schedule"] = screen_entries
