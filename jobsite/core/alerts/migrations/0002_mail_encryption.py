from typing import Any

from django.db import migrations, models


def keep_optional(apps: Any, _: Any) -> None:
    """`smtp://` meant STARTTLS only if the server offered it."""
    channels = apps.get_model("alerts", "Channel").objects.filter(service="email")
    stored = [pk for pk, url in channels.values_list("pk", "url") if url.lower().startswith("smtp://")]
    channels.filter(pk__in=stored).update(tls="if_offered")


class Migration(migrations.Migration):
    dependencies = [("alerts", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="channel",
            name="tls",
            field=models.CharField(
                blank=True,
                choices=[
                    ("verify", "Required, with a trusted certificate"),
                    ("unverified", "Required, with any certificate"),
                    ("if_offered", "Only if the server offers it"),
                ],
                db_default="",
                default="",
                max_length=16,
            ),
        ),
        migrations.RunPython(keep_optional, migrations.RunPython.noop),
    ]
