"""The stages that have several inputs."""

from __future__ import annotations

from functools import reduce
from operator import and_
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from transformations.pipelines.columns import family, lowered, table_name
from transformations.pipelines.fields import ColumnName, Config, SecondColumnName
from transformations.pipelines.stage import Transform, Wanted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import DataType, StructField

    from transformations.pipelines.context import Context
    from transformations.pipelines.tables import Table

BIGINT_DIGITS = 19


def common_type(context: Context, first: StructField, second: StructField, field: str) -> DataType:
    """The type in which two columns meet."""
    from pyspark.sql.types import DecimalType, DoubleType, LongType, TimestampType

    types = [column.dataType for column in (first, second)]
    families, names = set(map(family, types)), {type.typeName() for type in types}
    if types[0].simpleString() == types[1].simpleString() or "void" in families:
        return first.dataType
    if families == {"time"}:
        return TimestampType()
    if families == {"number"} and names & {"float", "double"}:
        return DoubleType()
    if families == {"number"} and "decimal" in names:
        scale = max(getattr(type, "scale", 0) for type in types)
        digits = max(getattr(type, "precision", BIGINT_DIGITS) - getattr(type, "scale", 0) for type in types)
        return DecimalType(min(digits + scale, 38), scale)
    if families == {"number"}:
        return LongType()
    one, other = (f"`{column.name}` is of type `{column.dataType.simpleString()}`" for column in (first, second))
    context.fault(f"{one} in one input, but {other} in another.", field, "Cast one with a select stage.")
    return first.dataType


def as_type(name: str, column: StructField, type: DataType) -> str:
    return name if column.dataType.simpleString() == type.simpleString() else f"cast({name} as {type.simpleString()})"


class JoinKey(Config):
    left: ColumnName = Field(title="Left column", description="A column of the first input.")
    right: SecondColumnName | None = Field(
        None, title="Right column", description="A column of the second input; the same name unless set."
    )


class JoinConfig(Config):
    keys: list[JoinKey] = Field([], title="Keys", description="The columns that must be equal. Null matches nothing.")
    how: Literal["inner", "left", "right", "full", "semi", "anti", "cross"] = Field(
        "inner",
        title="Kind",
        description="`semi` keeps the left rows with a match, and `anti` those with none. `cross` has no keys.",
    )


class Join(Transform[JoinConfig]):
    """Joins two inputs. Keys of one name are merged; any other clash is named `<second input>_<column>`."""

    type_name = "join"
    label = "Join"
    min_inputs = 2
    max_inputs = 2

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql import functions as F

        how = self.config.how
        (_, first), (right_name, second) = context.known_tables.items()
        pairs = self.key_pairs(context, first, second)
        # Names of our own, as both sides may come from the same stage.
        lefts = {name: f"left_{index}" for index, name in enumerate(first.names)}
        rights = {name: f"right_{index}" for index, name in enumerate(second.names)}
        left, right = context.renamed(first, lefts.values()), context.renamed(second, rights.values())
        keys = {
            (one.name, other.name): (as_type(lefts[one.name], one, type), as_type(rights[other.name], other, type))
            for one, other, type in pairs
        }
        equal = [context.sql(f"{one} = {other}", left, right) for one, other in keys.values()]
        joined = left.join(right, reduce(and_, equal), how) if equal else left.crossJoin(right)

        columns = {name: F.col(alias) for name, alias in lefts.items()}
        merged = {other: one for one, other in keys if one.lower() == other.lower()}
        if how in ("right", "full"):
            either = {one: "coalesce({}, {})".format(*keys[one, other]) for other, one in merged.items()}
            columns |= {one: context.sql(sql, left, right) for one, sql in either.items()}
        selected = [column.alias(name) for name, column in columns.items()]
        taken, prefix = lowered(*lefts), table_name(right_name)
        for name, alias in rights.items():
            if name not in merged and how not in ("semi", "anti"):
                selected.append(F.col(alias).alias(f"{prefix}_{name}" if name.lower() in taken else name))
        return joined.select(selected)

    def key_pairs(self, context: Context, left: Table, right: Table) -> list[tuple[StructField, StructField, DataType]]:
        if bool(self.config.keys) == (self.config.how == "cross"):
            context.fault("A cross join has no keys, and every other kind needs one.", "keys")
        pairs = []
        for index, key in enumerate(self.config.keys):
            one = context.find(key.left, f"keys.{index}.left", left)
            other = context.find(key.right or key.left, f"keys.{index}.right", right)
            pairs.append((one, other, common_type(context, one, other, f"keys.{index}.right")))
        context.stop_if_faulty()
        return pairs

    def columns_needed(self, wanted: Wanted) -> Wanted:
        if wanted is None:
            return None
        # Any of them may be a clashing name behind a prefix, and is so only if both sides still have it.
        unprefixed = {name[at + 1 :] for name in wanted for at, letter in enumerate(name) if letter == "_"}
        return wanted | unprefixed | lowered(*(name for key in self.config.keys for name in (key.left, key.right)))


class UnionConfig(Config):
    allow_missing: bool = Field(
        False, title="Allow missing columns", description="Fill a column that an input lacks with nulls."
    )


class Union(Transform[UnionConfig]):
    """Puts the rows of its inputs together, matching columns by name. Duplicates stay."""

    type_name = "union"
    label = "Union"
    min_inputs = 2
    max_inputs = None

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql.types import NullType, StructField

        columns: dict[str, StructField] = {}
        for table in context.known_tables.values():
            for field in table.fields:
                known = columns.get(field.name.lower(), field)
                columns[field.name.lower()] = StructField(known.name, common_type(context, known, field, "inputs"))
        aligned, absent = [], StructField("", NullType())
        for name, table in context.known_tables.items():
            own = table.by_name
            missing = [field.name for key, field in columns.items() if key not in own]
            if missing and not self.config.allow_missing:
                hint = "Rename it above, or allow missing columns."
                context.fault(f"`{name}` has no column `{missing[0]}`.", "allow_missing", hint)
            values = [context.cast(own.get(key, absent), f.dataType).alias(f.name) for key, f in columns.items()]
            aligned.append(table.frame.select(values))
        context.stop_if_faulty()
        while len(aligned) > 1:  # in pairs, to keep the plan shallow
            aligned = [reduce(lambda a, b: a.union(b), aligned[at : at + 2]) for at in range(0, len(aligned), 2)]
        return aligned[0]
