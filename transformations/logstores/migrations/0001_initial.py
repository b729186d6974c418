import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("access", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="Logstore",
            fields=[
                (
                    "resource_ptr",
                    models.OneToOneField(
                        auto_created=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        parent_link=True,
                        primary_key=True,
                        serialize=False,
                        to="access.resource",
                    ),
                ),
                ("retention_days", models.PositiveSmallIntegerField(default=30)),
                ("shard_count", models.PositiveSmallIntegerField(default=2)),
                ("upkeep_round", models.BigIntegerField(default=0, editable=False)),
            ],
            options={
                "verbose_name": "Logstore",
            },
            bases=("access.resource",),
        ),
        migrations.CreateModel(
            name="Shard",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("number", models.PositiveSmallIntegerField()),
                ("first_position", models.BigIntegerField(default=0)),
                ("next_position", models.BigIntegerField(default=0)),
                ("stored_size", models.BigIntegerField(default=0, help_text="Bytes on disk")),
                ("received_at", models.DateTimeField(null=True)),
                ("compaction_due_at", models.DateTimeField(null=True)),
                (
                    "logstore",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="shards", to="logstores.logstore"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Segment",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("position", models.BigIntegerField()),
                ("end", models.BigIntegerField()),
                ("size", models.BigIntegerField(help_text="Bytes in memory")),
                ("stored_size", models.BigIntegerField(help_text="Bytes on disk")),
                ("first_received_at", models.DateTimeField()),
                ("last_received_at", models.DateTimeField()),
                ("arrivals", models.BinaryField()),
                ("min_time", models.BigIntegerField()),
                ("max_time", models.BigIntegerField()),
                ("file", models.CharField(blank=True, max_length=64)),
                ("data", models.BinaryField(null=True)),
                ("settled", models.BooleanField(default=False)),
                (
                    "shard",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="segments",
                        to="logstores.shard",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Receipt",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("key", models.CharField(max_length=200)),
                ("digest", models.CharField(help_text="Of the events as they were sent", max_length=32)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "logstore",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="receipts",
                        to="logstores.logstore",
                    ),
                ),
            ],
            options={
                "indexes": [models.Index(fields=["logstore", "created_at"], name="receipt_by_age")],
                "constraints": [models.UniqueConstraint(fields=("logstore", "key"), name="one_receipt_per_key")],
            },
        ),
        migrations.AddConstraint(
            model_name="shard",
            constraint=models.UniqueConstraint(fields=("logstore", "number"), name="one_shard_per_number"),
        ),
        migrations.AddIndex(
            model_name="segment",
            index=models.Index(fields=["shard", "last_received_at", "end"], name="segment_by_receiving_time"),
        ),
        migrations.AddIndex(
            model_name="segment",
            index=models.Index(fields=["shard", "max_time"], name="segment_by_time"),
        ),
        migrations.AddConstraint(
            model_name="segment",
            constraint=models.UniqueConstraint(fields=("shard", "end"), name="one_segment_per_end"),
        ),
    ]
