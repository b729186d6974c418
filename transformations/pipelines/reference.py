"""The stage reference, docs/reference/stages.md."""

import json
from collections.abc import Iterator
from typing import Any

from transformations.pipelines.graph import input_count
from transformations.pipelines.registry import StageType, describe
from transformations.pipelines.stages import BUILT_IN

HEAD = """\
# Stages

Every built-in stage of a [pipeline](pipelines.md), with its settings. `make docs` writes this page from the code.
"""
PLAIN_TYPES = {"string": "text", "integer": "number", "boolean": "true or false", "object": "mapping"}

Schema = dict[str, Any]


def page() -> str:
    lines, category = [HEAD], None
    for stage in map(describe, BUILT_IN):
        if stage.category != category:
            category = stage.category
            lines.append(f"## {category}\n")
        lines += section(stage)
    return "\n".join(lines)


def section(stage: StageType) -> Iterator[str]:
    errors = " Has an error output." if stage.has_error_output else ""
    yield f"### {stage.label} (`{stage.type}`)\n"
    yield f"{stage.description} Takes {input_count(stage.min_inputs, stage.max_inputs)}.{errors}\n"
    yield "| Setting | Holds | Default | Meaning |\n|---|---|---|---|"
    yield from table_rows(stage.config_schema, stage.config_schema.get("$defs", {}))
    yield ""


def table_rows(schema: Schema, definitions: Schema, prefix: str = "") -> Iterator[str]:
    for name, field in schema["properties"].items():
        if name in schema.get("required", []):
            default = "required"
        else:
            default = "" if field["default"] in (None, []) else f"`{json.dumps(field['default'])}`"
        yield f"| `{prefix}{name}` | {holds(field)} | {default} | {field['title']}. {field['description']} |"
        if reference := field.get("items", {}).get("$ref"):
            yield from table_rows(definitions[reference.rpartition("/")[2]], definitions, f"{prefix}{name}[].")
        if reference := field.get("anyOf", [{}])[0].get("$ref"):
            yield from table_rows(definitions[reference.rpartition("/")[2]], definitions, f"{prefix}{name}.")


def holds(field: Schema) -> str:
    if "x-widget" in field:
        return field["x-widget"].replace("-", " ").replace("sql", "SQL").replace("python", "Python")
    if "$ref" in field:
        return "mapping"
    if "anyOf" in field:
        return holds(field["anyOf"][0])
    if choices := field.get("enum") or field.get("const"):
        return ", ".join(f"`{choice}`" for choice in (choices if "enum" in field else [choices]))
    if field["type"] == "array":
        return "list" if "$ref" in field["items"] else f"list ({holds(field['items'])})"
    return PLAIN_TYPES[field["type"]]
