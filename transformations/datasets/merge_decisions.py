"""What a merge does to which row. It runs in a confined process, as `delete_when` is a user's SQL.

Its answer is a list of exceptions, in a Parquet file. A row that is not listed stays, or is added, as it is.
"""

from pathlib import Path
from typing import Any

import duckdb

from transformations.duck import cause_of, is_true, literal, lock_in, open_duckdb, quoted

DROP, BURY, RETIME = "drop", "bury", "retime"
OLD, NEW = 1, 2
# DuckDB's own names for a row's place, which a column of that name would hide.
PLACE = ("file_index", "file_row_number")
_ANY_TIME = r"\d{4}-\d\d-\d\d.*"


class Refused(Exception):
    pass


def decide(request: dict[str, Any]) -> str | None:
    """What is wrong, if anything."""
    folder = Path(request["folder"])
    database = open_duckdb(request["memory_mb"] // 2, folder / "spill", request["threads"])
    database.execute("set preserve_insertion_order = false")
    lock_in(database, folder, *request["readable"])
    try:
        Decisions(database, request).write(folder / "decisions.parquet")
    except Refused as refusal:
        return str(refusal)
    except duckdb.OutOfMemoryException:
        return "It needs more memory. Give the job more."
    except duckdb.Error as error:
        return cause_of(error)
    return None


class Decisions:
    """Stored rows, new rows and buried keys are events. Of those with one key, the order says which hold."""

    def __init__(self, database: duckdb.DuckDBPyConnection, request: dict[str, Any]) -> None:
        self.database, self.request = database, request
        self.order, self.history = request["order_by"], request["history"]
        self.keys = ", ".join(f"k{number}" for number in range(len(request["keys"])))
        self.named_keys = ", ".join(f"{quoted(key)} as k{number}" for number, key in enumerate(request["keys"]))
        self.time = quoted(self.order) if self.order else f"timestamptz '{request['time']}'"

    def files(self, kind: str) -> str:
        paths = ", ".join(map(literal, self.request[kind]))
        return f"read_parquet([{paths}], hive_partitioning = false)"

    def comparable(self, value: str) -> str:
        return f"cast({value} as timestamptz)" if self.request["order_is_text"] else value

    def one(self, query: str) -> Any:
        return self.database.execute(query).fetchone()

    def write(self, target: Path) -> None:
        self._read_new()
        self._read_stored()
        self._keep_those_with_rivals()
        self._drop_repeats()
        holds = "not is_delete" if self.history else "is_last and not is_delete"
        buried = "is_delete" if self.history else "is_delete and is_last" if self.order else "false"
        self.database.execute(f"""
            create table events as
            select *, lead(raw) over in_order as next, lead(true) over in_order is null as is_last from (
                from (from candidates union all by name from old union all by name from buried)
                qualify row_number() over (partition by {self.keys}, o order by kind desc, f desc, r desc) = 1
            ) window in_order as (partition by {self.keys} order by o nulls first);
            copy (
                select kind, f, r, next, case
                    when kind = {NEW} and {buried} then '{BURY}'
                    when ({holds}) is not true then '{DROP}'
                    when {self.history} and next is distinct from until then '{RETIME}'
                end as action
                from (select kind, f, r from new union all select kind, f, r from old)
                left join events using (kind, f, r)
                where action is not null
            ) to {literal(target)} (format parquet)
        """)

    def _read_new(self) -> None:
        is_delete = is_true(self.request["delete_when"] or "false")
        if self.request["order_is_text"]:
            unfit = f"not regexp_full_match({self.time}, '{_ANY_TIME}') or try_cast({self.time} as timestamptz) is null"
            if self.one(f"select 1 from {self.files('new')} where {self.time} is not null and ({unfit}) limit 1"):
                raise Refused(
                    f"`{self.order}` is text that is not a time, and would sort wrongly. Cast it to a number."
                )
        self.database.execute(f"""
            create table arrived as
            select {NEW} as kind, file_index as f, file_row_number as r, {self.named_keys},
                {self.time} as raw, {self.comparable(self.time)} as o, {is_delete} as is_delete
            from {self.files("new")}
        """)
        for name, column in zip([*self.request["keys"], self.order], [*self.keys.split(", "), "o"], strict=True):
            if count := self.one(f"select count(*) from arrived where {column} is null")[0]:
                raise Refused(f"`{name}` is NULL in {count:,} of the new rows.")

    def _read_stored(self) -> None:
        raw, until = ('"valid_from"', '"valid_to"') if self.history else (self.time if self.order else "null", "null")
        none = f"select kind, f, r, {self.keys}, raw, o, is_delete, raw as until from arrived limit 0"
        old = f"""
            select * from (
                select {OLD} as kind, file_index as f, file_row_number as r, {self.named_keys},
                    {raw} as raw, {self.comparable(raw)} as o, false as is_delete, {until} as until
                from {self.files("old")}
            ) semi join arrived using ({self.keys})
        """
        buried = f"""
            select * from (select 0 as kind, {self.keys}, raw, {self.comparable("raw")} as o, true as is_delete
            from {self.files("buried")}) semi join arrived using ({self.keys})
        """
        for name, query in (("old", old), ("buried", buried)):
            self.database.execute(f"create table {name} as {none}")
            if self.request[name]:
                self.database.execute(f"insert into {name} by name {query}")

    def _keep_those_with_rivals(self) -> None:
        """A new row that is alone with its key is simply added, which is most of a first load."""
        keys = self.keys
        self.database.execute(f"""
            create table new as from arrived semi join (
                select {keys} from arrived group by all having count(*) > 1 or bool_or(is_delete)
                union select {keys} from old union select {keys} from buried
            ) using ({keys});
            drop table arrived;
            create table candidates as from new
            qualify row_number() over (partition by {keys}, o order by f desc, r desc) = 1
        """)
        if not self.order and self.one("select (select count(*) from new) > (select count(*) from candidates)")[0]:
            differing = f"select 1 from new join {self._values('new')} using (f, r) group by {keys}"
            if self.one(f"{differing} having count(distinct v) > 1 limit 1"):
                raise Refused("Several new rows have one key, and differ. Set `order_by` to say which is the latest.")

    def _values(self, kind: str) -> str:
        whole = f"row({', '.join(map(quoted, self.request['columns']))})"
        return f"(select file_index as f, file_row_number as r, {whole} as v from {self.files(kind)})"

    def _drop_repeats(self) -> None:
        """A change that says what is stored already rewrites no file."""
        keys = self.keys
        in_force = "old.o <= candidates.o and (old.until is null or candidates.o < old.until)"
        same_time = "old.o = candidates.o" if self.order else in_force if self.history else "true"
        self.database.execute(f"""
            create table ties as select candidates.f as new_f, candidates.r as new_r, old.f, old.r, candidates.is_delete
            from candidates join old using ({keys}) where {same_time};
            create or replace table candidates as from candidates where not (is_delete and (
                ({keys}, o) in (select ({keys}, o) from buried) and (f, r) not in (select (new_f, new_r) from ties)
            ))
        """)
        if self.one("select 1 from ties where not is_delete limit 1"):
            self.database.execute(f"""
                create or replace table candidates as from candidates anti join (
                    select new_f as f, new_r as r from ties join {self._values("old")} stored using (f, r)
                    join {self._values("new")} given on given.f = new_f and given.r = new_r
                    where not is_delete and stored.v is not distinct from given.v
                ) using (f, r)
            """)
