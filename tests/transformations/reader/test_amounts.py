from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.transformations.reader.test_excel import workbook
from tests.transformations.reader.test_round_trips import seeded
from tests.transformations.reader.test_types import column


def exactly(*numbers):
    return [None if each is None else Decimal(each) for each in numbers]


@pytest.mark.parametrize(
    ("written", "numbers", "unit"),
    [
        (
            ["$2,400.10", "-$3.00", "$-4", "($5.25)", "$ -", "", "6"],
            ["2400.1", "-3", "-4", "-5.25", "0", None, "6"],
            "$",
        ),
        (["1.499,00\u00a0€", "-0,99 €", "12,- €"], ["1499", "-0.99", "12"], "€"),
        (["CHF 1'020.50", "CHF 7.05-"], ["1020.5", "-7.05"], "CHF"),
        (["R$ 1.000,50", "R$ 2,00"], ["1000.5", "2"], "R$"),
        (["₹12,34,567", "₹5"], ["1234567", "5"], "₹"),
        (["￥１，２００", "▲￥３０"], ["1200", "-30"], "¥"),
        (["3.5%", "100 %", "0", "-0.25%"], ["0.035", "1", "0", "-0.0025"], "%"),
        (["(80.40)", "19.60", "7.00-"], ["-80.4", "19.6", "-7"], None),
        (["１２３", "45"], ["123", "45"], None),
    ],
)
def test_amounts_are_numbers_and_the_preview_names_their_unit(read, written, numbers, unit):
    assert read(column(*written)).columns["x"] == exactly(*numbers)
    inspection = read.inspect(column(*written))
    assert inspection.preview["x"].to_pylist() == exactly(*numbers)
    assert [f"The `{unit}` is taken off" in note for note in inspection.notes] == [True] * bool(unit)


@pytest.mark.parametrize(
    "written",
    [
        ["£5.00", "$5.00"],
        ["5%", "$5"],
        ["5%", "7", "8"],
        ["(1)", "(2)"],
        ["PHP 7", "PHP 8"],
        ["EUR1", "EUR2"],
        ["$007"],
    ],
)
@pytest.mark.parametrize("rows_before", [0, 30_000], ids=["sampled", "late"])
def test_unlike_units_and_labels_stay_text(read, written, rows_before):
    written = written[:1] * rows_before + written
    assert read(column(*written)).columns["x"] == written


def test_files_in_different_currencies_are_not_added_up(read):
    files = column("$1.50"), column("2,50 €")
    result = read(*files)
    assert result.columns["x"] == ["$1.50", "2,50 €"]
    assert "both `$` and `€`" in result.notes
    assert "`2,50 €` in column `x` does not fit" in read.fault(*files, types={"x": "double"}).message


def test_under_a_given_type_another_currency_is_rejected(read):
    result = read(column("$1.50", "£2.00"), types={"x": "decimal(9,2)"}, keep_rejected=True)
    assert result.columns["x"] == exactly("1.5")
    assert "as an amount in `$`" in result.rejected[0]["reason"]


def test_money_adds_up_exactly(read):
    written = ["1.234,56", "0,10", "0,20", "2.500,00"]
    for result in read(column(*written)), read(workbook(data=[["x"], [1234.56], [0.1], [0.2], [2500]]), suffix=".xlsx"):
        assert (result.types[-1], str(sum(result.columns["x"]))) == ("decimal128(18, 2)", "3734.86")


@pytest.mark.parametrize("late", ["0.123456", "98765432109876543210.55", "0.1234567890123456789012", "$3.25", "(3.25)"])
def test_a_late_value_loses_no_digit(read, late):
    found = read(column(*["1.25"] * 30_000, late)).columns["x"]
    assert {found[0], Decimal(str(found[-1]))} == {1.25, Decimal(late.strip("$)").replace("(", "-"))}


def test_more_digits_than_any_type_holds_stay_text(read):
    assert read(column("1.5", long := "1." + "123456789" * 5)).columns["x"] == ["1.5", long]


@seeded
@given(
    st.lists(st.integers(-(10**22), 10**22), min_size=1, max_size=6),
    st.sampled_from([",.", ".,", " ,", "'."]),
    st.sampled_from(["{}", "${}", "{} €", "EUR {}", "{}\u00a0kr", "£ {}"]),
    st.sampled_from(["-{}", "({})", "{}-", "−{}"]),
)
def test_amounts_are_read_back_to_the_cent_however_they_are_written(read, cents, marks, dressed, negative):
    numbers = [Decimal(each).scaleb(-2) for each in cents]
    bare = (dressed.format(f"{abs(each):,}".translate(str.maketrans(",.", marks))) for each in numbers)
    written = [negative.format(text) if each < 0 else text for each, text in zip(numbers, bare, strict=True)]
    assert read(column(*written)).columns["x"] == numbers


@seeded
@given(st.lists(st.text("0123456789.,-()$€% ", min_size=1, max_size=8).filter(str.strip), min_size=1, max_size=4))
def test_whatever_becomes_a_number_keeps_its_digits(read, written):
    def digits(value):
        return "".join(filter(str.isdigit, value if isinstance(value, str) else f"{Decimal(str(value)):f}")).strip("0")

    found = read(column(*written), keep_notes=True, header=True).columns["x"]
    assert list(map(digits, found)) == list(map(digits, written))
