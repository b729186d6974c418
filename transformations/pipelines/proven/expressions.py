"""Types an expression as Apache Spark would, and writes it for Sail from entries of the proven list alone."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pyspark.sql import types as T

from transformations.pipelines.columns import quoted
from transformations.pipelines.proven import values
from transformations.pipelines.proven.casts import cast, comparable
from transformations.pipelines.proven.entries import (
    AGGREGATES,
    FUNCTIONS,
    OPERATORS,
    WINDOW_FUNCTIONS,
    apply,
    chosen,
)
from transformations.pipelines.proven.scopes import Scope
from transformations.pipelines.proven.syntax import Node, name_of, parts_of
from transformations.pipelines.proven.values import BIGINT, BOOLEAN, EXACT, INT, VOID, Value, spelled
from transformations.pipelines.stage import Unproven

TYPES: dict[str, T.DataType] = {
    **values.WHOLE_TYPES,
    **{spelled(type): type for type in (BOOLEAN, values.STRING, values.DOUBLE, values.DATE, values.TIMESTAMP)},
    "integer": INT,
    "long": BIGINT,
    "float": T.FloatType(),
    "timestamp_ntz": T.TimestampNTZType(),
}
SAME_SIGNS = {"==": "=", "!=": "<>"}
# What `extract` takes, and the function that gives it.
PARTS = {"week": "weekofyear", "dow": "dayofweek", "doy": "dayofyear"}
PARTS |= {part: part for part in ("year", "quarter", "month", "day", "dayofweek", "hour", "minute")}
IN_MONTHS = {"year": 12, "month": 1}
IN_SECONDS = {"week": 7 * 86400, "day": 86400, "hour": 3600, "minute": 60, "second": 1}
WITHOUT_BRACKETS = ("current_date", "current_timestamp")
UNBOUNDED = "unbounded preceding"
FRAMED = ("first_value", "last_value")
NULL = Value("null", VOID, "NULL")


def is_aggregate(node: Node) -> bool:
    return node.data == "call" and node.children[0].lower() in AGGREGATES and node.children[-1] is None


def operate(name: str, *given: Value) -> Value:
    return apply(OPERATORS, name, given)


class Expressions:
    """Each method is named after the rule of the grammar that it translates, and takes that rule's children."""

    def __init__(self, scope: Scope, windows: Mapping[str, Node] | None = None) -> None:
        """`windows` has the named ones, and is None where a window function cannot stand."""
        self.scope, self.windows = scope, windows

    def value(self, node: Node) -> Value:
        translate = getattr(self, f"_{node.data}", None)
        if translate is None:
            raise Unproven("A query in this place")
        return translate(*node.children)

    def truth(self, node: Node) -> Value:
        if (value := self.value(node)).type != BOOLEAN:
            raise Unproven(f"A condition of type `{spelled(value.type)}`")
        return value

    def resolve(self, parts: list[str]) -> tuple[Value, list[str]]:
        if found := self.scope.find(parts):
            return found
        if len(parts) == 1 and parts[0].lower() in WITHOUT_BRACKETS:
            return apply(FUNCTIONS, parts[0].lower(), []), []
        raise Unproven("`user`") if parts[0].lower() == "user" else self.scope.missing(parts)

    def _column(self, *children: Any) -> Value:
        value, members = self.resolve(parts_of(Node("column", list(children))))
        for member in members:
            fields = value.type.fields if isinstance(value.type, T.StructType) else []
            found = [field for field in fields if field.name.lower() == member.lower()]
            if len(found) != 1:
                raise Unproven(f"The field `{member}`")
            value = Value(f"({value}).{quoted(found[0].name)}", found[0].dataType)
        return value

    def _number(self, written: str) -> Value:
        return values.number(written)

    def _text(self, written: str) -> Value:
        return values.text(written)

    def _typed_text(self, word: str, written: str) -> Value:
        type = TYPES.get(word.lower(), VOID)
        if values.kind_of(type) in values.TIMES and (value := values.time(values.text(written).constant, type)):
            return replace(value, name=f"DATE '{value.constant}'" if type == values.DATE else None)
        raise Unproven(f"This `{word}` literal")

    def _null(self) -> Value:
        return NULL

    def _true(self) -> Value:
        return Value("true", BOOLEAN, "true", True)

    def _false(self) -> Value:
        return Value("false", BOOLEAN, "false", False)

    def _interval(self, *words: str) -> Value:
        found = re.fullmatch(r"(?:'(-?[0-9]{1,6})'|'?(-?[0-9]{1,6})) ([a-z]+?)s?'?", " ".join(words).lower())
        count, unit = (int(found[1] or found[2]), found[3]) if found else (0, "")
        if unit in IN_MONTHS:
            return Value(f"interval '{count * IN_MONTHS[unit]}' month", T.YearMonthIntervalType(), constant=count)
        if unit not in IN_SECONDS:
            raise Unproven("This `interval`")
        if IN_SECONDS[unit] < IN_SECONDS["day"]:
            return Value(f"interval '{count * IN_SECONDS[unit]}' second", T.DayTimeIntervalType(), constant=count)
        days = T.DayTimeIntervalType(T.DayTimeIntervalType.DAY)
        return Value(f"interval '{count * IN_SECONDS[unit] // IN_SECONDS['day']}' day", days, constant=count)

    def _interval_back(self, count: str, unit: str) -> Value:
        return self._interval(f"-{count}", unit)

    def _brackets(self, inner: Node) -> Value:
        return self.value(inner)

    def _negative(self, operand: Node) -> Value:
        if operand.data == "number":
            return values.number(f"-{operand.children[0]}")
        return operate("negative", self.value(operand))

    def _operator(self, left: Node, sign: str, right: Node) -> Value:
        return operate(SAME_SIGNS.get(sign, sign.lower()), self.value(left), self.value(right))

    def _both(self, left: Node, right: Node) -> Value:
        return self.joined("and", "false", left, right)

    def _either(self, left: Node, right: Node) -> Value:
        return self.joined("or", "true", left, right)

    def joined(self, word: str, settled_by: str, left: Node, right: Node) -> Value:
        both = operate(word, first := self.value(left), self.value(right))
        if not any(node.children[1].lower() in ("/", "%", "div") for node in right.find("operator")):
            return both
        # Sail works out both sides, and would fail on `n <> 0 and total / n > 1`. It also undoes an `if` of truths.
        as_number = cast(both, INT)
        return replace(both, sql=f"(if({first} is {settled_by}, {int(settled_by == 'true')}, {as_number}) = 1)")

    def _opposite(self, operand: Node) -> Value:
        return operate("not", self.value(operand))

    def _between(self, operand: Node, negated: Node | None, low: Node, high: Node) -> Value:
        value = self.value(operand)
        inside = operate("and", operate(">=", value, self.value(low)), operate("<=", value, self.value(high)))
        return replace(_unless(negated, inside), name=None)

    def _in_list(self, operand: Node, negated: Node | None, items: Node) -> Value:
        return _unless(negated, operate("in", *map(self.value, [operand, *items.children])))

    def _matches(self, operand: Node, negated: Node | None, word: Node, pattern: Node) -> Value:
        return _unless(negated, operate(word.children[0].lower(), self.value(operand), self.value(pattern)))

    def _has_state(self, operand: Node, negated: Node | None, state: Node) -> Value:
        return operate(f"is {'not ' * bool(negated)}{state.children[0].lower()}", self.value(operand))

    def _distinct_from(self, left: Node, negated: Node | None, right: Node) -> Value:
        same = operate("<=>", self.value(left), self.value(right))
        return same if negated else operate("not", same)

    def _element(self, items: Node, index: Node) -> Value:
        return operate("[]", self.value(items), self.value(index))

    def _case(self, subject: Node | None, *rest: Any) -> Value:
        *whens, otherwise = rest
        if subject:
            tested = self.value(subject)
            conditions = [operate("=", tested, self.value(when.children[0])) for when in whens]
        else:
            conditions = [self.truth(when.children[0]) for when in whens]
        results = [*(self.value(when.children[1]) for when in whens), self.value(otherwise) if otherwise else NULL]
        return replace(chosen(conditions, results), rough=any(result.rough for result in results))

    def _cast(self, operand: Node, type: Node, trying: bool = False) -> Value:
        value = cast(self.value(operand), type_of(*type.children), trying)
        name = None if value.name is None else f"{'TRY_' * trying}CAST({value.name} AS {spelled(value.type).upper()})"
        # To Apache Spark it is no literal any more, which decides a decimal's digits.
        return replace(value, name=name, constant=None)

    def _try_cast(self, operand: Node, type: Node) -> Value:
        return self._cast(operand, type, trying=True)

    def _call_from(self, word: str, first: Node, second: Node, third: Node | None) -> Value:
        if word.lower() in ("substring", "substr"):
            given = [self.value(each) for each in (first, second, third) if each]
            return replace(apply(FUNCTIONS, "substring", given), name=None)
        part = ".".join(parts_of(first)).lower() if first.data == "column" else ""
        if word.lower() != "extract" or third or part not in PARTS:
            raise Unproven(f"This form of `{word.lower()}`")
        if (time := self.value(second)).kind not in values.TIMES:
            raise Unproven(f"`extract` from `{spelled(time.type)}`")
        return replace(apply(FUNCTIONS, PARTS[part], [time]), name=None)

    def _call(self, word: str, distinct: Any, arguments: Any, only: Any, over: Node | None) -> Value:
        name = word.lower()
        if over:
            return self._windowed(name, distinct, arguments, only, over)
        if name in AGGREGATES:
            return self.aggregate(name, distinct, arguments, only)
        if name in FUNCTIONS and not (distinct or only) and (not arguments or arguments.data == "expressions"):
            return apply(FUNCTIONS, name, [self.value(each) for each in (arguments.children if arguments else [])])
        raise Unproven(f"`{name}`")

    def aggregate(self, name: str, distinct: Node | None, arguments: Node | None, only: Node | None) -> Value:
        raise Unproven(f"`{name}` in this place")

    def aggregated(
        self, name: str, distinct: Any, arguments: Any, only: Any, over: str = "", sliding: bool = False
    ) -> Value:
        """An aggregate over the rows that this object's expressions are worked out for."""
        if name == "count" and arguments and arguments.data == "every_row" and not distinct:
            given = [values.number("1")]
        else:
            given = [self.value(each) for each in (arguments.children if arguments else [])]
        if only and given:
            kept = chosen([self.truth(only.children[0].children[0])], [given[0], NULL])
            given[0] = replace(kept, rough=given[0].rough)
        if distinct and (over or name not in ("count", "sum")):
            raise Unproven(f"This form of `{name}(distinct …)`")
        if sliding and given:
            given[0] = _for_sliding(name, given[0])
        given = [comparable(each) for each in given] if distinct else given
        value = apply(AGGREGATES, name, given, f"{{}}({'distinct ' * bool(distinct)}{{}}){_escaped(over)}")
        return replace(value, name=value.name and value.name.replace("(", "(DISTINCT ", 1)) if distinct else value

    def _windowed(self, name: str, distinct: Any, arguments: Any, only: Any, over: Node) -> Value:
        windows = self.windows
        window = windows and windows.get(name_of(over)) if over.data == "name" else over
        if windows is None or not window:
            raise Unproven(f"`{name}` in this place")
        partition, order, frame = window.children
        self.windows = None
        try:
            keys = [self._varying(each) for each in (partition.children[0].children if partition else [])]
            clauses = [f"partition by {', '.join(comparable(key).sql for key in keys)}"] if keys else []
            if order:
                sorts = (sort_key(self._varying(key.children[0]), key) for key in order.children)
                clauses.append(f"order by {', '.join(sorts)}")
            start, end = _frame(frame)
            clauses += [f"rows between {start} and {end}"] if frame else []
            spec = f" over ({' '.join(clauses)})"
            if only or (not order and (frame or name not in AGGREGATES)) or (order and name == "median"):
                raise Unproven(f"`{name}` over such a window")
            if name in AGGREGATES:
                value = self.aggregated(name, distinct, arguments, None, spec, start != UNBOUNDED)
            elif distinct or (frame and name not in FRAMED) or (arguments and arguments.data == "every_row"):
                raise Unproven(f"`{name}` over such a window")
            else:
                given = [self.value(each) for each in (arguments.children if arguments else [])]
                value = apply(WINDOW_FUNCTIONS, name, given, f"{{}}({{}}){_escaped(spec)}")
        finally:
            self.windows = windows
        return replace(value, name=None)

    def _varying(self, node: Node) -> Value:
        """Sail would take a number for the place of a column."""
        if not any(node.find("column")) and not any(node.find("call")):
            raise Unproven("A window by a constant")
        return self.value(node)


def sort_key(value: Value, key: Node) -> str:
    words = {word.lower() for word in key.children[1:]}
    nulls_last = "last" in words or ("desc" in words and "first" not in words)
    return f"{comparable(value)} {'desc' if 'desc' in words else 'asc'} nulls {'last' if nulls_last else 'first'}"


def _for_sliding(name: str, value: Value) -> Value:
    """Sail moves a frame by taking rows out again, which leaves a trace unless its sums are exact."""
    if name in ("count", "count_if", "min", "max") or (name == "sum" and value.kind in EXACT):
        return value
    if name not in ("avg", "mean") or value.kind not in EXACT:
        raise Unproven(f"`{name}` of `{value.kind}` over a moving window")
    return cast(cast(value, T.DecimalType(12, 0)), BIGINT) if value.type == BIGINT else value


def _frame(frame: Node | None) -> tuple[str, str]:
    bounds = [" ".join(bound.children).lower() for bound in frame.children] if frame else [UNBOUNDED]
    start, end = [*bounds, "current row"][:2]
    rows_before = [re.fullmatch("([0-9]{1,9}) preceding", bound) for bound in (start, end)]
    starts_well = rows_before[0] or start in (UNBOUNDED, "current row")
    ends_well = re.fullmatch("(unbounded|[0-9]{1,9}) following|current row", end) or (
        rows_before[1] and (start == UNBOUNDED or (rows_before[0] and int(rows_before[0][1]) >= int(rows_before[1][1])))
    )
    if not (starts_well and ends_well):
        raise Unproven("Such a window frame")
    return start, end


def type_of(word: str, precision: str | None, scale: str | None) -> T.DataType:
    if word.lower() in ("decimal", "numeric") and f"{precision or 1}{scale or ''}".isdigit():
        digits = int(precision or 10), int(scale or 0)
        if max(1, digits[1]) <= digits[0] <= values.MOST_DIGITS:
            return T.DecimalType(*digits)
    if precision or word.lower() not in TYPES:
        raise Unproven(f"A cast to this `{word.lower()}`")
    return TYPES[word.lower()]


def _unless(negated: Node | None, value: Value) -> Value:
    return operate("not", value) if negated else value


def _escaped(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")
