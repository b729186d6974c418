import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.pipelines import sql_text

NUMBERS = {"n": [1, 2, 3]}
AWKWARD = [
    "'",
    '"',
    "`",
    "\\",
    "--",
    "/*",
    "*/",
    "\n",
    "${x}",
    "r",
    "u0027",
    " or 1=1",
    "é",
    "😀",
    "\0",
    "{}",
    ":a",
    "?",
]


@settings(derandomize=True, deadline=None, max_examples=8, suppress_health_check=[HealthCheck.differing_executors])
@given(st.lists(st.lists(st.sampled_from(AWKWARD), max_size=5).map("".join), min_size=8, max_size=8))
@example(AWKWARD)
def test_an_engine_reads_any_value_back_exactly(spark, values):
    template = r"""${x}, '<${x}>', "${x}'s", r'\' /* ' ${x} */ || ${x} -- '${x}""" + "\n"
    row = spark.sql("select " + ", ".join(sql_text.fill(template, {"x": value}.get) for value in values)).collect()[0]
    assert list(row) == [text for value in values for text in (value, f"<{value}>", f"{value}'s", "\\" + value)]


def test_macros_in_sql_are_numbers_text_times_and_names(pipeline):
    pipeline.dataset("t", NUMBERS)
    query = """select `${column}`-${minus} as x, ${zip}, date ${logical_time(yyyy-MM-dd, -1d)} + interval ${minus} days
               < date '2026-01-01' as early, '${logical_time(HH, 0, Asia/Tokyo)}h' from t order by n limit ${top};"""
    params = {"column": "n", "minus": "-500", "zip": "007", "top": 1}
    assert pipeline.result(read(), stage("q", "sql", "t", query=query), write("q"), params=params) == [
        (501, "007", True, "11h")
    ]


def test_sql_knows_inputs_by_their_stages_names_in_any_case(pipeline):
    pipeline.dataset("my-data", NUMBERS)
    check = stage("Check", "expect", "my-data", conditions=["n < 3"])
    query = "with bad as (select n from CHECK_errors) select count(*) c from `my-data` join bad using (n)"
    assert pipeline.result(
        read("my-data"), check, stage("q", "sql", "my-data", "Check.errors", query=query), write("q")
    ) == [(1,)]


@pytest.mark.parametrize(
    ("query", "message", "hint"),
    [
        ("select nn from t", "No column `nn`.", "Did you mean `n`?"),
        ("select * from t a join t b using (id)", "No column `id`.", "There are `n`."),
        ("select uper(n) from t", "No function `uper`.", "Did you mean `upper`?"),
        ("select n from t a cross join t b", "`n` could mean more than one column.", None),
        ("select n, count(*) from t", "A selected column is neither grouped nor aggregated.", None),
        ("select n, n from t", "The result has two columns named `n`.", None),
        ("select n from t wher n > 1", "The SQL cannot be read at `n`.", None),
        ("select * from tt", "No input `tt`.", "Did you mean `t`?"),
        ("select n, from t", "The SQL cannot be read at `from`.", None),
        ("select (n + 1 from t", "The SQL ends too soon.", None),
        ("select n from t where n >", "The SQL ends too soon.", None),
        ("select 1; drop view t", "Only a single query can be run here.", None),
        ("drop view t", "Only a single query can be run here.", None),
    ],
)
def test_a_faulty_query_is_explained_in_plain_words(pipeline, query, message, hint):
    [fault] = pipeline.faults("sql", NUMBERS, query=query)
    assert (fault.stage, fault.field, fault.message) == ("s", "query", message)
    assert hint in (None, fault.hint)


@pytest.mark.not_on_sail
def test_python_gets_its_inputs_and_its_parameters_as_data(pipeline):
    pipeline.dataset("t", NUMBERS)
    pipeline.supplies.secrets = {"KEY": "k", "OTHER": "o"}
    code = """
from pyspark.sql import functions as F
def transform(df, ctx):
    text = f"{ctx.params['p']} ${{p}} {ctx.secrets} {ctx.logical_time:%Y}"
    return df.filter("n = 1").withColumn("text", F.lit(text))
"""
    rows = pipeline.result(read(), stage("p", "python", "t", code=code, secrets=["KEY"]), write("p"), params={"p": "'"})
    assert rows == [(1, "' ${p} {'KEY': 'k'} 2027")]


@pytest.mark.not_on_sail
def test_python_may_return_a_pandas_frame(pipeline):
    code = "def transform(df):\n    return df.toPandas().assign(odd=lambda f: f.n % 2).groupby('odd').sum()"
    assert pipeline.through("python", NUMBERS, code=code, columns="odd bigint, n bigint") == [(0, 2), (1, 4)]


@pytest.mark.not_on_sail
def test_python_runs_once_in_a_run_and_never_in_a_validation(pipeline, tmp_path):
    log = tmp_path / "log"
    code = f"with open({str(log)!r}, 'a') as log: log.write('ran ')\ndef transform(df): return df"
    pipeline.through("python", NUMBERS, code=code)
    assert log.read_text() == "ran "


@pytest.mark.parametrize(
    ("body", "message"),
    [("1 / 0", "Line 2: ZeroDivisionError: division by zero"), ("df.select('nn')", "No column `nn`."), ("5", "`int`")],
)
@pytest.mark.not_on_sail
def test_an_error_in_python_is_pinned_to_its_stage(pipeline, body, message):
    pipeline.dataset("t", NUMBERS)
    error = pipeline.run(
        read(), stage("p", "python", "t", code=f"def transform(df):\n return {body}"), write("p")
    ).error
    assert (error.stage, error.field) == ("p", "code")
    assert message in error.message


@pytest.mark.not_on_sail
def test_python_that_breaks_its_declared_columns_fails(pipeline):
    pipeline.dataset("t", NUMBERS)
    code = stage("p", "python", "t", code="def transform(df): return df", columns="n string")
    assert places([pipeline.run(read(), code, write("p")).error]) == [("p", "columns")]


@pytest.mark.parametrize("code", ["def transform(df:", "x = 1", "def transform(a, b): pass"])
def test_python_that_cannot_work_is_a_fault_while_editing(pipeline, code):
    assert places(pipeline.faults("python", NUMBERS, code=code)) == [("s", "code")]
