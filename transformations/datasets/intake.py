"""Checking the Parquet files that a job wrote, and making them a dataset's."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from jobsite.core.storage import make_folder, sync
from transformations.datasets import columns, parquet
from transformations.datasets.footers import Footer, common_schema, read_footer, reading, sound
from transformations.datasets.joining import Joiner
from transformations.datasets.parts import Part, blob_path
from transformations.datasets.small_files import MANY_FILES
from transformations.files.leftovers import adopt


def take_in(
    paths: Sequence[Path], folder: Path, go_on: Callable[[], None], reach: Callable[[str], None] = lambda _: None
) -> tuple[pa.Schema, tuple[Part, ...]]:
    """Move the files that have rows into a dataset's folder, all with the same columns. Rows keep their order."""
    make_folder(folder)
    joiner, parts, blobs = Joiner(folder), [], []
    try:
        for count, path in enumerate(paths):
            go_on()
            reach(f"{count:,} of {len(paths):,} files read")
            if len(paths) < MANY_FILES or not joiner.add(path):
                joiner.add_whole(read_footer(path))
        joiner.flush()
        filled = [footer for footer in joiner.footers if footer.rows]
        schema, stored = common_schema(filled or joiner.footers[:1]), 0
        rows = sum(footer.rows for footer in filled)

        def advance(more: int) -> None:
            nonlocal stored
            stored += more
            reach(f"{stored:,} of {rows:,} rows checked and stored")
            go_on()

        for footer in filled:
            blobs.append(uuid.uuid4().hex)
            parts.append(_store(footer, schema, folder, blobs[-1], advance))
        sync(folder)
    except BaseException:
        for blob in blobs:
            blob_path(folder, blob).unlink(missing_ok=True)
        raise
    finally:
        for path in joiner.made:
            path.unlink(missing_ok=True)
    return schema, tuple(parts)


def check_fit(folder: Path, parts: Sequence[Part], before: pa.Schema, after: pa.Schema) -> None:
    """Refuse a wider type that would change a value, as `double` does to a very large integer."""
    before = pa.schema(columns.spelled_like(before, after))
    widened = [after.field(field.name) for field in before if not columns.is_blank(field)]
    if changed := [field for field in widened if field.type != before.field(field.name).type]:
        for _ in parquet.batches_of(folder, parts, pa.schema(changed)):
            pass


def _store(footer: Footer, schema: pa.Schema, folder: Path, blob: str, advance: Callable[[int], None]) -> Part:
    path, wanted, rows = blob_path(folder, blob), columns.digest(schema), _sound_rows(footer, schema, advance)
    if as_it_is := footer.is_storable and columns.digest(footer.schema) == wanted:
        for _ in rows:
            pass
        adopt(footer.path, path)
    else:
        parquet.write(path, schema, rows)
    return Part(blob, footer.rows, path.stat().st_size, wanted, footer.layout_digest if as_it_is else wanted)


def _sound_rows(footer: Footer, schema: pa.Schema, advance: Callable[[int], None]) -> Iterator[pa.RecordBatch]:
    with reading(footer.path):
        for batch in sound(parquet.batches(footer.path, schema), footer.rows):
            advance(len(batch))
            yield batch
