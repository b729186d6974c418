"""The regular expressions and date formats that mean the same to Sail as to Java."""

import re
from dataclasses import dataclass

from transformations.date_patterns import pieces_of

# In Java these are ASCII alone.
CLASSES = {"d": "0-9", "w": "0-9A-Za-z_", "s": r" \t\n\x0B\f\r"}
LINE_ENDS = r"\n\r\x85\u2028\u2029"
_ESCAPED = r"\\[!-/:-@\[-`{-~ ]"
_MEMBER = rf"\\[dwstnr]|[0-9]-[0-9]|[a-z]-[a-z]|[A-Z]-[A-Z]|{_ESCAPED}|[^\[\]\\&-]"
_ATOM = rf"\\[dwsDWStnr]|{_ESCAPED}|\[\^?+(?:{_MEMBER})++-?\]|[^\\\[\](){{}}|^$*+?]|\)"
_TIMES = r"(?:[*+?]|\{[0-9]{1,2}(?:,[0-9]{0,2})?\})\??"
_PIECE = re.compile(rf"(?P<atom>{_ATOM})(?P<times>{_TIMES})?|(?P<sign>\((?:\?:)?|[|^$]|\\[Az])")


@dataclass(frozen=True)
class Regex:
    for_sail: str
    groups: int
    # Java's `$` also stands before a last line break.
    has_end: bool
    # The two fill a repeated group differently, and go on differently after an empty match.
    repeats_a_group: bool
    may_be_empty: bool


def regex(java: str) -> Regex | None:
    pieces = list(_PIECE.finditer(java))
    if sum(len(piece[0]) for piece in pieces) != len(java):
        return None
    for_sail = "".join(piece["sign"] or _atom(piece["atom"]) + (piece["times"] or "") for piece in pieces)
    try:
        compiled = re.compile(for_sail.replace(r"\z", r"\Z"))
    except re.error:
        return None
    return Regex(
        for_sail,
        compiled.groups,
        has_end=any(piece["sign"] == "$" for piece in pieces),
        repeats_a_group=any(piece["atom"] == ")" and piece["times"] not in (None, "?") for piece in pieces),
        may_be_empty=bool(compiled.match("")),
    )


def _atom(java: str) -> str:
    if java == ")":
        return java
    if java == ".":
        return f"[^{LINE_ENDS}]"
    if java[0] == "[":
        negated = java[1] == "^"
        members = re.findall(f"{_MEMBER}|-", java[1 + negated : -1])
        return f"[{'^' * negated}{''.join(map(_member, members))}]"
    if java[0] == "\\" and java[1].lower() in CLASSES:
        return f"[{'^' * java[1].isupper()}{CLASSES[java[1].lower()]}]"
    return _member(java)


def _member(java: str) -> str:
    if len(java) == 3 or java[-1].isalnum() or not java.isascii():
        return CLASSES.get(java[1], java) if java[0] == "\\" else java
    return f"\\x{ord(java[-1]):02x}"


def replacement(java: str, groups: int) -> str | None:
    """Sail would take `$1_` for a group's name, and has no escapes but `$$`."""
    if not re.fullmatch(rf"(?:\\.|\$[0-{min(groups, 9)}](?![0-9])|[^\\$])*", java):
        return None
    return re.sub(r"\\(.)|\$([0-9])", lambda part: f"${{{part[2]}}}" if part[2] else part[1].replace("$", "$$"), java)


MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
# For each part of a format: what it sets, how it is plainly written, and all that Java might read.
READ = {
    "yyyy": ("year", "[1-9][0-9]{3}", "[+-]?[0-9]{4,}"),
    "yy": ("year", "[0-9]{2}", "[+-]?[0-9]{2}"),
    "MMM": ("month", f"(?:{'|'.join(month[:3] for month in MONTHS)})", r"\pL{3}"),
    "MMMM": ("month", f"(?:{'|'.join(MONTHS)})", r"\pL{3,9}"),
    **{
        letter * count: (part, "[0-9]{2}" if count == 2 else "[0-9]{1,2}", "[0-9]{2}" if count == 2 else "[+-]?[0-9]+")
        for letter, part in {"M": "month", "d": "day", "H": "hour", "m": "minute", "s": "second"}.items()
        for count in (1, 2)
    },
}
WRITTEN = {*READ, "E", "EEE", "EEEE", "h", "hh", "a", "SSS"}
PARTS = ["year", "month", "day", "hour", "minute", "second"]
BETWEEN = {*"-/.:, _", "'T'"}


def format_pieces(format: str) -> list[str]:
    return [piece.written for piece in pieces_of(format)]


def can_write(format: str) -> bool:
    return bool(format) and set(format_pieces(format)) <= WRITTEN | BETWEEN


def spellings(format: str) -> tuple[str, str] | None:
    """For a format to read by: the texts that both engines read alike, and all that Apache Spark may read."""
    pieces = format_pieces(format)
    parts = [READ[piece][0] for piece in pieces if piece in READ]
    if not set(pieces) <= READ.keys() | BETWEEN or len(parts) < 2 or sorted(parts) != sorted(PARTS[: len(parts)]):
        return None
    # Where digits run together, only their number tells the parts apart.
    for pair in zip(pieces, pieces[1:], strict=False):  # noqa: RUF007
        if set(pair) <= READ.keys() and min(map(len, pair)) == 1:
            return None
    plain, possible = (
        "".join(READ[piece][index] if piece in READ else _member(piece.strip("'")) for piece in pieces)
        for index in (1, 2)
    )
    return plain, f"(?i:{possible})"
