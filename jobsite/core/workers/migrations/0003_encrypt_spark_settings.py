from typing import Any

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

from jobsite.core.access.encryption import EncryptedField


def encrypt(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    pools: Any = apps.get_model("workers", "NodePool").objects
    for pk, clear in pools.values_list("pk", "clear_settings"):
        pools.filter(pk=pk).update(spark_settings=clear, clear_settings={})
    # A table with checks that are still deferred cannot be altered.
    schema_editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("workers", "0002_draining_and_boot_id")]
    operations = [
        migrations.RenameField("nodepool", "spark_settings", "clear_settings"),
        migrations.AddField("nodepool", "spark_settings", EncryptedField(default=dict, editable=False)),
        migrations.RunPython(encrypt),
        migrations.RemoveField("nodepool", "clear_settings"),
    ]
