"""CSV that is safe to open: text that a spreadsheet would run as a formula gets a leading apostrophe."""

import csv
import io
import json
import re
from collections.abc import Iterable
from datetime import datetime

from django.core.serializers.json import DjangoJSONEncoder

FORMULA = r"^([\t\r\n]|\s*[-=+@])"
NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
CONTENT_TYPE = "text/csv; charset=utf-8"
# Without it, Excel reads UTF-8 in the machine's code page. Many programs take it for part of the first name.
BOM = "\ufeff"

_is_formula, _is_number = re.compile(FORMULA).match, re.compile(NUMBER).fullmatch


def csv_lines(rows: Iterable[Iterable[object]]) -> str:
    written = io.StringIO()
    csv.writer(written).writerows(map(_cell, row) for row in rows)
    return written.getvalue()


def _cell(value: object) -> object:
    match value:
        case str() if _is_formula(value) and not _is_number(value):
            return f"'{value}"
        case datetime():
            return value.isoformat()
        case dict() | list():
            return json.dumps(value, ensure_ascii=False, cls=DjangoJSONEncoder)
    return value
