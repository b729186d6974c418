"""Files in shapes that people report against other tools, if they lie beside the project."""

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest

from jobsite.core.faults import Invalid
from tests.transformations.reader.conftest import Result
from transformations.reader.files import SourceFile, convert
from transformations.reader.options import ReadOptions

FOLDER = Path(__file__).parents[4] / "shared" / "files"
CASES = json.loads((FOLDER / "cases.json").read_text()) if FOLDER.is_dir() else {}
CAUSES = {
    "pounds-cp1252.csv": "in doubt.*£",
    "formulas-not-calculated.xlsx": "`c`.*no saved result",
    "two-tables.xlsx": "two tables",
    "web-export.xls": "web page",
    "orders.xml": "is XML",
}


def is_same(found, expected):
    return found == Decimal(str(expected)) if isinstance(found, Decimal) else expected in (found, str(found))


@pytest.mark.parametrize("name", CASES)
def test_it_gives_its_rows_or_names_the_cause(name, tmp_path):
    paths = sorted((FOLDER / name).rglob("*.*")) or [FOLDER / name]
    try:
        result = Result(
            convert([SourceFile(each, str(each.relative_to(FOLDER))) for each in paths], ReadOptions(), tmp_path)
        )
    except Invalid as refusal:
        assert re.search(CAUSES[name], str(refusal))
    else:
        for row, expected in zip(result.table.to_pylist(), CASES[name]["rows"], strict=True):
            assert list(row) == list(expected)
            assert all(map(is_same, row.values(), expected.values())), row
