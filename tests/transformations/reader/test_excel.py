import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import openpyxl


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return content.getvalue()


def test_cells_keep_their_values(read):
    row = {"n": 5, "x": 1.234, "zip": "01220", "day": date(2027, 1, 2), "at": datetime(2027, 1, 2, 3, 4), "ok": True}  # noqa: DTZ001
    row |= {"clock": time(9, 30), "took": timedelta(hours=26, seconds=5)}
    result = read(workbook(data=[list(row), list(row.values())]), suffix=".xlsx")
    changed = {"at": row["at"].replace(tzinfo=UTC), "clock": "09:30:00", "took": "26:00:05"}
    assert result.table.to_pylist() == [row | changed]


def test_a_number_cell_is_not_subject_to_the_decimal_mark(read):
    content = workbook(data=[["a", "b"], [1.234, 1.5], ["5,2", "word"]])
    assert read(content, suffix=".xlsx").columns == {"a": [1.234, 5.2], "b": ["1.5", "word"]}


def test_an_error_cell_is_not_a_silent_null(read):
    assert read(workbook(data=[["a"], [1], ["#DIV/0!"]]), suffix=".xlsx").columns == {"a": ["1", "#DIV/0!"]}


def test_a_table_is_found_below_titles_and_beside_empty_columns(read):
    rows = [[], [None, "Sales"], [], [None, "item", "units\nsold"], [None, "a", 1], [], [None, "b", "x"]]
    result = read(workbook(data=rows), suffix=".xlsx", types={"units sold": "int"}, keep_rejected=True)
    assert result.columns == {"item": ["a"], "units sold": [1]}
    assert result.rejected[0]["line"] == 7


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named(read):
    content = workbook(empty=[], about=[["Sales"], ["2027"]], one=[["a", "b"], [1, 2]], two=[["c"], [3]])
    assert read(content, suffix=".xlsx").columns == {"a": [1], "b": [2]}
    assert read(content, suffix=".xlsx", sheet="two").columns == {"c": [3]}
    assert read.fault(content, suffix=".xlsx", sheet="three").field == "sheet"


def test_a_damaged_workbook_is_refused(read):
    assert "as a workbook" in read.fault(workbook(data=[["a"]])[:500], suffix=".xlsx").message


def test_an_ods_workbook_is_read(read):
    cells = ['office:value-type="string"><text:p>n</text:p>', 'office:value-type="float" office:value="1.234">']
    rows = "".join(f"<table:table-row><table:table-cell {cell}</table:table-cell></table:table-row>" for cell in cells)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="data">{rows}</table:table>')
    assert read(content.getvalue(), suffix=".ods").columns == {"n": [1.234]}


def test_a_look_at_a_workbook_does_not_read_its_later_rows(read, monkeypatch):
    monkeypatch.setattr("transformations.reader.xlsx.BLOCK_BYTES", 1000)
    rows = [["id", "name"], *([number, f"name {number}"] for number in range(400))]
    whole = zipfile.ZipFile(io.BytesIO(workbook(about=[["Notes"]], data=rows)))
    with zipfile.ZipFile(spoiled := io.BytesIO(), "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, whole.read(name).replace(b"<v>399</v>", b"<v>399</x>"))
    found = read.inspect(spoiled.getvalue(), suffix=".xlsx")
    assert (found.detected.sheet, found.preview.to_pylist()[19]) == ("data", {"id": 19, "name": "name 19"})
    assert "cannot be read as a workbook" in read.fault(spoiled.getvalue(), suffix=".xlsx").message
