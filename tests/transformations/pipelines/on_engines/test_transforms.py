from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.transformations.pipelines.documents import places, read, stage, write

PEOPLE = {"name": ["a", "b", "c", "d"], "team": ["x", "x", "y", None], "age": [30, 40, None, 20]}


def test_filter_keeps_the_rows_whose_condition_is_true(pipeline):
    assert pipeline.through("filter", PEOPLE, condition="age >= 30") == [("a", "x", 30), ("b", "x", 40)]


def test_formula_builds_on_earlier_columns_and_replaces_in_place(pipeline):
    columns = [
        {"name": "twice", "expression": "n * 2"},
        {"name": "n", "expression": "twice + 1"},
        {"name": "text", "expression": "'it''s'"},
        {"name": "nothing", "expression": "null"},
    ]
    assert pipeline.through("formula", {"n": [1]}, columns=columns) == [(3, 2, "it's", None)]


def test_select_picks_renames_and_casts(pipeline):
    columns = [{"column": "AGE", "name": "years", "type": "string"}, {"column": "name"}]
    assert pipeline.through("select", PEOPLE, columns=columns)[0] == ("20", "d")
    assert pipeline.table().column_names == ["years", "name"]


def test_select_can_drop_columns_and_keep_the_others_in_place(pipeline):
    pipeline.through("select", PEOPLE, columns=[{"column": "age", "name": "years"}], drop=["team"])
    assert pipeline.table().column_names == ["name", "years"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("type", "good", "bad"),
    [
        ("int", {" 7 ": 7, None: None}, ["1.5", "", "x", "99999999999"]),
        ("double", {"1e3": 1000.0, ".5": 0.5}, ["1d", "1,5"]),
        ("decimal(5,2)", {"1.005": Decimal("1.01")}, ["1e2", "1000"]),
        ("boolean", {"Yes": True, "0": False}, ["on"]),
        ("date", {"2027-01-02T03:04:05Z": date(2027, 1, 2)}, ["2027", "2027-02-30", "2027-01-02 x"]),
        ("timestamp", {"2027-01-02T03:04:05+01:00": datetime(2027, 1, 2, 2, 4, 5, tzinfo=UTC)}, ["2027"]),
    ],
)
def test_a_value_that_does_not_fit_its_type_goes_to_the_error_output(pipeline, type, good, bad):
    columns = [{"column": "v"}, {"column": "v", "name": "cast", "type": type}]
    assert dict(pipeline.through("select", {"v": [*good, *bad]}, rejects=True, columns=columns)) == good
    assert dict(pipeline.rows("bad")) == {text: f"`v` holds `{text}`, which is not a valid {type}." for text in bad}


def test_rejected_rows_with_nowhere_to_go_fail_the_run_with_a_count_and_an_example(pipeline):
    pipeline.dataset("t", {"v": ["1", "x", "x"]})
    report = pipeline.run(read(), stage("s", "select", "t", columns=[{"column": "v", "type": "int"}]), write("s"))
    assert report.error.stage == "s"
    assert report.error.message.startswith("2 rows rejected. For example, the row (v=x): `v` holds `x`")
    assert "`s.errors`" in report.error.hint
    assert not list((pipeline.last / "out").iterdir())


def test_a_cast_cuts_or_rounds_the_places_of_a_number_and_rejects_one_that_is_too_large(pipeline):
    values = ["1.50", "2.99", "-2.99", "3000000000"]
    table = {"exact": list(map(Decimal, values)), "double": list(map(float, values))}
    columns = [{"column": name, "type": "int"} for name in table]
    columns.append({"column": "exact", "name": "short", "type": "decimal(12,0)"})
    assert pipeline.through("select", table, rejects=True, columns=columns) == [(-2, -2, -3), (1, 1, 2), (2, 2, 3)]
    assert [row[0] for row in pipeline.rows("bad")] == [3_000_000_000]


def test_a_cast_that_no_value_could_pass_is_a_fault(pipeline):
    faults = pipeline.faults("select", PEOPLE, columns=[{"column": "age", "type": "date"}])
    assert places(faults) == [("s", "columns.0.type")]


def test_date_format_reads_text_and_rejects_what_it_cannot(pipeline):
    table = {"d": ["01/02/2027", "31/02/2027", None]}
    rows = pipeline.through("date_format", table, rejects=True, column="d", from_format="dd/MM/yyyy")
    assert rows == [(None,), (date(2027, 2, 1),)]
    assert pipeline.rows("bad") == [("31/02/2027", "`d` holds `31/02/2027`, which is not written as `dd/MM/yyyy`.")]


def test_date_format_writes_text(pipeline):
    config = {"column": "d", "from_format": "yyyyMMdd", "to_format": "d MMM yyyy", "name": "shown"}
    assert pipeline.through("date_format", {"d": [20270201]}, **config) == [(20270201, "1 Feb 2027")]


def test_a_two_digit_year_means_the_same_in_a_file_and_in_the_date_format_stage(pipeline):
    pipeline.file("a.csv", "born\n31/01/75\n29/02/68\n01/01/69\n31/12/68\n29/02/00\n")
    by_reader = pipeline.result(stage("a", "read_file", path="a.csv", date_format="dd/MM/yy"), write("a"))
    as_text = stage("a", "read_file", path="a.csv", types={"born": "string"})
    by_stage = pipeline.result(
        as_text, stage("d", "date_format", "a", column="born", from_format="dd/MM/yy"), write("d")
    )
    assert sorted(by_stage) == sorted(by_reader)
    assert sorted(day.year for (day,) in by_stage) == [1969, 1975, 2000, 2068, 2068]


@pytest.mark.not_on_sail
def test_a_bad_date_format_is_a_fault(pipeline):
    assert places(pipeline.faults("date_format", {"d": ["x"]}, column="d", from_format="bad")) == [("s", "from_format")]


@pytest.mark.long
@pytest.mark.parametrize(
    ("how", "expected"),
    [
        ("inner", {(2, "b", "B")}),
        ("left", {(1, "a", None), (2, "b", "B"), (None, "n", None)}),
        ("right", {(2, "b", "B"), (3, None, "C"), (None, None, "N")}),
        ("full", {(1, "a", None), (2, "b", "B"), (3, None, "C"), (None, "n", None), (None, None, "N")}),
        ("semi", {(2, "b")}),
        ("anti", {(1, "a"), (None, "n")}),
    ],
)
def test_join_merges_its_keys_and_renames_clashes(pipeline, how, expected):
    pipeline.dataset("l", {"id": [1, 2, None], "v": ["a", "b", "n"]})
    pipeline.dataset("r", {"ID": [2, 3, None], "v": ["B", "C", "N"]})
    join = stage("j", "join", "l", "r", keys=[{"left": "id"}], how=how)
    assert set(pipeline.result(read("l"), read("r"), join, write("j"))) == expected
    assert pipeline.table().column_names == ["id", "v", "r_v"][: len(next(iter(expected)))]


def test_a_stage_can_be_joined_to_rows_made_from_it(pipeline):
    pipeline.dataset("t", {"id": [1, 2], "boss": [None, 1]})
    copy = stage("b", "filter", "t", condition="true")
    join = stage("j", "join", "t", "b", keys=[{"left": "boss", "right": "id"}])
    assert pipeline.result(read(), copy, join, write("j")) == [(2, 1, 1, None)]


def test_joining_text_to_numbers_is_a_fault(pipeline):
    pipeline.dataset("l", {"id": [1]})
    pipeline.dataset("r", {"id": ["01"]})
    result = pipeline.validate(read("l"), read("r"), stage("j", "join", "l", "r", keys=[{"left": "id"}]))
    assert places(result.errors) == [("j", "keys.0.right")]


def test_union_matches_by_name_and_fills_missing_columns_only_if_allowed(pipeline):
    pipeline.dataset("a", {"x": [1], "y": ["p"]})
    pipeline.dataset("b", {"Y": ["q"], "x": [2.5], "z": [True]})
    pipeline.dataset("c", {"x": [3], "y": ["r"], "z": [False]})
    sources = [read("a"), read("b"), read("c")]
    assert pipeline.validate(*sources, stage("u", "union", "a", "b", "c")).errors[0].message == "`a` has no column `z`."
    rows = pipeline.result(*sources, stage("u", "union", "a", "b", "c", allow_missing=True), write("u"))
    assert sorted(rows) == [(1.0, "p", None), (2.5, "q", True), (3.0, "r", False)]


def test_aggregate_has_every_function(pipeline):
    functions = ["count", "count_distinct", "sum", "avg", "min", "max", "median", "stddev"]
    measures = [{"function": "count"}] + [{"function": function, "column": "n"} for function in functions]
    table = {"k": ["a"] * 4 + [None], "n": [1, 2, 3, None, None]}
    rows = pipeline.through("aggregate", table, group_by=["k"], measures=measures)
    assert rows == [("a", 4, 3, 3, 6, 2.0, 1, 3, 2.0, 1.0), (None, 1, 0, 0, None, None, None, None, None, None)]
    assert pipeline.table().column_names[:3] == ["k", "count", "count_n"]


@pytest.mark.not_on_sail
def test_a_sum_past_the_largest_whole_number_fails_instead_of_wrapping_around(pipeline):
    pipeline.dataset("t", {"n": [2**63 - 1, 1]})
    total = stage("s", "aggregate", "t", measures=[{"function": "sum", "column": "n"}])
    assert pipeline.run(read(), total, write("s")).error.stage == "s"


def test_pivot_finds_its_values_when_it_runs(pipeline):
    table = {"k": ["a", "a", "a", "b"], "m": ["y.z", "x", "x", None], "n": [1, 2, 3, 4]}
    assert pipeline.through("pivot", table, group_by=["k"], column="m", value="n") == [
        ("a", None, 5, 1),
        ("b", 4, None, None),
    ]
    assert pipeline.table().column_names == ["k", "null", "x", "y.z"]


def test_pivot_rejects_a_row_whose_value_is_not_listed(pipeline):
    config = {"column": "m", "function": "count", "values": [1, 2]}
    assert pipeline.through("pivot", {"m": [1, 1, 3]}, rejects=True, **config) == [(2, 0)]
    assert pipeline.rows("bad") == [(3, "`m` holds `3`, which is not a listed value.")]


def test_deduplicate_keeps_the_first_by_its_order(pipeline):
    config = {"columns": ["team"], "keep_first_by": [{"column": "age", "descending": True}]}
    assert [row[0] for row in pipeline.through("deduplicate", PEOPLE, **config)] == ["b", "c", "d"]


def test_deduplicate_compares_whole_rows_by_default(pipeline):
    assert pipeline.through("deduplicate", {"a": [1, 1, 1], "b": [None, None, 2]}) == [(1, 2), (1, None)]


def test_fill_nulls_keeps_each_columns_type(pipeline):
    columns = [{"column": "team", "value": ""}, {"column": "age", "value": 0}]
    assert pipeline.through("fill_nulls", PEOPLE, columns=columns)[2:] == [("c", "y", 0), ("d", "", 20)]


def test_a_filling_of_the_wrong_type_is_a_fault(pipeline):
    faults = pipeline.faults("fill_nulls", PEOPLE, columns=[{"column": "age", "value": "none"}])
    assert places(faults) == [("s", "columns.0.value")]


@pytest.mark.parametrize(("when", "count"), [("any", 1), ("all", 2)])
def test_drop_nulls_looks_at_any_or_all_columns(pipeline, when, count):
    assert len(pipeline.through("drop_nulls", {"a": [1, 1, None], "b": [1, None, None]}, when=when)) == count


def test_flatten_json_takes_fields_from_text_and_rejects_what_is_broken(pipeline):
    good = '{"u": {"n": "a\\"b"}, "a.b": [1, 2], "o": {"k": [1, true]}, "f": 1.50}'
    table = {"j": [good, '{"u": null}', None, '{"u": 1', '{"a.b": [0, "x"]}']}
    fields = [{"path": "u.n"}, {"path": "['a.b'][1]", "name": "second", "type": "int"}, {"path": "o"}]
    rows = pipeline.through("flatten_json", table, rejects=True, column="j", fields=[*fields, {"path": "f"}])
    assert rows == [('a"b', 2, '{"k":[1,true]}', "1.50"), (None,) * 4, (None,) * 4]
    assert pipeline.table().column_names == ["u_n", "second", "o", "f"]
    assert sorted(reason.split(", which is ")[1] for _, reason in pipeline.rows("bad")) == [
        "not JSON.",
        "not a valid int.",
    ]


def test_flatten_json_spreads_a_nested_list_and_loses_no_row(pipeline):
    table = {"id": [1, 2], "items": [[{"a.b": 1, "c": {"d": "x"}}, {"a.b": 2, "c": None}], []]}
    assert pipeline.through("flatten_json", table, column="items", explode=True) == [
        (1, 1, "x"),
        (1, 2, None),
        (2, None, None),
    ]
    assert pipeline.table().column_names == ["id", "items_a.b", "items_c_d"]


def test_expect_diverts_rows_with_every_reason(pipeline):
    table = {"id": [1, 2, 2, None, 5], "n": [1, 1, 11, 1, None]}
    rules = {"not_null": ["id"], "unique": ["id"], "ranges": [{"column": "n", "min": 0, "max": 10.5}]}
    assert pipeline.through("expect", table, rejects=True, conditions=["n > 0"], **rules) == [(1, 1)]
    assert set(pipeline.rows("bad")) == {
        (2, 1, "`id` is not unique."),
        (2, 11, "`id` is not unique. `n` is above 10.5."),
        (None, 1, "`id` is null."),
        (5, None, "Condition 1 is not met."),
    }


@pytest.mark.parametrize(("field", "count"), [("min_rows", 5), ("max_rows", 3)])
def test_an_unmet_row_count_stops_every_sink(pipeline, field, count):
    pipeline.dataset("t", PEOPLE)
    report = pipeline.run(read(), write("t"), stage("e", "expect", "t", **{field: "${n}"}), params={"n": count})
    assert places([report.error]) == [("e", field)]
    assert not list((pipeline.last / "out").iterdir())


@pytest.mark.long
def test_awkward_column_names_pass_through_every_stage(pipeline):
    a, b, c = "a b", "c.d", "e`f"
    pipeline.dataset("t", pa.table({a: ["1", "1", None], b: ["2027-01-02"] * 3, c: ['{"k": 5}'] * 3}))
    steps = [
        ("select", {"columns": [{"column": a, "type": "int"}], "keep_others": True}),
        ("filter", {"condition": "`e``f` is not null and `c.d` > ''"}),
        ("formula", {"columns": [{"name": b, "expression": "trim(`c.d`)"}]}),
        ("date_format", {"column": b}),
        ("fill_nulls", {"columns": [{"column": a, "value": 1}]}),
        ("drop_nulls", {"columns": [b, c]}),
        ("deduplicate", {"columns": [a, b, c]}),
        ("flatten_json", {"column": c, "fields": [{"path": "k", "name": c, "type": "int"}]}),
        ("expect", {"unique": [b], "not_null": [c], "ranges": [{"column": b, "min": "2027-01-01"}]}),
        ("aggregate", {"group_by": [a, b], "measures": [{"function": "sum", "column": c, "name": c}]}),
        ("pivot", {"group_by": [b, c], "column": a, "value": c}),
    ]
    chain = [stage(f"s{i}", type, f"s{i - 1}" if i else "t", **config) for i, (type, config) in enumerate(steps)]
    ending = [
        stage("j", "join", "s9", "s10", keys=[{"left": b}, {"left": c}]),
        stage("u", "union", "j", "s10", allow_missing=True),
        stage("sorted", "sort", "u", by=[{"column": a}, {"column": b}]),
    ]
    day = date(2027, 1, 2)
    assert pipeline.result(read(), *chain, *ending, write("sorted")) == [(1, day, 5, 5), (None, day, 5, 5)]
    assert pipeline.table().column_names == [a, b, c, "1"]


def test_select_spells_numbers_and_truth_alike_on_both_engines(pipeline):
    table = {"f": [1e7, float("inf"), None], "m": [Decimal("0.5"), Decimal(0), None]}
    columns = [{"column": "f", "type": "string"}, {"column": "m", "type": "boolean"}]
    assert pipeline.through("select", table, columns=columns) == [
        ("10000000.0", True),
        ("Infinity", False),
        (None, None),
    ]


def test_union_widens_types_without_losing_a_value(pipeline):
    pipeline.dataset("a", {"x": [16_777_217], "y": [Decimal("1.25")], "z": [date(1, 1, 1)]})
    pipeline.dataset(
        "b", {"x": pa.array([0.5], pa.float32()), "y": [2**62], "z": pa.array([0], pa.timestamp("us", "UTC"))}
    )
    assert sorted(pipeline.result(read("a"), read("b"), stage("u", "union", "a", "b"), write("u"))) == [
        (0.5, 2**62, datetime(1970, 1, 1, tzinfo=UTC)),
        (16_777_217, Decimal("1.25"), datetime(1, 1, 1, tzinfo=UTC)),
    ]


@pytest.mark.not_on_sail
def test_each_formula_sees_the_columns_and_rows_left_by_those_above(pipeline):
    formulas = [
        ("b", "a + 1"),
        ("a", "10"),
        ("c", "a + B"),
        ("item", "explode(array(1, 2))"),
        ("n", "count(1) over ()"),
    ]
    columns = [{"name": name, "expression": expression} for name, expression in formulas]
    assert pipeline.through("formula", {"a": [1]}, columns=columns) == [(10, 2, 12, 1, 2), (10, 2, 12, 2, 2)]
