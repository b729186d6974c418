import random
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from django.utils import timezone

from transformations.datasets.commits import commit_output, stage_output

URL = "/projects/sales/datasets/orders"


def test_a_profile_counts_exactly_whatever_the_type(api, logged_in, viewer, write):
    days = [date(2027, 1, 1) + timedelta(days=n) for n in range(30)]
    columns = {
        "whole": [*range(29), None],
        'a "float"': [float("nan"), float("inf"), *(n / 2 for n in range(28))],
        "money": [Decimal(n) / 4 for n in range(30)],
        "day": days,
        "time": [datetime.combine(day, datetime.min.time(), UTC) for day in days],
        "long": [2**62 + n for n in range(30)],
        "v": ["a"] * 20 + ["<b>"] * 7 + [None] * 3,
        "n": [[n % 2] for n in range(30)],
        "blank": [None] * 30,
    }
    write(columns)
    found = {each["name"]: each for each in api(viewer).get(f"{URL}/profile").json()["items"]}
    figures = {name: [each[key] for key in ("nulls", "distinct", "min", "max")] for name, each in found.items()}
    assert figures == {
        "whole": [1, 29, 0, 28],
        'a "float"': [0, 30, 0, "Infinity"],
        "money": [0, 30, 0, 7.25],
        "day": [0, 30, "2027-01-01", "2027-01-30"],
        "time": [0, 30, "2027-01-01T00:00:00.000000Z", "2027-01-30T00:00:00.000000Z"],
        "long": [0, 30, 2**62, 2**62 + 29],
        "v": [3, 2, "<b>", "a"],
        "n": [0, 2, None, None],
        "blank": [30, 0, None, None],
    }
    assert [each["count"] for each in found["whole"]["bins"]] == [2] * 14 + [1]
    assert found["day"]["bins"][1] == {"start": "2027-01-03", "end": "2027-01-05", "count": 2}
    assert [sum(each["count"] for each in found[name]["bins"]) for name in ('a "float"', "money", "time")] == [
        28,
        30,
        30,
    ]
    assert found["v"]["values"] == [{"value": "a", "count": 20}, {"value": "<b>", "count": 7}]
    assert found["whole"]["mean"] == 14
    assert "&lt;b&gt;" in logged_in(viewer).get(f"{URL}/profile?start=0").text
    write({name: values[:1] for name, values in columns.items()}, "append")
    assert api(viewer).get(f"{URL}/profile?offset=6&limit=1").json()["items"][0]["values"][0]["count"] == 21


@pytest.mark.parametrize("seed", range(4))
def test_a_comparison_agrees_with_counting_by_hand(api, viewer, write, seed):
    chance = random.Random(seed)
    schema = pa.schema([("id", pa.int64()), ("n", pa.string())])
    held, views = {}, []
    for _ in range(4):
        key = chance.choice("ab")
        held[key] = [(chance.choice([None, *range(12)]), chance.choice([None, "x", "y"])) for _ in range(9)]
        write(pa.table(list(zip(*held[key], strict=True)), schema=schema), "partition", key=key)
        views.append(Counter(row for rows in held.values() for row in rows))
    old = chance.randrange(3)
    added, removed = views[-1] - views[old], views[old] - views[-1]
    come, gone = (Counter(key for key, _ in side.elements()) for side in (added, removed))
    pairs = sum(come[key] == gone[key] == 1 for key in come)
    for keys, changed in (("", None), ("&keys=id", pairs)):
        found = api(viewer).get(f"{URL}/comparison?old_transaction={old + 1}{keys}").json()
        expected = (added.total() - (changed or 0), removed.total() - (changed or 0), changed)
        assert (found["added"], found["removed"], found["changed"]) == expected
    assert all(pair["old"]["id"] == pair["new"]["id"] for pair in found["changed_rows"])


def test_a_branch_is_compared_with_main_by_the_datasets_keys(api, logged_in, viewer, dataset, write):
    write({"id": [1, 2, 3], "price": [1, 2, 3], "code": [1, 2, 3], "old": [0] * 3})
    write({"id": [2, 3, 4], "price": [2.0, 3.5, 4.0], "code": ["2", "3", "x"], "new": [0] * 3}, branch="trial")
    dataset.checks = [{"name": "one", "unique": ["ID"]}]
    dataset.save(update_fields=["checks"])
    found = api(viewer).get(f"{URL}/comparison?branch=trial").json()
    assert [found[key] for key in ("keys", "added", "removed", "changed")] == [["id"], 1, 1, 1]
    assert found["changed_columns"] == {"price": 1}
    named = [[each["name"] for each in found[f"{word}_columns"]] for word in ("added", "removed", "retyped")]
    assert named == [["new"], ["old"], ["price", "code"]]
    assert "3.0 → 3.5" in logged_in(viewer).get(f"{URL}/compare?branch=trial&result=1").text
    assert "Nothing has been written on" in logged_in(viewer).get(f"{URL}/compare?branch=other&result=1").text
    first = api(viewer).get(f"{URL}/comparison").json()
    assert (first["old"], first["added"]) == (None, 3)
    assert "not a column of both" in api(viewer).get(f"{URL}/comparison?branch=trial&keys=new").text


@pytest.mark.long
@pytest.mark.slowest
def test_snapshots_far_larger_than_the_memory_are_compared(api, viewer, dataset, new_folder):
    for changed in (0, 1000):
        columns = f"range as id, 'customer ' || hash(range) % 1000000 as name, (range < {changed})::int as n"
        duckdb.execute(f"copy (select {columns} from range(20000000)) to '{(folder := new_folder())}/rows.parquet'")
        staged = stage_output(dataset, folder)
        commit_output(staged, branch="main", mode="snapshot", partition_key="", started_at=timezone.now())
    found = api(viewer).get(f"{URL}/comparison?keys=id").json()
    assert (found["added"], found["removed"], found["changed"]) == (0, 0, 1000)
