"""Puts what an engine raises into plain words."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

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
ENDS_TOO_SOON = "The SQL ends too soon."
UNREADABLE = "The SQL cannot be read at `{}`."
MISSING_OPERATOR = "Is something missing before it? Put a name with spaces in backticks."
NOT_A_QUERY = Fault("Only a single query can be run here.", hint="Start with `select` or `with`.")
NOT_GROUPED = Fault(
    "A selected column is neither grouped nor aggregated.",
    hint="Add it to `group by`, or put it in a function such as `max`.",
)

MISSING_COLUMN = re.compile(rf"\[UNRESOLVED_(?:COLUMN|USING)[^\n]*?{NAME} cannot be resolved")
MISSING_FUNCTION = re.compile(rf"Cannot resolve routine {NAME}")
AMBIGUOUS = re.compile(rf"\[AMBIGUOUS_REFERENCE\] Reference {NAME}")
UNGROUPED = re.compile("MISSING_GROUP_BY|MISSING_AGGREGATION")
REWORDINGS = [
    (r"Syntax error at or near end of input", ENDS_TOO_SOON, None),
    (r"Syntax error at or near '(.+?)'", UNREADABLE, MISSING_OPERATOR),
    (rf"\[TABLE_OR_VIEW_NOT_FOUND\] The table or view (?:`[^`]*`\.)*{NAME}", "No input `{}`.", "Connect that stage."),
    (UNGROUPED.pattern, NOT_GROUPED.message, NOT_GROUPED.hint),
    (
        r"ARITHMETIC_OVERFLOW|\[CAST_OVERFLOW",
        "A whole number is too large for its type.",
        "Cast it to `bigint` or `decimal(38,0)` before calculating with it.",
    ),
    (r"Division by zero", "A value is divided by zero.", "`try_divide(a, b)` gives NULL instead."),
    (
        r"\[CAST_INVALID_INPUT\] The value '(.*?)' of the type",
        "The value `{}` does not fit the type that it is cast to or compared with.",
        "A select stage can cast a column and set such rows aside.",
    ),
]


def no_function(name: str, known: Iterable[str]) -> Fault:
    return Fault(f"No function `{name}`.", hint=did_you_mean(name.lower(), known))


def ambiguous(name: str) -> Fault:
    return Fault(f"`{name}` could mean more than one column.", hint="Put its table's name in front of it.")


def many_rows(what: str) -> Fault:
    return Fault(f"{what} works on many rows.", hint="Use an aggregate stage, or add `over ()`.")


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
        return replace(no_function(captured(found), functions.__all__), field=field)
    if found := AMBIGUOUS.search(text):
        return replace(ambiguous(captured(found)), field=field)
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
