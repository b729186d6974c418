import csv
import io
import re
from datetime import UTC, date, datetime
from decimal import Decimal
from html import unescape

import openpyxl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from transformations.datasets import downloads
from transformations.datasets.file_formats import as_csv

URL = "/projects/sales/datasets/orders"


@pytest.fixture
def workbook(api, viewer, write):
    def download(columns):
        write(columns)
        reply = api(viewer).get(f"{URL}/download?format=xlsx")
        assert reply["Content-Disposition"] == 'attachment; filename="orders.xlsx"'
        return io.BytesIO(reply.getvalue())

    return download


def cells_of(content):
    return {name.value: cells for name, *cells in openpyxl.load_workbook(content).active.columns}


def test_a_workbook_has_numbers_and_times_that_show_in_full(workbook, dataset):
    columns = {
        "n": [10**12, None, -(10**15) + 1],
        "x": [1e10, 0.1 + 0.2, None],
        "money": [Decimal("3734.86"), Decimal("-0.10"), None],
        "ok": [True, False, None],
        "day": [date(2027, 1, 2), date(1900, 3, 1), date(9999, 12, 31)],
        "at": [datetime(2027, 1, 2, 3, 4, 5, 678000, UTC), datetime(1969, 12, 31, 18, tzinfo=UTC), None],
    }
    found = cells_of(workbook(columns))
    assert {name: [cell.value for cell in cells] for name, cells in found.items()} == columns | {
        "money": [3734.86, -0.1, None],
        "day": [datetime.combine(day, datetime.min.time()) for day in columns["day"]],
        "at": [at and at.replace(tzinfo=None) for at in columns["at"]],
    }
    assert [found[name][0].number_format[:4] for name in ("n", "x", "money")] == ["0", "0.0#", "0.00"]
    assert [path.suffix for path in dataset.folder.iterdir()] == [".parquet"]


def test_a_column_that_excel_would_round_is_text_from_its_first_row(workbook):
    columns = {
        "id": [1] * 9 + [4111111111111111],
        "rate": [Decimal(0)] * 9 + [Decimal("1.123456789012345678")],
        "born": [date(2027, 1, 2)] * 9 + [date(1899, 1, 2)],
        "at": pa.array([0] * 9 + [1], pa.timestamp("us", "UTC")),
    }
    assert [(cells[0].value, cells[-1].value) for cells in cells_of(workbook(columns)).values()] == [
        ("1", "4111111111111111"),
        ("0.000000000000000000", "1.123456789012345678"),
        ("2027-01-02", "1899-01-02"),
        ("1970-01-01T00:00:00.000000Z", "1970-01-01T00:00:00.000001Z"),
    ]


def test_text_stays_text_in_a_workbook(workbook):
    texts = ["=1+1", "{=A1}", "007", "https://example.org", " é 😀\n", "<r><t>a</t></r>", "a\x01_x0041_\r", "#N/A"]
    content = workbook({"=name": texts, "x": [float("nan"), float("inf")] * 4, "list": [[1]] * 8})
    rows = CalamineWorkbook.from_filelike(content).get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["=name", *texts]
    assert [row[1:] for row in rows[1:3]] == [["NaN", "[1]"], ["Infinity", "[1]"]]
    assert {cell.data_type for row in openpyxl.load_workbook(content).active for cell in row} == {"s"}


def test_what_a_sheet_cannot_hold_is_refused(api, logged_in, viewer, write, monkeypatch):
    def refusal():
        reply = api(viewer).get(f"{URL}/download?format=xlsx")
        assert reply.status_code == 413
        return reply.json()["errors"][0]["message"]

    write({"note": ["😀" * 16_384]})
    assert refusal().startswith("A value of `note` is longer than the 32,767 characters")
    monkeypatch.setattr(downloads, "MOST_EXCEL_ROWS", 2)
    write({"n": [1, 2]})
    assert "format=xlsx" in logged_in(viewer).get(URL).text
    write({"n": [3]}, "append")
    assert refusal() == "These are 3 rows, and an Excel download can have 2."
    page = logged_in(viewer).get(URL).text
    assert refusal() in page and "format=xlsx" not in page


def test_the_page_shows_and_downloads_numbers_in_full_and_accents_whole(api, logged_in, viewer, write):
    write({"é": ["ü", "a", "b"], "x": [1e10, -2.5e16, 1e300], "d": [Decimal("0E-8"), Decimal("1E-8"), None]})
    browser = logged_in(viewer)
    page = browser.get(URL).text
    assert ">-25000000000000000<" in page and ">0.00000001<" in page
    expected = '"é","x","d"\n"ü",10000000000,0.00000000\n"a",-25000000000000000,0.00000001\n"b",1e+300,\n'
    assert browser.get(unescape(re.search('href="([^"]+)">CSV', page)[1])).getvalue() == expected.encode("utf-8-sig")
    assert api(viewer).get(f"{URL}/download").getvalue() == expected.encode()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.text('a é,"\r\n').map("t{}".format), st.floats(allow_nan=False)), min_size=1))
def test_csv_reads_back_as_it_was(rows):
    batch = pa.record_batch(list(map(pa.array, zip(*rows, strict=True))), names=["t", "x"])
    _, *lines = csv.reader(io.StringIO(b"".join(as_csv(batch.schema, [batch], False)).decode(), newline=""))
    assert [(text, float(number)) for text, number in lines] == rows


def test_a_row_of_one_null_is_no_empty_line():
    batch = pa.record_batch({"n": [None, 1]})
    assert b"".join(as_csv(batch.schema, [batch], False)) == b'"n"\n""\n1\n'
