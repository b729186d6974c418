"""DuckDB for the workbench's confined processes. The fork server imports this module ahead of need.

Opening a database takes longer than a small query, so it is opened here, before the fork. It is empty and has no
threads until a process takes it up, and each process has a copy of its own.
"""

import glob
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from transformations.duck import literal, lock_in, open_duckdb
from transformations.schema import columns_of, rows_of

Database = duckdb.DuckDBPyConnection
Request = dict[str, Any]
# Arrow would get these as bytes, or without a part of their value.
_AS_TEXT = {"bit", "bignum", "uhugeint", "time with time zone"}

_opened = open_duckdb(64, None)
_opened.execute("set async_threads = 0")


class Refused(Exception):
    """Its text is for the user."""


def entry(work: Callable[[Database, Request], Any]) -> Callable[[Request], dict[str, Any]]:
    """Makes it a process's entry, which gives `result` or `error`. It reaches only the request's `folder`."""

    @wraps(work)
    def call(request: Request) -> dict[str, Any]:
        try:
            return {"result": work(_take_up(request), request)}
        except duckdb.PermissionException:
            return {"error": "A query can read only tables, and no file or address."}
        except duckdb.OutOfMemoryException as error:
            lacking = (
                f"{request['disk_mb']:,} MB of disk"
                if "temp_directory_size" in str(error)
                else "the memory that it has"
            )
            return {"error": f"This needs more than {lacking}. Narrow it, or run it as a job."}
        except (Refused, duckdb.Error, pa.ArrowException, OSError) as error:
            return {"error": str(error)[:2000].replace(f"{request['folder']}/", "")}

    return call


def _take_up(request: Request) -> Database:
    # A connection of its own, or every process would draw the same random numbers.
    database = _opened.cursor()
    database.execute("set temp_directory = ?", [str(request["scratch"] / "spill")])
    database.execute(
        f"set memory_limit = '{request['memory_mb']}MiB'; set max_temp_directory_size = '{request['disk_mb']}MiB';"
        f"set threads = {request['threads']}; set TimeZone = 'UTC'; set enable_progress_bar = false"
    )
    # With none of these, a large query over files can run out of memory although it spills.
    database.execute(f"set async_threads = {request['threads']}")
    lock_in(database, request["folder"])
    return database


def files_in(folder: Path) -> str:
    """As SQL. A pattern, as each step of a query would copy a list of thousands of files."""
    return f"read_parquet({literal(glob.escape(str(folder)) + '/*.parquet')}, hive_partitioning = false)"


def for_arrow(rows: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    if not any(type.id in _AS_TEXT for type in rows.types):
        return rows
    cells = (
        duckdb.SQLExpression(f"#{number}" + "::varchar" * (type.id in _AS_TEXT)).alias(name)
        for number, (name, type) in enumerate(zip(rows.columns, rows.types, strict=True), 1)
    )
    return rows.project(*cells)


def shown(table: pa.Table) -> dict[str, Any]:
    return {"columns": columns_of(table.schema), "rows": rows_of(table)}


# The first query of a process would load and build what all later ones share.
shown(_opened.sql("select range % 2 as key, sum(range), now() from range(9) group by 1").limit(1).to_arrow_table())
