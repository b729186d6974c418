"""Next month's file is not quite like the one that the job was saved with."""

import pytest

from tests.transformations.pipelines.documents import stage, write
from tests.transformations.reader.test_excel import workbook

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)
SUM = stage("s", "aggregate", "raw", measures=[{"function": "sum", "column": "Amount"}])
JANUARY = [["Cust", "Amount"], ["a", 10]]
FEBRUARY = [["Cust", "Amount"], ["b", 5]]
COVER = [["Report", "Sales"], ["Author", "Jo"]]


def source(**options):
    return stage("raw", "read_file", path="Sales *.xlsx", **options)


@pytest.fixture
def saved(pipeline):
    pipeline.file("Sales Jan.xlsx", workbook(Data=JANUARY))
    return {"shown_types": {"raw": pipeline.validate(source()).types_of("raw")}}


def test_a_renamed_column_fails_the_run_until_both_names_are_optional(pipeline, saved):
    pipeline.file("Sales Feb.xlsx", workbook(Data=[["Cust", "Amount EUR"], ["b", 5]]))
    for rest in ([SUM, write("s")], [write("raw")]):
        assert pipeline.run(source(), *rest, **saved).error.message == (
            "`Sales Feb.xlsx` has no column `Amount`, which `Sales Jan.xlsx` has. It has `Amount EUR` instead."
        )
    assert "instead" in pipeline.validate(source(), write("raw")).detections["raw"].notes[0]
    both = stage("s", "sql", "raw", query="select sum(coalesce(Amount, `Amount EUR`)) as total from raw")
    assert pipeline.result(source(optional_columns=["Amount", "Amount EUR"]), both, write("s"), **saved) == [(15,)]


def test_a_renamed_column_that_nothing_uses_does_no_harm(pipeline, saved):
    pipeline.file("Sales Feb.xlsx", workbook(Data=[["Customer", "AMOUNT"], ["b", 5]]))
    assert pipeline.result(source(), SUM, write("s"), **saved) == [(15,)]


@pytest.mark.parametrize(
    "user",
    [
        SUM,
        stage("s", "filter", "raw", condition="amount > 0"),
        stage("s", "select", "raw", columns=[{"column": "amount", "name": "net"}], keep_others=True),
    ],
)
def test_a_column_that_a_stage_uses_must_be_in_every_file(pipeline, saved, user):
    pipeline.file("Sales Feb.xlsx", workbook(Data=[["Cust"], ["b"]]))
    error = pipeline.run(source(), user, write("s"), **saved).error
    assert error.message.startswith("`Sales Feb.xlsx` has no column `Amount`")
    assert (error.stage, error.field) == ("raw", "optional_columns")


def test_files_may_gain_a_column(pipeline, saved):
    pipeline.file("Sales Mar.xlsx", workbook(Data=[["Cust", "Amount", "Tax"], ["b", 5, 1]]))
    assert pipeline.result(source(), write("raw"), **saved) == [("a", 10, None), ("b", 5, 1)]
    assert pipeline.result(source(), SUM, write("s"), **saved) == [(15,)]
    without = stage("s", "select", "raw", drop=["tax"])
    assert sorted(pipeline.result(source(), without, write("s"), **saved)) == [("a", 10), ("b", 5)]
    taxed = stage("s", "filter", "raw", condition="tax > 0")
    assert pipeline.result(source(optional_columns=["tax"]), taxed, write("s"), **saved) == [("b", 5, 1)]


def test_a_cover_sheet_is_not_read_as_data(pipeline, saved):
    pipeline.file("Sales Feb.xlsx", workbook(Cover=COVER, Data=FEBRUARY))
    count = stage("s", "aggregate", "raw", measures=[{"function": "count"}])
    for known in (saved, {}):
        assert pipeline.run(source(), count, write("s"), **known).error.message == (
            "`Sales Feb.xlsx` shares no column with `Sales Jan.xlsx`. It has `Report`, `Sales`. "
            "Its sheet `Cover` was read, and not `Data`."
        )
    assert pipeline.result(source(sheet="Data"), SUM, write("s"), **saved) == [(15,)]
    pipeline.supplies.files.modified["Sales Feb.xlsx"] = 1
    error = pipeline.run(source(only_newest=True), write("raw"), **saved).error
    assert (error.field, "none of the columns that the job was saved with" in error.message) == ("sheet", True)


def test_codes_stay_text_in_a_file_where_they_are_all_digits(pipeline):
    raw = stage("raw", "read_file", path="a.csv")
    pipeline.file("a.csv", "code,n,later\nA1,1,\n")
    saved = {"raw": pipeline.validate(raw).types_of("raw")}
    pipeline.file("a.csv", "Code,n,later\n100,2,3\n1 000,4,5\n")
    assert pipeline.result(raw, write("raw"), shown_types=saved) == [("100", 2, 3), ("1 000", 4, 5)]
