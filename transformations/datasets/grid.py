"""Rows as a page shows them."""

import json
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

LONGEST_CELL = 300
NUMBER = re.compile(r"(tiny|small|big)?int|float|double|decimal\(\d+,(?P<scale>\d+)\)")


def grid(columns: Iterable[dict[str, str]], rows: list[list[Any]], first: int = 1) -> dict[str, Any]:
    """What `grid.html` needs, for cells as the API gives them."""
    heads: list[dict[str, Any]] = [column | {"is_number": bool(NUMBER.fullmatch(column["type"]))} for column in columns]
    return {"columns": heads, "grid": list(enumerate((list(map(_cell, heads, row)) for row in rows), first))}


def _cell(column: dict[str, Any], value: Any) -> tuple[str, str]:
    """Its style and its text."""
    if value is None:
        return "null cell-number" if column["is_number"] else "null", "NULL"
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if number := NUMBER.fullmatch(column["type"]):
        return "number", f"{Decimal(text):.{number['scale']}f}" if number["scale"] else in_full(text)
    if column["type"].startswith("timestamp"):
        text = re.sub(r"(\.0+|(?<=\.\d{3})0+)?Z?$", "", text.replace("T", " "))
    return "text", text if len(text) <= LONGEST_CELL else f"{text[:LONGEST_CELL]}…"


def in_full(double: str) -> str:
    """Without an exponent, unless that takes more than 20 zeros."""
    number = Decimal(double)
    return f"{number:f}" if abs(number.adjusted()) <= 20 else double
