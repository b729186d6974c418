from datetime import UTC, datetime

import pytest

from tests.transformations.pipelines.documents import places, read, stage, write

NOON = datetime(2027, 3, 1, 12, tzinfo=UTC)


def test_columns_are_text_to_the_rule_and_rows_with_row_errors_go_to_the_error_output(pipeline):
    table = {"line": ["a 2", "b x", None], "size": [1e7, 2.5, None], "at": [NOON] * 3}
    rule = "* | parse-regexp line, '(.) (.)' as key, n | extend n = cast(n as bigint) * 2 | project key, n, size"
    assert pipeline.through("spl", table, rejects=True, rule=rule) == [("10000000.0", "a", "4"), (None, None, None)]
    [(*row, reason)] = pipeline.rows("bad")
    assert row[:2] == ["b x", 2.5] and row[2].replace(tzinfo=UTC) == NOON
    assert reason.startswith("Line 1, column") and "`cast`" in reason


def test_fields_that_the_data_decides_are_found_by_the_run(pipeline):
    table = {"json": ['{"a": 1}', '{"b": "x", "a": "?"}']}
    rule = ".let rows = * | parse-json json | extend a = cast(a as bigint) | project-away json; $rows;"
    rows = pipeline.through("spl", table, rule=rule, result_set="rows", on_row_error="keep")
    assert (pipeline.table().column_names, rows) == (["a", "b"], [("1", None), (None, "x")])
    none = stage("s", "spl", "t", rule="* | parse-json json | where false")
    assert pipeline.result(read(), none, write("s")) == []


@pytest.mark.parametrize(
    ("config", "field"), [({"rule": "* | wher"}, "rule"), ({"rule": "*", "result_set": "x"}, "result_set")]
)
def test_a_wrong_rule_is_a_fault_of_its_setting(pipeline, config, field):
    assert places(pipeline.faults("spl", {"a": ["x"]}, **config)) == [("s", field)]
