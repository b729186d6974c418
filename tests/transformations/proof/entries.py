"""Cases made from the proven list itself: each entry, with every type that it takes in each place."""

from contextlib import suppress
from functools import cache, partial
from itertools import product

from tests.transformations.proof import edges
from tests.transformations.proof.answers import Case, columns_of
from transformations.pipelines import proven
from transformations.pipelines.proven.casts import CASTS
from transformations.pipelines.proven.entries import AGGREGATES, FUNCTIONS, OPERATORS, WINDOW_FUNCTIONS, Literal
from transformations.pipelines.proven.values import TIMES
from transformations.pipelines.sql_text import quoted_text


def quoted(*texts):
    return list(map(quoted_text, texts))


# By the name of each kind of literal that an entry asks for.
LITERALS = {
    "count": ["0", "1", "2", "12"],
    "place": ["1", "2", "5"],
    "places": ["0", "1", "2", "5", "10"],
    "bits": ["256", "512"],
    "text": quoted(",", "a", "é😀", " ", ""),
    "wildcard pattern": quoted(
        "", "%", "_", "a", "A%", "%a%", "%a", "_ %", "%ß_", "1_2%", "%.%", "%(%", "%é%-%", "%σ%", "__%%"
    ),
    "pattern": quoted(
        *r"a . ^a$ ^.*$ (\w+) (\W) \d+ (\D)\d \s+ (\S+)\s(\S+) [^a-z]+ [\w.-]+ ([A-Z])([a-z]*?) (a|ab)(c)? (?:a,)+ "
        r"(x)?b \A(.)  (.)\z (,)$ ^(a|A)$ a_ % \% \\ \.|\- (é|ß){1,2} [,%\]] \n (.{2,}) ^ b* [^\s] (a)|(b) ^a_b".split()
    ),
    "replacement": quoted("", "_", "$1", "$2_$1", "<$0>", r"\$\\", "é"),
    "unit": quoted("year", "YEAR", "quarter", "Month", "week", "day", "hour", "minute", "second"),
    "format to write": quoted(
        "yyyy-MM-dd'T'HH:mm:ss.SSS", "d/M/yy H:m:s", "E EEE EEEE, MMM MMMM", "h hh a", "yyyyMMdd"
    ),
    "format to read": quoted(
        *"dd/MM/yyyy|d/M/yyyy|dd/MM/yy|yyyy-MM-dd|yyyyMMdd|yyyyMM|yyyy-MM|d MMM yyyy|dd MMMM yyyy|dd.MM.yyyy|"
        "MM/dd/yyyy HH:mm|M/d/yy H:mm:ss|yyyy-MM-dd HH:mm:ss|yyyy-MM-dd'T'HH:mm:ss|yyyyMMddHHmmss|yyyy-M-d H:m:s".split(
            "|"
        )
    ),
    "months": ["interval 1 month", "interval '-13' months", "interval '1 year'"],
    "seconds": [
        "interval 1 day",
        "interval '-2 weeks'",
        "interval 24 hours",
        "interval 90 minutes",
        "interval 1 second",
    ],
}
# Wherever a column may stand, so may these. The engines work literals out in other ways than columns.
CONSTANTS = ["null", "2", "-1", "0.50", "2.5D", "'2024-01-31'", "'12'"]
CAST_TYPES = "boolean tinyint smallint int bigint float double string date timestamp timestamp_ntz"
CAST_TYPES = [*CAST_TYPES.split(), "decimal", "decimal(4,1)", "decimal(12,2)", "decimal(38,18)"]
SPELLINGS = {"negative": "- {0}", "not": "not {0}", "[]": "{0}[{1}]", "in": "{0} in ({rest})"}
WINDOWS = [
    "partition by g",
    "partition by h order by g",
    "partition by h order by id rows between unbounded preceding and 1 preceding",
    "partition by h order by id desc rows between 2 preceding and 1 following",
    "partition by h order by id rows between 3 preceding and 2 preceding",
    "partition by h order by id rows between current row and unbounded following",
]


@cache
def scope():
    return proven.scope_of(columns_of("edge") + columns_of("usual")[1:3], complete=True)


def typed(sql):
    """None unless it is proven."""
    with suppress(proven.Unproven):
        return proven.expression(sql, scope(), over_groups=" over " not in sql and sql.partition("(")[0] in AGGREGATES)
    return None


def spelled(entries, name, arguments):
    if entries is not OPERATORS:
        return f"{name}({', '.join(arguments)})"
    template = SPELLINGS.get(name) or (f"{{0}} {name} {{1}}" if len(arguments) == 2 else f"{{0}} {name}")
    return template.format(*arguments, rest=", ".join(arguments[1:]))


def columns_for(kinds, position, samples=edges.SAMPLES):
    return [f"{name}_{position}" for name, sample in samples.items() if sample.kind in kinds]


def argument_lists(entry, with_constants=True):
    is_column = [not isinstance(argument, Literal) for argument in entry.takes]
    samples = edges.EVERY_SAMPLE if sum(is_column) == 1 and with_constants else edges.SAMPLES
    choices = [
        LITERALS[argument.name]
        if isinstance(argument, Literal)
        else columns_for(argument, sum(is_column[:place]), samples)
        for place, argument in enumerate(entry.takes)
    ]
    yield from product(*choices)
    for place in range(len(choices)) if with_constants else ():
        if is_column[place]:
            others = [each if is_column[index] else each[1:2] for index, each in enumerate(choices)]
            yield from product(*others[:place], CONSTANTS, *others[place + 1 :])
    if entry.more:
        yield from (
            (*given, given[-1].replace("_1", "_2")) for given in zip(*(each[-99:] for each in choices), strict=False)
        )


def proven_cases(written):
    values = ((sql, typed(sql)) for sql in written)
    # A long number is no usual way to write a date.
    return [Case(sql, True, may_fail="numerals" in sql and value.kind in TIMES) for sql, value in values if value]


def row_cases(entries, entry):
    written = dict.fromkeys(spelled(entries, entry.name, arguments) for arguments in argument_lists(entry))
    if not entry.takes:
        # What the clock says cannot be recorded.
        written = [f"{sql} {test}" for sql in written for test in ("> date '2027-01-01'", "<= now()")]
    return proven_cases(written)


def group_cases(entry):
    for [column] in argument_lists(entry, with_constants=False):
        call = f"{entry.name}({column})"
        others = [f"{entry.name}(distinct {column})", f"{call} filter (where id % 3 = 0)"]
        measures = [call, *(f"{sql} as x{index}" for index, sql in enumerate(others) if typed(sql))]
        if typed(call):
            yield Case(f"select g, {', '.join(measures)} from usual group by g")
            yield Case(f"select {call} from usual union all select {call} from usual where id < 0")
            yield Case(f"select g, {call} from rare group by g", may_fail=True)
            yield from window_cases(call)


def window_cases(call):
    columns = [f"{call} over ({window})" for window in WINDOWS if typed(f"{call} over ({window})")]
    # Which of two equal rows comes first is not promised.
    columns = [sql for sql in columns if "by g)" not in sql or call.partition("(")[0] in (*AGGREGATES, "rank")]
    columns += [] if call.partition("(")[0] in AGGREGATES else [f"{call} over (partition by h order by id)"]
    listed = ", ".join(f"{sql} as x{index}" for index, sql in enumerate(columns) if typed(sql))
    for table in ("usual", "rare") if listed else ():
        yield Case(f"select id, {listed} from {table} where id < 200", may_fail=table == "rare")


def window_function_cases(entry):
    for arguments in argument_lists(entry, with_constants=False):
        if len(arguments) == 3:
            column, steps, _ = arguments
            defaults = (
                [*CONSTANTS, "true", "date '2000-01-01'", "1Y"] if arguments[2] == column.replace("_0", "_1") else []
            )
            calls = [f"{entry.name}({column}, 2, {default})" for default in defaults if steps == "2"]
        else:
            calls = [spelled(WINDOW_FUNCTIONS, entry.name, arguments)]
        for call in calls:
            yield from window_cases(call)


def cast_cases(kind):
    sources = [*columns_for(CASTS[kind], 0, edges.EVERY_SAMPLE), *CONSTANTS]
    types = [type for type in CAST_TYPES if type.partition("(")[0] == kind]
    written = (f"{word}({value} as {type})" for word in ("cast", "try_cast") for value in sources for type in types)
    return proven_cases(written)


MAKERS = [
    (OPERATORS, partial(row_cases, OPERATORS)),
    (FUNCTIONS, partial(row_cases, FUNCTIONS)),
    (AGGREGATES, group_cases),
    (WINDOW_FUNCTIONS, window_function_cases),
]
NAMES = [*(name for entries, _ in MAKERS for name in entries), *(f"cast to {kind}" for kind in sorted(CASTS))]


@cache
def by_entry(name):
    return [(entry, list(make(entry))) for entries, make in MAKERS for entry in entries.get(name, [])]


def cases_of(name):
    if name.startswith("cast to "):
        return cast_cases(name.removeprefix("cast to "))
    return [case for _, own in by_entry(name) for case in own]
