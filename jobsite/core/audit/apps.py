from importlib import import_module

from django.apps import AppConfig


class AuditConfig(AppConfig):
    name = "jobsite.core.audit"

    def ready(self) -> None:
        import_module("jobsite.core.audit.logins")
