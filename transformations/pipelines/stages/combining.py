"""The stages that have several inputs."""

from __future__ import annotations

from functools import reduce
from operator import and_
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from transformations.pipelines.columns import family, lowered, quoted, table_name
from transformations.pipelines.fields import ColumnName, Config, SecondColumnName
from transformations.pipelines.stage import Transform, Wanted

if TYPE_CHECKING:
    from pyspark.sql import DataFrame
    from pyspark.sql.types import DataType, StructField

    from transformations.pipelines.context import Context

BIGINT_DIGITS = 19


def common_type(context: Context, first: StructField, second: StructField, field: str) -> DataType:
    """The type in which two columns meet. Left to themselves, the engines would not choose the same."""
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
        (_, left), (right_name, right) = context.inputs.items()
        pairs = self.key_pairs(context, left, right)
        # Names of our own, as both sides may come from the same stage.
        lefts = {name: f"left_{index}" for index, name in enumerate(left.columns)}
        rights = {name: f"right_{index}" for index, name in enumerate(right.columns)}
        left, right = left.toDF(*lefts.values()), right.toDF(*rights.values())
        keys = {
            (one, other): (F.col(lefts[one]).cast(type), F.col(rights[other]).cast(type)) for one, other, type in pairs
        }
        equal = [first == second for first, second in keys.values()]
        joined = left.join(right, reduce(and_, equal), how) if equal else left.crossJoin(right)

        columns = {name: F.col(alias) for name, alias in lefts.items()}
        merged = {other: one for one, other in keys if one.lower() == other.lower()}
        if how in ("right", "full"):
            columns |= {one: F.coalesce(*keys[one, other]) for other, one in merged.items()}
        selected = [column.alias(name) for name, column in columns.items()]
        taken, prefix = lowered(*lefts), table_name(right_name)
        for name, alias in rights.items():
            if name not in merged and how not in ("semi", "anti"):
                selected.append(F.col(alias).alias(f"{prefix}_{name}" if name.lower() in taken else name))
        return joined.select(selected)

    def key_pairs(self, context: Context, left: DataFrame, right: DataFrame) -> list[tuple[str, str, DataType]]:
        if bool(self.config.keys) == (self.config.how == "cross"):
            context.fault("A cross join has no keys, and every other kind needs one.", "keys")
        pairs = []
        for index, key in enumerate(self.config.keys):
            one = context.find(key.left, f"keys.{index}.left", left)
            other = context.find(key.right or key.left, f"keys.{index}.right", right)
            pairs.append((one.name, other.name, common_type(context, one, other, f"keys.{index}.right")))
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
        from pyspark.sql import functions as F
        from pyspark.sql.types import StructField

        columns: dict[str, StructField] = {}
        for frame in context.inputs.values():
            for field in frame.schema:
                known = columns.get(field.name.lower(), field)
                columns[field.name.lower()] = StructField(known.name, common_type(context, known, field, "inputs"))
        aligned = []
        for name, frame in context.inputs.items():
            own = {column.lower(): F.col(quoted(column)) for column in frame.columns}
            missing = [field.name for key, field in columns.items() if key not in own]
            if missing and not self.config.allow_missing:
                hint = "Rename it above, or allow missing columns."
                context.fault(f"`{name}` has no column `{missing[0]}`.", "allow_missing", hint)
            aligned.append(
                frame.select([own.get(key, F.lit(None)).cast(f.dataType).alias(f.name) for key, f in columns.items()])
            )
        context.stop_if_faulty()
        while len(aligned) > 1:  # in pairs, to keep the plan shallow
            aligned = [reduce(lambda a, b: a.union(b), aligned[at : at + 2]) for at in range(0, len(aligned), 2)]
        return aligned[0]
