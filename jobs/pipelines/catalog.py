"""The stage types, as the editor and the API's reference describe them. The stages are imported only when asked for."""

from typing import Any

from pydantic import BaseModel, Field
from pydantic.json_schema import models_json_schema

from transformations.pipelines.stage import Sink


class StageTypeReply(BaseModel):
    type: str
    label: str
    category: str
    description: str
    min_inputs: int
    max_inputs: int | None
    has_output: bool
    has_error_output: bool
    config_schema: dict[str, Any] = Field(description="JSON Schema; `x-widget` says what a setting holds.")


def stage_types() -> list[dict[str, Any]]:
    from transformations.pipelines.registry import catalog, stage_class

    return [found.model_dump() | {"has_output": not issubclass(stage_class(found.type), Sink)} for found in catalog()]


def add_config_schemas(schemas: dict[str, Any]) -> None:
    """Spell out a stage's `config` among the OpenAPI document's schemas."""
    from transformations.pipelines.registry import installed

    stages = installed()[0]
    references, found = models_json_schema(
        [(stage.config_type, "validation") for stage in stages.values()],
        ref_template="#/components/schemas/stages.{model}",
    )
    schemas.update({f"stages.{name}": schema for name, schema in found["$defs"].items()})
    schemas["StageDocument"]["properties"]["type"]["examples"] = list(stages)
    schemas["StageDocument"]["properties"]["config"] = {
        "description": "The settings of the stage's `type`.",
        "anyOf": [
            {"title": name, "allOf": [references[stage.config_type, "validation"]]} for name, stage in stages.items()
        ],
    }
