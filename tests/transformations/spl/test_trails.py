"""A row error is blamed for a missing row only where it can be the cause."""

import json

import pytest

from transformations import spl

EVENTS = [{"n": "5", "kind": "a", "list": '["1", "2"]'}, {"n": "-", "kind": "a", "list": '["1", "-"]'}]


def apply(rule, events=EVENTS):
    return spl.compile_rule(rule).apply(spl.from_json(json.dumps(events).encode()))


@pytest.mark.parametrize(
    ("rule", "lacking"),
    [
        ("* | where cast(n as bigint) >= 0", {"default"}),
        ("* | extend m = cast(n as bigint) | where m is not null", {"default"}),
        ("* | extend m = cast(n as bigint) | extend k = m + 1 | project-rename j = k | where j > 0", {"default"}),
        ("* | extend m = cast(n as bigint) | project j = m | where j > 0", {"default"}),
        ("* | parse-json n | where level = 'error' or n = '5'", {"default"}),
        ("* | expand-values list | where cast(list as bigint) > 0", {"default"}),
        ("""* | extend m = cast(n as bigint), k = 1 | log-to-metric -names='["m", "k"]'""", {"default"}),
        (".let big = * | where cast(n as bigint) > 1; .let every = *; $big; $every;", {"big"}),
        (".let m = * | extend m = cast(n as bigint); .let a = $m | where m > 1; $a; $m | where kind = 'b';", {"a"}),
        ("* | extend m = cast(n as bigint)", set()),
        ("* | where cast(n as bigint) > 0 or kind = 'a'", set()),
        ("* | extend m = cast(n as bigint), k = upper(kind) | where k = 'B'", set()),
        ("* | extend m = cast(n as bigint) | extend m = 0 | where m > 0", set()),
    ],
)
def test_a_result_set_lacks_a_row_through_an_error_only_if_the_error_can_have_dropped_it(rule, lacking):
    result = apply(rule)
    assert (result.failed, set(result.losses)) == (1, lacking)
    assert all(reasons.is_valid().to_pylist() == [False, True] for reasons in result.losses.values())


def test_the_reason_is_the_error_that_dropped_the_row_and_not_the_first():
    result = apply("* | extend a = cast(kind as bigint), b = cast(n as double) | where b > 0")
    assert result.losses["default"].to_pylist() == [None, "Line 1, column 42, at `cast`: Cannot be cast to double."]


@pytest.mark.parametrize(
    "tried", ["try_cast(n as bigint)", "try(cast(n as bigint))", "try(try(1) * cast(n as bigint))"]
)
def test_what_is_only_tried_is_no_failure(tried):
    result = apply(f"* | where {tried} >= 0")
    assert (result.sets["default"].num_rows, result.failed, result.errors, result.losses) == (1, 0, [], {})


@pytest.mark.parametrize("value", ["try_cast(cast(n as bigint) as double)", "try(1) + cast(n as bigint)"])
def test_an_error_beside_what_is_tried_still_counts(value):
    assert apply(f"* | extend m = {value}").failed == 1
