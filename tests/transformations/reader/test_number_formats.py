import io
from decimal import Decimal

import pytest
import xlsxwriter

from tests.transformations.reader.test_excel import ods
from transformations.reader import workbook
from transformations.reader.files import inspect
from transformations.reader.options import ReadOptions


def formatted(format, *numbers):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["name", "x"])
        sheet.write_column("B3", ["a"] * len(numbers))
        sheet.write_column("C3", numbers, book.add_format({"num_format": format}))
    return content.getvalue()


@pytest.mark.parametrize(
    ("format", "shown"),
    [
        ("00000", ["01234", "123456"]),
        ("[$-409]00000;@", ["01234", "123456"]),
        ("000\\-00", ["012-34", "1234-56"]),
        ('"D-"00000', ["D-01234", "D-123456"]),
        ("0000", [1234, 123456]),
        ("#,##0", [1234, 123456]),
        ("00000.00", [1234, 123456]),
        ('00000" kg"', [1234, 123456]),
    ],
)
def test_a_code_is_read_as_it_is_shown(read, format, shown):
    assert read(formatted(format, 1234, 123456), suffix=".xlsx").columns["x"] == shown


def test_codes_are_noted_previewed_and_can_be_numbers(read, monkeypatch):
    content = formatted("00000", 1234, 80331)
    assert read(content, suffix=".xlsx", types={"x": "int"}).columns["x"] == [1234, 80331]
    monkeypatch.setattr(workbook, "LARGEST_PREVIEWED_WHOLE", 0)
    found = read.inspect(content, suffix=".xlsx")
    assert found.preview["x"].to_pylist() == ["01234", "80331"]
    assert "`1.xlsx`: `x` is read as its format shows it, such as `01234`." in found.notes


@pytest.mark.parametrize("format", ["0.0%", 10])
def test_the_percentages_of_a_workbook_go_with_those_of_text(read, format):
    result = read(formatted(format, 0.125), "name;x\nb;12,5%\n", suffix="")
    assert result.columns["x"] == [Decimal("0.125")] * 2


def test_percentages_go_with_the_plain_fractions_of_an_export(read):
    assert read(formatted("0.0%", 0.125), "name,x\nb,0.125\n", suffix="").columns["x"] == [Decimal("0.125")] * 2


@pytest.mark.parametrize(
    ("first", "cause"),
    [
        (formatted("0.0", 12.5), "stays text: it has `%` in some files and plain numbers in others"),
        ("name,x\na,unknown\n", "is text because its type differs between files"),
    ],
    ids=["plain", "text"],
)
def test_a_note_gives_the_cause_in_the_files_before_the_saved_job(read, first, cause):
    files = read.files([first, "name;x\nb;12,5%\n"], "")
    assert inspect(files, ReadOptions(), is_held_as_text=lambda _: True).notes[-1] == f"Column `x` {cause}."


def test_an_ods_file_has_codes_and_percentages_too(read):
    def cell(type, value, text, more=""):
        attributes = f'office:value-type="{type}" office:value="{value}" {more}'
        return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"

    names = "".join(
        f'<table:table-cell office:value-type="string"><text:p>{name}</text:p></table:table-cell>' for name in "abx"
    )
    values = cell("float", 1234, "01234", 'table:number-columns-repeated="2"') + cell("percentage", 0.125, "12,5%")
    result = read(ods([names, values]), "a;b;x\n1;2;12,5%\n", suffix="")
    assert result.columns == {"a": ["01234", "1"], "b": ["01234", "2"], "x": [Decimal("0.125")] * 2}


def test_one_workbook_of_percentages_does_not_vouch_for_another(read):
    result = read(formatted("0%", 0.125), formatted("0.0", 12.5), "name;x\nb;12,5%\n", suffix="")
    assert result.columns["x"] == ["0.125", "12.5", "12,5%"]
