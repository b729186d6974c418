from datetime import UTC, datetime

import pytest

from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.pipelines.needs import DatasetRead, DatasetWritten, Need, Values, needs

MARCH = datetime(2027, 3, 1, tzinfo=UTC)
DAILY = [
    stage("raw", "read_file", path="${region}/${logical_time(yyyy-MM, -1d)}-*.csv"),
    write("raw", mode="partition", partition="${region}"),
]


def passing(name, *inputs):
    return stage(name, "filter", *inputs, condition="true")


def test_a_pipeline_of_datasets_needs_only_them():
    found = needs([read(incremental=True), write("t", mode="append")])
    assert found.reads == [DatasetRead("t", "t", "dataset", incremental=True, keys=None)]
    assert found.writes == [DatasetWritten("out", "out", "dataset", "append", None, False)]
    assert not (found.faults or found.reads_outside or found.overwrites_outside or found.uses_logical_time)


def test_without_values_a_pattern_with_a_macro_is_postponed():
    found = needs(DAILY)
    assert (found.files, [need.stage for need in found.postponed_reads]) == ([], ["raw"])
    assert found.uses_logical_time
    assert found.reads_outside


def test_with_values_patterns_and_partition_keys_are_resolved():
    found = needs(DAILY, Values({"region": "east"}, MARCH))
    assert found.files == [Need("east/2027-02-*.csv", "raw", "path")]
    assert found.writes[0].partition == "east"


def test_a_value_that_climbs_out_of_its_folder_is_a_fault():
    found = needs(DAILY, Values({"region": "../other"}, MARCH))
    assert (found.files, places(found.faults)) == ([], [("raw", "path")])


def test_secrets_are_found_in_macros_and_settings_but_not_in_comments():
    sql = stage("q", "sql", query="select ${secret(A)} -- ${secret(B)}")
    code = stage("p", "python", code="'${secret(C)}'", secrets=["D"])
    assert needs([sql, code]).secrets == [Need("A", "q", "query"), Need("D", "p", "secrets.0")]


@pytest.mark.parametrize(
    ("stages", "place", "words"),
    [
        ([stage("a", "filtre", "t")], ("a", "type"), "Did you mean `filter`?"),
        ([read()], ("t", "name"), "Two stages"),
        ([passing("T", "t")], ("t", "name"), "Two stages"),
        ([passing("a.b", "t")], ("a.b", "name"), "cannot be"),
        ([passing("a", "b"), passing("b", "a"), passing("c", "b")], ("a", "inputs"), "`a` → `b` → `a`"),
        ([passing("a", "a")], ("a", "inputs"), "cycle"),
        ([passing("a", "tt")], ("a", "inputs"), "No stage `tt`. Did you mean `t`?"),
        ([passing("a")], ("a", "inputs"), "takes one input, and has 0"),
        ([passing("a", "t.errors")], ("a", "inputs"), "no error output"),
        ([stage("a", "union", "t", "t")], ("a", "inputs"), "same name"),
        ([write("t"), passing("a", "out")], ("a", "inputs"), "is a sink"),
        ([stage("a", "filter", "t")], ("a", "condition"), "required"),
        ([stage("a", "union", "t", "b", colour=1), read("b")], ("a", "colour"), "Unknown key"),
        ([stage("a", "sort", "t", limit=1.5)], ("a", "limit"), "whole number"),
        ([write("t"), stage("b", "write_dataset", "t", dataset="out")], ("b", "dataset"), "already writes"),
        ([stage("a", "read_dataset", dataset="${name}")], ("a", "dataset"), "cannot hold a macro"),
        ([stage("a", "read_file", path="../a.csv")], ("a", "path"), "not a valid path"),
        ([stage("a", "read_file", path="${secret(A)}.csv")], ("a", "path"), "secret cannot"),
        ([stage("a", "filter", "t", condition="n > ${x")], ("a", "condition"), "not closed"),
        ([passing(f"s{index}", "t") for index in range(200)], (None, "stages"), "200 stages"),
    ],
)
def test_a_structural_fault_is_pinned_and_explained(stages, place, words):
    [fault] = needs([read(), *stages]).faults
    assert (fault.stage, fault.field) == place
    assert words in str(fault)
