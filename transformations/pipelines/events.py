"""Log events, whose fields differ from one to the next, as Parquet files that all have the same columns."""

import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from jobsite.core.faults import Invalid
from transformations import spl
from transformations.pipelines.event_columns import TIME_FIELDS, column_names, other_spellings
from transformations.pipelines.protocol import LogstoreSupply

MOST_COLUMNS = 1000
GROUP_BYTES = 8 * 2**20
_MOST_BATCHES = 100
_MOST_CELLS = 8_000_000


def write_columns(
    batches: Iterable[pa.Table], folder: Path, names: Sequence[str], discover: bool, *, for_sql: bool = True
) -> list[Path]:
    """At least one file, with these columns; with `discover`, also with every other field that the batches have.

    Fields that are discovered `for_sql` get names that it can tell apart.
    """
    if discover:
        batches, names = _discovered(batches, folder, names)
    columns = _named_for_sql(names) if discover and for_sql else list(names)
    spellings = other_spellings(names) if discover and for_sql else {}
    files: list[Path] = []
    step = _MOST_CELLS // max(len(names), 1)
    for batch in batches:
        for start in range(0, batch.num_rows, step):
            files.append(folder / f"part-{len(files):08}.parquet")
            table = _with_all_spellings(spl.to_columns(batch.slice(start, step), names), spellings)
            pq.write_table(table.rename_columns(columns), files[-1])
    if not files:
        files.append(folder / "empty.parquet")
        pq.write_table(spl.to_columns(pa.table({}), names).rename_columns(columns), files[0])
    return files


def _with_all_spellings(table: pa.Table, spellings: dict[str, list[str]]) -> pa.Table:
    for field, others in spellings.items():
        values = pc.coalesce(*(table[each] for each in (field, *others)))
        table = table.set_column(table.column_names.index(field), field, values)
    return table


def _named_for_sql(fields: Sequence[str]) -> list[str]:
    names = column_names(fields)
    for field, name in names.items():
        if name != field:
            print(f"The field {field[:200]!r} is the column {name[:220]!r}.", flush=True)
    return list(names.values())


def _discovered(
    batches: Iterable[pa.Table], folder: Path, known: Sequence[str]
) -> tuple[Iterator[pa.Table], list[str]]:
    """The batches wait on disk until all their fields have been seen."""
    names: dict[str, Any] = dict.fromkeys(known)
    spooled: list[Path] = []
    for batch in batches:
        names |= spl.field_counts(batch)
        if len(names) > MOST_COLUMNS:
            raise Invalid(f"There are more than {MOST_COLUMNS:,} fields.", "fields", hint="List those that you need.")
        spooled.append(folder / f"{len(spooled)}.spooled")
        pq.write_table(batch, spooled[-1])

    def again() -> Iterator[pa.Table]:
        for path in spooled:
            yield pq.ParquetFile(path).read()
            path.unlink()

    return again(), list(names)


def write_events(supply: LogstoreSupply, folder: Path, limit: int | None = None, *, for_sql: bool = True) -> list[Path]:
    """What a job is to read of a Logstore."""
    if supply.missed:
        print(f"{supply.missed:,} events expired in the Logstore before this job could read them.", flush=True)
    # Recent events lend their fields, so that a run with few events or none has the usual columns.
    usual = [name for path in supply.recent for name in spl.field_counts(_load(path))] if not supply.fields else []
    names = list(dict.fromkeys([*TIME_FIELDS, *supply.fields, *usual[:MOST_COLUMNS]]))
    return write_columns(_grouped(_selected(supply, limit)), folder, names, discover=not supply.fields, for_sql=for_sql)


def write_events_for_code(payload: dict[str, Any]) -> str | None:
    """The entry of a process that runs before the job's code. Gives what went wrong."""
    try:
        write_events(LogstoreSupply.model_validate(payload["supply"]), Path(payload["folder"]), for_sql=False)
    except Invalid as refusal:
        return str(refusal)
    return None


def _load(path: Path) -> pa.Table:
    return pq.ParquetFile(path).read() if path.suffix == ".parquet" else pa.ipc.open_stream(path).read_all()


def _selected(supply: LogstoreSupply, limit: int | None) -> Iterator[pa.Table]:
    left = math.inf if limit is None else limit
    for path, skipped, count in supply.parts:
        batch = _load(path).slice(skipped, count)
        times = batch[TIME_FIELDS[0]]
        inside = pc.and_(pc.greater_equal(times, supply.first_second), pc.less_equal(times, supply.last_second))
        batch = batch.filter(inside)
        yield batch.slice(0, min(left, batch.num_rows))
        if (left := left - batch.num_rows) <= 0:
            return


def _grouped(batches: Iterable[pa.Table]) -> Iterator[pa.Table]:
    group: list[pa.Table] = []
    size = 0
    for batch in batches:
        group.append(batch)
        size += batch.nbytes
        if len(group) == _MOST_BATCHES or size >= GROUP_BYTES // 2:
            yield spl.concat(group)
            group, size = [], 0
    if group:
        yield spl.concat(group)
