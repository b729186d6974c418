"""How the rows of two views differ, worked out in a confined process."""

from typing import Any

from transformations.duck import quoted
from transformations.schema import previewed
from transformations.workbench.engine import Database, Request, entry, files_in

SAMPLE_ROWS = 20


@entry
def compare(database: Database, request: Request) -> dict[str, Any]:
    """`columns` are those of both sides, each with whether to compare it as text. Equal rows count as often as they
    occur. A row has changed if its `keys` are those of exactly one row that has gone and one that has come."""
    names = [name for name, _ in request["columns"]]
    cells = [f"c{number}" for number in range(len(names))]
    keys = [cell for cell, name in zip(cells, names, strict=True) if name in request["keys"]]
    listed = ", ".join(
        f"{quoted(name)}{'::varchar' * as_text} as {cell}"
        for cell, (name, as_text) in zip(cells, request["columns"], strict=True)
    )
    sides = " union all ".join(
        f"select {listed}, {sign} as n from {files_in(request[side])}" for side, sign in (("old", -1), ("new", 1))
    )
    same_key = f"over (partition by {', '.join(keys)})"
    is_pair = f"sum(abs(n)) {same_key} = 2 and sum(n) {same_key} = 0" if keys else "false"
    differing = f"select {', '.join(cells)}, sum(n)::bigint as n from ({sides}) group by all having sum(n) <> 0"
    # In two steps, as each needs all the memory.
    database.execute(f"create table differing as {differing}")
    database.execute(f"create table differences as select *, {is_pair} as is_pair from differing; drop table differing")

    def sample(query: str) -> list[dict[str, Any]]:
        order = ", ".join(f"#{cells.index(key) + 1}" for key in keys or cells[:5])
        table = database.sql(f"select {', '.join(cells)} from {query} order by {order} limit {SAMPLE_ROWS}")
        return previewed(table.to_arrow_table().rename_columns(names))

    found: dict[str, Any] = {"changed": 0 if keys else None, "changed_columns": {}, "changed_rows": []}
    for word, test in (("added", "n > 0"), ("removed", "n < 0")):
        rows = f"differences where {test} and not is_pair"
        [(found[word],)] = database.execute(f"select coalesce(sum(abs(n)), 0) from {rows}").fetchall()
        found[f"{word}_rows"] = sample(rows)
    if keys:
        old, new = (f"(from differences where is_pair and n = {sign})" for sign in (-1, 1))
        pairs = f"{old} o join {new} w on {' and '.join(f'o.{key} is not distinct from w.{key}' for key in keys)}"
        tests = ", ".join(f"count(*) filter (o.{cell} is distinct from w.{cell})" for cell in cells)
        [(found["changed"], *counts)] = database.execute(f"select count(*), {tests} from {pairs}").fetchall()
        found["changed_columns"] = {name: count for name, count in zip(names, counts, strict=True) if count}
        found["changed_rows"] = [
            {"old": one, "new": other} for one, other in zip(sample(old), sample(new), strict=True)
        ]
    return found
