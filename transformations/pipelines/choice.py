"""What the stages' types alone say about a pipeline's engine. Asking starts no engine."""

from collections.abc import Sequence

from transformations.pipelines.protocol import StageDocument
from transformations.pipelines.stages import BUILT_IN

PROVEN_STAGES = frozenset(stage.type_name for stage in BUILT_IN if not stage.runs_code)


def in_stage(what: str, stage: str) -> str:
    return f"{what}, in stage `{stage}`"


def reason_for_spark(stages: Sequence[StageDocument]) -> str | None:
    """Python stages and those of other packages are code written against PySpark."""
    for stage in stages:
        if stage.type not in PROVEN_STAGES:
            return in_stage("Python code" if stage.type == "python" else f"The plugin `{stage.type}`", stage.name)
    return None
