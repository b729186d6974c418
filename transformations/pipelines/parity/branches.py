"""The embedded engine takes the type of a `case` or a `union` from its first branch, so 0 and 0.5 make an `int`."""

from collections.abc import Callable, Iterator, Sequence

from pyspark.sql.types import DataType, LongType, NullType, StringType
from sqlglot import exp

from transformations.pipelines.columns import WHOLE, family, quoted
from transformations.pipelines.parity.numbers import cast
from transformations.pipelines.parity.typed import TypedText, null_of


def common_type(type_from: Callable[[str], DataType | None], types: Sequence[DataType | None]) -> DataType | None:
    """None if there is nothing to settle. `type_from` gives the type of a query's result."""
    known = [type for type in types if type]
    if len(known) < len(types) or len(set(known)) < 2 or any(family(type) == "nested" for type in known):
        return None
    typed = [type for type in dict.fromkeys(known) if type != NullType()]
    common = typed[0] if len(typed) == 1 else type_from(f"select coalesce({', '.join(map(null_of, typed))})")
    return LongType() if common and common.typeName() in WHOLE and StringType() in typed else common


def choice(text: TypedText, node: exp.Case | exp.If) -> None:
    if isinstance(node.parent, exp.Case) and node.arg_key == "ifs":
        return
    values = [each.args["true"] for each in node.args.get("ifs") or [node]]
    values += filter(None, [node.args.get("default"), node.args.get("false")])
    settle_values(text, node, values)


def nvl2(text: TypedText, call: exp.Anonymous) -> None:
    settle_values(text, call, call.expressions[1:])


def settle_values(text: TypedText, node: exp.Expr, values: list[exp.Expr]) -> None:
    types = [text.type_of(value) for value in values]
    if common := common_type(text.type_from, types):
        node.meta["type"] = common
        for value, type in zip(values, types, strict=True):
            if type != common:
                cast(text, value, common)


def union(text: TypedText, node: exp.SetOperation) -> None:
    if isinstance(node.parent, exp.SetOperation):
        return
    selects = list(members(node))
    types = [[type for item in select.expressions for type in item_types(text, select, item)] for select in selects]
    if len(set(map(len, types))) != 1:
        return
    commons = [common_type(text.type_from, column) for column in zip(*types, strict=True)]
    for select in selects:
        wanted = iter(commons)
        for item in select.expressions:
            if item.is_star:
                cast_star(text, select, item, wanted)
            elif (common := next(wanted)) and common != text.type_of(item.unalias()):
                cast(text, item.unalias(), common)


def members(node: exp.Expr) -> Iterator[exp.Select]:
    node = node.unnest()
    if isinstance(node, exp.SetOperation):
        yield from (*members(node.left), *members(node.right))
    elif isinstance(node, exp.Select):
        yield node


def item_types(text: TypedText, select: exp.Select, item: exp.Expr) -> list[DataType | None]:
    if item.is_star:
        return [field.dataType for field in text.fields(text.over(select, text.written(item)))]
    return [text.type_of(item.unalias())]


def cast_star(text: TypedText, select: exp.Select, star: exp.Expr, wanted: Iterator[DataType | None]) -> None:
    table = f"{quoted(star.table)}." if isinstance(star, exp.Column) else ""
    columns = [(field.name, next(wanted)) for field in text.fields(text.over(select, text.written(star)))]
    if any(type for _, type in columns):
        items = (
            f"cast({table}{quoted(name)} as {type.simpleString()}) as {quoted(name)}" if type else table + quoted(name)
            for name, type in columns
        )
        text.wrap(star, ", ".join(items))
