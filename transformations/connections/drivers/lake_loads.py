"""Loading rows into a Delta Lake or Iceberg table, in one commit."""

import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pyarrow as pa

from jobsite.core.faults import Fault, Invalid
from transformations.checks import Look
from transformations.connections.drivers.database import Staged
from transformations.connections.drivers.lake_looks import Workbench
from transformations.connections.drivers.lakes import BATCH_ROWS, LakeTable, NewTable, Overtaken, plain
from transformations.connections.drivers.loads import ByName, Load
from transformations.duck import quoted
from transformations.reader.shapes import LISTS, as_doubles, is_number
from transformations.schema import columns_of, type_name

MOST_TRIES = 10
# A partition's value is kept as text, in which these do not come back as they were.
UNSPELLED = (pa.binary(), pa.float32(), pa.float64())


@dataclass(frozen=True)
class Changes:
    """Rows under the table's own names and types."""

    mode: str
    target: pa.Schema
    written: Staged
    gone: Staged | None
    staged_keys: list[str]
    is_checked: bool

    @property
    def keys(self) -> list[str]:
        return [self.field_for(key).name for key in self.staged_keys]

    @cached_property
    def field_for(self) -> Callable[[str], pa.Field]:
        return ByName(self.target)

    def schema_of(self, staged: Staged) -> pa.Schema:
        return pa.schema(map(self.field_for, staged.schema.names))

    def tables(self, staged: Staged) -> Iterator[pa.Table]:
        schema = self.schema_of(staged)
        yield schema.empty_table()
        for part in staged.tables(BATCH_ROWS):
            yield pa.table(list(map(_fitted, part.columns, schema)), schema)

    def whole_rows(self) -> Iterator[pa.Table]:
        """With NULL in the columns that they lack."""
        for part in self.tables(self.written):
            given = part.column_names
            columns = [
                part[each.name] if each.name in given else pa.nulls(len(part), each.type) for each in self.target
            ]
            yield pa.table(columns, self.target)

    def result(self, bench: Workbench, old: str) -> tuple[str, str]:
        """SQL for the rows in `old` that stay as they are, and for the new and changed ones."""
        bench.lay_out("written", self.tables(self.written))
        given = self.schema_of(self.written).names
        if self.mode != "merge":
            return f"from {old} where {self.mode == 'append'}", "from written"
        keys = ", ".join(map(quoted, self.keys))
        if self.gone:
            bench.lay_out("gone", self.tables(self.gone))
        kept = f"from {old} anti join written using ({keys})" + f" anti join gone using ({keys})" * bool(self.gone)
        values = ", ".join(f"{'written' if name in given else old}.{quoted(name)}" for name in self.target.names)
        return kept, f"select {values} from written left join {old} using ({keys})"


@dataclass(frozen=True, kw_only=True)
class LakeLoad(Load):
    partition_by: list[str]

    def check(self, table: LakeTable, schema: pa.Schema) -> None:
        """Raises whatever would keep rows of that schema out of the table, as it is now."""
        table.refresh()
        table.check_target()
        faults = [*self._column_faults(table, schema)] if table.stored else []
        for setting, names in {"keys": self.keys, "partition_by": self.partition_by}.items():
            for field in map(schema.field, names):
                is_unspelled = setting == "partition_by" and field.type in UNSPELLED
                if pa.types.is_nested(field.type) or is_unspelled:
                    faults.append(
                        Fault(f"`{field.name}` is `{type_name(field.type)}`, which cannot be used here.", setting)
                    )
        if self.partition_by and len(self.partition_by) == len(schema):
            faults.append(Fault("At least one column must be left for the files.", "partition_by"))
        if faults:
            raise Invalid.of(faults)

    def _column_faults(self, table: LakeTable, schema: pa.Schema) -> Iterator[Fault]:
        assert table.stored is not None
        named = ByName(table.schema)
        for field in self.stored(schema, table.stored.names):
            if not (column := named(field.name)):
                yield self.no_column(field.name, table.stored.names)
            elif not _fits(field.type, column.type):
                yield self.misfit(field, type_name(column.type))
        yield from self.lacking((field.name for field in table.stored if not field.nullable), schema.names)

    def changes(self, table: LakeTable, staged: Staged) -> Changes:
        target = table.stored or pa.schema((field.name, table.stored_type(field.type)) for field in staged.schema)
        written, gone = self.split(staged, self.stored(staged.schema, target.names).names)
        return Changes(self.mode, target, written, gone, self.keys, self.examination is not None)

    def try_values(self, table: LakeTable, staged: Staged) -> None:
        """So that one which does not fit fails the run before any sink has written."""
        changes = self.changes(table, staged)
        pairs = zip(changes.written.schema, changes.schema_of(changes.written), strict=True)
        if any(field.type != plain(column.type) or not column.nullable for field, column in pairs):
            for _ in changes.tables(changes.written):
                pass
        table.check_partitions(changes, self.partition_by)

    def perform(self, table: LakeTable, staged: Staged, look: Look) -> None:
        """What it learns of the table is noted in `look`, also if a check fails."""
        for tries in range(MOST_TRIES):
            self.check(table, staged.schema)
            changes = self.changes(table, staged)
            look.columns = columns_of(pa.schema((field.name, plain(field.type)) for field in changes.target))
            self._examine(table, changes, look, staged.scratch)
            self.before_commit()
            try:
                with table.explaining():
                    table.write(changes, None if table.stored else NewTable(changes.target, self.partition_by))
                return
            except Overtaken:
                time.sleep(random.uniform(0, 0.05 * 2**tries))
        message = f"Others kept changing `{self.table}`, so it was left as they wrote it."
        raise Invalid(message, "table", hint="Run the job again, or limit the connection's runs at once.")

    def _examine(self, table: LakeTable, changes: Changes, look: Look, scratch: Path) -> None:
        if not self.examination:
            return
        with Workbench.inside(scratch) as bench:
            keeps_rows = table.stored is not None and self.mode != "overwrite"
            bench.lay_out("old", table.tables(changes.target.names) if keeps_rows else [changes.target.empty_table()])
            rows = " union all by name ".join(changes.result(bench, "old"))
            look.findings = bench.findings(table, rows, self.examination)
        self.refuse_failures(look)


def _fits(given: pa.DataType, column: pa.DataType, is_inner: bool = False) -> bool:
    """Whether its values go there unchanged, or else fail."""
    types = pa.types
    if types.is_struct(given) and types.is_struct(column):
        return given.names == column.names and all(
            _fits(a.type, b.type, True) for a, b in zip(given, column, strict=True)
        )
    if types.is_map(given) and types.is_map(column):
        return _fits(given.key_type, column.key_type, True) and _fits(given.item_type, column.item_type, True)
    if isinstance(given, LISTS) and isinstance(column, LISTS):
        return _fits(given.value_type, column.value_type, True)
    if types.is_floating(given):
        return types.is_floating(column) and given.bit_width <= column.bit_width
    if types.is_decimal(given) and types.is_floating(column):
        # Only a whole column's digits are compared after the cast.
        return types.is_float64(column) and not is_inner
    if is_number(given) and is_number(column):
        return not (types.is_decimal(given) and given.scale and types.is_integer(column))
    return given == column or (types.is_timestamp(given) and types.is_timestamp(column))


def _fitted(values: pa.ChunkedArray, column: pa.Field) -> pa.ChunkedArray:
    if values.null_count and not column.nullable:
        raise Invalid(f"A row has no value for `{column.name}`, which the table requires.", "table")
    try:
        if pa.types.is_decimal(values.type) and pa.types.is_floating(column.type):
            return as_doubles(values.combine_chunks())
        if pa.types.is_integer(values.type) and pa.types.is_decimal(column.type):
            # Arrow would want room for the type's largest number, and not for these.
            values = values.cast(pa.decimal128(19, 0))
        return values.cast(column.type)
    except pa.ArrowException as error:
        message = f"A value of `{column.name}` does not fit the table's `{type_name(column.type)}` ({error})."
        raise Invalid(message, "table", hint="Round or cast it in an earlier stage.") from None
