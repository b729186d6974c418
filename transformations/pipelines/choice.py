"""What the stages' types alone say about a pipeline's engine. Asking starts no engine."""

import re
from collections.abc import Sequence

from transformations.pipelines.protocol import StageDocument
from transformations.pipelines.stage import SailFailed, Unproven
from transformations.pipelines.stages import BUILT_IN

OUT_OF_MEMORY = "Sail ran out of memory"
NO_MEMORY = re.compile("Resources exhausted|Failed to allocate|Not enough memory")
PROVEN_STAGES = frozenset(stage.type_name for stage in BUILT_IN if not stage.runs_code)


def in_stage(what: str | Unproven, stage: str) -> str:
    if isinstance(what, SailFailed) and NO_MEMORY.search(str(what)):
        return OUT_OF_MEMORY
    if isinstance(what, SailFailed):
        return f"Sail gave up at or above stage `{stage}` ({str(what).rstrip('.')})"
    return f"{what}, in stage `{stage}`"


def unproven_type(type_name: str) -> str | None:
    if type_name in PROVEN_STAGES:
        return None
    return "Python code" if type_name == "python" else f"The plugin `{type_name}`"


def reason_for_spark(stages: Sequence[StageDocument]) -> str | None:
    """Python stages and those of other packages are code written against PySpark."""
    return next((in_stage(what, stage.name) for stage in stages if (what := unproven_type(stage.type))), None)
