"""The stage types: ours, and those that installed packages add."""

import inspect
from functools import cache
from importlib.metadata import entry_points
from typing import Any

from pydantic import BaseModel

from jobsite.core.faults import Invalid, did_you_mean
from transformations.pipelines.stage import Stage
from transformations.pipelines.stages import BUILT_IN

ENTRY_POINT_GROUP = "jobsite.stages"


class StageType(BaseModel):
    """What the editor needs to offer a stage and draw its form."""

    type: str
    label: str
    category: str
    description: str
    min_inputs: int
    max_inputs: int | None
    has_error_output: bool
    config_schema: dict[str, Any]


@cache
def installed() -> tuple[dict[str, type[Stage]], dict[str, str]]:
    """The usable types, and for each plugin that cannot be used, why not."""
    usable = {stage.type_name: stage for stage in BUILT_IN}
    broken = {}
    for entry in entry_points(group=ENTRY_POINT_GROUP):
        try:
            stage = entry.load()
            describe(stage)
            if stage.type_name != entry.name:
                raise ValueError(f"its class calls itself `{stage.type_name}`")
        except Exception as error:  # one package's fault must not take the other stages down
            broken[entry.name] = f"{type(error).__name__}: {error}"
        else:
            usable.setdefault(entry.name, stage)
    return usable, broken


def stage_class(type_name: str) -> type[Stage]:
    usable, broken = installed()
    if type_name in usable:
        return usable[type_name]
    if type_name in broken:
        message = f"The plugin for `{type_name}` does not load ({broken[type_name]})."
        raise Invalid(message, "type", hint="Ask a site admin to repair its package.")
    hint = did_you_mean(type_name, usable) or "If a package provides it, ask a site admin to install that."
    raise Invalid(f"No stage type `{type_name}`.", "type", hint=hint)


def describe(stage: type[Stage]) -> StageType:
    return StageType(
        type=stage.type_name,
        label=stage.label,
        category=stage.category,
        description=inspect.cleandoc(stage.__doc__ or ""),
        min_inputs=stage.min_inputs,
        max_inputs=stage.max_inputs,
        has_error_output=stage.has_error_output,
        config_schema=stage.config_type.model_json_schema(),
    )


@cache
def catalog() -> list[StageType]:
    return [describe(stage) for stage in installed()[0].values()]
