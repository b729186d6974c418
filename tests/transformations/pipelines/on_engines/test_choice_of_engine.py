"""What is not proven is left to Apache Spark, with the reason. There, all valid Spark SQL runs."""

import json
from pathlib import Path

import pytest
import yaml

from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.engines import is_sail
from transformations.pipelines.protocol import ALL_PROVEN, StageDocument

ROOT = Path(__file__).parents[4]
SHARED = ROOT.parent / "shared" / "engines"
on_sail = pytest.mark.parametrize("spark", ["sail"], indirect=True)
TABLE = {"k": ["a", "a"], "n": [7, 8], "f": [0.285, 1e7], "interval": [1, 2]}
# With what is not proven, and the rows that Apache Spark gives.
ONLY_ON_SPARK = {
    "select weekday(date '2027-01-03') as x": ("`weekday`", [(6,)]),
    "select k from t intersect all select 'a'": ("The SQL `… t intersect all select 'a'`", [("a",)]),
    "select * from values (1), (2) t(n)": ("The SQL `… from values (1) …`", [(1,), (2,)]),
    "select try_avg(cast(n as decimal(3, 2))) > 7 as x from t": ("`try_avg`", [(True,)]),
    r"select 'Straße' rlike concat('^', '\\w+', '$') as x": ("`rlike` of `string`, `string`", [(False,)]),
    "select 'ab' rlike 'a(?=b)' as x": ("`rlike` with this pattern", [(True,)]),
    "select concat(k, f) as x from t": ("`concat` of `string`, `double`", [("a0.285",), ("a1.0E7",)]),
    "select n + (n >>> 1) as x from t": ("The SQL `… n >>> 1 …`", [(10,), (12,)]),
    "from t |> where n > 7 |> select k": ("The SQL `from t | …`", [("a",)]),
    "select n + 1 as m, m * 2 as x from t": ("The name `m` in this place", [(8, 16), (9, 18)]),
    "select interval from t": ("The SQL `select interval from t`", [(1,), (2,)]),
    "select case when n > 7 then 1 else 0 end from t": ("The name of a result without `as`", [(0,), (1,)]),
    "select n from t where n = 7 or n not in (select null)": ("A query in this place", [(7,)]),
    "select k from t group by k having sum(f) = (select sum(f) from t)": (
        "Testing whether two sums of doubles are equal",
        [("a",)],
    ),
}


@pytest.fixture(autouse=True)
def table(pipeline):
    pipeline.dataset("t", TABLE)


@pytest.mark.long
@pytest.mark.parametrize("query", ONLY_ON_SPARK)
def test_sql_that_is_not_proven_runs_on_spark_and_both_the_check_and_the_run_say_why(pipeline, query):
    reason, rows = ONLY_ON_SPARK[query]
    stages = [read(), stage("days", "sql", "t", query=query), write("days")]
    validation = pipeline.validate(*stages)
    assert validation.errors == []
    if is_sail(pipeline.spark):
        report = pipeline.run(*stages)
        assert validation.engine_reason == report.needs_spark == f"{reason}, in stage `days`"
        assert (validation.engine_used, validation.awaits_spark, report.error) == ("spark", True, None)
        assert not list((pipeline.last / "out").iterdir())
    else:
        assert sorted(pipeline.result(*stages)) == rows
        assert [column.name for column in validation.schemas["days"]] == pipeline.table().column_names


@on_sail
def test_an_unlisted_function_is_noticed_before_any_source_is_read_and_below_unknown_columns(pipeline):
    stages = [
        stage("raw", "read_file", path="${day}.csv"),
        stage("f", "filter", "raw", condition="weekday(d) = ${day}"),
    ]
    validation = pipeline.validate(*stages, params={"day": 1})
    assert (validation.engine_reason, validation.awaits_spark) == ("`weekday`, in stage `f`", False)
    report = pipeline.run(*stages, params={"day": 1})
    assert (report.needs_spark, report.error) == ("`weekday`, in stage `f`", None)


@on_sail
def test_a_python_stage_needs_spark_to_run_but_not_to_be_checked(pipeline):
    code = stage("p", "python", "t", code="def transform(df): return df", columns="n int")
    stages = [read(), code, stage("f", "filter", "p", condition="n > 1")]
    validation = pipeline.validate(*stages)
    assert (validation.engine_reason, validation.awaits_spark) == ("Python code, in stage `p`", False)
    assert list(validation.schemas) == ["t", "p", "f"]
    assert pipeline.run(*stages).needs_spark == "Python code, in stage `p`"


@on_sail
def test_what_shows_only_below_columns_that_the_data_decides_is_left_to_spark_too(pipeline):
    pivot = stage("p", "pivot", "t", column="k", value="f")
    stages = [read(), write("t", "first"), pivot, stage("f", "filter", "p", condition="a || '' > ''"), write("f")]
    assert pipeline.validate(*stages).engine_reason == ALL_PROVEN
    assert pipeline.run(*stages).needs_spark == "`||` of `double`, `string`, in stage `f`"
    assert not list((pipeline.last / "first").iterdir())


def test_a_limit_below_a_sort_stage_takes_the_first_rows(pipeline):
    top = stage("q", "sql", "s", query="select n from s limit 1")
    stages = [read(), stage("s", "sort", "t", by=[{"column": "n", "descending": True}]), top, write("q")]
    if is_sail(pipeline.spark):
        assert pipeline.run(*stages).needs_spark.startswith("A `limit` that counts on the order")
    else:
        assert pipeline.result(*stages) == [(8,)]


@on_sail
def test_a_row_that_a_filter_leaves_out_is_not_calculated_with(pipeline):
    some = stage("some", "filter", "t", condition="n <> 7")
    share = stage("q", "sql", "some", query="select n, 2 / (n - 7) as x from some")
    assert pipeline.result(read(), some, share, write("q")) == [(8, 2.0)]


@pytest.mark.not_on_sail
@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("with a as (select 1 as n) insert overwrite directory '{folder}' using csv select * from a", "Only a single"),
        ("from t insert overwrite directory '{folder}' using csv select *", "Only a single"),
        ("select * from parquet.`{data}`", "No input"),
        ("select * from identifier('other')", "No input `other`"),
        ("select k from t where n > 1 group k", "The SQL cannot be read at `k`"),
    ],
)
def test_on_spark_a_query_changes_nothing_and_sees_only_its_inputs(pipeline, query, message):
    query = query.format(folder=pipeline.folder / "written", data=pipeline.supplies.datasets["t"].folder)
    pipeline.dataset("other", TABLE)
    earlier = stage("earlier", "sql", "other", query="select * from other")
    [fault] = pipeline.validate(read(), read("other"), earlier, stage("q", "sql", "t", query=query)).errors
    assert fault.message.startswith(message) and not (pipeline.folder / "written").exists()


@pytest.mark.not_on_sail
@pytest.mark.parametrize("expression", ["soundex(k) first", "collect_set(n)", "k, n", "n) + (1"])
def test_on_spark_a_formula_is_one_value_of_one_row(pipeline, expression):
    faults = pipeline.faults("formula", TABLE, columns=[{"name": "x", "expression": expression}])
    assert places(faults) == [("s", "columns.0.expression")]


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared cases")
def test_each_known_difference_is_sparks_answer_on_sail_or_is_left_to_spark(pipeline):
    cases = [json.loads(line) for line in (SHARED / "differences.jsonl").read_text().splitlines()]
    cases = [case for case in cases if not case["case"].startswith("t.")]
    pipeline.dataset("t", pipeline.spark.sql((SHARED / "table.sql").read_text()).toArrow())
    for chosen in [[case] for case in cases] if is_sail(pipeline.spark) else [cases]:
        listed = ", ".join(f"{each['case']} as c{index}" for index, each in enumerate(chosen))
        report = pipeline.run(read(), stage("q", "sql", "t", query=f"select id, {listed} from t"), write("q"))
        if not report.needs_spark:
            assert report.error is None
            found = [column.to_pylist() for column in pipeline.table().sort_by("id").columns[1:]]
            assert json.loads(json.dumps(found, default=as_recorded)) == [each["spark"] for each in chosen]


def as_recorded(value):
    return str(value.replace(tzinfo=None)) if hasattr(value, "tzinfo") else float(f"{value:.12g}")


@on_sail
def test_the_demos_first_pipeline_and_the_manuals_example_stay_on_sail(pipeline):
    demo = ROOT / "jobsite/site/demo"
    for file in (demo / "data").glob("*.csv"):
        pipeline.file(f"raw/{file.name}", file.read_bytes())
    pipeline.file("flights.csv", (demo / "data/flights.csv").read_bytes())
    example = (ROOT / "docs/reference/pipelines.md").read_text().split("```")[1].removeprefix("yaml")
    for job in (yaml.safe_load((demo / "jobs.yaml").read_text())["load-flights"], yaml.safe_load(example)):
        report = pipeline.run(*(StageDocument(**each) for each in job["stages"]), params={"minutes": 15})
        assert (report.needs_spark, report.error) == (None, None)
