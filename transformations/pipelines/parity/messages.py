"""Reading, building and asking about the messages in which PySpark sends a plan to the embedded engine."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from copy import deepcopy
from typing import Any, TypeVar

from google.protobuf.message import Message
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.plan import CachedRelation
from pyspark.sql.connect.proto import SQL, Expression, Relation, WithRelations
from pyspark.sql.connect.types import pyspark_types_to_proto_types
from pyspark.sql.types import DataType, StructField

from transformations.pipelines.engine_errors import ENGINE_ERRORS

T = TypeVar("T")
MessageT = TypeVar("MessageT", bound=Message)


def below(message: Message, kind: type[MessageT]) -> Iterator[MessageT]:
    """The nearest parts of a kind, without those that belong to another relation."""
    for field, value in message.ListFields():
        if field.message_type is None or field.message_type.GetOptions().map_entry:
            continue
        for part in [value] if isinstance(value, Message) else value:
            if isinstance(part, kind):
                yield part
            elif not isinstance(part, Relation | Expression | Expression.Literal):
                yield from below(part, kind)


def subquery_ids(message: Message) -> set[int]:
    parts = list(below(message, Expression))
    own = {part.subquery_expression.plan_id for part in parts if part.HasField("subquery_expression")}
    return own.union(*map(subquery_ids, parts))


def body_of(relation: Relation) -> Any:
    return getattr(relation, relation.WhichOneof("rel_type") or "common")


def cast(expression: Expression, type: DataType, safe: bool = False) -> Expression:
    mode = Expression.Cast.EVAL_MODE_TRY if safe else Expression.Cast.EVAL_MODE_UNSPECIFIED
    return Expression(cast=Expression.Cast(expr=expression, type=pyspark_types_to_proto_types(type), eval_mode=mode))


def null_of(type: DataType) -> Expression:
    return cast(Expression(literal=Expression.Literal(null={"null": {}})), type)  # type: ignore[arg-type]


def named(expression: Expression, name: str) -> Expression:
    return Expression(alias=Expression.Alias(expr=expression, name=[name]))


def projected(input: Relation | None, expressions: list[Expression]) -> Relation:
    return Relation(project={"input": input, "expressions": expressions})  # type: ignore[arg-type]


def renamed(input: Relation, names: list[str]) -> Relation:
    return Relation(to_df={"input": input, "column_names": names})  # type: ignore[arg-type]


def replace(relation: Relation, other: Relation) -> None:
    """Columns such as `df.a` go on finding it by its number."""
    other.common.CopyFrom(relation.common)
    relation.CopyFrom(other)


class Engine:
    """PySpark sends all of a plan again for each step that it looks at, so answers are kept."""

    def __init__(self, spark: Any) -> None:
        self.spark = spark
        self.answers: dict[Hashable, Any] = {}
        # By plan id, which is all that an expression says of its subquery.
        self.subqueries: dict[int, Relation] = {}

    def remembered(self, question: Hashable, find: Callable[[], T]) -> T:
        answers = self.answers
        if question not in answers:
            answers[question] = find()
        return answers[question]

    def frame(self, relation: Relation) -> Any:
        return DataFrame(CachedRelation(deepcopy(relation)), self.spark)

    def fields(self, relation: Relation) -> list[StructField]:
        """Empty if the engine refuses it."""
        if self.subqueries and (used := [self.subqueries[id] for id in subquery_ids(relation) & set(self.subqueries)]):
            relation = Relation(with_relations=WithRelations(root=relation, references=used))
        with suppress(*ENGINE_ERRORS):
            return self.frame(relation).schema.fields
        return []

    def type_in(self, relation: Relation) -> DataType | None:
        """Of the one column of a small relation that reads nothing."""
        fields = self.remembered(relation.SerializeToString(), lambda: self.fields(relation))
        return fields[0].dataType if len(fields) == 1 else None

    def type_from(self, query: str) -> DataType | None:
        return self.type_in(Relation(sql=SQL(query=query)))
