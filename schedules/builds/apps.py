from django.apps import AppConfig


class BuildsConfig(AppConfig):
    name = "schedules.builds"

    def ready(self) -> None:
        from schedules.builds import receivers  # noqa: F401
