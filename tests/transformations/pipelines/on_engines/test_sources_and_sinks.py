import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.pipelines.protocol import Column

F3 = 'id,note\n1,"a\nb"\n2,"say ""hi"", ok"\n3,"C:\\dir\\"\n'


def raw(path="a.csv", **config):
    return stage("raw", "read_file", path=path, **config)


@pytest.mark.parametrize("name", ["b.csv", "deep/b.jsonl", "b.parquet"])
def test_awkward_text_survives_writing_and_reading_back(pipeline, name):
    pipeline.file("a.csv", F3)
    assert pipeline.run(raw(), stage("file", "write_file", "raw", path=name)).error is None
    pipeline.file(name, (pipeline.last / "files" / name).read_bytes())
    assert pipeline.result(raw(name), write("raw")) == [(1, "a\nb"), (2, 'say "hi", ok'), (3, "C:\\dir\\")]


def test_text_files_spell_every_type_in_a_standard_way(pipeline):
    time = datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC)
    pipeline.dataset("t", {"t": [time], 'l"': [[1, 2]], "f": [float("nan")], "g": [0.5], "b": [b"\xff"], "e": [""]})
    pipeline.run(read(), stage("csv", "write_file", "t", path="x.csv"), stage("j", "write_file", "t", path="x.jsonl"))
    assert (pipeline.last / "files/x.csv").read_text().splitlines()[1] == '2027-01-02T03:04:05Z,"[1,2]",nan,0.5,/w==,""'
    document = json.loads((pipeline.last / "files/x.jsonl").read_text())
    assert document == {"t": "2027-01-02T03:04:05Z", 'l"': [1, 2], "f": "nan", "g": 0.5, "b": "/w==", "e": ""}


def test_a_result_without_rows_still_writes_its_columns(pipeline):
    pipeline.dataset("t", {"n": [1], "s": ["a"]})
    none = stage("none", "sql", "t", query="select * from t where n > 1 order by n")
    files = [stage(kind, "write_file", "none", path=f"x.{kind}") for kind in ("csv", "parquet")]
    assert pipeline.result(read(), none, write("none"), *files) == []
    assert [path.name for path in (pipeline.last / "out").iterdir()] == ["part-00000.parquet"]
    assert pipeline.table().schema.types == [pa.int64(), pa.string()]
    assert (pipeline.last / "files/x.csv").read_text() == "n,s\n"


def test_a_dataset_written_by_other_tools_can_be_read(pipeline):
    first = {
        "at": pa.array([1_798_859_045_000_000_000], pa.timestamp("ns")),
        "small": pa.array([200], pa.uint8()),
        "large": pa.array([2**64 - 1], pa.uint64()),
        "label": pa.array(["x"]).dictionary_encode(),
        "nothing": pa.nulls(1),
        "zip": ["007"],
    }
    pipeline.dataset("t", first, first | {"added": [date(2027, 1, 1)]})
    rows = pipeline.result(read(), stage("s", "sort", "t", by=[{"column": "added"}]), write("s"))
    common = (datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC), 200, Decimal(2**64 - 1), "x", None, "007")
    assert rows == [(*common, date(2027, 1, 1)), (*common, None)]


@pytest.mark.parametrize("tables", [[], [{"n": pa.array([1], pa.int32())}]])
def test_a_part_of_a_dataset_has_the_whole_datasets_columns(pipeline, tables):
    pipeline.dataset("t", *tables, columns=[Column(name="n", type="bigint"), Column(name="a b", type="array<string>")])
    assert pipeline.result(read(incremental=True), write("t")) == [(1, None)] * len(tables)
    assert pipeline.table().schema.field("n").type == pa.int64()


def test_a_dataset_never_written_postpones_validation_and_fails_a_run(pipeline):
    pipeline.dataset("t")
    stages = [read(), stage("f", "filter", "t", condition="x > 1"), write("f")]
    validation = pipeline.validate(*stages)
    assert (validation.errors, list(validation.postponed), validation.datasets) == ([], ["t", "f", "out"], ["out"])
    assert str(pipeline.run(*stages).error).startswith("Stage `t`: The dataset `t` has not been written yet.")


def test_a_file_source_shows_what_it_detected(pipeline):
    pipeline.file("a.csv", "item;price\na;5,2\n")
    detection = pipeline.validate(raw()).detections["raw"]
    assert detection.detected["delimiter"] == ";"
    assert detection.preview == [{"item": "a", "price": 5.2}]


def test_rows_that_a_file_source_cannot_read_go_to_its_error_output_or_fail_the_run(pipeline):
    pipeline.file("a.csv", "id,n\n1,5\n2,n/a?\n")
    source = raw(types={"n": "int"})
    report = pipeline.run(source, write("raw"), write("raw.errors", "bad"))
    assert (pipeline.rows(), pipeline.rows("bad")[0][:2]) == ([(1, 5)], ("a.csv", 3))
    assert (report.stages["raw"].rows_read, report.stages["raw"].rows_rejected) == (1, 1)
    assert "line 3" in pipeline.run(source, write("raw")).error.message


def test_only_new_files_are_read_from_a_position(pipeline):
    stages = [raw("in/*.csv", only_new=True, when_changed="read_again"), write("raw", mode="append")]

    def next_run():
        report = pipeline.run(*stages)
        pipeline.supplies.positions = report.positions
        assert (report.error, report.start_over) == (None, None)
        return pipeline.rows()

    pipeline.file("in/1.csv", "n\n1\n")
    pipeline.file("elsewhere.csv", "n\n9\n")
    assert next_run() == [(1,)]
    assert next_run() == []
    pipeline.file("in/2.csv", "n\n2\n")
    assert next_run() == [(2,)]
    pipeline.file("in/1.csv", "n\n3\n", version=2)
    assert next_run() == [(3,)]


def test_a_path_that_matches_nothing_is_a_fault(pipeline):
    assert places(pipeline.validate(raw("*.csv")).errors) == [("raw", "path")]


def test_columns_that_nothing_uses_are_not_converted_and_the_answer_is_the_same(pipeline):
    pipeline.file("a.csv", "id,Name,unused\n1,a,x\n2,b,y\n")
    pipeline.file("b.csv", "id,name,other\n1,A,x\n")
    assert pipeline.result(
        raw(),
        stage("b", "read_file", path="b.csv"),
        stage("j", "join", "raw", "b", keys=[{"left": "id"}]),
        stage("q", "sql", "j", query="select b_name, count(*) as n from j group by 1"),
        write("q"),
    ) == [("A", 1)]
    written = {name for path in (pipeline.last / "scratch").rglob("*.parquet") for name in pq.read_schema(path).names}
    assert written == {"id", "Name", "name"}


@pytest.mark.not_on_sail
def test_an_interval_is_refused_by_a_sink_and_not_stored_as_a_bare_number(pipeline):
    stages = [stage("q", "sql", query="select interval 1 day as gap, named_struct('interval', 1) as fine"), write("q")]
    assert places(pipeline.validate(*stages).errors) == places([pipeline.run(*stages).error]) == [("out", "inputs")]


def test_a_column_that_was_text_in_earlier_files_stays_text(pipeline):
    def after(name, content):
        pipeline.file(name, content)
        report = pipeline.run(raw("*.csv", only_new=True), write("raw", mode="append"))
        pipeline.supplies.positions = report.positions
        return pipeline.rows()

    assert after("1.csv", "id,zip,later\n1,01234,\n") == [(1, "01234", None)]
    assert after("2.csv", "id\n2\n") == [(2,)]
    assert after("3.csv", "id,ZIP,later\n3,12345,5\n") == [(3, "12345", 5)]
