"""Puts values into SQL so that, whatever they hold, each stays one literal or a piece of one."""

import re
from collections.abc import Callable

from jobsite.core.faults import Invalid

Lookup = Callable[[str], str]

MACRO = r"\$\$\{|\$\{(?P<macro>[^{}]*)\}|(?P<unclosed>\$\{)"
TOKEN = re.compile(
    rf"""{MACRO}
    | (?P<raw>[rR](?:'[^']*'|"[^"]*"))
    | (?P<word>\w+)
    | (?P<string>'(?:[^'\\]|\\.|'')*+'|"(?:[^"\\]|\\.|"")*+")
    | (?P<name>`(?:[^`]|``)*+`)
    | (?P<hint>/\*\+[\w\s(),.]*\*/)
    | (?P<comment>--[^\r\n]*|/\*)
    | (?P<quote>['"`])
    | .""",
    re.VERBOSE | re.DOTALL,
)
IN_STRING = re.compile(rf"{MACRO}|(?P<dangling>\\\$\{{)|\\.|''|\"\"", re.DOTALL)
COMMENT_EDGE = re.compile(r"/\*|\*/")
COMMENT_END = re.compile(r"\*/")
NUMBER = re.compile(r"(?!-0(?:\.0+)?$)-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")
MOST_DIGITS = 38


def expand(found: re.Match[str], lookup: Lookup) -> str:
    """The text for one match of `MACRO`."""
    if found["unclosed"]:
        raise Invalid("A macro is not closed.", hint="End it with `}`, or write `$${` for a plain `${`.")
    return "${" if found["macro"] is None else lookup(found["macro"])


def fill(sql: str, lookup: Lookup) -> str:
    """Resolve the macros. Comments are dropped, so that no engine can read one differently than we do."""
    pieces, at, last_word = [], 0, ""
    while token := TOKEN.match(sql, at):
        at = end_of_comment(sql, token.end()) if token["comment"] == "/*" else token.end()
        if token["comment"]:
            pieces.append(" " + "\n" * sql.count("\n", token.start(), at))
        else:
            pieces.append(filled(token, lookup, last_word))
        if not token[0].isspace():
            last_word = token[0].lower()
    return "".join(pieces)


def end_of_comment(sql: str, at: int, nested: bool = True) -> int:
    depth = 1
    for edge in (COMMENT_EDGE if nested else COMMENT_END).finditer(sql, at):
        depth += 1 if edge[0] == "/*" else -1
        if not depth:
            return edge.end()
    raise Invalid("A comment is not closed.", hint="End it with `*/`.")


def filled(token: re.Match[str], lookup: Lookup, last_word: str) -> str:
    text = token[0]
    if token["quote"]:
        raise Invalid(f"A quote ({text}) is not closed.")
    if token["raw"] and "${" in text:
        raise Invalid("A raw string cannot hold a macro.", hint="Remove the `r`, and double each backslash.")
    if token["string"]:
        return text[0] + IN_STRING.sub(lambda found: in_string(found, text[0], lookup), text[1:-1]) + text[0]
    if token["name"]:
        return re.sub(MACRO, lambda found: in_name(expand(found, lookup)), text)
    if text.startswith("$") and len(text) > 1:
        return literal(expand(token, lookup), bare=last_word == "interval")
    return text


def is_number(value: str) -> bool:
    return bool(NUMBER.fullmatch(value)) and sum(map(str.isdigit, value)) <= MOST_DIGITS


def literal(value: str, bare: bool = False) -> str:
    """Spaces keep it from joining its neighbours, and brackets keep a minus sign from becoming a subtraction."""
    if not is_number(value):
        return f" {quoted_text(value)} "
    return f" ({value}) " if value.startswith("-") and not bare else f" {value} "


def escaped(value: str) -> str:
    return re.sub(r"""['"`\\$\x00-\x1f]""", lambda found: f"\\u{ord(found[0]):04x}", value)


def quoted_text(value: str) -> str:
    return f"'{escaped(value)}'"


def in_string(found: re.Match[str], quote: str, lookup: Lookup) -> str:
    if found["dangling"]:
        raise Invalid("A backslash stands right before a macro.", hint="Write `\\\\` for a backslash.")
    if found[0] == quote * 2:
        # The same to Apache Spark, and the one form that the proven grammar reads.
        return escaped(quote)
    return escaped(expand(found, lookup)) if found[0].startswith("$") else found[0]


def in_name(value: str) -> str:
    if not value or not value.isprintable() or re.search(r"[`\\]", value):
        raise Invalid(
            f"`{value}` cannot be part of a name.", hint="It must not be empty or hold backticks or backslashes."
        )
    return value
