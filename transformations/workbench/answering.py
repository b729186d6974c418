"""A user's query, in a confined process."""

from typing import Any

import duckdb
import pyarrow as pa
from pyarrow import types

from transformations.datasets.columns import stored_leaf
from transformations.duck import quoted, without_semicolons
from transformations.schema import cells
from transformations.workbench.engine import Database, Refused, Request, entry, files_in, for_arrow, shown
from transformations.workbench.event_tables import events_in

MOST_ANSWER_BYTES = 8 * 2**20
_BATCH_ROWS = 16_384


@entry
def answer(database: Database, request: Request) -> dict[str, Any]:
    # One row more, to learn whether there are others.
    found = _rows(database, request).limit(request["limit"] + 1).to_arrow_table()
    first = found[: request["limit"]]
    if first.nbytes > MOST_ANSWER_BYTES:
        raise Refused(f"The answer holds more than {MOST_ANSWER_BYTES // 2**20} MB. Select less, or download it.")
    return shown(first) | {"truncated": len(found) > len(first)}


@entry
def export(database: Database, request: Request) -> int:
    """Writes all the rows to `file`, as Arrow, and gives their number."""
    reader, count = _rows(database, request).to_arrow_reader(_BATCH_ROWS), 0
    schema = pa.schema((field.name, _downloadable(field.type)) for field in reader.schema)
    with pa.ipc.new_stream(request["file"], schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        for batch in reader:
            writer.write_batch(pa.record_batch(list(map(_converted, batch.columns, schema.types)), schema=schema))
            count += len(batch)
            if request["file"].stat().st_size > request["disk_mb"] * 2**20:
                raise Refused(f"The answer holds more than {request['disk_mb']:,} MB. Narrow it, or run it as a job.")
    return count


def _downloadable(type: pa.DataType) -> pa.DataType:
    return type if types.is_nested(type) else pa.string() if types.is_interval(type) else stored_leaf(type)


def _converted(values: pa.Array, type: pa.DataType) -> pa.Array:
    return pa.array(cells(values), type) if types.is_interval(values.type) else values.cast(type)


def _rows(database: Database, request: Request) -> duckdb.DuckDBPyRelation:
    if not _is_one_query(database, request["query"]):
        raise Refused("Write one `SELECT` statement. A query cannot change anything.")
    for names, folder, is_logstore in request["tables"]:
        source = events_in(database, folder) if is_logstore else files_in(folder)
        for name in names:
            database.execute(f"create view {'.'.join(map(quoted, name))} as from {source}")
    # Selecting from it gives columns of one name a name each.
    return for_arrow(database.sql(without_semicolons(request["query"])).select("*"))


def _is_one_query(database: Database, text: str) -> bool:
    kinds = [statement.type for statement in database.extract_statements(text)]
    if kinds != [duckdb.StatementType.MULTI]:
        return kinds == [duckdb.StatementType.SELECT]
    # A pivot takes several steps, as does a change that holds one. Only a query can stand in brackets.
    try:
        database.extract_statements(f"from ({without_semicolons(text)}\n)")
    except duckdb.ParserException:
        return False
    return True
