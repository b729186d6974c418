from datetime import UTC, datetime

import pytest

from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.pipelines.macros import Values
from transformations.pipelines.wiring import Mention, Read, Write, wire_stages

MARCH = datetime(2027, 3, 1, tzinfo=UTC)
DAILY = [
    stage("raw", "read_file", path="${region}/${logical_time(yyyy-MM, -1d)}-*.csv"),
    write("raw", mode="partition", partition="${region}"),
]


def passing(name, *inputs):
    return stage(name, "filter", *inputs, condition="true")


def test_a_pipeline_of_datasets_needs_only_them():
    found = wire_stages([read(incremental=True), write("t", mode="append")])
    assert found.reads == [Read(name="t", stage="t", field="dataset", incremental=True, keys=None)]
    assert found.writes == [Write(name="out", stage="out", field="dataset", mode="append", partition=None)]
    assert found.pure and not (found.faults or found.overwrites_outside or found.uses_logical_time)


def test_without_values_a_pattern_with_a_macro_stays_as_written():
    found = wire_stages(DAILY)
    assert [(read.stage, "${" in read.name) for read in found.files_read] == [("raw", True)]
    assert found.uses_logical_time
    assert not found.pure


def test_with_values_patterns_and_partition_keys_are_resolved():
    found = wire_stages(DAILY, Values({"region": "east"}, MARCH))
    assert found.files_read == [Mention(name="east/2027-02-*.csv", stage="raw", field="path")]
    assert found.writes[0].partition == "east"


def test_a_value_that_climbs_out_of_its_folder_is_a_fault():
    found = wire_stages(DAILY, Values({"region": "../other"}, MARCH))
    assert (found.files_read, places(found.faults)) == ([], [("raw", "path")])


def test_secrets_are_found_in_macros_and_settings_but_not_in_comments():
    sql = stage("q", "sql", query="select ${secret(A)} -- ${secret(B)}")
    code = stage("p", "python", code="'${secret(C)}'", secrets=["D"])
    assert wire_stages([sql, code]).secrets == [
        Mention(name="A", stage="q", field="query"),
        Mention(name="D", stage="p", field="secrets.0"),
    ]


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
    [fault] = wire_stages([read(), *stages]).faults
    assert (fault.stage, fault.field) == place
    assert words in str(fault)
