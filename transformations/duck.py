"""DuckDB, as Jobsite sets it up everywhere: in UTC, quiet, within a limit, and with its bundled extensions only."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb

_OFF = ("autoinstall_known_extensions", "autoload_known_extensions", "python_enable_replacements")


def open_duckdb(memory_mb: int, spill: Path | None, threads: int = 1) -> duckdb.DuckDBPyConnection:
    """With no folder to `spill` into, work that needs more memory fails."""
    import duckdb

    limits = {"memory_limit": f"{memory_mb}MiB", "threads": str(threads), "temp_directory": str(spill or "")}
    database = duckdb.connect(config={**limits, **dict.fromkeys(_OFF, False)})
    database.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")
    return database


def lock_in(database: duckdb.DuckDBPyConnection, *folders: Path | str) -> None:
    """For users' SQL: from now on it reaches only these folders, and no setting can be changed."""
    database.execute("set allowed_directories = ?", [list(map(str, folders))])
    database.execute("set enable_external_access = false; set lock_configuration = true")


def cause_of(error: duckdb.Error) -> str:
    """Without the lines that quote the query."""
    return str(error).partition("\n")[0][:500]


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def is_true(condition: str) -> str:
    """A user's condition, which may be NULL or end in a comment."""
    return f"coalesce(cast(({condition}\n) as boolean), false)"


def without_semicolons(query: str) -> str:
    """Those at its end, with any comments after them, so that it can stand in brackets."""
    import duckdb

    encoded = query.encode()
    end = len(encoded)
    for start, kind in reversed(duckdb.tokenize(query)):
        if encoded[start : start + 1] == b";":
            end = start
        elif kind != duckdb.token_type.comment:
            break
    return encoded[:end].decode()


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
