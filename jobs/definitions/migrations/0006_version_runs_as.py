from typing import Any

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


def keep_rights(apps: Any, schema_editor: Any) -> None:
    apps.get_model("definitions", "Version").objects.update(runs_as=models.F("saved_by"))
    # The new column's index cannot be built while checks of its key are pending.
    schema_editor.execute("SET CONSTRAINTS ALL IMMEDIATE")


class Migration(migrations.Migration):
    dependencies = [
        ("definitions", "0005_version_origin"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="version",
            name="runs_as",
            field=models.ForeignKey(
                null=True, on_delete=django.db.models.deletion.SET_NULL, related_name="+", to=settings.AUTH_USER_MODEL
            ),
        ),
        migrations.RunPython(keep_rights, migrations.RunPython.noop),
    ]
