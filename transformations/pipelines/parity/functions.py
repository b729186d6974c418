"""Functions and clauses that the embedded engine reads differently."""

import re
from collections.abc import Callable

from pyspark.sql.types import DateType, DayTimeIntervalType, IntegerType, LongType, StringType, TimestampType
from sqlglot import exp

from jobsite.core.faults import Invalid
from transformations.pipelines.parity.numbers import cast
from transformations.pipelines.parity.spans import IT, placed_below
from transformations.pipelines.parity.typed import TypedText
from transformations.pipelines.sql_text import escaped

# In Java these are ASCII alone.
CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\x0B\f\r"}
HOURS = {"day": 24, "week": 7 * 24}
PART_OF_A_DAY = re.compile("hour|minute|second", re.IGNORECASE)


class OnlyOnSpark(Invalid):
    pass


def date_arithmetic(text: TypedText, node: exp.Add | exp.Sub) -> None:
    if text.type_of(node.left) == text.type_of(node.right) == DateType():
        raise OnlyOnSpark(
            "One date minus another is an interval, which the embedded engine lacks.",
            hint="`datediff(end, start)` gives the number of days.",
        )
    for day, step in ((node.left, node.right), (node.right, node.left)):
        is_interval = text.type_of(day) == DateType() and isinstance(text.type_of(step), DayTimeIntervalType)
        if is_interval and (not (literal := step.find(exp.Interval)) or PART_OF_A_DAY.search(literal.sql())):
            cast(text, day, TimestampType())


def day_of_week(text: TypedText, node: exp.DayOfWeek | exp.Anonymous) -> None:
    """For `extract` and `date_part`: Sunday is 1."""
    *part, day = placed_below(node)
    if isinstance(node, exp.DayOfWeek) or part[0].name.lower() in ("dow", "dayofweek"):
        text.wrap(node, f"dayofweek({text.of(day)})")
        node.meta["type"] = IntegerType()


def whole_days(text: TypedText, call: exp.Anonymous) -> None:
    """With a unit, a difference counts whole days or weeks, not the midnights between."""
    unit, *times = call.expressions
    if len(times) == 2 and (hours := HOURS.get(unit.name.lower())):
        start, end = (f"cast({text.of(time)} as timestamp)" for time in times)
        text.wrap(call, f"(timestampdiff(hour, {start}, {end}) div {hours})")
        call.meta["type"] = LongType()


def no_negative_length(text: TypedText, call: exp.Anonymous) -> None:
    if not isinstance(length := call.expressions[-1], exp.Literal):
        text.wrap(length, f"if(({IT}) < 0, ({IT}) * 0, {IT})")


def initcap(text: TypedText, call: exp.Anonymous) -> None:
    """Only a space starts a word."""
    words = f"split(lower({text.of(call.expressions[0])}), ' ')"
    text.wrap(call, f"array_join(transform({words}, w -> concat(upper(left(w, 1)), substr(w, 2))), ' ')")
    call.meta["type"] = StringType()


def order_by_place(text: TypedText, node: exp.Ordered) -> None:
    """It cannot sort by `count(*)`, but by the place of that result."""
    select = node.parent and node.parent.parent
    if isinstance(select, exp.Select) and not select.is_star and node.this.find(exp.Func):
        results = [item.unalias() for item in select.expressions]
        if node.this in results and select.args.get("group"):
            text.wrap(node.this, str(results.index(node.this) + 1))


def regular_expression(text: TypedText, node: exp.Anonymous | exp.RegexpLike) -> None:
    arguments = [node.this, node.expression] if isinstance(node, exp.RegexpLike) else node.expressions
    respell(text, arguments[1], r"\\(.)", ascii_class)
    if isinstance(node, exp.Anonymous) and node.name.lower() == "regexp_replace":
        respell(text, arguments[2], r"\\(.)|\$([0-9])", replacement)


def ascii_class(found: re.Match[str]) -> str:
    members = CLASSES.get(found[1].lower())
    return f"[{'^' * found[1].isupper()}{members}]" if members else found[0]


def replacement(found: re.Match[str]) -> str:
    """The embedded engine would take `$1_` for a group's name, and has no escapes but `$$`."""
    return f"${{{found[2]}}}" if found[2] else found[1].replace("$", "$$")


def respell(text: TypedText, node: exp.Expr, pattern: str, change: Callable[[re.Match[str]], str]) -> None:
    if isinstance(node, exp.Literal | exp.RawString) and re.search(r"[\\$]", text.of(node)):
        value = text.ask(f"select {text.of(node)}").collect()[0][0]
        text.wrap(node, f"'{escaped(re.sub(pattern, change, value))}'")
