"""The SQL box's side of the confined process."""

from typing import Any

import duckdb

from transformations.schema import columns_of, rows_of


def query(order: dict[str, Any]) -> dict[str, Any]:
    limits = {"memory_limit": f"{order['memory_mb']}MB", "temp_directory": "", "autoinstall_known_extensions": False}
    database = duckdb.connect(config=limits)
    try:
        rows = database.read_parquet(f"{order['folder']}/*.parquet", hive_partitioning=False)
        for name in order["names"]:
            rows.create_view(name)
        database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        database.execute("SET allowed_directories = ?", [[order["folder"]]])
        database.execute("SET enable_external_access = false; SET lock_configuration = true")
        if [statement.type for statement in database.extract_statements(order["sql"])] != [duckdb.StatementType.SELECT]:
            return {"error": "Write one SELECT statement."}
        table = database.sql(order["sql"]).limit(order["limit"] + 1).to_arrow_table()
    except duckdb.Error as error:
        return {"error": str(error)[:2000]}
    shown = table[: order["limit"]]
    return {"schema": columns_of(table.schema), "rows": rows_of(shown), "truncated": len(shown) < len(table)}
