from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("runs", "0008_record_of_periods"),
        ("backfills", "0005_table_of_runs"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.CreateModel(
                    "Backfill",
                    [
                        (
                            "id",
                            models.BigAutoField(
                                auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                            ),
                        ),
                        ("start", models.DateTimeField()),
                        ("end", models.DateTimeField(help_text="Included.")),
                        (
                            "parallel",
                            models.PositiveSmallIntegerField(help_text="How many of its runs may go at once."),
                        ),
                        (
                            "downstream",
                            models.BooleanField(help_text="Its runs start the jobs that this one triggers."),
                        ),
                        (
                            "repairing",
                            models.BooleanField(
                                db_default=False, default=False, help_text="What is downstream is being built."
                            ),
                        ),
                        ("created_at", models.DateTimeField(auto_now_add=True)),
                        ("cancelled", models.BooleanField(default=False)),
                        ("job", models.ForeignKey("definitions.job", models.CASCADE, related_name="backfills")),
                        (
                            "created_by",
                            models.ForeignKey(settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"),
                        ),
                    ],
                ),
                migrations.AlterField(
                    "run",
                    "backfill",
                    models.ForeignKey("runs.backfill", models.SET_NULL, null=True, related_name="runs", db_index=False),
                ),
            ]
        )
    ]
