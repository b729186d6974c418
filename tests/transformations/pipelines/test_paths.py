import pytest

from transformations.pipelines.paths import matches, partitioned_folder_of, series_of


@pytest.mark.parametrize(
    ("path", "pattern", "later"),
    [
        ("Sales export January 2027.xlsx", "Sales export *.xlsx", "Sales export February 2027.xlsx"),
        ("in/orders_2027-01-31.csv.gz", "in/orders_*.csv.gz", "in/orders_2027-02-28.csv.gz"),
        ("2027/Umsatz März [EU].xlsx", "*/Umsatz * [[]EU].xlsx", "2028/Umsatz Mai [EU].xlsx"),
        ("s3 costs Q1 2027.csv", "s3 costs *.csv", "s3 costs Q2 2027.csv"),
    ],
)
def test_a_dated_name_gives_a_pattern_for_its_series(path, pattern, later):
    assert series_of(path) == pattern
    assert matches(pattern, path)
    assert matches(pattern, later)


@pytest.mark.parametrize("path", ["marketing.csv", "summary.xlsx", "s3.csv"])
def test_a_name_without_a_date_is_no_series(path):
    assert series_of(path) is None


def test_a_folder_matches_the_data_in_it_and_a_star_no_folder():
    data = ["in/a.csv", "in/_b.csv", "in/old/a.csv", "in/_day=1/a.csv"]
    others = ["in/_SUCCESS", "in/_temporary/0/a.csv", "in/.a.crc", "in/~$a.xlsx", "inner/a.csv", "x/in/a.csv"]
    assert [path for path in data + others if matches("in", path)] == data
    assert not matches("in/*", "in/old/a.csv")
    assert matches("*/a [[]1]", "in/a [1]/b.csv")
    assert partitioned_folder_of("raw/lake/year=2027/day=1/a.parquet") == "raw/lake"
