"""Which of a file's amounts stay text, because a saved job or stored rows rely on how they are spelled.

A stage that strips `%` and divides by 100 would give a wrong number if its column turned from `7%` into 0.07.
"""

from jobs.definitions.bindings import Bindings
from transformations.datasets.snapshots import newest
from transformations.pipelines.protocol import ShownTypes, StageDocument


def text_columns(types: ShownTypes) -> dict[str, list[str]]:
    return {source: [name for name, type in shown.items() if type == "string"] for source, shown in types.items()}


def settled_types(bindings: Bindings, sources: list[StageDocument]) -> ShownTypes:
    """Those that the saved job has without asking for them, or else those of the datasets that it adds rows to."""
    grown = (bindings.outputs.get(write.name) for write in bindings.wiring.writes if write.mode != "snapshot")
    heads = (newest(dataset, bindings.branch) for dataset in grown if dataset and dataset.pk)
    stored = {column["name"].lower(): column["type"] for head in heads if head for column in head.schema}
    saved: ShownTypes = {}
    if version := bindings.saved:
        for stage in version.workflow.stages:
            types = stage.config.get("types")
            asked = {name.lower() for name in types} if isinstance(types, dict) else set()
            shown = version.shown_types.get(stage.name, {})
            saved[stage.name] = {name: type for name, type in shown.items() if name not in asked}
    return {source.name: stored | saved.get(source.name, {}) for source in sources}
