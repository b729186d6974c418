"""What a dataset's columns hold, worked out in a confined process. Every figure is exact."""

from typing import Any

from transformations.duck import quoted
from transformations.schema import rows_of
from transformations.workbench.engine import Database, Request, entry, files_in

MOST_VALUES, BINS = 10, 20
LONGEST_VALUE = 200
_WHOLE = {"tinyint", "smallint", "int", "bigint", "date"}
_NUMBERS = {"tinyint", "smallint", "int", "bigint", "float", "double", "decimal"}
# For each type that has a scale: a value's place on it, and the value at a place.
_SCALES = dict.fromkeys(_NUMBERS, ("v::double", "{}")) | {
    "date": ("(v - date '1970-01-01')::double", "date '1970-01-01' + ({})::int"),
    "timestamp": ("epoch(v)", "to_timestamp({})"),
    "timestamp_ntz": ("epoch(v)", "to_timestamp({})::timestamp"),
}
_ORDERED = {*_SCALES, "string", "boolean"}


@entry
def profile(database: Database, request: Request) -> list[dict[str, Any]]:
    database.execute(f"create view dataset as from {files_in(request['rows'])}")
    return [column | _profile(database, column["name"], column["type"]) for column in request["columns"]]


def _profile(database: Database, name: str, type: str) -> dict[str, Any]:
    def ask(query: str) -> list[list[Any]]:
        return rows_of(database.sql(query).to_arrow_table())

    kind = type.partition("(")[0]
    # All that follows needs only each value's count, so the files are read once.
    database.execute(
        f"create or replace table counts as select {quoted(name)} as v, count(*) as n from dataset group by 1"
    )
    [[nulls, distinct]] = ask("select coalesce(sum(n) filter (v is null), 0), count(v) from counts")
    found = {"nulls": nulls, "distinct": distinct, "min": None, "max": None, "mean": None, "values": [], "bins": []}
    if kind not in _ORDERED or not distinct:
        return found
    cut = f"left({{}}, {LONGEST_VALUE})" if kind == "string" else "{}"
    # NaN would count as the largest number.
    known = "counts where v is not null" + " and not isnan(v)" * (kind in ("float", "double"))
    mean = "sum(v::double * n) / sum(n)" if kind in _NUMBERS else "null"
    [extremes] = ask(f"select {cut.format('min(v)')}, {cut.format('max(v)')}, {mean} from {known}")
    found |= dict(zip(("min", "max", "mean"), extremes, strict=True))
    if kind in _SCALES and distinct > MOST_VALUES and (bins := _bins_query(database, kind)):
        return found | {"bins": [{"start": start, "end": end, "count": count} for start, end, count in ask(bins)]}
    common = ask(f"select {cut.format('v')}, n from counts where v is not null order by n desc, v limit {MOST_VALUES}")
    return found | {"values": [{"value": value, "count": count} for value, count in common]}


def _bins_query(database: Database, kind: str) -> str | None:
    """Equally wide, over the finite values. None if doubles cannot tell those apart."""
    place, value_at = _SCALES[kind]
    placed = f"(select {place} as x, n from counts where isfinite(v{'::double' * (kind in _NUMBERS)}))"
    [(low, high)] = database.execute(f"select min(x), max(x) from {placed}").fetchall()
    if not 0 < (span := high - low) < float("inf"):
        return None
    # Bins of whole numbers are of a whole width, or some would take one number more than others.
    width = span // BINS + 1 if kind in _WHOLE else span / BINS
    last = int(span // width) if kind in _WHOLE else BINS - 1
    start, step = f"'{low}'::double", f"'{width}'::double"
    counted = f"select least(floor((x - {start}) / {step}), {last}) as bin, sum(n) as n from {placed} group by 1"
    edges = ", ".join(value_at.format(f"{start} + {step} * (range + {more})") for more in (0, 1))
    return f"select {edges}, coalesce(n, 0) from range({last + 1}) left join ({counted}) on bin = range order by range"
