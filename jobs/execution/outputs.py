"""A code job's outputs of CSV or partitioned Parquet. A process of the run's turns them into what a dataset takes."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from jobs.execution.sandbox import Sandbox
from jobs.runtime.run import describe
from jobs.workspaces.folders import folder_name
from jobsite.core.database import persevere
from jobsite.core.faults import Invalid
from transformations.datasets.models import WriteMode
from transformations.datasets.snapshots import newest
from transformations.files.leftovers import regular_files
from transformations.pipelines.paths import PARQUET, shown, table_files
from transformations.pipelines.wiring import Write

ENTRY = "transformations.datasets.output_conversion:convert_output"


def converted_outputs(sandbox: Sandbox) -> dict[str, Path]:
    """By output, the folder that has its plain Parquet files."""
    folders = sandbox.output_folders
    for write in sandbox.wiring.writes:
        with sandbox.progress.step(f"Listing the files of `{write.name}`"):
            names = regular_files(folders[write.name])
        wanted = table_files(names)
        if not wanted or (PARQUET.fullmatch(wanted[0]) and not any("/" in name for name in names)):
            continue
        others = sorted(set(names) - set(wanted))
        _require_one_table(write, wanted, others)
        if others:
            some = ", ".join(f"`{shown(name)}`" for name in others[:5])
            sandbox.say(f"Not published in `{write.name}`: {some}{' and more' * (len(others) > 5)}.")
        with sandbox.progress.step(f"Converting the {len(wanted):,} file{'s' * (len(wanted) > 1)} of `{write.name}`"):
            folders[write.name] = _convert(sandbox, write, wanted)
    return folders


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


def _convert(sandbox: Sandbox, write: Write, names: list[str]) -> Path:
    # Where the job's own code could not write, and so has left no link.
    place = sandbox.workspace.converted / folder_name(write.name)
    folder, target = sandbox.output_folders[write.name], place / "rows"
    target.mkdir(parents=True)
    text_columns = persevere(lambda: _text_columns(sandbox, write))
    request: dict[str, Any] = {"folder": folder, "names": names, "target": target, "text_columns": text_columns}
    request["memory_mb"] = sandbox.run.memory_mb
    launch = replace(sandbox.base_launch, entry=ENTRY, payload=request, cwd=place, read=[folder], write=[place])
    ended = sandbox.launch_afterwards(launch)
    if not ended.ok or ended.result:
        cause = sandbox.masker.mask_text(ended.result or describe(ended))
        raise Invalid(f"The output `{write.name}` could not be read. {cause}")
    return target


def _text_columns(sandbox: Sandbox, write: Write) -> list[str]:
    from transformations.datasets.columns import is_blank
    from transformations.datasets.parquet import load_schema

    dataset = sandbox.supplies.outputs.get(write.name)
    if not dataset or write.mode == WriteMode.SNAPSHOT or not (head := newest(dataset, sandbox.run.branch)):
        return []
    return [
        field.name.lower() for field in load_schema(head.arrow_schema) if field.type == "string" and not is_blank(field)
    ]
