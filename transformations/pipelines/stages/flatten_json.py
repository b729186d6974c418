from __future__ import annotations

import re
from typing import TYPE_CHECKING

from pydantic import Field

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import HIDDEN, family, quoted
from transformations.pipelines.fields import ColumnName, Config, Text, TypeName
from transformations.pipelines.stage import Transform
from transformations.pipelines.stages import casts

if TYPE_CHECKING:
    from collections.abc import Iterator

    from pyspark.sql import Column, DataFrame
    from pyspark.sql.types import DataType

    from transformations.pipelines.context import Context

FOUND = HIDDEN + "found"
STEP = re.compile(r"""\.([^.\[\]'"]+)|\['([^']+)'\]|\[([0-9]{1,9})\]""")


class JsonField(Config):
    path: Text = Field(title="Path", description="Such as `user.name`, `tags[0]` or `['a.b']`. Absent gives null.")
    name: Text | None = Field(None, title="Name", description="The new column; such as `user_name` unless set.")
    type: TypeName = Field("string", title="Type", description="As `string`, an object or list stays JSON.")


class FlattenJsonConfig(Config):
    column: ColumnName = Field(title="Column", description="JSON text, or a nested column as read from a JSON file.")
    fields: list[JsonField] = Field(
        [], title="Fields", description="What to take out. Unless set, a nested column gives all of its fields."
    )
    explode: bool = Field(
        False, title="One row per item", description="For a list column. A row with no items stays, with nulls."
    )
    keep: bool = Field(False, title="Keep the column", description="It is replaced by its fields unless this is on.")


class FlattenJson(Transform[FlattenJsonConfig]):
    """Turns JSON into columns. A row with broken JSON, or a value that does not fit its type, is rejected."""

    type_name = "flatten_json"
    label = "Flatten JSON"
    has_error_output = True
    keeps_order = True

    def transform(self, context: Context) -> DataFrame:
        from pyspark.sql import functions as F
        from pyspark.sql.types import ArrayType

        source = context.find(self.config.column, "column")
        context.stop_if_faulty()
        frame, name, kind = context.input, source.name, source.dataType
        if self.config.explode:
            if not isinstance(kind, ArrayType):
                raise Invalid(f"`{source.name}` is not a list.", "explode")
            name = context.free_name(f"{source.name}_item")
            frame, kind = frame.withColumn(name, F.explode_outer(context.column(source))), kind.elementType
        if self.config.fields:
            if family(kind) not in ("string", "nested"):
                raise Invalid(f"`{source.name}` is of type `{kind.simpleString()}`, and holds no JSON.", "column")
            text = f"to_json({quoted(name)})" if family(kind) == "nested" else quoted(name)
            frame, added = self.take_fields(context, frame, context.sql(text, frame))
        elif kind.typeName() == "struct" or self.config.explode:
            frame, added = context.reject(frame, []), list(leaves(F.col(quoted(name)), kind, source.name))
        else:
            raise Invalid(
                f"`{source.name}` has no fields that are known before it is read.", "fields", hint="List them."
            )
        columns = []
        for name in context.column_names:
            columns += [context.column(name)] if name != source.name or self.config.keep else []
            columns += added if name == source.name else []
        return context.select(frame, columns)

    def take_fields(self, context: Context, frame: DataFrame, text: Column) -> tuple[DataFrame, list[Column]]:
        """The rows that pass, and the columns to take from them."""
        from pyspark.sql import functions as F
        from pyspark.sql.types import StringType

        from transformations.pipelines.stages.arrow_functions import extractor

        paths = []
        for index, field in enumerate(self.config.fields):
            with context.checking(f"fields.{index}.path"):
                paths.append(steps_of(field.path))
        context.stop_if_faulty()
        extract = F.arrow_udf(extractor(paths), "array<string>")  # type: ignore[call-overload]
        frame, added = frame.withColumn(FOUND, extract(text)), []
        reasons = [casts.failure(text, text.isNotNull() & F.col(FOUND).isNull(), self.config.column, "JSON")]
        for index, (field, path) in enumerate(zip(self.config.fields, paths, strict=True)):
            name = field.name or "_".join(map(str, path))
            found = result = F.col(FOUND)[index]
            if field.type != "string":
                type = context.type_named(field.type)
                result = context.sql(casts.tried(f"{FOUND}[{index}]", StringType(), type, name), frame)
                failed = found.isNotNull() & result.isNull()
                reasons.append(casts.failure(found, failed, field.path, f"a valid {field.type}"))
            added.append(result.alias(name))
        return context.reject(frame, reasons), added


def steps_of(path: str) -> list[str | int]:
    spelled = path.removeprefix("$") if path.startswith(("$.", "$[", "[")) else f".{path}"
    if STEP.sub("", spelled):
        raise Invalid(f"`{path}` is not a path.", hint="Write it like `user.name`, `tags[0]` or `['a.b']`.")
    return [int(index) if index else name or quoted_name for name, quoted_name, index in STEP.findall(spelled)]


def leaves(value: Column, kind: DataType, name: str) -> Iterator[Column]:
    from pyspark.sql.types import StructType

    if not isinstance(kind, StructType):
        yield value.alias(name)
        return
    for field in kind:
        yield from leaves(value.getField(field.name), field.dataType, f"{name}_{field.name}")
