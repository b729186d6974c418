"""Java's patterns for dates, such as `yyyy-MM-dd'T'HH:mm`. Files, SPL, macros and Spark each know their own letters."""

import re
from typing import NamedTuple

_PIECE = re.compile(r"([A-Za-z])\1*|''|'((?:[^']|'')+)'|.", re.DOTALL)


class Piece(NamedTuple):
    written: str
    text: str | None
    """What it stands for, unless it is a run of letters such as `yyyy`."""


def pieces_of(pattern: str) -> list[Piece]:
    """As in Java, two quotes with nothing between them are one quote."""
    return [
        Piece(found[0], None if found[1] else (found[2] or found[0]).replace("''", "'"))
        for found in _PIECE.finditer(pattern)
    ]
