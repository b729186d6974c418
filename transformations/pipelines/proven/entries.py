"""The proven list: each operator and function that may run on Sail, with the kinds of its arguments.

The differential test tries every entry with all that it takes, so a new one needs Apache Spark's answers recorded.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import types as T

from transformations.pipelines.proven import arithmetic, patterns, values
from transformations.pipelines.proven.casts import alike, cast, comparable, from_text
from transformations.pipelines.proven.values import (
    ANY,
    BIGINT,
    BOOLEAN,
    DATE,
    DOUBLE,
    EXACT,
    INEXACT,
    INSTANTS,
    INT,
    NUMBERS,
    ORDERED,
    STRING,
    TIMES,
    TIMESTAMP,
    WHOLE,
    Value,
    given_up,
    spelled,
)
from transformations.pipelines.sql_text import quoted_text
from transformations.pipelines.stage import Unproven


@dataclass(frozen=True)
class Literal:
    """An argument that has to be written out, and to pass a check."""

    name: str
    kind: str
    check: Callable[[Any], object]


Argument = frozenset[str] | Literal
Make = Callable[..., Value]


@dataclass(frozen=True)
class Entry:
    name: str
    takes: tuple[Argument, ...]
    make: Make
    # How Apache Spark names the result, with `{0}` and so on for the arguments or `{all}` for them all.
    shown: str | None
    # The last argument may come any number of times.
    more: bool

    def fits(self, given: Sequence[Value]) -> bool:
        takes = self.takes + self.takes[-1:] * (len(given) - len(self.takes)) if self.more else self.takes
        return len(takes) == len(given) and all(map(_fits, takes, given))


def _fits(argument: Argument, value: Value) -> bool:
    if isinstance(argument, Literal):
        return value.kind == argument.kind and value.constant is not None and bool(argument.check(value.constant))
    return value.kind in argument


Entries = defaultdict[str, list[Entry]]
OPERATORS: Entries = defaultdict(list)
FUNCTIONS: Entries = defaultdict(list)
# Their `make` first gets the call, with `{}` for Sail's function and for its arguments.
AGGREGATES: Entries = defaultdict(list)
WINDOW_FUNCTIONS: Entries = defaultdict(list)


def apply(entries: Entries, name: str, given: Sequence[Value], *before: object) -> Value:
    """Raises Unproven unless the list has that name with such arguments."""
    # A function also takes a text that plainly spells a date, as in `datediff(day, '2027-01-01')`.
    with_dates = [(isinstance(each.constant, str) and values.time(each.constant, DATE)) or each for each in given]
    for arguments in (given, with_dates) if entries is FUNCTIONS else (given,):
        for entry in entries.get(name, ()):
            if entry.fits(arguments):
                made, names = entry.make(*before, *arguments), [each.name for each in given]
                known = entry.shown and None not in names
                shown = str(entry.shown).format(*names, all=", ".join(map(str, names))) if known else None
                return Value(made.sql, made.type, shown, rough=made.rough or any(each.rough for each in given))
    if name not in entries or not given:
        raise Unproven(f"`{name}`")
    # Never by a text's content, which may be a secret.
    for entry in entries[name]:
        unfit = [pair for pair in zip(entry.takes, given, strict=False) if not _fits(*pair)]
        if len(unfit) == 1 and isinstance(wanted := unfit[0][0], Literal) and unfit[0][1].constant is not None:
            raise Unproven(f"`{name}` with this {wanted.name}")
    raise Unproven(f"`{name}` of {', '.join(f'`{spelled(each.type)}`' for each in given[:4])}")


def _add(
    entries: Entries,
    names: str,
    *takes: Argument,
    gives: T.DataType | None = None,
    sail: str = "{name}({all})",
    make: Make | None = None,
    shown: str | None = "{name}({all})",
    more: bool = False,
) -> None:
    """Without `make`, the result is `sail` with the arguments filled in, of the type `gives` or else the first's."""

    def filled(name: str, *given: Value) -> Value:
        return Value(sail.format(*given, name=name, all=", ".join(map(str, given))), gives or given[0].type)

    for name in names.split(", "):
        entry = Entry(name, takes, make or partial(filled, name), shown and shown.replace("{name}", name), more)
        entries[name].append(entry)


operator, function, aggregate, window_function = (
    partial(_add, entries) for entries in (OPERATORS, FUNCTIONS, AGGREGATES, WINDOW_FUNCTIONS)
)
TRUTH, TEXT, DAY = frozenset({"boolean"}), frozenset({"string"}), frozenset({"date"})
SMALL = WHOLE - {"bigint"}
MIXING = ORDERED | {"void"}
AS_TEXT = ORDERED - INEXACT
COUNT = Literal("count", "int", lambda count: 0 <= count <= 10_000)
PLACE = Literal("place", "int", lambda place: 1 <= place <= 10_000)
PLACES = Literal("places", "int", lambda places: 0 <= places <= 10)
SOME_TEXT = Literal("text", "string", bool)
LIKE = Literal("wildcard pattern", "string", lambda pattern: "\\" not in pattern)
REGEX = Literal("pattern", "string", patterns.regex)
FORMAT_TO_WRITE = Literal("format to write", "string", patterns.can_write)
FORMAT_TO_READ = Literal("format to read", "string", patterns.spellings)
MONTHS = Literal("months", "yearmonthinterval", lambda _: True)
SECONDS = Literal("seconds", "daytimeinterval", lambda _: True)


# Comparisons and logic


def compared(template: str, *given: Value) -> Value:
    if sum(value.rough for value in given) > 1 and template not in ("({0} < {1})", "({0} > {1})"):
        raise Unproven("Testing whether two sums of doubles are equal")
    first, *others = map(comparable, alike(given))
    return Value(template.format(first, ", ".join(map(str, others))), BOOLEAN)


for sign in ("=", "<", "<=", ">", ">="):
    # Apache Spark rounds a literal to make it `k <= 0` of `k <= 0.5`, in the name too.
    shown = "({0} {name} {1})" if sign == "=" else None
    operator(sign, MIXING, MIXING, make=partial(compared, f"({{0}} {sign} {{1}})"), shown=shown)
# Given its own `<=>` in a join, Sail lets NULL match NULL in the join's other keys too.
SAME = "coalesce({0} = {1}, {0} is null and {1} is null)"
operator("<=>", MIXING, MIXING, make=partial(compared, SAME), shown="({0} <=> {1})")
operator("<>", MIXING, MIXING, make=partial(compared, "({0} != {1})"), shown="(NOT ({0} = {1}))")
operator("in", ORDERED, ORDERED, make=partial(compared, "({0} in ({1}))"), shown=None, more=True)
operator("and", TRUTH, TRUTH, sail="({0} and {1})", shown="({0} AND {1})")
operator("or", TRUTH, TRUTH, sail="({0} or {1})", shown="({0} OR {1})")
operator("not", TRUTH, sail="(not {0})", shown="(NOT {0})")
operator("is null", ANY, gives=BOOLEAN, sail="({0} is null)", shown="({0} IS NULL)")
operator("is not null", ANY, gives=BOOLEAN, sail="({0} is not null)", shown="({0} IS NOT NULL)")
operator("is true, is false, is not true, is not false", TRUTH, sail="({0} {name})", shown=None)
function("isnull", ANY, gives=BOOLEAN, sail="({0} is null)", shown="({0} IS NULL)")
function("isnotnull", ANY, gives=BOOLEAN, sail="({0} is not null)", shown="({0} IS NOT NULL)")


def chosen(conditions: Sequence[Value], results: Sequence[Value]) -> Value:
    """A `case`. The last result is for when no condition holds."""
    *results, otherwise = alike(results)
    whens = " ".join(f"when {condition} then {result}" for condition, result in zip(conditions, results, strict=True))
    return Value(f"(case {whens} else {otherwise} end)", otherwise.type)


def among(name: str, *given: Value) -> Value:
    same = alike(given)
    return Value(f"{name}({', '.join(map(str, same))})", same[0].type)


def null_if(value: Value, other: Value) -> Value:
    return chosen([apply(OPERATORS, "=", [value, other])], [Value("null", values.VOID), value])


def extreme(name: str, sign: str, *given: Value) -> Value:
    if len({value.kind == "string" for value in given}) > 1:
        raise Unproven(f"`{name}` of texts and other values")
    first, *others = alike(given)
    if first.kind not in INEXACT:
        return among(name, first, *others)
    for other in others:
        beats = Value(f"({first} is null or {comparable(other)} {sign} {comparable(first)})", BOOLEAN)
        first = chosen([beats], [other, first])
    return first


function("if", TRUTH, MIXING, MIXING, make=lambda test, *results: chosen([test], results), shown="(IF({all}))")
function("coalesce", MIXING, MIXING, make=partial(among, "coalesce"), more=True)
function("nvl, ifnull", MIXING, MIXING, make=partial(among, "coalesce"))
function("nullif", ORDERED, ORDERED, make=null_if)
function("greatest", ORDERED, ORDERED, make=partial(extreme, "greatest", ">"), more=True)
function("least", ORDERED, ORDERED, make=partial(extreme, "least", "<"), more=True)


# Numbers


def tried_quotient(left: Value, right: Value) -> Value:
    return arithmetic.calculate("/", left, null_if(right, values.constant(0, INT)) if not right.constant else right)


for sign in "+-*/%":
    operator(sign, NUMBERS, NUMBERS, make=partial(arithmetic.calculate, sign), shown="({0} {name} {1})")
operator("div", WHOLE, WHOLE, make=arithmetic.whole_quotient, shown="({0} div {1})")
operator("negative", NUMBERS, make=partial(arithmetic.signed, "(- {0})"), shown="(- {0})")
function("mod", NUMBERS, NUMBERS, make=partial(arithmetic.calculate, "%"))
function("try_divide", WHOLE | INEXACT, WHOLE | INEXACT, make=tried_quotient)
function("abs", NUMBERS, make=partial(arithmetic.signed, "abs({0})"))
function("round", EXACT | {"double"}, make=lambda value: arithmetic.rounded(value, 0), shown="round({0}, 0)")
function("round", EXACT | {"double"}, PLACES, make=lambda value, places: arithmetic.rounded(value, places.constant))
function("floor", EXACT | {"double"}, make=partial(arithmetic.to_whole, "floor"), shown="FLOOR({0})")
function("ceil", EXACT | {"double"}, make=partial(arithmetic.to_whole, "ceil"), shown="CEIL({0})")
function("ceiling", EXACT | {"double"}, make=partial(arithmetic.to_whole, "ceil"))
function("sqrt", NUMBERS, make=lambda value: Value(f"sqrt({cast(value, DOUBLE)})", DOUBLE), shown="SQRT({0})")


# Text


def of_texts(template: str, *given: Value) -> Value:
    return Value(template.format(", ".join(cast(value, STRING).sql for value in given)), STRING)


def matched(template: str, type: T.DataType, text: Value, pattern: Value, *more: object) -> Value:
    regex = patterns.regex(pattern.constant)
    assert regex
    sql = template.format(text, quoted_text(regex.for_sail), *more)
    ends_a_line = f"{text} rlike {quoted_text(f'[{patterns.LINE_ENDS}]$')}"
    return Value(given_up(ends_a_line, type, sql) if regex.has_end else sql, type)


def extracted(text: Value, pattern: Value, group: Value | None = None) -> Value:
    regex, number = patterns.regex(pattern.constant), group.constant if group else 1
    if not regex or regex.repeats_a_group or number > regex.groups:
        raise Unproven("`regexp_extract` with this pattern")
    return matched("regexp_extract({0}, {1}, {2})", STRING, text, pattern, number)


def replaced(text: Value, pattern: Value, new: Value) -> Value:
    regex = patterns.regex(pattern.constant)
    new_text = patterns.replacement(new.constant, regex.groups) if regex else None
    if not regex or regex.repeats_a_group or regex.may_be_empty or new_text is None:
        raise Unproven("`regexp_replace` with this pattern")
    return matched("regexp_replace({0}, {1}, {2})", STRING, text, pattern, quoted_text(new_text))


def part_of(text: Value, start: Value, length: Value = values.constant(2**31 - 1, INT)) -> Value:  # noqa: B008
    first, count = cast(start, BIGINT), cast(length, BIGINT)
    if None not in (start.constant, length.constant) and min(start.constant, length.constant) >= 0:
        return Value(f"substring({text}, {first}, {count})", STRING)
    # From before the start, Apache Spark counts the length from there. Sail would count from the first letter.
    left = f"({count} + least(length({text}) + least({first}, 0), 0))"
    sql = f"substring({text}, {first}, greatest({left}, 0))"
    return Value(f"if({first} is null or {count} is null, cast(null as string), {sql})", STRING)


def in_case(case: str, text: Value) -> Value:
    if text.sql.startswith(("upper(", "lower(")):
        # Apache Spark leaves the inner one out, which `ß` notices.
        raise Unproven("Changing a text's case twice")
    return Value(f"{case}({text})", STRING)


operator("||", AS_TEXT, AS_TEXT, make=partial(of_texts, "concat({})"), shown="concat({all})")
operator("like", TEXT, LIKE, gives=BOOLEAN, sail="({0} like {1})", shown="{0} LIKE {1}")
operator("ilike", TEXT, LIKE, gives=BOOLEAN, sail="(lower({0}) like lower({1}))", shown="ilike({all})")
operator("rlike", TEXT, REGEX, make=partial(matched, "({0} rlike {1})", BOOLEAN), shown="RLIKE({all})")
function("concat", AS_TEXT, AS_TEXT, make=partial(of_texts, "concat({})"), more=True)
function("concat_ws", Literal("text", "string", str), AS_TEXT, make=partial(of_texts, "concat_ws({})"), more=True)
for name, case in {"upper": "upper", "ucase": "upper", "lower": "lower", "lcase": "lower"}.items():
    function(name, TEXT, make=partial(in_case, case))
function("trim, ltrim, rtrim, reverse, md5", TEXT)
function("sha2", TEXT, Literal("bits", "int", lambda bits: bits in (256, 512)))
function("length, len, char_length, character_length", TEXT, gives=INT)
function("substring, substr", TEXT, SMALL, make=part_of, shown="{name}({all}, 2147483647)")
function("substring, substr", TEXT, SMALL, SMALL, make=part_of)
function("left", TEXT, SMALL, sail="left({0}, if({1} < 0, 0, cast({1} as int)))")
function("right", TEXT, SMALL, sail="right({0}, if({1} < 0, 0, cast({1} as int)))")
function("lpad, rpad", TEXT, COUNT, SOME_TEXT)
function("replace", TEXT, SOME_TEXT, TEXT)
function("instr", TEXT, TEXT, gives=INT)
function("contains, startswith, endswith", TEXT, TEXT, gives=BOOLEAN)
function("split_part", TEXT, SOME_TEXT, PLACE)
function("regexp_extract", TEXT, REGEX, make=extracted, shown="regexp_extract({all}, 1)")
function("regexp_extract", TEXT, REGEX, COUNT, make=extracted)
function("regexp_replace", TEXT, REGEX, Literal("replacement", "string", lambda _: True), make=replaced, shown=None)


# Dates and times


def moved(sign: str, time: Value, interval: Value) -> Value:
    in_days = isinstance(interval.type, T.DayTimeIntervalType) and interval.type.endField == interval.type.DAY
    time = cast(time, TIMESTAMP) if time.type == DATE and interval.kind == SECONDS.kind and not in_days else time
    return Value(f"({time} {sign} {interval})", time.type)


def of_days(template: str, type: T.DataType, *given: Value) -> Value:
    return Value(template.format(*(cast(each, DATE) if each.kind in TIMES else each for each in given)), type)


def of_instants(template: str, type: T.DataType, *given: Value) -> Value:
    return Value(template.format(*(cast(each, TIMESTAMP) if each.kind in TIMES else each for each in given)), type)


def written_time(time: Value, format: Value) -> Value:
    time = cast(time, TIMESTAMP)
    return Value(
        given_up(f"cast(year({time}) as int) not between 1 and 9999", STRING, f"date_format({time}, {format})"), STRING
    )


def read_time(type: T.DataType, trying: bool, text: Value, format: Value) -> Value:
    spellings = patterns.spellings(format.constant)
    assert spellings
    reading = f"{'try_' * trying}to_timestamp({{}}, {format})"
    return cast(Value(from_text(text, TIMESTAMP, *spellings, trying=trying, reading=reading), TIMESTAMP), type)


def _units(*units: str) -> Literal:
    return Literal("unit", "string", lambda unit: unit.lower() in units)


for sign, name in {"+": "date_add", "-": "date_sub"}.items():
    operator(sign, TIMES, MONTHS, make=partial(moved, sign), shown=None)
    operator(sign, TIMES, SECONDS, make=partial(moved, sign), shown=None)
    operator(sign, DAY, SMALL, make=partial(of_days, f"{name}({{0}}, {{1}})", DATE), shown=f"{name}({{all}})")
    function(name, TIMES, SMALL, make=partial(of_days, f"{name}({{0}}, {{1}})", DATE))
for name in ("year", "quarter", "month", "day", "dayofmonth", "dayofweek", "dayofyear", "weekofyear"):
    function(name, TIMES, make=partial(of_days, f"cast({name}({{0}}) as int)", INT))
for name in ("hour", "minute", "second"):
    function(name, INSTANTS, make=partial(of_instants, f"cast({name}({{0}}) as int)", INT))
function("datediff, date_diff", TIMES, TIMES, make=partial(of_days, "cast(datediff({0}, {1}) as int)", INT))
function("add_months", TIMES, SMALL, make=partial(of_days, "add_months({0}, {1})", DATE))
function("last_day", TIMES, make=partial(of_days, "last_day({0})", DATE))
function("make_date", SMALL, SMALL, SMALL, gives=DATE)
function("trunc", TIMES, _units("year", "quarter", "month", "week"), make=partial(of_days, "trunc({0}, {1})", DATE))
function(
    "date_trunc",
    _units("year", "quarter", "month", "week", "day", "hour", "minute", "second"),
    TIMES,
    make=partial(of_instants, "date_trunc({0}, {1})", TIMESTAMP),
)
function("date_format", TIMES, FORMAT_TO_WRITE, make=written_time)
function("to_date", TIMES | TEXT, make=lambda value: cast(value, DATE))
function("date", TIMES | TEXT, make=lambda value: cast(value, DATE), shown=None)
function("to_timestamp", DAY | TEXT | {"timestamp"}, make=lambda value: cast(value, TIMESTAMP))
function("to_date", TEXT, FORMAT_TO_READ, make=partial(read_time, DATE, False))
function("to_timestamp", TEXT, FORMAT_TO_READ, make=partial(read_time, TIMESTAMP, False))
function("try_to_timestamp", TEXT, FORMAT_TO_READ, make=partial(read_time, TIMESTAMP, True))
function("current_date", gives=DATE)
function("current_timestamp, now", gives=TIMESTAMP)


# Lists


def element(items: Value, index: Value) -> Value:
    assert isinstance(items.type, T.ArrayType)
    type = items.type.elementType
    if values.kind_of(type) not in ORDERED:
        raise Unproven("An item of a list of this type")
    return Value(given_up(f"{items} is not null and size({items}) <= {index}", type, f"({items})[{index}]"), type)


def json_text(value: Value) -> Value:
    """The engines spell fractions and times differently."""
    if re.search(r"[:<,](?:double|float|decimal|timestamp|binary|void|interval|variant)|map<", spelled(value.type)):
        raise Unproven("`to_json` of fractions, times or maps")
    return Value(f"to_json({value})", STRING)


function("to_json", frozenset({"array", "struct"}), make=json_text)
operator("[]", frozenset({"array"}), COUNT, make=element, shown="{0}[{1}]")


# Many rows


def called(name: str, type: T.DataType | None, call: str, *given: Value) -> Value:
    sql = call.format(name, ", ".join(map(str, given)))
    return Value(f"cast({sql} as int)" if type == INT else sql, type or given[0].type)


def finite(value: Value) -> Value:
    """Sail's aggregates mishandle NaN and the infinities."""
    if value.kind not in INEXACT:
        return value
    return replace(value, sql=given_up(f"abs(cast({value} as double)) > {sys.float_info.max}D", value.type, value))


def spread(name: str, call: str, value: Value) -> Value:
    return replace(called(name, DOUBLE, call, cast(finite(value), DOUBLE)), rough=True)


def neighbour(name: str, call: str, value: Value, steps: Value, otherwise: Value) -> Value:
    if otherwise.constant is None or alike([value, otherwise])[0].type != value.type:
        raise Unproven(f"`{name}` with such a default")
    return called(name, None, call, value, steps, cast(otherwise, value.type))


aggregate("count", ANY - {"void"}, make=partial(called, "count", BIGINT))
aggregate(
    "count_if", TRUTH, make=lambda call, test: called("count", BIGINT, call, Value(f"nullif({test}, false)", BOOLEAN))
)
aggregate("sum", NUMBERS, make=arithmetic.total)
aggregate("avg, mean", NUMBERS, make=arithmetic.average)
for name in ("min", "max"):
    aggregate(name, ORDERED, make=lambda call, value, name=name: called(name, None, call, finite(value)))
for name in ("stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop"):
    aggregate(name, NUMBERS, make=partial(spread, name))
aggregate("median", NUMBERS, make=lambda call, value: called("median", DOUBLE, call, cast(finite(value), DOUBLE)))
for name in ("bool_and", "bool_or"):
    aggregate(name, TRUTH, make=partial(called, name, None))
for name in ("row_number", "rank", "dense_rank"):
    window_function(name, make=partial(called, name, INT))
window_function("ntile", PLACE, make=partial(called, "ntile", INT))
window_function("percent_rank", make=partial(called, "percent_rank", DOUBLE))
for name in ("lag", "lead"):
    window_function(name, ORDERED, make=partial(called, name, None))
    window_function(name, ORDERED, COUNT, make=partial(called, name, None))
    window_function(name, ORDERED - {"float"}, COUNT, ORDERED - {"float"}, make=partial(neighbour, name))
for name in ("first_value", "last_value"):
    window_function(name, ORDERED, make=partial(called, name, None))
