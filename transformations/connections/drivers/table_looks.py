"""Looking at outside tables: their columns, their first rows and their checks. It runs in a confined process."""

import json
from datetime import date, time
from typing import Any

from jobsite.core.faults import Invalid
from transformations.checks import CannotAsk, Examination, Finding, Look
from transformations.connections.drivers import lake_looks
from transformations.connections.drivers.database import Database
from transformations.connections.drivers.probe import driver_for
from transformations.schema import cell_of

LONGEST_CELL = 10_000


def look(asked: dict[str, Any]) -> dict[str, Any]:
    """At each of the `tables`, with its examination. `rows` is an offset and a limit, if any rows are wanted."""
    try:
        driver, rows = driver_for(asked["settings"]), asked.get("rows")
        tables = [(name, Examination(**given)) for name, given in asked["tables"]]
        if isinstance(driver, Database):
            with driver.session():
                looks = [_look(driver, *table, rows) for table in tables]
        else:
            looks = [lake_looks.look(driver, *table, rows) for table in tables]
    except Invalid as refusal:
        return {"error": str(refusal)}
    return {"looks": [each.model_dump(mode="json") for each in looks]}


def _look(database: Database, name: str, examination: Examination, rows: list[int] | None) -> Look:
    table = database.table(name)
    found = Look(findings=findings_in(database, table.sql if table else database.quote_table(name), examination))
    found.columns = [{"name": column.name, "type": column.declared} for column in table.columns] if table else []
    if table and rows:
        listed = database.quote_all(column.name for column in table.columns)
        page = database.execute(database.page(listed, table.sql, int(rows[1]), int(rows[0])))
        found.rows = [list(map(_cell, row)) for row in page]
    return found


def _spelled(database: Database, name: str) -> str:
    """As the database has it, which may be in another case."""
    return table.sql if (table := database.table(name)) else database.quote_table(name)


def _cell(value: Any) -> Any:
    """As a dataset's are, from whatever a driver makes of it."""
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False, default=_cell)
    cell = cell_of(bytes(value) if isinstance(value, bytearray | memoryview) else value)
    return f"{cell[:LONGEST_CELL]}…" if isinstance(cell, str) and len(cell) > LONGEST_CELL else cell


def findings_in(database: Database, table: str, examination: Examination) -> list[Finding]:
    """In the open transaction, which no check can spoil or change."""

    def ask(query: str) -> tuple[list[str], list[Any]]:
        try:
            return database.ask(f"with dataset as (select * from {table}) {query}")
        except database.errors as error:
            raise CannotAsk(database.cause(error)) from None

    others = {name: _spelled(database, other) for name, other in examination.others.items()}
    return examination.model_copy(update={"others": others}).findings(ask, database.quote_mark)
