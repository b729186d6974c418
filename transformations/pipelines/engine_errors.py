"""Puts what an engine raises into plain words."""

import re
from collections.abc import Sequence

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import functions

from jobsite.core.faults import Fault, did_you_mean

ENGINE_ERRORS = (PySparkException, Py4JError)
NO_COLUMN = "No column"
PYTHON_STACK = "Traceback (most recent call last)"
LISTED_COLUMNS = 12
LONGEST_MESSAGE = 400
NAME = r"`((?:[^`]|``)+)`"
SAIL_NAME = r'Identifier\("((?:[^"\\]|\\.)*)"\)\]\)'

# Each has the embedded engine's wording and Apache Spark's.
MISSING_COLUMN = re.compile(
    rf"{SAIL_NAME} is missing from the schema|\[UNRESOLVED_COLUMN\] Cannot find column (.+)"
    rf"|\[UNRESOLVED_(?:COLUMN|USING)[^\n]*?{NAME} cannot be resolved"
)
MISSING_FUNCTION = re.compile(rf"unknown function: (\S+)|Cannot resolve routine {NAME}")
REWORDINGS = [
    (
        rf"ambiguous attribute: [^\n]*{SAIL_NAME}|\[AMBIGUOUS_REFERENCE\] Reference {NAME}",
        "`{}` could mean more than one column.",
        "Put its table's name in front of it.",
    ),
    (r"found end of input|Syntax error at or near end of input", "The SQL ends too soon.", None),
    (r"found (.+?) at \d+:\d+ expected|Syntax error at or near '(.+?)'", "The SQL cannot be read at `{}`.", None),
    (
        r'No field named [^\n]*"#\d+"|MISSING_GROUP_BY|MISSING_AGGREGATION|must appear in the GROUP BY',
        "A selected column is neither grouped nor aggregated.",
        "Add it to `group by`, or put it in a function such as `max`.",
    ),
    (
        r"Can't cast value -?\d+ to type Int|value of -?\d+ is out of range Int|ARITHMETIC_OVERFLOW|\[CAST_OVERFLOW",
        "A whole number is too large for its type.",
        "Cast it to `bigint` or `decimal(38,0)` before calculating with it.",
    ),
    (
        r"does not support logical expression AggregateFunction",
        "The embedded engine cannot use an aggregate in this place.",
        "Select it with a name, and use that name in `order by`.",
    ),
    (r"[Dd]ivi(?:de|sion) by zero", "A value is divided by zero.", "`try_divide(a, b)` gives NULL instead."),
    (
        r"Cannot cast string '(.*?)' to value of|\[CAST_INVALID_INPUT\] The value '(.*?)' of the type",
        "The value `{}` does not fit the type that it is cast to or compared with.",
        "A select stage can cast a column and set such rows aside.",
    ),
]


def no_column(name: str, columns: Sequence[str], field: str | None, complete: bool) -> Fault:
    """`complete` is False in a run, whose sources leave out the columns that nothing names."""
    spellings = {column.lower(): column for column in columns}
    hint = did_you_mean(name, columns) or did_you_mean(name.lower(), spellings)
    if complete and not hint and 0 < len(spellings) <= LISTED_COLUMNS:
        hint = "There are " + ", ".join(f"`{column}`" for column in spellings.values()) + "."
    return Fault(f"{NO_COLUMN} `{name}`.", field, hint=hint)


def explain(
    error: BaseException, columns: Sequence[str] = (), field: str | None = None, complete: bool = False
) -> Fault:
    text = str(error)
    if PYTHON_STACK in text:
        return Fault(gist(text), field)
    if found := MISSING_COLUMN.search(text):
        return no_column(captured(found), columns, field, complete)
    if found := MISSING_FUNCTION.search(text):
        name = captured(found)
        return Fault(f"No function `{name}`.", field, hint=did_you_mean(name.lower(), functions.__all__))
    for pattern, message, hint in REWORDINGS:
        if found := re.search(pattern, text):
            return Fault(message.format(captured(found)[:LONGEST_MESSAGE]), field, hint=hint)
    return Fault(gist(text), field)


def captured(found: re.Match[str]) -> str:
    return next((group for group in found.groups() if group is not None), "").replace("``", "`")


def gist(text: str) -> str:
    """The one line that names the cause, without the engine's codes, plans and stack."""
    lines = [line for line in text.strip().splitlines() if line.strip()] or ["The engine failed"]
    raised = [line for line in lines if re.match(r"[\w.]*(Error|Exception)\b", line)]
    coded = re.findall(r"\[[A-Z][A-Z_.]+\] (.+)", text)
    if PYTHON_STACK in text and raised:
        line = raised[-1]
    elif coded:
        line = coded[-1]
    else:
        line = lines[1] if lines[0].startswith("An error occurred while calling") and lines[1:] else lines[0]
    line = re.sub(
        r"SQLSTATE.*|If necessary set .*|^invalid argument: |^Error during planning: |^: [\w.]+: ", "", line
    ).strip()
    return line[:1].upper() + line[1:LONGEST_MESSAGE].rstrip(".") + "."
