import pytest

from transformations.pipelines.stages.copies import Twins


def copies(*names):
    return Twins.among(dict.fromkeys(names, "same"), read={}).copies


@pytest.mark.parametrize(
    "copy",
    [
        *["May (1).csv.gz", "May.csv (1).gz", "May.csv(2).gz", "May (1) (1).csv.gz", "May-1.csv.gz", "May 2.csv.gz"],
        *[
            "May.csv - Copy (2).gz",
            "May - Kopie.csv.gz",
            "May copy 2.csv.gz",
            "May (copy).csv.gz",
            "Copy of May.csv.gz",
        ],
    ],
)
def test_a_copy_is_known_by_its_bytes_and_the_mark_in_its_name(copy):
    original, copy = "in/May.csv.gz", f"in/{copy}"
    assert copies(copy, original) == {copy: original}
    assert Twins.among({original: "same"}, read={copy: "same"}).copies == {original: copy}
    assert Twins.among({original: "same", copy: "other"}, read={}).copies == {}


@pytest.mark.parametrize(
    "names",
    [
        ("2027-01-01.csv", "2027-01-02.csv"),
        ("part-1.csv", "part-2.csv"),
        ("Rent (2026).csv", "Rent (2027).csv"),
        ("north/May.csv", "south/May (1).csv"),
        ("day=1/part.parquet", "day=2/part.parquet"),
    ],
)
def test_files_that_are_rightly_equal_are_no_copies(names):
    assert copies(*names) == {}


def test_a_file_is_no_copy_of_its_earlier_self_but_another_may_be():
    assert Twins.among({"a.csv": "old"}, read={"a.csv": "old"}).copies == {}
    assert Twins.among({"a.csv": "new", "a (1).csv": "old"}, read={"a.csv": "old"}).copies == {"a (1).csv": "a.csv"}
