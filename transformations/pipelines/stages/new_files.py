"""Reading only the files that no successful run has read."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import lowered, spark_schema
from transformations.pipelines.protocol import CONFIRM
from transformations.pipelines.stage import Postponed
from transformations.pipelines.stages.copies import Twins, digest_of, family_of
from transformations.pipelines.stages.reading import held_as_text, read_files, read_options

if TYPE_CHECKING:
    from pyspark.sql.types import StructType

    from transformations.connections.drivers.stores import Entry
    from transformations.pipelines.context import RunContext
    from transformations.pipelines.rows import Rows
    from transformations.pipelines.stages.file_selection import Selection
    from transformations.pipelines.stages.files import ReadFileConfig
    from transformations.reader.files import SourceFile


def read_new_files(context: RunContext, fresh: Selection, config: ReadFileConfig) -> Rows:
    from pyspark.sql.types import LongType, StringType, StructType

    from transformations.reader.files import REJECTED

    def listing() -> tuple[Selection, list[Entry], dict[str, str | int]]:
        found = fresh.matching()
        return fresh, found, {entry.name: fresh.version_of(entry) for entry in found}

    saved: Any = context.position or {"files": {}}
    done, (selection, entries, versions) = saved["files"], context.once(listing)
    refuse_loss(context, config, versions)
    # A copy gave no rows, so it is a new file as soon as it changes.
    noted = {} if config.keep_copies else saved.get("copies", {})
    copies = {name: copy for name, copy in noted.items() if versions.get(name) == copy["version"]}
    new = [entry for entry in entries if entry.name not in copies and done.get(entry.name) != versions[entry.name]]
    if config.when_changed != "read_again" and (changed := [entry.name for entry in new if entry.name in done]):
        context.start_over(f"`{changed[0]}` has changed since it was read")
    files, digests = selection.fetch(new) if new else [], saved.get("digests", {})
    if files and not config.keep_copies:
        unchanged = [entry for entry in entries if done.get(entry.name) == versions[entry.name]]
        digests = digests | lacking_digests(selection, unchanged, digests, new)
        arrived = {file.name: digest_of(file.path) for file in files}
        twins = Twins.among(arrived, read=digests)
        for note in twins.notes:
            context.log(note)
        copies |= {name: {"version": versions[name], "of": original} for name, original in twins.copies.items()}
        files = [file for file in files if file.name not in copies]
        digests |= {file.name: arrived[file.name] for file in files}
    else:
        digests = {name: digests[name] for name in digests.keys() - {file.name for file in files}}
    context.log(f"new files: {len(files):,} of {len(entries):,}")
    texts = frozenset(saved.get("texts", [])) - lowered(*config.types or ())
    if files:
        rows = read_files(context, files, with_text_keys(config, entries, files), texts)
        texts |= columns_with_text(rows)
    else:
        context.rejected = context.store.empty(spark_schema(REJECTED))
        # A folder whose files are taken away once they are read is often empty.
        remembered = None if entries else saved.get("columns")
        schema = StructType.fromJson(remembered) if remembered else columns_of(context, selection, entries, config)
        for column in schema:
            if column.name.lower() in texts and column.dataType == LongType():
                column.dataType = StringType()
        rows = context.store.empty(schema)
    columns = rows.frame.schema.jsonValue()
    read = done | {name: version for name, version in versions.items() if name not in copies}
    context.new_position = {
        "files": read,
        "digests": digests,
        "copies": copies,
        "columns": columns,
        "texts": [*sorted(texts)],
    }
    return rows


def lacking_digests(selection: Selection, read: list[Entry], known: dict[str, str], new: list[Entry]) -> dict[str, str]:
    """Of the files that were read with no digest kept, those that a new one may be a copy of."""
    families = {family_of(entry.name) for entry in new}
    lacking = [entry for entry in read if entry.name not in known and family_of(entry.name) in families]
    return {file.name: digest_of(file.path) for file in selection.fetch(lacking)} if lacking else {}


def with_text_keys(config: ReadFileConfig, entries: list[Entry], new: list[SourceFile]) -> ReadFileConfig:
    """A folder's key that is text among all files is text in the new ones too: `store=120` after `store=007`."""
    from transformations.reader.folders import folder_columns

    of_all, of_new = (folder_columns([each.name for each in some]) for some in (entries, new))
    types = {name.lower(): values.type for name, values in of_all.items()}
    as_text = {name: "string" for name, values in of_new.items() if values.type != types[name.lower()]}
    return config.model_copy(update={"types": as_text | (config.types or {})}) if as_text else config


def columns_with_text(rows: Rows) -> frozenset[str]:
    """Not those that are text only for want of a value."""
    import pyarrow.dataset

    stored = pyarrow.dataset.dataset(rows.files or [])
    names = [name for name, type in zip(stored.schema.names, stored.schema.types, strict=True) if type == "string"]
    filled = (name for name in names if stored.head(1, [name], filter=pyarrow.dataset.field(name) != ""))
    return lowered(*filled)


def refuse_loss(context: RunContext, config: ReadFileConfig, present: dict[str, Any]) -> None:
    before: Any = context.supplies.replaced_positions.get(context.name)
    read, copies = (before["files"], before.get("copies", {})) if before else ({}, {})
    # The rows of a file that is gone can still come from its copy.
    replaced = {copy["of"] for name, copy in copies.items() if present.get(name) == copy["version"]} - present.keys()
    read = {name: version for name, version in read.items() if name not in replaced}
    start = "The job has to start over and replace what it appended, but"
    if gone := sorted(read.keys() - present.keys()):
        message = f"{start} {len(gone):,} of the files that it read are not there to read again, such as `{gone[0]}`."
        raise Invalid(message, hint=f"Put them back, or do without their rows. {CONFIRM}")
    if config.when_changed == "ask" and (changed := sorted(name for name in read if read[name] != present[name])):
        hint = f"{CONFIRM} To settle it for good, set `when_changed` to `start_over` or `read_again`."
        raise Invalid(f"{start} `{changed[0]}` has changed, so the rows that it had would be dropped.", hint=hint)


def columns_of(context: RunContext, selection: Selection, entries: list[Entry], config: ReadFileConfig) -> StructType:
    from transformations.reader.files import inspect

    look = partial(inspect, options=read_options(config), is_held_as_text=held_as_text(context))
    try:
        return spark_schema(look(selection.samples(entries)[0]).schema)
    except (Postponed, Invalid):  # a part of a file will not always do
        return spark_schema(look(selection.fetch(entries[:1])).schema)
