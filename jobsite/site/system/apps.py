from importlib import import_module

from django.apps import AppConfig


class SystemConfig(AppConfig):
    name = "jobsite.site.system"

    def ready(self) -> None:
        import_module("jobsite.site.system.receivers")
