from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("builds", "0003_periods"), ("runs", "0009_backfill")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterField(
                    "build",
                    "backfill",
                    models.ForeignKey(
                        "runs.backfill", models.SET_NULL, null=True, related_name="+", help_text="It comes after."
                    ),
                )
            ]
        )
    ]
