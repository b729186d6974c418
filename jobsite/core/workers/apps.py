from django.apps import AppConfig
from django.db.models.signals import post_migrate


class WorkersConfig(AppConfig):
    name = "jobsite.core.workers"

    def ready(self) -> None:
        post_migrate.connect(_create_default_pool, sender=self)


def _create_default_pool(**_: object) -> None:
    from jobsite.core.workers.models import DEFAULT_POOL, NodePool

    NodePool.objects.get_or_create(name=DEFAULT_POOL, defaults={"all_projects": True})
