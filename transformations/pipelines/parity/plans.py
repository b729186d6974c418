"""Corrects the plans that users' own PySpark code makes, on their way to the embedded engine."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.connect.plan import LogicalPlan
from pyspark.sql.connect.proto import Aggregate, Command, Expression, Plan, Relation

from transformations.engines import is_embedded
from transformations.pipelines.parity.expressions import Scope
from transformations.pipelines.parity.messages import Engine, below, named, projected
from transformations.pipelines.parity.statements import correct_query, correct_statement, sql_in

# The questions that a correction asks go out as they are.
ASKING = ContextVar("asking", default=False)


@contextmanager
def correcting(spark: SparkSession) -> Iterator[Callable[[DataFrame], DataFrame]]:
    """Correct the frames that are made in the block. The function given keeps one of them so, for use after it."""
    if not is_embedded(spark):
        yield lambda frame: frame
        return
    corrector = Corrector(spark)
    client: Any = spark.client
    client._set_relation_in_plan, client._set_command_in_plan = corrector.set_relation, corrector.set_command
    try:
        yield lambda frame: corrector.engine.frame(frame._plan.to_proto(client).root)  # type: ignore[operator]
    finally:
        del client._set_relation_in_plan, client._set_command_in_plan


@contextmanager
def asking() -> Iterator[None]:
    token = ASKING.set(True)
    try:
        yield
    finally:
        ASKING.reset(token)


class Corrector:
    def __init__(self, spark: SparkSession) -> None:
        self.engine = Engine(spark)
        # Older frames are those of stages, which have corrected their own.
        self.first_id = LogicalPlan._fresh_plan_id()

    def set_relation(self, plan: Plan, relation: Relation) -> None:
        plan.root.CopyFrom(relation)
        if not ASKING.get():
            with asking():
                self.correct(plan.root)

    def set_command(self, plan: Plan, command: Command) -> None:
        plan.command.CopyFrom(command)
        if ASKING.get():
            return
        with asking():
            for relation in below(plan.command, Relation):
                if command.HasField("sql_command") and (sql := sql_in(relation)):
                    self.correct_all(relation.with_relations.references)
                    correct_statement(self.engine, relation, sql)
                else:
                    self.correct(relation)
        # After it, a table's name may stand for other columns.
        self.engine.answers = {}

    def correct_all(self, relations: Sequence[Relation], outer: Scope | None = None) -> None:
        for relation in relations:
            self.correct(relation, outer)

    def correct(self, relation: Relation, outer: Scope | None = None) -> None:
        if relation.common.plan_id < self.first_id:
            return
        if sql := sql_in(relation):
            self.correct_all(relation.with_relations.references)
            correct_query(self.engine, relation, sql)
            return
        subqueries = relation.with_relations.references
        relation = relation.with_relations.root if subqueries else relation
        self.correct_all(list(below(relation, Relation)), outer)
        scope, expressions = Scope(self.engine, relation, outer), list(below(relation, Expression))
        self.correct_all(subqueries, scope)
        self.engine.subqueries |= {subquery.common.plan_id: subquery for subquery in subqueries}
        originals = list(map(deepcopy, expressions))
        for expression in expressions:
            scope.correct(expression, {})
        changes = [(now, before) for now, before in zip(expressions, originals, strict=True) if now != before]
        if changes and relation.WhichOneof("rel_type") in ("project", "aggregate"):
            self.keep_names(relation, changes)

    def keep_names(self, relation: Relation, changes: list[tuple[Expression, Expression]]) -> None:
        """A result without a name is called after its expression, such as `sum(price)`."""
        unnamed = [(now, before) for now, before in changes if not before.HasField("alias")]
        if relation.HasField("project"):
            for now, before in unnamed:
                names = self.names(relation, before.SerializeToString(), projected(relation.project.input, [before]))
                if len(names) == 1:
                    now.CopyFrom(named(now, names[0]))
        elif unnamed:
            results = [*relation.aggregate.grouping_expressions, *relation.aggregate.aggregate_expressions]
            for result, name in zip(results, self.former_names(relation, changes), strict=False):
                if any(result is now for now, _ in unnamed):
                    result.CopyFrom(named(result, name))

    def former_names(self, relation: Relation, changes: list[tuple[Expression, Expression]]) -> list[str]:
        former = {id(now): before for now, before in changes}
        original = deepcopy(relation)
        for now, copy in zip(below(relation, Expression), below(original, Expression), strict=True):
            copy.CopyFrom(former.get(id(now), now))
        # A pivot makes the names of its columns from those that its measures would have without it.
        if original.aggregate.HasField("pivot"):
            original.aggregate.ClearField("pivot")
            original.aggregate.group_type = Aggregate.GROUP_TYPE_GROUPBY
        return self.names(relation, b"", original)

    def names(self, relation: Relation, part: Any, question: Relation) -> list[str]:
        fields = self.engine.remembered((relation.common.plan_id, "names", part), lambda: self.engine.fields(question))
        return [field.name for field in fields]
