"""A stored pipeline that upserts totals of new rows says that it means to, so that it can still be saved."""

import copy
import re
from typing import Any

from django.db import migrations

SINKS = ("write_dataset", "write_postgresql", "write_mysql", "write_sqlalchemy", "write_delta", "write_iceberg")
TOTAL = re.compile(
    r"\b(\w*(sum|count|avg|agg|max|min|mean|median|mode|percentile|std|var|collect|corr|bool_)\w*)\s*\(", re.IGNORECASE
)


def spell_out_stages(stages: list[Any]) -> None:
    fed, totalled = set[str](), set[str]()
    for stage in stages * len(stages):
        type, config = stage["type"], stage["config"]
        inputs = {name.removesuffix(".errors") for name in stage["inputs"]}
        if inputs & fed or any(config.get(key) for key in ("mark_column", "only_new", "incremental")):
            fed.add(stage["name"])
        totals = type in ("aggregate", "pivot") or (type == "sql" and TOTAL.search(str(config.get("query"))))
        if inputs & totalled or (totals and inputs & fed):
            totalled.add(stage["name"])
            if type in SINKS and config.get("mode") in ("upsert", "merge"):
                config["latest_only"] = True


def spell_out(apps: Any, _: Any) -> None:
    for version in apps.get_model("definitions", "Version").objects.iterator():
        workflow = copy.deepcopy(version.workflow_json)
        spell_out_stages(workflow["stages"])
        if workflow != version.workflow_json:
            version.workflow_json = workflow
            version.save(update_fields=["workflow_json"])


class Migration(migrations.Migration):
    dependencies = [("definitions", "0009_outside_tables")]

    operations = [migrations.RunPython(spell_out)]
