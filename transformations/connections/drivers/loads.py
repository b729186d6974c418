"""What loading a database's table and loading a lake table have in common."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, TypeVar

import duckdb
import pyarrow as pa

from jobsite.core.faults import Fault, Invalid, did_you_mean
from transformations.checks import Examination, Look, in_words
from transformations.connections.drivers.database import Staged, TableColumn
from transformations.duck import cause_of, is_true
from transformations.schema import type_name

ColumnT = TypeVar("ColumnT", TableColumn, pa.Field)
# A text, which names nothing; a name in quotes; or a bare one.
_WORD = re.compile(r"""'[^']*'|"((?:[^"]|"")*)"|(\w+)""")


@dataclass(frozen=True, kw_only=True)
class Load:
    table: str
    mode: str
    keys: list[str]
    delete_when: str | None = None
    examination: Examination | None = None
    before_commit: Callable[[], None] = lambda: None
    """Whatever fails before this is called has left the table as it was."""

    def stored(self, schema: pa.Schema, columns: Iterable[str]) -> pa.Schema:
        """A column that only marks the deletes need not be among the table's."""
        named = {(quoted.replace('""', '"') or word).lower() for quoted, word in _WORD.findall(self.delete_when or "")}
        marks = named - set(map(str.lower, columns))
        return pa.schema(field for field in schema if field.name.lower() not in marks)

    def check_keys(self, staged: Staged) -> None:
        """An upsert of two rows with one key, or of a row without one, has no right result."""
        with staged.opened() as engine:
            keys = [f"c{staged.schema.names.index(key)}" for key in self.keys]
            found = engine.execute(
                f"select [{', '.join(f'left({key}::varchar, 40)' for key in keys)}] as key "
                f"from rows group by {', '.join(keys)} having count(*) > 1 or list_count(key) < len(key) limit 1"
            ).fetchone()
        if found and None in found[0]:
            raise Invalid(f"A row has no value in the key `{self.keys[found[0].index(None)]}`.", "keys")
        if found:
            hint = "Put a deduplicate stage before this one."
            raise Invalid(f"Several rows have the key `{', '.join(found[0])}`.", "keys", hint=hint)

    def split(self, staged: Staged, names: list[str]) -> tuple[Staged, Staged | None]:
        """The rows to write, with those columns, and the keys to delete."""
        if not self.delete_when:
            return staged, None
        is_delete = is_true(self.delete_when)
        try:
            return staged.part(f"not {is_delete}", names), staged.part(is_delete, self.keys)
        except duckdb.Error as error:
            raise Invalid(cause_of(error), "delete_when") from None

    def refuse_failures(self, look: Look) -> None:
        if failed := [each for each in look.findings if each.status == "failed"]:
            raise Invalid(f"`{self.table}` was left as it was, as checks failed: {in_words(failed)}.", "table")

    def no_column(self, name: str, columns: Iterable[str]) -> Fault:
        hint = did_you_mean(name, columns) or "Leave it out with a select stage, or add it to the table."
        return Fault(f"`{self.table}` has no column `{name}`.", "table", hint=hint)

    def misfit(self, field: pa.Field, declared: str) -> Fault:
        message = f"`{field.name}` is `{type_name(field.type)}` here, and `{declared}` in `{self.table}`."
        return Fault(message, "table", hint="Cast it with a select stage.")

    def lacking(self, required: Iterable[str], given: Iterable[str]) -> Iterator[Fault]:
        present = set(map(str.lower, given))
        for name in required:
            if name.lower() not in present:
                yield Fault(f"`{self.table}` needs a value for `{name}`.", "table", hint="Add that column.")


class ByName(Generic[ColumnT]):
    """Finds a column in that very spelling, or else in any case."""

    def __init__(self, columns: Iterable[ColumnT]) -> None:
        self._exact: dict[str, ColumnT] = {column.name: column for column in columns}
        self._alike: dict[str, ColumnT] = {name.lower(): column for name, column in reversed(self._exact.items())}

    def __call__(self, name: str) -> ColumnT | None:
        return self._exact[name] if name in self._exact else self._alike.get(name.lower())
