"""What a check makes of values and names, in DuckDB and in a database."""

import sqlite3
from contextlib import closing
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transformations.checks import CannotAsk, Examination
from transformations.connections.drivers.table_looks import look
from transformations.datasets import check_process


@pytest.fixture
def ask(tmp_path):
    """The values that fail a check of the column `d`, or else why it cannot be asked."""

    def asked(values, others=(None,), **check):
        for name, column in (("dataset", values), ("others", others)):
            pq.write_table(pa.table({"d": pa.array(column), "amount": [1] * len(column)}), tmp_path / name)
        given = {"checks": [{"name": "it", **check}], "others": {"others": "others"}}
        tables = {name: [str(tmp_path / name)] for name in ("dataset", "others")}
        limits = {"folder": tmp_path, "readable": [], "memory_mb": 512, "threads": 1}
        return failing(*check_process.examine({"tables": tables, "examination": given} | limits))

    return asked


def failing(found):
    return found["message"] or sorted(row[0] for row in (found["sample"] or {"rows": []})["rows"])


@pytest.mark.parametrize(
    ("column", "values", "wanted"),
    [
        (["01", "1", "1.0", " 1", "x", None], [1], [" 1", "01", "1.0", "x"]),
        (["true", "t", "01", "a"], [True, "a", 1], ["01", "t"]),
        ([1, 2, None], ["1.4", "2"], ["1"]),
        ([1, 2, 3], [True, 2.0, "3.0", "none"], ["1"]),
        ([1], ["none"], ["1"]),
        ([2**53, 2**53 + 1], [2**53, 1e-9], [str(2**53 + 1)]),
        ([Decimal("1.23"), Decimal("1.50")], ["1.234", 1.5, "1e999999999"], ["1.23"]),
        (pa.array([0.1, 2, float("nan"), 3], pa.float32()), [0.1, "2", "NaN"], ["3.0"]),
        ([True, False], ["true", 2], ["false"]),
        ([date(2026, 3, 1), date(2026, 3, 2)], ["2026-03-01 09:00", "2026-03-02"], ["2026-03-01"]),
        (pa.array([None], pa.int64()), ["a"], []),
    ],
)
def test_only_a_value_that_is_in_the_list_is_accepted(ask, column, values, wanted):
    assert ask(column, accepted_values={"column": "d", "values": values}) == wanted


@pytest.mark.parametrize(
    ("column", "others", "wanted"),
    [
        (["01", "1", "1.4", "1.0", "x", "10", None], [1], ["01", "1.4", "10", "x"]),
        ([1, 2, 3], ["01", "1.6", "3"], ["1", "2"]),
        ([1.0, 1.5, 10.0], ["1", "1.50"], ["10.0"]),
        ([2**53, 2**53 + 1], [float(2**53)], [str(2**53 + 1)]),
        (["2026-03-01", "2026-03-01 09:00"], [date(2026, 3, 1)], ["2026-03-01 09:00"]),
        (["2026-03-01T09:00"], [datetime.fromisoformat("2026-03-01 09:00")], []),
        (["1.0"], ["1"], ["1.0"]),
        (["a"], pa.array([None], pa.int64()), ["a"]),
    ],
)
def test_a_reference_to_a_column_of_another_type_matches_only_the_same_value(ask, column, others, wanted):
    assert ask(column, others, references={"column": "d", "dataset": "others"}) == wanted


@pytest.mark.parametrize(
    "check",
    [
        {"not_null": ["amout"]},
        {"unique": ["D", "amout"]},
        {"accepted_values": {"column": "amout", "values": [1]}},
        {"references": {"column": "amout", "dataset": "others", "to": "d"}},
        {"references": {"column": "d", "dataset": "others", "to": "amout"}},
    ],
)
def test_a_mistyped_column_is_named_plainly(ask, check):
    assert ask([{"amout": 1}], **check).endswith(" has no column `amout`. Did you mean `amount`?")


def test_a_column_may_have_any_name(ask):
    assert ask([1, 1, 2], unique=["d"]) == ["1", "1"]


@pytest.mark.parametrize("end", ["; -- all; of them", " -- all", ";\n/* é */ ;\n"])
def test_a_query_may_end_in_a_semicolon_and_comments(ask, end):
    assert ask(["é;", "b"], failing_rows=f"select * from dataset where d = 'é;'{end}") == ["é;"]


@pytest.mark.parametrize("kind", ["postgres", pytest.param("mariadb", marks=pytest.mark.long)])
def test_a_database_is_asked_as_strictly(request, kind):
    server = request.getfixturevalue(kind)
    server.sql("create table codes (code text, n int)")
    server.sql("insert into codes values ('01', 1), ('1', 2), ('x', 0)")
    checks = [
        {"accepted_values": {"column": "code", "values": [1, 0]}},
        {"accepted_values": {"column": "n", "values": ["1.4", "2", "x"]}},
        {"references": {"column": "code", "dataset": "codes", "to": "n"}},
        {"failing_rows": "select * from dataset where n = 2; -- two"},
        {"not_null": ["cod"]},
    ]
    given = {"checks": [{"name": "it", **each} for each in checks], "others": {"codes": "codes"}}
    found = look({"settings": server.supply, "tables": [("codes", given)]})["looks"][0]["findings"]
    assert list(map(failing, found[:4])) == [["01", "x"]] * 3 + [["1"]]
    assert "Did you mean `code`?" in failing(found[4])


def test_a_database_that_has_no_limit_can_pass_a_check():
    def ask(query):
        if " limit " in query:
            raise CannotAsk("Incorrect syntax.")
        found = database.execute(f"with dataset as (select 1 as n) {query}")
        return [column[0] for column in found.description], found.fetchall()

    with closing(sqlite3.connect(":memory:")) as database:
        given = Examination(checks=[{"name": "it", "accepted_values": {"column": "n", "values": ["1"]}}])
        assert [each.status for each in given.findings(ask, '"')] == ["passed"]
