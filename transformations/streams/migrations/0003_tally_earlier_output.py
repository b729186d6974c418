from typing import Any

from django.db import migrations
from django.db.models import Sum


def leave_own_project_unnamed(apps: Any, schema_editor: Any) -> None:
    """As saving now does, so that a copy of a job in another project does not write into this one."""
    streams = apps.get_model("streams", "Stream").objects
    for stream in streams.select_related("project"):
        for destination in stream.saved_json["destinations"] + stream.applied_json["destinations"]:
            if destination.get("project") == stream.project.name:
                destination["project"] = None
        streams.filter(pk=stream.pk).update(saved_json=stream.saved_json, applied_json=stream.applied_json)


def tally_earlier_output(apps: Any, schema_editor: Any) -> None:
    """Where it went is known only for a job with one destination, which has received at least that much."""
    shards, tallies = apps.get_model("logstores", "Shard").objects, apps.get_model("streams", "Tally").objects
    for stream in apps.get_model("streams", "Stream").objects.all():
        checkpoints = list(stream.checkpoints.filter(written__gt=0))
        logstores = set(stream.links.exclude(kind="saved").values_list("destination", flat=True))
        received = shards.filter(logstore__in=logstores).aggregate(total=Sum("next_position", default=0))["total"]
        is_known = len(logstores) == 1 and received >= sum(each.written for each in checkpoints)
        for each in checkpoints:
            tallies.create(
                stream=stream,
                shard_id=each.shard_id,
                checkpoint=each,
                destination_id=min(logstores) if is_known else None,
                is_former=not received,
                position=each.position - each.read - each.missed,
                end=each.position,
                written=each.written,
            )


class Migration(migrations.Migration):
    dependencies = [("streams", "0002_failed_events_and_tallies")]

    operations = [
        migrations.RunPython(leave_own_project_unnamed, migrations.RunPython.noop),
        migrations.RunPython(tally_earlier_output, migrations.RunPython.noop),
    ]
