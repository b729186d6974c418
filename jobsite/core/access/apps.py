from django.apps import AppConfig


class AccessConfig(AppConfig):
    name = "jobsite.core.access"
    verbose_name = "People and projects"
