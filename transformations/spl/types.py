"""The language's types, and how each is held in a Polars series."""

from dataclasses import dataclass

import polars as pl

INTEGER_BITS = {"tinyint": 8, "smallint": 16, "integer": 32, "bigint": 64}
DEEPEST_TYPE = 8


@dataclass(frozen=True)
class Type:
    name: str
    parts: tuple["Type", ...] = ()

    def __str__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.parts))})" if self.parts else self.name

    @property
    def is_integer(self) -> bool:
        return self.name in INTEGER_BITS

    @property
    def is_number(self) -> bool:
        return self.is_integer or self.name == "double"

    @property
    def depth(self) -> int:
        return max((part.depth + 1 for part in self.parts), default=0)

    @property
    def dtype(self) -> pl.DataType:
        """Integers, timestamps (nanoseconds) and dates (days) are all Int64; JSON is its compact text."""
        if self.name == "array":
            return pl.List(self.parts[0].dtype)
        if self.name == "map":
            return pl.List(pl.Struct({"key": self.parts[0].dtype, "value": self.parts[1].dtype}))
        return _DTYPES.get(self.name, pl.Int64())


_DTYPES: dict[str, pl.DataType] = {
    "null": pl.Boolean(),
    "boolean": pl.Boolean(),
    "double": pl.Float64(),
    "varchar": pl.String(),
    "json": pl.String(),
    "varbinary": pl.Binary(),
}

NULL, BOOLEAN, INTEGER, BIGINT, DOUBLE = map(Type, ["null", "boolean", "integer", "bigint", "double"])
VARCHAR, VARBINARY, JSON, TIMESTAMP, DATE = map(Type, ["varchar", "varbinary", "json", "timestamp", "date"])

SCALARS = {name: Type(name) for name in INTEGER_BITS}
SCALARS |= {kind.name: kind for kind in (BOOLEAN, DOUBLE, VARCHAR, VARBINARY, JSON, TIMESTAMP, DATE)}
SCALARS |= {"int": INTEGER, "real": DOUBLE}


def common(first: Type, second: Type) -> Type | None:
    """The type that both widen to without a cast, if there is one."""
    if first == second or second == NULL:
        return first
    if first == NULL:
        return second
    if first.is_number and second.is_number:
        return max(first, second, key=lambda kind: INTEGER_BITS.get(kind.name, 128))
    if {first, second} == {DATE, TIMESTAMP}:
        return TIMESTAMP
    if first.name != second.name:
        return None
    parts = [common(*pair) for pair in zip(first.parts, second.parts, strict=True)]
    return None if None in parts else Type(first.name, tuple(filter(None, parts)))
