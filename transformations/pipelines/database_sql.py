"""Puts values into a database's SQL, as `sql_text` does for Spark's.

Each driver sets its session up so that quotes and backslashes mean what they do here.
"""

import re
from dataclasses import dataclass

from jobsite.core.faults import Invalid
from transformations.pipelines.sql_text import MACRO, Lookup, end_of_comment, expand, is_number

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_WORD = rf"[{_LETTER}](?:[{_LETTER}0-9]|\$(?!\$?\{{))*"
_TAG = rf"\$(?:[{_LETTER}][{_LETTER}0-9]*)?\$"
_WITH_ESCAPES = r"'(?:[^'\\]|\\.|'')*+'"
_PLAIN = r"'(?:[^']|'')*+'"
# Not a space, which would make MySQL's `--` a comment and let PostgreSQL join two strings.
GAP = "/**/ "
_IN_QUOTES = re.compile(rf"{MACRO}|(?P<dangling>\\\$\{{)|\\.", re.DOTALL)


@dataclass(frozen=True)
class Dialect:
    token: re.Pattern[str]
    nests_comments: bool
    # What opens a string in which a backslash starts an escape.
    opening: str
    escapes: dict[str, str]
    # What no value may hold, as the database might read it as more than text.
    refused: str = ""

    def escaped(self, value: str) -> str:
        if "\0" in value:
            raise Invalid("A value in SQL cannot hold a NUL character.")
        if set(value) & set(self.refused):
            raise Invalid("A value in this database's SQL cannot hold a backslash or a line break.")
        return value.translate(str.maketrans(self.escapes))


POSTGRESQL = Dialect(
    re.compile(
        rf"""{MACRO}
        | (?P<string>[eE]{_WITH_ESCAPES}(?:[ \t\f]*[\r\n]\s*{_WITH_ESCAPES})*)
        | (?P<fixed>(?:[uU]&|[bBxXnN]){_PLAIN}|[uU]&"(?:[^"]|"")*+"|(?P<tag>{_TAG}).*?(?P=tag))
        | {_WORD}
        | (?P<plain>{_PLAIN})
        | (?P<name>"(?:[^"]|"")*+")
        | (?P<comment>--[^\r\n]*|/\*)
        | (?P<quote>['"]|{_TAG})
        | .""",
        re.VERBOSE | re.DOTALL | re.ASCII,
    ),
    nests_comments=True,
    opening="E'",
    escapes={"\\": r"\x5c", "'": r"\x27", '"': r"\x22", "$": r"\x24"},
)
MYSQL = Dialect(
    re.compile(
        rf"""{MACRO}
        | (?P<string>{_WITH_ESCAPES}|"(?:[^"\\]|\\.|"")*+")
        | (?P<name>`(?:[^`]|``)*+`)
        | (?P<comment>(?:\#|--(?=[\x00-\x20\x7f]|\Z))[^\n]*|/\*)
        | (?P<quote>['"`])
        | .""",
        re.VERBOSE | re.DOTALL,
    ),
    nests_comments=False,
    opening="'",
    escapes={"\\": "\\\\", "'": "\\'", '"': '\\"'},
)
# For a database that is not known, so only what all of them read alike is let through.
STANDARD = Dialect(
    re.compile(
        rf"""{MACRO}
        | (?P<fixed>[nN]?[qQ]'(?:\[.*?\]|\(.*?\)|\{{.*?\}}|<.*?>|(?P<mark>\S).*?(?P=mark))'
            |(?P<tag>{_TAG}(?!\{{)).*?(?P=tag)|\[[^\]'"]*\])
        | (?P<string>[nN]?'(?:[^'\\]|\\[^']|'')*+')
        | {_WORD}
        | (?P<name>"(?:[^"\\]|\\[^"]|"")*+"|`(?:[^`]|``)*+`)
        | (?P<comment>--[^\r\n]*|/\*)
        | (?P<doubtful>'[^']*\\')
        | (?P<quote>['"`])
        | .""",
        re.VERBOSE | re.DOTALL | re.ASCII,
    ),
    nests_comments=False,
    opening="'",
    escapes={"'": "''"},
    refused="\\\r\n",
)


def fill(sql: str, lookup: Lookup, dialect: Dialect) -> str:
    """Resolve the macros and drop the comments. The result is one piece of SQL that can stand in brackets."""
    pieces, at, depth = [], 0, 0
    while token := dialect.token.match(sql, at):
        at = end_of_comment(sql, token.end(), dialect.nests_comments) if token[0] == "/*" else token.end()
        depth += (token[0] == "(") - (token[0] == ")")
        if depth < 0:
            raise Invalid("A bracket is closed that was not opened.")
        pieces.append(GAP if token["comment"] else filled(token, lookup, dialect))
    while pieces and pieces[-1].strip() in ("", ";", GAP.strip()):
        pieces.pop()
    if ";" in pieces:
        raise Invalid("There can be only one statement here.", hint="Remove the `;` and what follows it.")
    if depth:
        raise Invalid("A bracket is not closed.")
    return "".join(pieces)


def filled(token: re.Match[str], lookup: Lookup, dialect: Dialect) -> str:
    text, kind = token[0], token.lastgroup
    if kind == "quote":
        raise Invalid(f"A quote ({text}) is not closed.")
    if kind == "doubtful":
        raise Invalid("Databases differ on a backslash before a quote.", hint="Write `''` for a quote in a string.")
    if "${" not in text:
        return text
    if kind == "fixed":
        raise Invalid("This kind of string cannot hold a macro.", hint="Put it in plain single quotes.")
    if kind == "name":
        return re.sub(MACRO, lambda found: in_name(expand(found, lookup)), text)
    if kind == "plain":
        text = " E" + text.replace("\\", "\\\\")
    if kind in ("plain", "string"):
        return _IN_QUOTES.sub(lambda found: in_string(found, lookup, dialect), text)
    value = expand(token, lookup)
    if is_number(value):
        return f"{GAP}({value}) " if value.startswith("-") else f"{GAP}{value} "
    return f"{GAP}{dialect.opening}{dialect.escaped(value)}' "


def in_string(found: re.Match[str], lookup: Lookup, dialect: Dialect) -> str:
    if found["dangling"]:
        raise Invalid("A backslash stands right before a macro.", hint="Write `\\\\` for a backslash.")
    return dialect.escaped(expand(found, lookup)) if found[0].startswith("$") else found[0]


def in_name(value: str) -> str:
    if not re.fullmatch(r"[\w -]+", value):
        raise Invalid(f"`{value}` cannot be part of a name.", hint="Use letters, digits, spaces, `_` and `-`.")
    return value
