"""Stored jobs keep their behaviour: each default that has changed is spelled out as it was."""

import json
import re
from typing import Any

from django.db import migrations, models

from jobsite.core.periods import splits_days

FORMATTED_TIME = re.compile(r"(?<!\$)\$\{\s*logical_time\s*\(([^}]*)\)\s*\}")
TIME = re.compile(r"logical_(time|date)|interval_start|\$\{\s*midnight", re.IGNORECASE)


def with_zone(found: re.Match[str]) -> str:
    pattern, offset, zone = [*map(str.strip, found[1].split(",")), "", ""][:3]
    if zone.strip("'\"") or not pattern or "XXX" in pattern:
        return found[0]
    return f"${{logical_time({pattern}, {offset or 0}, UTC)}}"


def in_utc(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: each if key in ("code", "params") else in_utc(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(in_utc, value))
    return FORMATTED_TIME.sub(with_zone, value) if isinstance(value, str) else value


def writes_of(workflow: Any) -> list[Any]:
    stages = [stage["config"] for stage in workflow["stages"] if stage["type"] == "write_dataset"]
    return [port for port in workflow["outputs"] if isinstance(port, dict)] + stages


def is_by_period(version: Any, workflow: Any) -> bool:
    writes = writes_of(workflow)
    keys = [write.get("partition") or "${logical_date}" for write in writes if write.get("mode") == "partition"]
    outside = [
        each for each in workflow["stages"] if each["type"].startswith("write_") and each["type"] != "write_dataset"
    ]
    adds = any(write.get("mode") == "append" for write in writes) or any(
        each["config"].get("mode") in ("append", "upsert") or TIME.search(json.dumps(each["config"]))
        for each in outside
    )
    by_time = any(TIME.search(str(key)) for key in keys) or (adds and TIME.search(json.dumps(workflow)))
    return bool(by_time) and not (version.incremental or version.is_draft)


def times_in(trigger: Any) -> list[tuple[str, str]]:
    parts = (trigger.get("all") or trigger.get("any") or []) if trigger else []
    own = [(trigger["cron"], trigger.get("timezone", "UTC"))] if trigger and "cron" in trigger else []
    return own + [time for part in parts for time in times_in(part)]


def spell_out(apps: Any, _: Any) -> None:
    settings = dict(apps.get_model("definitions", "Job").objects.values_list("pk", "settings_json"))
    hourly = {job: splits_days(times_in(each["schedule"])) for job, each in settings.items() if each["schedule"]}
    documents = apps.get_model("schedules", "Schedule").objects.values_list("document_json", flat=True)
    # A job with no schedule gets its period from whatever starts it.
    any_hourly = any(hourly.values()) or any(splits_days(times_in(each["trigger"])) for each in documents)
    for version in apps.get_model("definitions", "Version").objects.iterator():
        workflow = in_utc(version.workflow_json)
        if workflow["type"] == "script" and not workflow["interpreter"].strip():
            workflow["interpreter"] = "bash"
        for write in writes_of(workflow) if hourly.get(version.job_id, any_hourly) else []:
            if write.get("mode") == "partition" and not write.get("partition"):
                write["partition"] = "${logical_date}"
        if (by_period := is_by_period(version, workflow)) or workflow != version.workflow_json:
            version.workflow_json, version.by_period = workflow, by_period
            version.save(update_fields=["workflow_json", "by_period"])


class Migration(migrations.Migration):
    dependencies = [("definitions", "0001_initial"), ("schedules", "0002_zone")]

    operations = [
        migrations.AddField(
            model_name="version",
            name="by_period",
            field=models.BooleanField(db_default=False, default=False, help_text="Each period needs a run of its own."),
        ),
        migrations.RunPython(spell_out),
    ]
