"""A Logstore's segments as one table in DuckDB, which then reads only the fields that a query uses.

Each segment has its own columns, and a map of its other fields: see `spl.batches`. DuckDB's own matching by name
ignores case, and would mix `host` with `Host`. So segments of one layout are read together, by position.
"""

from collections import defaultdict
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from transformations.duck import literal, quoted
from transformations.pipelines.event_columns import TIME_FIELDS, column_names, other_spellings
from transformations.workbench.engine import Database

REST = "__fields__"
MOST_RARE_FIELDS = 1000
Layout = tuple[str, ...]


def events_in(database: Database, folder: Path) -> str:
    """As SQL, to follow FROM."""
    database.execute("create schema if not exists logstores")
    sources = _sources(database, folder)
    if not sources:
        return f"(select {', '.join(f'null::bigint as {name}' for name in TIME_FIELDS)} limit 0)"
    common = dict.fromkeys([*TIME_FIELDS, *(name for layout, _ in sources for name in layout if name != REST)])
    rare = [name for name in _keys_of_maps(database, sources) if name not in common]
    fields = [*common, *rare[:MOST_RARE_FIELDS]]
    names, spellings = column_names(fields), other_spellings(fields)

    def select(layout: Layout, source: str) -> str:
        places = {name: f"#{number}" for number, name in enumerate(layout, 1)}
        values = {field: _value(field, places) for field in fields}
        for field, others in spellings.items():
            values[field] = f"coalesce({', '.join(values[each] for each in (field, *others))})"
        cells = [f"{values[field]} as {quoted(names[field])}" for field in fields]
        if rare[MOST_RARE_FIELDS:]:
            cells.append(f"{places.get(REST, 'null')} as {REST}")
        return f"select {', '.join(cells)} from {source}"

    return f"({' union all '.join(select(*each) for each in sources)})"


def _sources(database: Database, folder: Path) -> list[tuple[Layout, str]]:
    files: dict[Layout, list[Path]] = defaultdict(list)
    small = []
    for path in sorted(folder.iterdir()):
        if path.suffix == ".parquet":
            files[tuple(pq.read_schema(path).names)].append(path)
        else:
            small.append(pa.ipc.open_stream(path).read_all())
    sources = [
        (layout, f"read_parquet([{', '.join(map(literal, paths))}], hive_partitioning = false)")
        for layout, paths in files.items()
    ]
    if small:
        joined = pa.concat_tables(small, promote_options="permissive").combine_chunks()
        numbered = joined.rename_columns([f"c{number}" for number in range(joined.num_columns)])
        database.register(name := f"recent events {folder.name}", numbered)
        sources.append((tuple(joined.column_names), quoted(name)))
    return sources


def _keys_of_maps(database: Database, sources: list[tuple[Layout, str]]) -> list[str]:
    """The most common first."""
    keys = [f"select unnest(map_keys(#{of.index(REST) + 1})) as key from {at}" for of, at in sources if REST in of]
    if not keys:
        return []
    counted = f"select key from ({' union all '.join(keys)}) group by key order by count(*) desc, key limit 10000"
    return [key for (key,) in database.execute(counted).fetchall() if key != REST]


def _value(field: str, places: dict[str, str]) -> str:
    if field in TIME_FIELDS:
        return places.get(field, "null::bigint")
    own = places.get(field, "null::varchar")
    key = " || chr(0) || ".join(map(literal, field.split("\0")))
    return f"coalesce({own}, {places[REST]}[{key}])" if REST in places else own
