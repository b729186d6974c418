"""Numbers are never compared as text, and a type that has changed changes no stage's meaning in silence."""

import pytest

from tests.transformations.pipelines.documents import read, stage, write
from transformations.pipelines import uses

on_sail = pytest.mark.parametrize("spark", ["sail"], indirect=True)
RAW = stage("raw", "read_file", path="a.csv")
STRAY = "id,amount\n1,9\n2,50\n3,n.a.\n4,2000\n"
SORT = {"by": [{"column": "amount"}]}
ORDERING = [
    ("sort", SORT),
    ("deduplicate", {"columns": ["id"], "keep_first_by": [{"column": "amount"}]}),
    ("aggregate", {"measures": [{"function": "max", "column": "amount"}]}),
    ("pivot", {"column": "id", "function": "min", "value": "amount"}),
    ("filter", {"condition": "amount > '10'"}),
    ("sql", {"query": "select * from raw r order by id % 2, r.Amount desc"}),
]


def error_of(pipeline, type, config, source=RAW, **options):
    return pipeline.run(source, stage("s", type, "raw", **config), write("s"), **options).error


def shown(pipeline, content):
    """What a save records."""
    pipeline.file("a.csv", content)
    return {"shown_types": {"raw": pipeline.validate(RAW).types_of("raw")}}


def test_a_range_of_numbers_reads_text_as_numbers(pipeline):
    saved = shown(pipeline, "id,amount\n1,9\n")
    pipeline.file("a.csv", STRAY)
    expect = stage("s", "expect", "raw", ranges=[{"column": "amount", "min": 0, "max": 1000}])
    assert sorted(pipeline.result(RAW, expect, write("s"), write("s.errors", "bad"), **saved)) == [(1, "9"), (2, "50")]
    assert [row[2] for row in sorted(pipeline.rows("bad"))] == ["`amount` is not a number.", "`amount` is above 1000."]


@on_sail
def test_one_stray_value_in_the_last_of_300_000_rows_is_named(pipeline):
    saved = shown(pipeline, "id,amount\n" + "".join(f"{n},{100 + n % 900}\n" for n in range(299_999)) + "0,n.a.\n")
    assert saved["shown_types"]["raw"]["amount"] == "bigint"
    error = error_of(pipeline, "expect", {"ranges": [{"column": "amount", "min": 0, "max": 1000}]}, **saved)
    assert error.message == "1 row rejected. For example, the row (id=0, amount=n.a.): `amount` is not a number."
    for known in (saved, {}):
        assert "because of values such as `n.a.`" in error_of(pipeline, "sort", SORT, **known).message


@on_sail
def test_no_stage_puts_numbers_in_the_order_of_text(pipeline):
    pipeline.file("a.csv", STRAY)
    for type, config in ORDERING:
        error = error_of(pipeline, type, config)
        assert (error.stage, "would compare them as text" in error.message) == ("s", True), type


@on_sail
def test_a_column_that_has_changed_its_type_may_pass_but_not_be_used(pipeline):
    saved = shown(pipeline, "id,amount,day,code,later\n1,9,2027-01-31,A7,\n")
    pipeline.file("a.csv", "id,amount,day,code,later\n1,n.a.,soon,7.5,5\n")
    for type, config, old in [
        ("aggregate", {"group_by": ["amount"], "measures": [{"function": "count"}]}, "bigint"),
        ("filter", {"condition": "day > '2027-01-01'"}, "date"),
        ("sort", {"by": [{"column": "code"}]}, "string"),
        ("deduplicate", {}, "bigint"),
    ]:
        assert f"was `{old}` when the job was saved" in error_of(pipeline, type, config, **saved).message
    assert error_of(pipeline, "filter", {"condition": "later > 0 or try_cast(amount as int) > 0"}, **saved) is None
    pipeline.file("a.csv", "id,amount\n1,\n")
    assert error_of(pipeline, "sort", SORT, **saved) is None


@on_sail
def test_a_doubt_follows_a_rename_and_a_join_and_ends_with_a_cast(pipeline):
    pipeline.dataset("t", {"id": [1, 2], "amount": ["9", "50"]})
    pipeline.dataset("names", {"id": [1, 2], "amount": ["few", "many"]})

    def sorted_after(*stages, by):
        return pipeline.run(read(), *stages, stage("s", "sort", "up", by=[{"column": by}]), write("s")).error

    join = read("names"), stage("up", "join", "names", "t", keys=[{"left": "id"}])
    assert (sorted_after(*join, by="t_amount").stage, sorted_after(*join, by="amount")) == ("s", None)
    assert sorted_after(stage("up", "select", "t", columns=[{"column": "amount", "name": "a"}]), by="a").stage == "s"
    assert sorted_after(stage("up", "sql", "t", query="select amount as a from t"), by="a").stage == "s"
    for type, rows in [("int", [(9,), (50,)]), ("string", [("50",), ("9",)])]:
        cast = stage("up", "select", "t", columns=[{"column": "amount", "type": type}])
        assert (sorted_after(cast, by="amount"), pipeline.rows()) == (None, rows)


@on_sail
def test_codes_and_declared_text_are_sorted_as_text(pipeline):
    pipeline.dataset("raw", {"amount": ["10115", "01067", "80331"]})
    assert error_of(pipeline, "sort", SORT, read("raw")) is None
    pipeline.file("a.csv", STRAY)
    assert error_of(pipeline, "sort", SORT, stage("raw", "read_file", path="a.csv", types={"amount": "string"})) is None


@pytest.mark.parametrize(
    ("sql", "orders"),
    [
        ("select max(`a`) from t", True),
        ("rank() over (partition by c order by f(c, 1), t.a)", True),
        ("a not between '1' and '5'", True),
        ("b <= a", True),
        ("max_by(c, a)", True),
        ("max_by(a, c)", False),
        ("a > 5 and a <> '5' and a <=> b", False),
        ("select a from t order by cast(a as int), aa", False),
        ("select rank() over (order by c), a from t where c = 'order by a'", False),
    ],
)
def test_whether_sql_orders_by_a_column_of_text(sql, orders):
    assert uses.orders_by(sql, "a", {"a", "b"}) == orders
