"""What runs in a confined process, to check a dataset's files."""

from pathlib import Path
from typing import Any

import duckdb

from transformations.checks import CannotAsk, Examination
from transformations.duck import cause_of, lock_in, open_duckdb


def examine(request: dict[str, Any]) -> list[dict[str, Any]]:
    """`tables` has the files of each, by its name in SQL."""
    folder = Path(request["folder"])
    database = open_duckdb(request["memory_mb"] // 2, folder / "spill", request["threads"])
    for name, files in request["tables"].items():
        database.read_parquet(files, hive_partitioning=False).create_view(name)
    lock_in(database, folder, *request["readable"])

    def ask(query: str) -> tuple[list[str], list[Any]]:
        try:
            if len(database.extract_statements(query)) != 1:
                raise CannotAsk("Write one `SELECT` statement.")
            found = database.sql(query)
            # As text, since Python has no type for some values.
            cells = [f"#{n}" if type.id == "bigint" else f"#{n}::varchar" for n, type in enumerate(found.types, 1)]
            return found.columns, found.project(", ".join(cells)).fetchall()
        except duckdb.Error as error:
            raise CannotAsk(cause_of(error)) from None

    return [each.model_dump(mode="json") for each in Examination(**request["examination"]).findings(ask)]
