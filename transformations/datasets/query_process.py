"""What runs in the SQL box's confined process."""

import glob
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from transformations.duck import lock_in, open_duckdb
from transformations.schema import columns_of, rows_of

MOST_ANSWER_BYTES = 8 * 2**20
THREADS = 4


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        database = _open(request["folder"], request["name"], request["memory_mb"])
        if not _is_one_query(database, request["query"]):
            return {"error": "Write one `SELECT` statement. A query cannot change anything."}
        # One row more, to learn whether there are others.
        found = database.sql(request["query"]).limit(request["limit"] + 1).to_arrow_table()
        shown = found[: request["limit"]]
        if shown.nbytes > MOST_ANSWER_BYTES:
            return {"error": f"The answer holds more than {MOST_ANSWER_BYTES // 2**20} MB. Select less."}
        return {"columns": columns_of(shown.schema), "rows": rows_of(shown), "truncated": len(found) > len(shown)}
    except duckdb.PermissionException:
        return {"error": "A query can read only this dataset, as the table `dataset`."}
    except duckdb.OutOfMemoryException:
        return {"error": f"The query needs more than {request['memory_mb']} MB. Narrow it, or run it as a job."}
    except (duckdb.Error, pa.ArrowException) as error:
        return {"error": str(error)[:2000].replace(f"{request['folder']}/", "")}


def _is_one_query(database: duckdb.DuckDBPyConnection, text: str) -> bool:
    kinds = [statement.type for statement in database.extract_statements(text)]
    if kinds != [duckdb.StatementType.MULTI]:
        return kinds == [duckdb.StatementType.SELECT]
    # A pivot takes several steps, as does a change that holds one. Only a query can stand in brackets.
    encoded = text.encode()
    ends = (start for start, _ in duckdb.tokenize(text) if encoded[start : start + 1] == b";")
    try:
        database.extract_statements(f"from ({encoded[: next(ends, None)].decode()}\n)")
    except duckdb.ParserException:
        return False
    return True


def _open(folder: Path, name: str, memory_mb: int) -> duckdb.DuckDBPyConnection:
    database = open_duckdb(memory_mb, None, THREADS)
    # A pattern, as each step of a query would copy a list of thousands of files.
    rows = database.read_parquet(f"{glob.escape(str(folder))}/*.parquet", hive_partitioning=False)
    for table in ("dataset", name):
        rows.create_view(table)
    lock_in(database, folder)
    return database
