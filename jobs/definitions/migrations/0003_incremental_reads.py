"""Stored jobs that read incrementally keep their behaviour: each default that has changed is spelled out as it was."""

import copy
from typing import Any

from django.db import migrations

DATABASES = ("read_postgresql", "read_mysql")
# By type of sink: its default mode, and the modes that replace rows.
REPLACING = {
    "write_dataset": ("snapshot", ("snapshot",)),
    "write_postgresql": ("append", ("overwrite", "replace")),
    "write_mysql": ("append", ("overwrite", "replace")),
    "write_file": (None, (None,)),
}


def spell_out_stages(stages: list[Any]) -> None:
    fed = set()
    for stage in stages:
        type, config = stage["type"], stage["config"]
        if type in DATABASES and config.get("mark_column"):
            config.setdefault("look_back", 0)
        elif (type == "read_file" and config.get("only_new")) or (type == "read_dataset" and config.get("incremental")):
            config.setdefault("when_changed", "start_over")
        elif not (type == "read_logstore" and config.get("incremental")):
            continue
        fed.add(stage["name"])
    for _ in stages:
        fed |= {each["name"] for each in stages if fed & {name.removesuffix(".errors") for name in each["inputs"]}}
    for stage in stages:
        default, replacing = REPLACING.get(stage["type"], (None, ()))
        if stage["name"] in fed and stage["config"].get("mode", default) in replacing:
            stage["config"]["latest_only"] = True


def spell_out_ports(workflow: Any) -> None:
    inputs = [port for port in workflow["inputs"] if isinstance(port, dict) and port.get("incremental")]
    for port in inputs:
        port["when_changed"] = "start_over"
    if inputs or any(read.get("incremental") for read in workflow["logstores"]):
        for index, port in enumerate(workflow["outputs"]):
            output = {"dataset": port, "mode": "snapshot", "partition": None} if isinstance(port, str) else port
            if output["mode"] == "snapshot":
                workflow["outputs"][index] = output | {"latest_only": True}


def spell_out(apps: Any, _: Any) -> None:
    for version in apps.get_model("definitions", "Version").objects.iterator():
        workflow = copy.deepcopy(version.workflow_json)
        spell_out_stages(workflow["stages"])
        spell_out_ports(workflow)
        if workflow != version.workflow_json:
            version.workflow_json = workflow
            version.save(update_fields=["workflow_json"])


class Migration(migrations.Migration):
    dependencies = [("definitions", "0002_periods")]

    operations = [migrations.RunPython(spell_out)]
