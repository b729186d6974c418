"""The JSON Schema of a project's files, for editors."""

import json
from functools import cache
from typing import Any

from pydantic.json_schema import models_json_schema

from jobsite.core.teams.projects import ProjectDocument
from jobsite.site.as_code.repository import Repository
from jobsite.site.as_code.sections import SECTIONS
from transformations.connections.drivers.settings import KINDS
from transformations.pipelines.registry import installed


@cache
def file_schema() -> str:
    configs = {name: stage.config_type for name, stage in installed()[0].items()}
    documents = [section.document for section in SECTIONS]
    models: list[Any] = [ProjectDocument, Repository, *documents, *configs.values(), *KINDS.values()]
    found, whole = models_json_schema([(model, "validation") for model in models], ref_template="#/definitions/{model}")
    references, definitions = {model: reference for (model, _), reference in found.items()}, whole["$defs"]

    definitions["ProjectDocument"]["properties"] |= {"name": {"type": "string"}, "git": references[Repository]}
    # The preset and the project's `git` fill in what these lack.
    del definitions["Driver"]["required"], definitions["Executor"]["required"], definitions["Git"]["required"]
    definitions["StageDocument"]["properties"]["type"]["examples"] = list(configs)
    definitions["StageDocument"]["allOf"] = [
        _when("type", name, {"config": references[config]}) for name, config in configs.items()
    ]
    definitions["ConnectionDocument"]["allOf"] = [
        _when("kind", name, {"settings": references[settings]}) for name, settings in KINDS.items()
    ]
    sections = {
        section.key: {
            "type": ["object", "null"],
            "description": f"Each {section.label} under its name.",
            "additionalProperties": {"anyOf": [references[section.document], {"type": "null"}]},
        }
        for section in SECTIONS
    }
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A Jobsite project",
        "type": ["object", "null"],
        "properties": {
            "project": {"anyOf": [{"type": "string"}, references[ProjectDocument]]},
            "git": references[Repository],
            **sections,
        },
        "patternProperties": {"^x-": {"description": "Ignored; a place for anchors."}},
        "additionalProperties": False,
        "definitions": definitions,
    }
    return json.dumps(schema, indent=1)


def _when(key: str, value: str, properties: dict[str, Any]) -> dict[str, Any]:
    return {"if": {"properties": {key: {"const": value}}, "required": [key]}, "then": {"properties": properties}}
