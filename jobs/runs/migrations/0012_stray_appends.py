import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("definitions", "0010_totals_of_new_rows"),
        ("runs", "0011_dbt_and_checks"),
    ]

    operations = [
        migrations.CreateModel(
            name="StrayAppend",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("period_text", models.CharField(max_length=64)),
                ("ends_by", models.DateTimeField()),
                ("logical_time", models.DateTimeField()),
                ("run_id", models.BigIntegerField(null=True)),
                (
                    "made_from",
                    models.JSONField(default=dict, help_text="The logic, parameters and inputs of that run."),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="definitions.job"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
