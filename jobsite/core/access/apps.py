from django.apps import AppConfig
from django.db.backends.signals import connection_created

from jobsite.core.timestamps import read_times_quickly


class AccessConfig(AppConfig):
    name = "jobsite.core.access"
    verbose_name = "People and projects"

    def ready(self) -> None:
        connection_created.connect(read_times_quickly)
