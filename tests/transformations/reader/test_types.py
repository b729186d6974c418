from datetime import UTC, date, datetime
from decimal import Decimal

import pytest


def column(*values, delimiter=";"):
    return f"id{delimiter}x\n" + "".join(f'1{delimiter}"{value}"\n' for value in values)


def at(*parts):
    return datetime(2027, *parts, tzinfo=UTC)


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["0", "-5", " 7 ", "+3", "−2"], [0, -5, 7, 3, -2]),
        (["9223372036854775807"], [2**63 - 1]),
        (["1,234,567", "1,000"], [1234567, 1000]),
        (["1 234", "1'000"], [1234, 1000]),
        (["1", "2.5", "1e-3", ".5", "-inf"], [1.0, 2.5, 0.001, 0.5, float("-inf")]),
        (["1.234", "0.123"], [Decimal("1.234"), Decimal("0.123")]),
        (["48.208176", "16.373819"], [48.208176, 16.373819]),
        (["1.5", "12345678901234567"], [Decimal("1.5"), 12345678901234567]),
        (["1,234.5", "12,34,567.5"], [Decimal("1234.5"), 1234567.5]),
        (["TRUE", "false", "NULL"], [True, False, None]),
        (["2027-01-02", "2027/1/2", "2.1.2027", "2 Jan 2027", "January 2, 2027"], [date(2027, 1, 2)] * 5),
        (["01/02/2027", "13/02/2027"], [date(2027, 2, 1), date(2027, 2, 13)]),
        (["01/02/2027", "02/13/2027"], [date(2027, 1, 2), date(2027, 2, 13)]),
        (["2027-01-02", "2027-01-02 03:04"], [at(1, 2), at(1, 2, 3, 4)]),
        (
            ["2027-01-02T03:04:05.1234560+01:00", "2027-01-02 03:04:05 UTC"],
            [at(1, 2, 2, 4, 5, 123456), at(1, 2, 3, 4, 5)],
        ),
        (["1/13/2027 12:05 AM", "1/2/2027 1:05 pm"], [at(1, 13, 0, 5), at(1, 2, 13, 5)]),
    ],
)
def test_values_get_the_type_that_holds_them_all(read, written, values):
    found = read(column(*written)).columns["x"]
    assert (found, type(found[0])) == (values, type(values[0]))


@pytest.mark.parametrize(
    "written",
    [
        ["1", "007"],
        ["1", "-01"],
        ["1", "0x1F"],
        ["1.5", "01.5"],
        ["1", "9223372036854775808"],
        ["1.5", "1e999"],
        ["+4930123456"],
        ["192.168.100.200"],
        ["1.5", "2,5"],
        ["2027-01-02", "2027-02-30"],
        ["2027-01-02", "0000-01-01"],
        ["13/01/2027", "01/13/2027"],
        ["2027-01-02 03:04:05.123456789"],
        ["NA"],
    ],
)
@pytest.mark.parametrize("rows_before", [0, 2000], ids=["sampled", "late"])
def test_values_that_a_type_would_change_stay_text(read, written, rows_before):
    written = written[:1] * rows_before + written
    assert read(column(*written)).columns["x"] == written


def test_a_leading_zero_is_kept(read):
    assert read("zip,qty\n01220,5\n94107,7\n").columns == {"zip": ["01220", "94107"], "qty": [5, 7]}


def test_decimal_commas_and_thousands_are_numbers(read):
    assert sum(read("item;price\na;5,2\nb;1.234,50\n").columns["price"]) == Decimal("1239.70")


def test_day_or_month_first_is_not_guessed(read):
    text = column("01/02/2027", "03/04/2027")
    inspection = read.inspect(text)
    assert inspection.preview["x"].to_pylist() == ["01/02/2027", "03/04/2027"]
    assert inspection.notes == [
        "Column `x` stays text: `01/02/2027` could have the day or the month first. Set `date_format`."
    ]
    assert read.fault(text, types={"x": "date"}).field == "date_format"
    assert read(text, date_format="MM/dd/yyyy").columns["x"] == [date(2027, 1, 2), date(2027, 3, 4)]


def test_a_late_word_makes_the_whole_column_text(read):
    result = read(column(*range(200_000), "n/a?"))
    assert result.columns["x"] == [*map(str, range(200_000)), "n/a?"]
    assert "`n/a?`" in result.notes


def test_a_late_word_under_a_given_type_names_file_line_and_column(read):
    fault = read.fault(column(*range(200_000), "n/a?"), types={"x": "bigint"})
    assert fault.field == "types"
    assert fault.message == "`1.csv`, line 200002: `n/a?` in column `x` does not fit the type `bigint`."


def test_na_is_null_among_numbers_and_text_among_words(read):
    result = read("delay,country\n11,US\nNA,NA\n,DE\n")
    assert result.columns == {"delay": [11, None, None], "country": ["US", "NA", "DE"]}


def test_null_values_apply_to_every_column(read):
    assert read("a,b\n1,x\n-,-\n2,NA\n", null_values=["-"]).columns == {"a": [1, None, 2], "b": ["x", None, "NA"]}


@pytest.mark.parametrize(
    ("value", "mark", "number"), [("1.234", ",", 1234), ("1,234", ",", Decimal("1.234")), ("1,234", ".", 1234)]
)
def test_a_mark_before_three_digits_is_not_guessed(read, value, mark, number):
    result = read(column(value))
    assert result.columns["x"] == [value]
    assert "Set `decimal`" in result.notes
    assert read(column(value), decimal=mark).columns["x"] == [number]


def test_a_point_between_commas_starts_a_fraction(read):
    assert read("a,b\nx,1.234\n").columns["b"] == [Decimal("1.234")]


def test_other_columns_settle_what_one_leaves_open(read):
    result = read("a;b;c;d\n1.234;5,2;01/02/2027;13/02/2027\n")
    assert (result.columns["a"], result.columns["c"]) == ([1234], [date(2027, 2, 1)])


@pytest.mark.parametrize(
    ("early", "late", "value"),
    [("01/02/2027", "13/02/2027", date(2027, 2, 1)), ("1.234", "0,5", 1234.0), ("7", "0.5", 7.0), ("NA", "5", None)],
)
def test_a_late_value_settles_the_rows_before_it(read, early, late, value):
    result = read(column(*[early] * 40_000, late))
    assert result.columns["x"][0] == value
    assert result.types[1] != "string"


@pytest.mark.parametrize(
    ("type", "good", "value", "bad"),
    [
        ("int", "007", 7, "3000000000"),
        ("bigint", "5.0", 5, "1.500"),
        ("decimal(6,2)", "(1,234.50)", Decimal("-1234.50"), "1.234"),
        ("decimal(6,2)", "1.5", Decimal("1.50"), "12345.5"),
        ("boolean", "Yes", True, "2"),
        ("date", "2027-01-02 00:00:00", date(2027, 1, 2), "2027-01-02 10:00:00"),
    ],
)
def test_a_given_type_rejects_what_it_cannot_hold_exactly(read, type, good, value, bad):
    result = read(column(good, bad), types={"x": type}, keep_rejected=True)
    assert result.columns["x"] == [value]
    assert [(row["file"], row["line"], row["text"]) for row in result.rejected] == [("1.csv", 3, f'1;"{bad}"')]


def test_a_fraction_is_never_read_as_thousands_to_fit_an_integer(read):
    assert "`1.500`" in read.fault("a,x\n1,2\n1,1.500\n", types={"x": "bigint"}).message


def test_a_given_date_format_is_not_overruled(read):
    text = column("01/02/2027", "01/13/2027")
    assert "`01/13/2027`" in read.fault(text, types={"x": "date"}, date_format="dd/MM/yyyy").message


@pytest.mark.parametrize(
    ("options", "written", "value"),
    [
        ({"date_format": "yyyyMMdd"}, "20270102", date(2027, 1, 2)),
        ({"date_format": "d-MMM-yy"}, "2-Jan-27", date(2027, 1, 2)),
        ({"date_format": "yyyy-dd-MM"}, "2027-02-01", date(2027, 1, 2)),
        ({"timestamp_format": "dd/MMM/yyyy:HH:mm:ss Z"}, "02/Jan/2027:03:04:05 +0100", at(1, 2, 2, 4, 5)),
    ],
)
def test_a_format_reads_other_spellings(read, options, written, value):
    assert read(column(written), **options).columns["x"] == [value]


@pytest.mark.parametrize("format", ["%d/%m/%Y", "dd/mm/yyyy", "DD/MM/YYYY"])
def test_a_wrong_format_is_refused(read, format):
    assert read.fault(column("x"), date_format=format).field == "date_format"


def test_a_type_for_an_unknown_column_is_refused(read):
    assert read.fault("age\n1\n", types={"agee": "int"}).hint == "Did you mean `age`?"
