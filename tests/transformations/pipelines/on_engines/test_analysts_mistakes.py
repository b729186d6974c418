"""What someone who comes from spreadsheets or another database is likely to write."""

import pytest

from tests.transformations.pipelines.documents import stage, write

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)


@pytest.fixture
def export(pipeline):
    pipeline.file("sales 2027-01.csv", "Customer No.,kind\n1001,kind\nTotal,all\n")
    return stage("export", "read_file", path="sales 2027-01.csv")


def faults(pipeline, export, type, **config):
    return [fault.message for fault in pipeline.validate(export, stage("next", type, "export", **config)).errors]


def test_a_column_in_double_quotes_is_refused_as_it_would_be_read_as_text(pipeline, export):
    refusal = ['`"Customer No."` is text here, and not the column of that name.']
    assert faults(pipeline, export, "filter", condition="\"Customer No.\" <> 'Total'") == refusal
    assert faults(pipeline, export, "sql", query='select "Customer No." as n from export') == refusal
    assert faults(pipeline, export, "filter", condition="kind = 'kind' or `Customer No.` = \"Total\"") == []
    assert faults(pipeline, export, "sql", query="select kind as `Customer No.` from export") == []


def test_a_column_that_needs_backticks_is_named(pipeline, export):
    found = faults(pipeline, export, "filter", condition="Customer No. <> 'Total'")
    assert found == ["SQL cannot read `Customer No.` as one name."]


def test_one_file_of_a_series_is_pointed_out(pipeline, export):
    assert "set `path` to `sales *.csv`" in pipeline.validate(export).detections["export"].notes[0]


def test_the_newest_file_is_the_one_written_last_whatever_its_name(pipeline):
    for time, month in enumerate(["January", "March", "April"]):
        pipeline.file(f"{month}.csv", f"month\n{month}\n")
        pipeline.supplies.files.modified[f"{month}.csv"] = time
    assert pipeline.result(stage("raw", "read_file", path="*.csv", only_newest=True), write("raw")) == [("April",)]
