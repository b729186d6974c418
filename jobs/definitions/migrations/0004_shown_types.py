from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("definitions", "0003_incremental_reads")]

    operations = [
        migrations.AddField(
            model_name="version",
            name="shown_types",
            field=models.JSONField(db_default={}, default=dict, help_text="By source and column, as its check found."),
        ),
    ]
