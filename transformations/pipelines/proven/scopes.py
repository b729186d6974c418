"""What names mean in a part of a query. A name that Apache Spark might resolve in another way is not proven."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from jobsite.core.faults import Invalid
from transformations.pipelines.engine_errors import ambiguous, no_column
from transformations.pipelines.proven.values import Value
from transformations.pipelines.stage import Unproven


@dataclass(frozen=True)
class Field:
    """A column of a table in `from`. Its value has its name."""

    table: str | None
    value: Value
    # Merged by `using`, and so found only with its table's name.
    hidden: bool = False


@dataclass(frozen=True)
class Relation:
    """A table's name or a query in brackets. Its columns are called `c0`, `c1` and so on."""

    sql: str
    columns: Sequence[Value]
    # Apache Spark would keep its order for a `limit` above it.
    ordered: bool = False

    def opened(self, alias: str) -> tuple[str, list[Value]]:
        """What to put after `from`, and the columns as they are then called."""
        columns = [
            Value(f"{alias}.c{n}", each.type, each.name, rough=each.rough) for n, each in enumerate(self.columns)
        ]
        return f"{self.sql} as {alias}", columns


class Scope:
    def __init__(self, fields: Iterable[Field], outer: "Scope | None" = None, complete: bool = True) -> None:
        """`complete` is false if the fields may be only some of the inputs' columns."""
        self.fields, self.outer, self.complete = list(fields), outer, complete
        # The names of the results of its `select`, in lower case.
        self.results: set[str] = set()

    @cached_property
    def by_name(self) -> dict[str | None, list[Field]]:
        found: dict[str | None, list[Field]] = {}
        for field in self.fields:
            found.setdefault(field.value.name and field.value.name.lower(), []).append(field)
        return found

    def find(self, parts: list[str]) -> tuple[Value, list[str]] | None:
        """The column that a dotted name starts with, under the name as written, and the parts after it."""
        for length in (2, 1)[len(parts) == 1 :]:
            named, table = self.by_name.get(parts[length - 1].lower(), []), parts[0].lower()
            found = [field for field in named if (field.table == table if length == 2 else not field.hidden)]
            if len({field.value.sql for field in found}) > 1:
                if parts[0].lower() in self.results:
                    raise Unproven(f"The name `{parts[0]}` in this place")
                raise Invalid.of([ambiguous(".".join(parts[:length]))])
            if found:
                return replace(found[0].value, name=parts[length - 1]), parts[length:]
        return None

    def missing(self, parts: list[str]) -> BaseException:
        scopes = [self]
        while scopes[-1].outer:
            scopes.append(scopes[-1].outer)
        word = parts[0].lower()
        # A result without `as` has a name such as `sum(x)`.
        if (
            len(parts) > 2
            or (self.results and "(" in word)
            or any(
                word in scope.results or word in scope.by_name or None in scope.by_name or scope.find(parts)
                for scope in scopes
            )
        ):
            return Unproven(f"The name `{'.'.join(parts)}` in this place")
        names = [str(field.value.name) for field in self.fields if not field.hidden]
        is_there = parts[-1].lower() in self.by_name
        return Invalid.of([no_column(".".join(parts) if is_there else parts[-1], names, None, self.complete)])
