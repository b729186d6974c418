"""Gives the expressions of the DataFrame API the casts that the same arithmetic gets in SQL."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cached_property
from typing import Any

from pyspark.sql.connect.proto import Expression, Join, Relation
from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type
from pyspark.sql.types import DataType

from transformations.pipelines.parity import sizing
from transformations.pipelines.parity.branches import common_type
from transformations.pipelines.parity.lambdas import variable_types
from transformations.pipelines.parity.messages import Engine, below, body_of, cast, named, null_of, projected
from transformations.pipelines.parity.statements import matched_if_readable

Variables = Mapping[str, DataType | None]


class Scope:
    """The expressions of one relation, whose inputs have been corrected. A type is None where it cannot be told."""

    def __init__(self, engine: Engine, relation: Relation, outer: "Scope | None") -> None:
        """`outer` is that of the relation in which this is part of a subquery."""
        self.engine, self.relation, self.outer = engine, relation, outer

    def correct(self, expression: Expression, variables: Variables) -> None:
        if expression.HasField("expression_string"):
            text = expression.expression_string
            text.expression = self.matched(text.expression)
            return
        # A cast goes around the whole window, not around its function.
        inner = expression.window.window_function if expression.HasField("window") else expression
        call = call_in(inner)
        for part in below(expression, Expression):
            for operand in below(part, Expression) if part is inner else [part]:
                self.correct(operand, self.variables_in(operand, call, variables))
        if call and call.function_name == "when":
            self.settle_branches(call, variables)
        elif call and (casts := self.casts_for(call, variables)):
            for operand, step in zip(call.arguments, casts.operands, strict=True):
                if step:
                    operand.CopyFrom(cast(operand, *step))
            for step in casts.result:
                expression.CopyFrom(cast(expression, *step))

    def casts_for(self, call: Any, variables: Variables) -> sizing.Casts | None:
        name, operands = call.function_name.lower(), call.arguments
        if name in ("+", "-", "*", "/") and len(operands) == 2:
            types = [self.type_of(operand, variables) for operand in operands]
            return sizing.for_operator(name, types, list(map(whole_literal, operands)))
        if name in ("sum", "avg", "mean") and len(operands) == 1:
            return sizing.for_aggregate(name, self.type_of(operands[0], variables))
        return None

    def settle_branches(self, call: Any, variables: Variables) -> None:
        values = [*call.arguments[1::2], *call.arguments[len(call.arguments) // 2 * 2 :]]
        types = [self.type_of(value, variables) for value in values]
        if common := common_type(self.engine.type_from, types):
            for value in values:
                value.CopyFrom(cast(value, common))

    def variables_in(self, operand: Expression, call: Any, outer: Variables) -> Variables:
        if not (call and operand.HasField("lambda_function")):
            return outer
        arguments = [self.type_of(each, outer) for each in call.arguments if not each.HasField("lambda_function")]
        names = [variable.name_parts[0] for variable in operand.lambda_function.arguments]
        return {**outer, **dict(zip(names, variable_types(call.function_name, arguments), strict=False))}

    def matched(self, sql: str) -> str:
        def find() -> str:
            frame = self.engine.frame(next(self.inputs(), Relation(sql={"query": "select 1"})))  # type: ignore[arg-type]
            return matched_if_readable(sql, self.engine.spark, frame)

        return self.engine.remembered((self.relation.common.plan_id, sql), find)

    def type_of(self, expression: Expression, variables: Variables) -> DataType | None:
        if expression.cast.HasField("type"):
            return proto_schema_to_pyspark_data_type(expression.cast.type)
        if expression.HasField("unresolved_named_lambda_variable"):
            return variables.get(expression.unresolved_named_lambda_variable.name_parts[0])
        if expression.HasField("unresolved_attribute"):
            found = self.column_types.get(expression.SerializeToString())
        else:
            # With NULLs for its columns, it needs neither its inputs nor its groups.
            alone = deepcopy(expression)
            self.put_nulls(alone, variables)
            found = self.engine.type_in(projected(None, [alone]))
        question = self.relation.common.plan_id, expression.SerializeToString()
        found = found or self.engine.remembered(question, lambda: self.type_over_inputs(expression))
        return found or (self.outer.type_of(expression, variables) if self.outer else None)

    def put_nulls(self, expression: Expression, variables: Variables) -> None:
        # A struct names its fields after its columns.
        is_struct = expression.unresolved_function.function_name == "struct"
        for part in below(expression, Expression):
            is_name = part.HasField("unresolved_attribute") or part.HasField("unresolved_named_lambda_variable")
            if is_name and (found := self.type_of(part, variables)):
                name = part.unresolved_attribute.unparsed_identifier.rpartition(".")[2].strip("`")
                part.CopyFrom(named(null_of(found), name) if is_struct else null_of(found))
            else:
                self.put_nulls(part, variables)

    @cached_property
    def column_types(self) -> dict[bytes, DataType]:
        """Of all the columns that it names, in one question."""

        def find() -> dict[bytes, DataType]:
            columns = {each.SerializeToString(): each for each in columns_in(self.relation)}
            fields = self.engine.fields(projected(next(self.inputs(), None), list(columns.values())))
            types = [field.dataType for field in fields]
            return dict(zip(columns, types, strict=True)) if len(types) == len(columns) else {}

        return self.engine.remembered((self.relation.common.plan_id, "columns", None), find)

    def type_over_inputs(self, expression: Expression) -> DataType | None:
        answers = (self.engine.fields(projected(input, [expression])) for input in self.inputs())
        return next((fields[0].dataType for fields in answers if len(fields) == 1), None)

    def inputs(self) -> Iterator[Relation]:
        """Where its columns are. A sort or a filter may also use those that a step above it has left out."""
        inputs = list(below(self.relation, Relation))
        if len(inputs) == 2:
            yield Relation(join=Join(left=inputs[0], right=inputs[1], join_type=Join.JOIN_TYPE_CROSS))
        while len(inputs) == 1:
            yield inputs[0]
            looks_further = self.relation.WhichOneof("rel_type") in ("sort", "filter")
            inputs = list(below(body_of(inputs[0]), Relation)) if looks_further else []


def call_in(expression: Expression) -> Any:
    kind = expression.WhichOneof("expr_type")
    return getattr(expression, kind) if kind in ("unresolved_function", "call_function") else None


def columns_in(message: Any) -> Iterator[Expression]:
    for part in below(message, Expression):
        yield from [part] if part.HasField("unresolved_attribute") else columns_in(part)


def whole_literal(expression: Expression) -> int | None:
    kind = expression.literal.WhichOneof("literal_type")
    return getattr(expression.literal, kind) if kind in ("short", "integer", "long") else None
