"""The one file reader. It leaves Parquet that Sail and Apache Spark read alike."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path

import pyarrow as pa

from jobsite.core.faults import Invalid
from transformations.reader.archives import SUFFIX
from transformations.reader.conversion import REJECTED, SAMPLED_FILES, Converter, revised, study, typed_rows, write
from transformations.reader.delimited import Delimited
from transformations.reader.documents import Documents, Shape
from transformations.reader.folders import with_folder_columns
from transformations.reader.layouts import mismatches
from transformations.reader.markup import refuse_markup
from transformations.reader.options import Format, ReadOptions
from transformations.reader.parquet import Parquet
from transformations.reader.plan import Plan, Planner
from transformations.reader.source import SAMPLE_BYTES, Source, SourceFile, opened, unzipped
from transformations.reader.workbook import Workbook

__all__ = ["REJECTED", "Conversion", "Inspection", "SourceFile", "convert", "inspect"]

MOST_NOTES = 50
LARGEST_PIECE = 8 * 2**20
# How many times its size a piece can take up while it is converted row by row.
SWELLING = 40
SIGNATURES: dict[bytes, Format] = {b"PAR1\x15": "parquet", b"PK\x03\x04": "excel", b"\xd0\xcf\x11\xe0": "excel"}
EXTENSIONS: dict[str, Format] = {
    **dict.fromkeys([".csv", ".tsv"], "csv"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "excel",
}


@dataclass(frozen=True)
class Inspection:
    schema: pa.Schema
    detected: ReadOptions
    notes: list[str]
    preview: pa.Table


@dataclass(frozen=True)
class Conversion:
    schema: pa.Schema
    rows: int
    rejected_rows: int
    notes: list[str]
    paths: list[Path]
    rejected_paths: list[Path]


def inspect(
    files: Sequence[SourceFile],
    options: ReadOptions,
    *,
    preview_rows: int = 20,
    is_held_as_text: Callable[[str], bool] | None = None,
) -> Inspection:
    """Look at the start of the first files. A later value may still give a column another type in `convert`."""
    files = [*members(files[:SAMPLED_FILES], options), *files[SAMPLED_FILES:]]
    planner = Planner(open_all(files[:SAMPLED_FILES], options, only_start=True), options, None, is_held_as_text)
    samples = study(planner)
    plan = planner.plan()
    while True:
        outcome, table, rejects = typed_rows(planner, plan, samples)
        if outcome.plan is not None:
            break
        plan = revised(planner, outcome)
    if rejects and not plan.schema:
        raise Invalid(str(rejects[0]), rejects[0].option)
    planner.check(plan)
    # Only a run knows which of the columns matter.
    unlike = [str(each) for each in islice(unlike_files(planner, plan), 1)]
    notes = [*unlike, *planner.notes(plan), *map(str, rejects[:5]), *counted(outcome.remarks)]
    if len(files) > SAMPLED_FILES:
        notes.insert(0, f"Only the first {SAMPLED_FILES} of {len(files):,} files were looked at.")
    return Inspection(plan.schema, detected(planner, plan), shortened(notes), table[:preview_rows])


def convert(
    files: Sequence[SourceFile],
    options: ReadOptions,
    folder: Path,
    *,
    limit: int | None = None,
    keep_rejected: bool = False,
    columns: Collection[str] | None = None,
    is_held_as_text: Callable[[str], bool] | None = None,
    saved_types: Mapping[str, str] | None = None,
    is_used: Callable[[str], bool] | None = None,
    memory_mb: int = 1024,
    threads: int = 2,
) -> Conversion:
    """Write the files' rows, or the first `limit` of them, into `folder`.

    The result has at least those `columns` that exist. With `keep_rejected` there is always a file of rejected
    rows, if only an empty one. `saved_types` are the columns that the job was saved with, and every file must have a
    column that `is_used`. Both go by names in lower case.
    """
    files = members(files, options)
    planner = Planner(open_all(files, options), options, columns, is_held_as_text, saved_types)
    folder.mkdir(parents=True, exist_ok=True)
    study(planner)
    size = max(SAMPLE_BYTES, min(LARGEST_PIECE, memory_mb * 2**20 // SWELLING // (threads + 1)))
    converter = Converter(planner, folder, keep_rejected, size if limit is None else min(size, 2**20), planner.plan())
    for mismatch in unlike_files(planner, converter.plan, is_used):
        raise mismatch
    rows = ready_rows(planner.sources, converter.plan)
    if rows is not None and (limit is None or rows <= limit):
        schema, paths = planner.sources[0].schema, [file.path for file in files]
    else:
        converter.convert_all(threads) if limit is None else converter.convert_first(limit)
        schema, rows = converter.plan.schema, sum(outcome.rows for outcome in converter.outcomes.values())
        paths = [converter.path("rows", index) for index in converter.outcomes]
    planner.check(converter.plan)
    outcomes = converter.outcomes
    rejected_paths = [converter.path("rejected", index) for index, outcome in outcomes.items() if outcome.rejected]
    if keep_rejected and not rejected_paths:
        rejected_paths = [converter.path("rejected", 0)]
        write(REJECTED.empty_table(), rejected_paths[0])
    remarks = sum((outcome.remarks for outcome in outcomes.values()), Counter[str]())
    notes = shortened([*counted(remarks), *planner.notes(converter.plan)])
    return Conversion(schema, rows, sum(each.rejected for each in outcomes.values()), notes, paths, rejected_paths)


def unlike_files(planner: Planner, plan: Plan, is_used: Callable[[str], bool] | None = None) -> Iterator[Invalid]:
    # JSON has no line of names, and may leave out any key.
    if declared := [source for source in planner.layouts() if source.style != "json"]:
        read = [name.lower() for name in plan.schema.names]
        yield from mismatches(declared, read, planner.saved_types, cache(is_used or (lambda _: False)))


def members(files: Sequence[SourceFile], options: ReadOptions) -> list[SourceFile]:
    return [member for file in files for member in unzipped(file, options.member)]


def open_all(files: Sequence[SourceFile], options: ReadOptions, only_start: bool = False) -> list[Source]:
    if not files:
        raise Invalid("There is no file to read.")
    shape = Shape(pa.struct([]))

    def open_one(file: SourceFile) -> Source:
        refuse_markup(file, is_said_to_be_csv=options.format == "csv")
        format = options.format or format_of(file)
        if format == "csv":
            return Delimited(file, options)
        if format in ("json", "jsonl"):
            return Documents(file, options, shape, lines=format == "jsonl")
        return Parquet(file, options) if format == "parquet" else Workbook(file, options, only_start)

    return with_folder_columns([open_one(file) for file in files])


def format_of(file: SourceFile) -> Format:
    with opened(file) as stream:
        start = stream.read(256)
    signed = next((format for signature, format in SIGNATURES.items() if start.startswith(signature)), None)
    named = EXTENSIONS.get(Path(SUFFIX.sub("", file.name.lower())).suffix)
    return signed or named or ("json" if re.match(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"', start) else "csv")


def ready_rows(sources: Sequence[Source], plan: Plan) -> int | None:
    """How many rows the files have, if the engines can read all of them where they are."""
    ready = [each for each in sources if isinstance(each, Parquet) and each.schema == sources[0].schema]
    if len(ready) < len(sources) or plan.readings or not all(each.is_ready() for each in ready):
        return None
    return sum(each.rows for each in ready)


def detected(planner: Planner, plan: Plan) -> ReadOptions:
    """The options in force for the first file."""
    source = planner.sources[0]
    marks = {each.convention for (style, _), each in plan.readings.items() if style == source.style} & {".", ","}
    found = source.detected.model_copy(update={"decimal": marks.pop() if len(marks) == 1 else None})
    return found.model_copy(update=planner.options.model_dump(exclude_defaults=True))


def counted(remarks: Counter[str]) -> list[str]:
    return [f"{remark}: {count:,}." for remark, count in remarks.items()]


def shortened(notes: list[str]) -> list[str]:
    return notes if len(notes) <= MOST_NOTES else [*notes[:MOST_NOTES], f"And {len(notes) - MOST_NOTES:,} more notes."]
