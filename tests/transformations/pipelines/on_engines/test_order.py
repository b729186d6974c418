import random

import pytest

from tests.transformations.pipelines.documents import read, stage, write

# Enough rows for an engine to split them among threads and files.
COUNT = 60_000
SORTS = {
    "stage": stage("sorted", "sort", "t", by=[{"column": "key", "descending": True}]),
    "sql": stage("sorted", "sql", "t", query="select n + 0 as n from t order by key desc"),
    "python": stage("sorted", "python", "t", code="def transform(df): return df.orderBy(df.key.desc())"),
    "pandas": stage("sorted", "python", "t", code="def transform(df): return df.toPandas().sort_values('n')"),
}


@pytest.fixture(autouse=True)
def shuffled(pipeline):
    numbers = random.Random(1).sample(range(COUNT), COUNT)
    pipeline.dataset("t", {"n": numbers, "key": [-n for n in numbers]})


def numbers(pipeline, dataset="out"):
    return pipeline.table(dataset)["n"].to_pylist()


@pytest.mark.parametrize(
    "sort", ["stage", "sql", *(pytest.param(code, marks=pytest.mark.not_on_sail) for code in ("python", "pandas"))]
)
def test_a_sort_is_kept_in_the_files_written(pipeline, sort):
    pipeline.result(read(), SORTS[sort], write("sorted"))
    assert numbers(pipeline) == list(range(COUNT))


def test_a_sort_lasts_through_row_by_row_stages_and_into_two_sinks(pipeline):
    pipeline.result(
        read(),
        SORTS["stage"],
        stage("narrow", "select", "sorted", columns=[{"column": "n", "type": "int"}]),
        stage("even", "filter", "narrow", condition="n % 2 = 0"),
        stage("first", "sort", "even", limit=20_000),
        write("first"),
        stage("csv", "write_file", "even", path="n.csv"),
    )
    assert numbers(pipeline) == list(range(0, 40_000, 2))
    assert (pipeline.last / "files/n.csv").read_text().split() == ["n", *map(str, range(0, COUNT, 2))]


@pytest.mark.not_on_sail
def test_what_was_checked_is_what_is_written_even_if_it_is_random(pipeline):
    pipeline.result(
        read(),
        stage("dice", "formula", "t", columns=[{"name": "r", "expression": "rand()"}]),
        stage("low", "expect", "dice", conditions=["r < 0.5"]),
        write("low"),
        write("low.errors", "bad"),
    )
    assert max(pipeline.table()["r"].to_pylist()) < 0.5
    assert sorted(numbers(pipeline) + numbers(pipeline, "bad")) == list(range(COUNT))


@pytest.mark.not_on_sail
def test_two_readers_of_a_stage_see_the_same_rows(pipeline):
    pipeline.result(read(), stage("some", "filter", "t", condition="rand() < 0.01"), write("some"), write("some", "b"))
    assert sorted(numbers(pipeline)) == sorted(numbers(pipeline, "b"))
