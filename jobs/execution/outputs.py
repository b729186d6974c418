"""A code job's outputs of CSV or partitioned Parquet. A process of the run's turns them into what a dataset takes."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from jobs.execution.workspace import folder_name
from jobs.runtime.run import describe
from jobs.types.base import Write
from jobsite.core.database import persevere
from jobsite.core.faults import Invalid
from jobsite.core.launcher import Masker
from transformations.datasets.models import Mode
from transformations.datasets.reading import newest
from transformations.files.leftovers import regular_files
from transformations.pipelines.paths import shown

if TYPE_CHECKING:
    from jobs.execution.execution import Execution

ENTRY = "transformations.datasets.output_conversion:convert_output"
PARQUET = re.compile(r".*\.parquet", re.IGNORECASE | re.DOTALL)
CSV = re.compile(r".*\.[ct]sv(\.(gz|bz2|xz|zst))?", re.IGNORECASE | re.DOTALL)


def convert_outputs(execution: "Execution") -> None:
    for write in execution.wiring.writes:
        names = regular_files(execution.output_folders[write.name])
        parquet = list(filter(PARQUET.fullmatch, names))
        wanted = parquet or list(filter(CSV.fullmatch, names))
        if not wanted or (parquet and not any("/" in name for name in names)):
            continue
        others = sorted(set(names) - set(wanted))
        _require_one_table(write, wanted, others)
        if others:
            some = ", ".join(f"`{shown(name)}`" for name in others[:5])
            execution.say(f"Not published in `{write.name}`: {some}{' and more' * (len(others) > 5)}.")
        _convert(execution, write, wanted)


def _require_one_table(write: Write, wanted: list[str], others: list[str]) -> None:
    def layout(name: str) -> list[tuple[str, str]]:
        return [folder.partition("=")[:2] for folder in name.split("/")[:-1]]

    first = layout(wanted[0])
    strays = [name for name in wanted if layout(name) != first] + [name for name in others if "/" in name]
    if strays:
        raise Invalid(
            f"The output `{write.name}` holds both `{shown(wanted[0])}` and `{shown(strays[0])}`, "
            "which are not parts of one table.",
            hint="Write files of one format into one folder, or into `key=value` folders with the same keys.",
        )


def _convert(execution: "Execution", write: Write, names: list[str]) -> None:
    # Where the job's own code could not write, and so has left no link.
    place = execution.workspace.converted / folder_name(write.name)
    folder, target = execution.output_folders[write.name], place / "rows"
    target.mkdir(parents=True)
    text_columns = persevere(lambda: _text_columns(execution, write))
    request: dict[str, Any] = {"folder": folder, "names": names, "target": target, "text_columns": text_columns}
    request["memory_mb"] = execution.run.memory_mb
    launch = replace(execution.base_launch, entry=ENTRY, payload=request, cwd=place, read=[folder], write=[place])
    ended = execution.launch_afterwards(launch)
    if not ended.ok or ended.result:
        cause = Masker(execution.supplies.masks).mask_text(ended.result or describe(ended))
        raise Invalid(f"The output `{write.name}` could not be read. {cause}")
    execution.output_folders[write.name] = target


def _text_columns(execution: "Execution", write: Write) -> list[str]:
    from transformations.datasets.columns import is_blank
    from transformations.datasets.parquet import load_schema

    dataset = execution.supplies.outputs.get(write.name)
    if not dataset or write.mode == Mode.SNAPSHOT or not (head := newest(dataset, execution.run.branch)):
        return []
    return [
        field.name.lower() for field in load_schema(head.arrow_schema) if field.type == "string" and not is_blank(field)
    ]
