"""The file reader, as sources use it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from transformations.pipelines.columns import spark_schema
from transformations.pipelines.protocol import ALL_AMOUNTS, Detection
from transformations.reader.options import ReadOptions

if TYPE_CHECKING:
    from transformations.pipelines.context import Configurer, Context, RunContext
    from transformations.pipelines.rows import Rows
    from transformations.reader.files import SourceFile

# The reader has finished before the engine starts on its files.
READER_MEMORY_SHARE = 0.5


def read_options(config: ReadOptions) -> ReadOptions:
    return ReadOptions(**config.model_dump(include=set(ReadOptions.model_fields), exclude_none=True))


def held_as_text(context: Context) -> Callable[[str], bool]:
    return partial(context.supplies.is_held_as_text, context.name)


def inspect_files(
    configurer: Configurer, files: Sequence[SourceFile], options: ReadOptions, notes: Sequence[str] = ()
) -> None:
    """Set the source's schemas, and what was detected, from the start of its files."""
    from transformations.reader.files import REJECTED, inspect
    from transformations.schema import previewed

    found = inspect(files, read_options(options), is_held_as_text=held_as_text(configurer))
    detected = found.detected.model_dump(mode="json", exclude_defaults=True)
    configurer.detection = Detection(detected=detected, notes=[*notes, *found.notes], preview=previewed(found.preview))
    configurer.set_output_schema(spark_schema(found.schema), errors=spark_schema(REJECTED))


def read_files(
    context: RunContext, files: Sequence[SourceFile], options: ReadOptions, texts: Iterable[str] = ()
) -> Rows:
    """`texts` are the columns in which earlier files had text."""
    import pyarrow as pa

    from transformations.pipelines.named_columns import NamedColumns
    from transformations.reader.files import convert

    engine, named = context.request.engine, NamedColumns(context.request.stages, context.name)
    saved = context.request.shown_types.get(context.name, {}) | dict.fromkeys(texts, "string")
    converted = convert(
        files,
        read_options(options),
        context.new_folder(),
        limit=context.limit,
        keep_rejected=context.errors_attached,
        columns=context.wanted,
        is_held_as_text=held_as_text(context),
        saved_types={name: type for name, type in saved.items() if name != ALL_AMOUNTS},
        is_used=lambda column: column in (named if context.wanted is None else context.wanted),
        memory_mb=int(engine.local_memory_mb * READER_MEMORY_SHARE),
        threads=min(engine.local_cores, os.cpu_count() or 1),
    )
    pa.default_memory_pool().release_unused()
    for note in converted.notes:
        context.log(note)
    if context.errors_attached:
        context.rejected = context.load(converted.rejected_paths)
        context.report.rows_rejected = converted.rejected_rows
    return context.store.load(converted.paths, spark_schema(converted.schema))
