from django.apps import AppConfig
from django.db.models.signals import post_save


class StreamsConfig(AppConfig):
    name = "transformations.streams"

    def ready(self) -> None:
        from transformations.logstores.models import appended
        from transformations.streams import task_queue

        appended.connect(task_queue.on_appended)
        post_save.connect(task_queue.on_logstore_saved, "logstores.Logstore")
