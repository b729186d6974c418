"""Loading rows into a table, in one transaction."""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa

from jobsite.core.faults import Fault, Invalid
from transformations.checks import Look
from transformations.connections.drivers.database import (
    Database,
    Family,
    Staged,
    Table,
    TableColumn,
    family_of,
)
from transformations.connections.drivers.loads import ByName, Load
from transformations.connections.drivers.table_looks import findings_in

# Where values go without losing anything. Text goes anywhere: the server reads it, or refuses it.
FITS: dict[Family, tuple[Family, ...]] = {
    "whole": ("whole", "fraction", "json", "text"),
    "fraction": ("fraction", "json", "text"),
    "boolean": ("boolean", "json", "text"),
    "date": ("date", "time", "text"),
    "time": ("time", "text"),
    "binary": ("binary",),
    "array": ("array", "json", "text"),
    "json": ("json", "text"),
}


@dataclass(frozen=True, kw_only=True)
class TableLoad(Load):
    condition: str | None

    @property
    def deletes(self) -> bool:
        return self.mode in ("overwrite", "replace")

    def check(self, database: Database, schema: pa.Schema) -> Table | None:
        """The table, unless it has yet to be created. Raises whatever would keep rows of that schema out of it."""
        database.check_target()
        if faults := [*self._name_faults(database, schema)]:
            raise Invalid.of(faults)
        table = database.table(self.table)
        if table and (
            faults := [
                *self._column_faults(database, table, self._stored(table, schema)),
                *self._table_faults(database, table),
            ]
        ):
            raise Invalid.of(faults)
        return table

    def _stored(self, table: Table, schema: pa.Schema) -> pa.Schema:
        return self.stored(schema, (column.name for column in table.columns))

    def _column_faults(self, database: Database, table: Table, schema: pa.Schema) -> Iterator[Fault]:
        names, named = database.as_stored(schema.names), ByName(table.columns)
        for field, name in zip(schema, names, strict=True):
            column, family = named(name), family_of(field.type)
            if column is None:
                yield self.no_column(field.name, [column.name for column in table.columns])
            elif column.computed:
                yield Fault(f"`{table.name}` computes `{column.name}` itself.", "table", hint="Leave it out.")
            elif family in FITS and column.family not in (*FITS[family], *database.stand_ins.get(family, ())):
                yield self.misfit(field, column.declared)
        yield from self.lacking((each.name for each in table.columns if each.required and not each.computed), names)

    def _name_faults(self, database: Database, schema: pa.Schema) -> Iterator[Fault]:
        parts = self.table.split(".")
        if (cut := database.as_stored(parts)) != parts:
            message = f"The server would cut this name to `{'.'.join(cut)}`, which other names could share."
            yield Fault(message, "table", hint="Use that name, or a shorter one.")
        first: dict[str, str] = {}
        for name, stored in zip(schema.names, database.as_stored(schema.names), strict=True):
            if first.setdefault(stored.lower(), name) != name:
                message = f"The server would cut both `{first[stored.lower()]}` and `{name}` to `{stored}`."
                yield Fault(message, "table", hint="Rename one with a select stage.")

    def _table_faults(self, database: Database, table: Table) -> Iterator[Fault]:
        if not table.transactional:
            message = f"`{self.table}` has no transactions, so a failed load would leave it half written."
            yield Fault(message, "table", hint="Change its engine to InnoDB.")
        if self.deletes and (followers := database.followers(table, itself=self.mode == "replace")):
            message = f"Deleting rows of `{self.table}` would delete or change other rows of `{followers[0]}` too."
            yield Fault(message, "mode", hint="Use the mode `upsert`.")
        keys = {key.lower() for key in database.as_stored(self.keys)}
        if self.mode == "upsert" and keys not in [{name.lower() for name in key} for key in table.unique_keys]:
            known = " or ".join(f"`{', '.join(key)}`" for key in table.unique_keys)
            message = f"`{self.table}` has no primary key or unique index on `{', '.join(self.keys)}`."
            yield Fault(message, "keys", hint=f"Use {known}." if known else "Add one to the table.")

    def perform(self, database: Database, staged: Staged, look: Look) -> None:
        """What it learns of the table is noted in `look`, also if a check fails."""
        table = self.check(database, staged.schema)
        staged, gone = self.split(staged, (self._stored(table, staged.schema) if table else staged.schema).names)
        schema, count = staged.schema, staged.count
        if table is None:
            columns = [TableColumn(field.name, "", family_of(field.type), False, False) for field in schema]
            look.columns = [{"name": f.name, "type": database.declare(f.type, f.name in self.keys)} for f in schema]
            with database.creating(self.table, schema, self.keys) as target:
                database.insert(target, columns, staged)
                self._finish(database, target, count, look)
            return
        look.columns = [{"name": column.name, "type": column.declared} for column in table.columns]
        columns = list(filter(None, map(ByName(table.columns), database.as_stored(schema.names))))
        if self.deletes:
            # Not `truncate`, which MySQL commits at once and which would hold up PostgreSQL's readers.
            database.exclude_writers(table)
            database.execute(f"delete from {table.sql} where ({self.condition or '1 = 1'})")
            if table.has_row_security and (left := self._matching(database, table.sql)):
                message = f"Row-level security keeps this user from deleting {left:,} old rows of `{self.table}`."
                raise Invalid(message, "mode", hint="Let a policy allow it, or use the mode `upsert`.")
        if self.mode == "upsert":
            keys = [columns[schema.names.index(key)] for key in self.keys]
            if gone and gone.count:
                database.delete(table, keys, gone)
            database.upsert(table, columns, [key.name for key in keys], staged)
        else:
            database.append(table, columns, staged)
        if self.deletes and table.has_row_security and (unseen := count - self._matching(database, table.sql)) > 0:
            cause = "Row-level security hides" + " or the condition leaves out" * bool(self.condition)
            message = f"{cause} {unseen:,} of the new rows, so running again would add them twice."
            raise Invalid(message, "mode", hint="This user must be able to select and delete every row that it loads.")
        self._finish(database, table.sql, count, look)

    def _matching(self, database: Database, target: str) -> int:
        return database.execute(f"select count(*) from {target} where ({self.condition or '1 = 1'})").fetchone()[0]

    def _finish(self, database: Database, target: str, count: int, look: Look) -> None:
        if self.condition and (others := count - self._matching(database, target)) > 0:
            message = (
                f"The condition is not true for {others:,} of the new rows, so running again would add them twice."
            )
            raise Invalid(message, "condition", hint="Filter the rows by the same condition.")
        look.findings = findings_in(database, target, self.examination) if self.examination else []
        self.refuse_failures(look)
        self.before_commit()
        database.commit()
