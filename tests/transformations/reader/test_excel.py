import io
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

from transformations.reader.sheet import Area, area_of


def workbook(merged=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(content := io.BytesIO())
    return content.getvalue()


def rewritten(content, old, new):
    whole = zipfile.ZipFile(io.BytesIO(content))
    with zipfile.ZipFile(changed := io.BytesIO(), "w") as copy:
        for name in whole.namelist():
            copy.writestr(name, whole.read(name).replace(old, new) if "sheets/" in name else whole.read(name))
    return changed.getvalue()


def ods(rows):
    spaces = (
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("table", "office", "text")
    )
    table = "".join(f"<table:table-row>{cells}</table:table-row>" for cells in rows)
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f'<table:table {" ".join(spaces)} table:name="data">{table}</table:table>')
    return content.getvalue()


def test_cells_keep_their_values(read):
    row = {
        "n": 5,
        "x": Decimal("1.234"),
        "zip": "01220",
        "day": date(2027, 1, 2),
        "at": datetime(2027, 1, 2, 3, 4),  # noqa: DTZ001
        "ok": True,
    }
    row |= {"clock": time(9, 30), "took": timedelta(hours=26, seconds=5)}
    result = read(workbook(data=[list(row), list(row.values())]), suffix=".xlsx")
    changed = {"at": row["at"].replace(tzinfo=UTC), "clock": "09:30:00", "took": "26:00:05"}
    assert result.table.to_pylist() == [row | changed]


def test_a_number_cell_is_not_subject_to_the_decimal_mark(read):
    content = workbook(data=[["a", "b"], [1.234, 1.5], ["5,2", "word"]])
    assert read(content, suffix=".xlsx").columns == {"a": [Decimal("1.234"), Decimal("5.2")], "b": ["1.5", "word"]}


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
    assert read(ods(f"<table:table-cell {cell}</table:table-cell>" for cell in cells), suffix=".ods").columns == {
        "n": [Decimal("1.234")]
    }


def test_a_look_at_a_workbook_does_not_read_its_later_rows(read, monkeypatch):
    monkeypatch.setattr("transformations.reader.workbook.LARGEST_PREVIEWED_WHOLE", 1000)
    rows = [["id", "name"], *([number, f"name {number}"] for number in range(900))]
    spoiled = rewritten(workbook(about=[["Notes"]], data=rows), b"<v>899</v>", b"<v>899</x>")
    found = read.inspect(spoiled, suffix=".xlsx")
    assert (found.detected.sheet, found.preview.to_pylist()[19]) == ("data", {"id": 19, "name": "name 19"})
    assert "cannot be read as a workbook" in read.fault(spoiled, suffix=".xlsx").message


@pytest.fixture(params=["whole", "first rows"])
def table(request, read, monkeypatch):
    """What a run reads of a sheet. The editor must show the same, however it loads the file."""
    if request.param == "first rows":
        monkeypatch.setattr("transformations.reader.workbook.LARGEST_PREVIEWED_WHOLE", 0)

    def columns(rows, *merged, **options):
        content = workbook(merged, data=rows)
        found = read(content, suffix=".xlsx", **options).columns
        assert read.inspect(content, suffix=".xlsx", **options).preview.to_pydict() == found
        return found

    return columns


_ = None
YEARS = {"shop": ["a"], "2025 n": [1], "2025 sum": [2], "2026 n": [3], "2026 sum": [4]}
NAMES, VALUES = ["shop", "n", "sum", "n", "sum"], ["a", 1, 2, 3, 4]


@pytest.mark.parametrize(
    ("rows", "merged"),
    [
        ([[_, 2025, _, 2026], NAMES, VALUES], ["B1:C1", "D1:E1"]),
        ([["shop", 2025, _, 2026], [_, *NAMES[1:]], VALUES], ["A1:A2", "B1:C1", "D1:E1"]),
        ([["Sales"], [_, 2025, _, 2026], NAMES, VALUES], ["A1:E1", "B2:C2", "D2:E2"]),
        ([[_, 2025, _, 2026], NAMES, VALUES], []),
        ([[_, 2025, 2025, 2026, 2026], NAMES, VALUES], []),
        ([[_, 2025, _, 2026], [_, *NAMES[1:]], ["shop"], VALUES], ["B1:C1", "D1:E1"]),
        ([[], [_, _, 2025, _, _, 2026], [_, *NAMES[:3], _, *NAMES[3:]], [_, "a", 1, 2, _, 3, 4]], ["C2:D2", "F2:G2"]),
    ],
    ids=["merged", "merged down", "title", "not merged", "repeated", "pandas", "spacer"],
)
def test_names_on_two_rows_are_joined(table, rows, merged):
    assert table(rows, *merged) == YEARS


def test_names_may_have_three_rows_and_dates(table):
    rows = [["shop", "Plan"], [_, "H1", _, "H2"], [_, *NAMES[1:]], VALUES]
    found = table(rows, "A1:A3", "B1:E1", "B2:C2", "D2:E2")
    assert list(found) == ["shop", "Plan H1 n", "Plan H1 sum", "Plan H2 n", "Plan H2 sum"]
    rows = [["shop", "Sales"], [_, date(2027, 1, 1), date(2027, 2, 1)], ["a", 1, 2]]
    assert table(rows, "A1:A2", "B1:C1") == {"shop": ["a"], "Sales 2027-01-01": [1], "Sales 2027-02-01": [2]}


def test_a_merged_title_or_name_takes_no_row_of_values(table):
    assert table([["Sales"], ["shop", "n"], ["a", 1]], "A1:B1") == {"shop": ["a"], "n": [1]}
    rows = [["city", "name"], ["Bonn", "Ann", "Lee"], ["Oslo", "Bo", "Ek"]]
    assert table(rows, "B1:C1") == {"city": ["Bonn", "Oslo"], "name": ["Ann", "Bo"], "column_3": ["Lee", "Ek"]}
    assert list(table([[_, 2025, _, 2026], NAMES, VALUES], "B1:C1", "D1:E1", skip_rows=1))[1] == "n"


def test_a_label_that_is_merged_down_fills_its_rows_but_an_amount_counts_once(table):
    rows = [["order", "who", "item", "paid"], [7, "Ann", "tea", 25], [_, _, "pie"], [8, _, "jam", 3]]
    assert table(rows, "A2:A3", "B2:B3", "D2:D3") == {
        "order": [7, 7, 8],
        "who": ["Ann", "Ann", None],
        "item": ["tea", "pie", "jam"],
        "paid": [25, None, 3],
    }
    assert table([["a", "b"], ["x", 1], [], ["y", 2]], "A2:A3", "B2:B3") == {"a": ["x", "y"], "b": [1, 2]}


def test_cells_of_an_ods_workbook_are_merged_too(read):
    def cell(text, spans=""):
        return f'<table:table-cell {spans} office:value-type="string"><text:p>{text}</text:p></table:table-cell>'

    tall = cell("north", 'table:number-rows-spanned="2"')
    rows = [cell("region") + cell("shop"), tall + cell("a"), "<table:covered-table-cell/>" + cell("b")]
    assert read(ods(rows), suffix=".ods").columns == {"region": ["north", "north"], "shop": ["a", "b"]}
    rows[2] = cell("south") + '<table:table-cell table:formula="of:=1+1"/>'
    assert "`shop` has formulas with no saved result" in read.fault(ods(rows), suffix=".ods").message


def calculated(*results):
    """As a library writes formulas: with the results that it is given, or else with 0."""
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row)
            sheet.write_formula(row, 1, f"=A{row + 1}-1", None, result)
    return content.getvalue()


def test_formulas_with_no_saved_result_are_refused(read, table):
    rows = [["a", "b", "twice"], [1, 2, 4], [3, 4, "=B3*2"]]
    assert read.fault(workbook(data=rows), suffix=".xlsx").message == (
        "Column `twice` has formulas with no saved result, such as `C3` on sheet `data` of `1.xlsx`."
    )
    assert table(rows, range="A1:B") == {"a": [1, 3], "b": [2, 4]}
    assert "`a` has formulas" in read.fault(workbook(data=[["a", "b"], ["=1", "=2"]]), suffix=".xlsx").message
    assert "`b` has formulas" in read.fault(calculated(0, 0), suffix=".xlsx").message
    assert read(calculated(0, 1), suffix=".xlsx").columns["b"] == [0, 1]


def test_a_formula_may_give_empty_text_and_totals_need_no_result(read, table):
    content = rewritten(calculated(5, "x"), b"<v>x</v>", b"<v></v>")
    assert read(content, suffix=".xlsx").columns["b"] == [5, None]
    assert table([["a", "b"], ["x", 1], ["y", 2], ["Total", "=SUM(B2:B3)"]]) == {"a": ["x", "y"], "b": [1, 2]}


PRICES = [["item", "price"], ["tea", 3], ["pie", 4]]


@pytest.mark.long
@pytest.mark.parametrize(
    ("rows", "first", "second"),
    [
        ([*PRICES, [], ["shop", "staff"], ["a", 5]], "A1:B3", "A5:B6"),
        ([*PRICES, [], ["Last year"], *PRICES], "A1:B3", "A6:B8"),
        ([*PRICES, [], [], ["w", "x", "y", "z"], *[[1, 2, 3, 4]] * 9], "A1:B3", "A6:D15"),
        ([*PRICES, [], ["who", "role"], ["Ann", "cook"], ["Bo", "host"]], "A1:B3", "A5:B7"),
        ([*PRICES, [], ["item", 2025, 2026], ["tea", 1, 7]], "A1:B3", "A5:C6"),
        ([[*row, _, *row] for row in PRICES], "A1:B3", "D1:E3"),
        ([[*PRICES[0], _, "shop", "staff"], [*PRICES[1], _, "a", 5], PRICES[2]], "A1:B3", "D1:E2"),
    ],
    ids=["below", "same names", "wider", "words", "years", "beside", "shorter"],
)
def test_of_two_tables_one_must_be_chosen(read, table, rows, first, second):
    fault = read.fault(workbook(data=rows), suffix=".xlsx")
    assert (fault.field, fault.message) == (
        "range",
        f"The sheet `data` of `1.xlsx` has two tables: `{first}`, `{second}`.",
    )
    assert table(rows, range=first) == table(rows, range="a1") == {"item": ["tea", "pie"], "price": [3, 4]}
    other, area = table(rows, range=second), area_of(second)
    assert other == table(rows, range=second.partition(":")[0])
    assert list(other) == [str(name) for name in rows[area.top][area.left : area.right + 1]]


@pytest.mark.parametrize(
    "rows",
    [
        [*PRICES[:2], [], PRICES[2], ["jam", 5]],
        [*PRICES[:2], [], ["pie"], ["jam", 5]],
        [*PRICES[:2], [], ["pie", "n/a"], ["jam", 5]],
        [["Shop", "Bonn"], ["Day", date(2027, 1, 1)], [], *([*row, "x", "y"] for row in [*PRICES, ["jam", 5]])],
        [[*row, _, "x", name] for row, name in zip([*PRICES, ["jam", 5]], "abcd", strict=True)],
    ],
    ids=["gap", "sparse", "missing", "facts above", "spacer"],
)
def test_a_gap_alone_makes_no_second_table(table, rows):
    assert table(rows)["item"] == ["tea", "pie", "jam"]


def test_a_range_that_misses_says_so(read):
    content = workbook(data=PRICES)
    assert "row 3 goes on below `A1:B2`" in read(content, suffix=".xlsx", range="A1:B2").notes
    for cells in ["F1", "A9", "F1:G9", "A9:B"]:
        assert read.fault(content, suffix=".xlsx", range=cells).message.startswith(f"There is nothing at `{cells}`")


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 16_383), min_size=4, max_size=4).map(sorted))
def test_a_range_is_read_as_it_is_written(numbers):
    area = Area(numbers[0], numbers[1], numbers[2], numbers[3])
    assert area_of(str(area)) == area
    assert str(area).endswith(f"{openpyxl.utils.get_column_letter(area.right + 1)}{area.bottom + 1}")


def test_money_is_exact_though_a_formula_left_noise(read):
    content = rewritten(workbook(data=[["a"], [1234.56], [0.1], [7.5], [2500]]), b"7.5", b"0.30000000000000004")
    amounts = read(content, suffix=".xlsx").columns["a"]
    assert [Decimal(str(each)) for each in amounts] == [Decimal("1234.56"), Decimal("0.1"), Decimal("0.3"), 2500]
