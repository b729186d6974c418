import subprocess
import sys
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest
from pydantic import ValidationError

from transformations.reader.options import ReadOptions

LONG = "n,word\n" + "".join(f"{n},w\n" for n in range(60_000))


def test_files_are_joined_by_column_name(read):
    assert read("NAME,AGE\nBob,31\n", "AGE,NAME\n54,Sam\n").columns == {"NAME": ["Bob", "Sam"], "AGE": [31, 54]}


def test_each_file_has_its_own_encoding_and_dialect(read):
    result = read("city,area\nBonn,141\n", "City;Area\nKöln;405,02\n".encode("utf-16"), "")
    assert result.columns == {"city": ["Bonn", "Köln"], "area": [141, Decimal("405.02")]}


def test_a_column_that_is_text_in_one_file_keeps_its_spelling_in_all(read):
    result = read("id,x\n1,1.50\n", "id;x\n2;none yet\n")
    assert result.columns["x"] == ["1.50", "none yet"]
    assert "differs between files" in result.notes


def test_dates_in_one_file_and_times_in_another_are_timestamps(read):
    result = read("id,at\n1,2027-01-02\n", "id;at\n2;2027-01-02 03:00\n")
    assert [str(at) for at in result.columns["at"]] == ["2027-01-02 00:00:00+00:00", "2027-01-02 03:00:00+00:00"]


def test_a_column_that_a_file_lacks_is_null_there_and_noted(read):
    result = read("a,b\n1,2\n", "a,c\n3,4\n", optional_columns=["B", "c"])
    assert result.columns == {"a": [1, 3], "b": [2, None], "c": [None, 4]}
    assert "`2.csv` has no column `b`" in result.notes


def test_many_small_files_share_their_evidence_and_one_output(read):
    result = read(*["id,day\n1,01/02/2027\n"] * 50, "id,day,late\n2,13/02/2027,5\n")
    assert (result.columns["day"][0], result.columns["late"][-1]) == (date(2027, 2, 1), 5)
    assert len(result.conversion.paths) == 1


def test_rejected_rows_name_their_own_file(read):
    result = read("a,b\n1,2\n", "a,b\n3,4\nx,5\n6,7,8\n", types={"a": "int"}, keep_rejected=True)
    assert result.columns["a"] == [1, 3]
    assert [(row["file"], row["line"], row["text"]) for row in result.rejected] == [
        ("2.csv", 3, "x,5"),
        ("2.csv", 4, "6,7,8"),
    ]


@pytest.mark.parametrize("limit", [0, 5, 30_000])
def test_a_limit_stops_before_a_later_bad_row(read, limit):
    assert read(LONG + "1,2,3\n", limit=limit).columns["n"] == list(range(limit))


def test_a_limit_counts_across_files(read):
    assert read("a\n1\n2\n", "a\n3\n4\n", limit=3).columns == {"a": [1, 2, 3]}


def test_no_rows_still_give_a_file_with_the_schema(read):
    result = read("a,b\n", types={"b": "date"}, keep_rejected=True)
    assert (result.types, result.conversion.rows) == (["string", "date32[day]"], 0)
    assert len(result.conversion.paths) == len(result.conversion.rejected_paths) == 1


def test_leaving_columns_out_changes_no_row(read):
    text = "a,b,c\n1,,x\n,,\n2,5,y\nz,6,y\n"
    assert read(text, columns=["B"]).columns == {"b": [None, 5, 6]}
    assert read(text, columns=[]).conversion.rows == 3
    assert read(text, columns=["b"], types={"a": "int"}, keep_rejected=True).columns["b"] == [None, 5]


def test_inspection_shows_what_was_detected_and_the_bad_rows_so_far(read):
    inspection = read.inspect("Prices\nitem;price\na;5,2\nb;1;2\nc;3\nd;4\n")
    assert inspection.detected == ReadOptions(
        format="csv", encoding="utf-8", delimiter=";", quote='"', header=True, skip_rows=1, decimal=","
    )
    assert "line 4: The row has 3 fields" in inspection.notes[-1]


def test_inspection_reads_only_the_start(read):
    assert len(read.inspect(LONG.encode() + b"\xff", encoding="utf-8").preview) == 20


@pytest.mark.parametrize("options", [{"encoding": "zip"}, {"delimiter": "::"}, {"types": {"a": "decimal(2,5)"}}])
def test_impossible_options_are_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


def test_the_options_import_no_data_library():
    code = "import sys, transformations.reader.options; sys.exit(bool({'pyarrow', 'duckdb'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[3])
