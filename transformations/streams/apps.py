from django.apps import AppConfig
from django.db.models.signals import post_save

from transformations.logstores.signals import appended


class StreamsConfig(AppConfig):
    name = "transformations.streams"

    def ready(self) -> None:
        from transformations.streams import waking

        appended.connect(waking.on_appended)
        post_save.connect(waking.on_logstore_saved, "logstores.Logstore")
