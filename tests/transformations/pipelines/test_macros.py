from datetime import UTC, datetime
from pathlib import PurePosixPath

import pytest
import sqlglot
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlglot import exp

from jobsite.core.faults import Invalid
from transformations.pipelines import fields, macros, paths, sql_text

PIECES = [
    "'",
    '"',
    "`",
    "\\",
    "--",
    "/*",
    "*/",
    "\n",
    "${x}",
    "-",
    "1",
    ".",
    "..",
    "/",
    "*",
    "?",
    "[a]",
    ")",
    " ",
    "a",
    ";",
]
VALUES = st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=5)
TERMS = [
    "${x}",
    "1-${x}",
    "-${x}",
    "'${x}'",
    "'a''${x}\\\\'",
    '"\'${x}"',
    "r'\\'",
    "`${x}`",
    "1 /* ' /* ${x} */ */",
    "1 -- ${x}\n",
]
quick = settings(derandomize=True, deadline=None, max_examples=300)


def sql(template, value):
    return sql_text.fill(template, lambda name: value)


def text(template, kind=fields.TEXT, time=None, **params):
    return macros.fill(fields.Setting(("field",), kind, template), macros.Values(params, time).lookup)


def shape(query):
    """The query's tree, with every literal and name made the same."""

    def blank(node):
        if isinstance(node, exp.Paren) and isinstance(node.this, exp.Neg):
            return exp.Null()
        return exp.Null() if isinstance(node, exp.Literal | exp.Column) else node

    return [tree.transform(blank) for tree in sqlglot.parse(query, "spark")]


@quick
@given(st.lists(st.sampled_from(TERMS), min_size=1, max_size=4), VALUES)
def test_no_value_changes_the_structure_of_a_query(terms, value):
    template = f"select {', '.join(terms)} from t where a = 1"
    try:
        filled = sql(template, value)
    except Invalid:
        assert "`${x}`" in terms
        return
    assert shape(filled) == shape(sql(template, "plain"))


@pytest.mark.parametrize(
    ("value", "literal"),
    [
        ("15", "15"),
        ("-1.50", "(-1.50)"),
        *((text, f"'{text}'") for text in ["007", "1e5", "-0", " 1", "١", "9" * 39, ""]),
    ],
)
def test_a_value_is_a_number_only_if_it_spells_one_exactly(value, literal):
    assert sql("${x}", value).strip() == literal


@pytest.mark.parametrize("template", ["r'${x}'", "'\\${x}'", "'${x}", "/* ${x}", "${x"])
def test_a_macro_where_no_escaping_is_safe_is_refused(template):
    with pytest.raises(Invalid):
        sql(template, "a")


@quick
@given(VALUES, VALUES, st.sampled_from([fields.FILES_READ, fields.FILE_WRITTEN]))
def test_no_value_climbs_out_of_a_folder(a, b, kind):
    try:
        path = PurePosixPath(text("in/${a}${b}", kind, a=a, b=b))
    except Invalid:
        return
    assert path.parts[0] == "in"
    assert ".." not in path.parts


@quick
@given(VALUES, VALUES)
def test_no_value_acts_as_a_glob(value, other):
    try:
        pattern = text("in/${a}.cs?", fields.FILES_READ, a=value)
    except Invalid:
        return
    assert paths.matches(pattern, f"in/{value}.csv")
    assert paths.matches(pattern, f"in/{other}.csv") == (other == value)


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [("*.csv", ["a.csv", "a [1].csv"]), ("in/**/*.csv", ["in/a.csv", "in/x/y/a.csv"]), ("a [1].csv", ["a [1].csv"])],
)
def test_a_star_stays_in_one_folder_and_two_stars_do_not(pattern, matched):
    assert [
        path for path in ["a.csv", "a [1].csv", "in/a.csv", "in/x/y/a.csv"] if paths.matches(pattern, path)
    ] == matched


def test_a_value_is_not_expanded_again_and_two_dollars_escape():
    assert text("${a} $${a}", a="${b}") == "${b} ${a}"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("", "2027-03-28T10:00:00Z"),
        ("yyyy/MM/dd, -1mo+1d", "2027/03/01"),
        ("'dd HH', -1d, Europe/Berlin", "27 12"),  # the clocks went forward in between
        ("dd HH, -24h, Europe/Berlin", "27 11"),
        (",, Asia/Kolkata", "2027-03-28T15:30:00+05:30"),
    ],
)
def test_the_logical_time_takes_a_format_an_offset_and_a_zone(arguments, expected):
    assert text(f"${{logical_time({arguments})}}", time=datetime(2027, 3, 28, 10, tzinfo=UTC)) == expected


@pytest.mark.parametrize(
    "arguments", ["YYYY", "%Y", "yyyy, 1d", "yyyy, -9999y", "yyyy, 0, Mars/Base", "yyyy,0,../x", ",,,"]
)
def test_bad_arguments_of_the_logical_time_are_refused(arguments):
    with pytest.raises(Invalid):
        text(f"${{logical_time({arguments})}}", time=datetime(2027, 1, 1, tzinfo=UTC))
