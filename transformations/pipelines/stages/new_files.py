"""Reading only the files that no successful run has read."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import spark_schema
from transformations.pipelines.protocol import CONFIRM
from transformations.pipelines.stage import Postponed
from transformations.pipelines.stages.reading import read_files, read_options

if TYPE_CHECKING:
    from pyspark.sql.types import StructType

    from transformations.connections.drivers.stores import Entry
    from transformations.pipelines.context import RunContext
    from transformations.pipelines.rows import Rows
    from transformations.pipelines.stages.fetching import Selection
    from transformations.pipelines.stages.files import ReadFileConfig


def read_new_files(context: RunContext, fresh: Selection, config: ReadFileConfig) -> Rows:
    from pyspark.sql.types import StructType

    from transformations.reader.files import REJECTED

    def listing() -> tuple[Selection, list[Entry], dict[str, str | int]]:
        found = fresh.matching()
        return fresh, found, {entry.name: fresh.version_of(entry) for entry in found}

    saved: Any = context.position or {"files": {}}
    done, (selection, entries, versions) = saved["files"], context.once(listing)
    refuse_loss(context, config, versions)
    new = [entry for entry in entries if done.get(entry.name) != versions[entry.name]]
    if config.when_changed != "read_again" and (changed := [entry.name for entry in new if entry.name in done]):
        context.start_over(f"`{changed[0]}` has changed since it was read")
    context.log(f"new files: {len(new):,} of {len(entries):,}")
    if new:
        rows = read_files(context, selection.fetch(new), config)
    else:
        context.rejected = context.store.empty(spark_schema(REJECTED))
        # A folder whose files are taken away once they are read is often empty.
        remembered = None if entries else saved.get("columns")
        schema = StructType.fromJson(remembered) if remembered else columns_of(selection, entries, config)
        rows = context.store.empty(schema)
    columns = rows.frame.schema.jsonValue()
    context.new_position = {"files": done | versions, "columns": columns}
    return rows


def refuse_loss(context: RunContext, config: ReadFileConfig, present: dict[str, Any]) -> None:
    before: Any = context.supplies.replaced_positions.get(context.name)
    read = before["files"] if before else {}
    start = "The job has to start over and replace what it appended, but"
    if gone := sorted(read.keys() - present.keys()):
        message = f"{start} {len(gone):,} of the files that it read are not there to read again, such as `{gone[0]}`."
        raise Invalid(message, hint=f"Put them back, or do without their rows. {CONFIRM}")
    if config.when_changed == "ask" and (changed := sorted(name for name in read if read[name] != present[name])):
        hint = f"{CONFIRM} To settle it for good, set `when_changed` to `start_over` or `read_again`."
        raise Invalid(f"{start} `{changed[0]}` has changed, so the rows that it had would be dropped.", hint=hint)


def columns_of(selection: Selection, entries: list[Entry], config: ReadFileConfig) -> StructType:
    from transformations.reader.files import inspect

    try:
        return spark_schema(inspect(selection.samples(entries)[0], read_options(config)).schema)
    except (Postponed, Invalid):  # a part of a file will not always do
        return spark_schema(inspect(selection.fetch(entries[:1]), read_options(config)).schema)
