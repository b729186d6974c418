"""What the datasets of a job with `for_each` are said to hold."""

import pytest

from jobs.runs import children
from jobs.runs.models import Run

ITEM = "[(ctx.params['shop'], {})]"
SHOPS = {"items": ["a", "b"], "param": "shop"}


def fan_out(works, run, failing=None, commit=""):
    children.advance(run)
    for child in Run.objects.filter(parent=run, finished_at=None):
        attempt, outcome = works.begin(child, fails=child.params["shop"] == failing)
        outcome.git_commit = commit
        works.end(attempt, outcome)
    children.advance(run)
    return run


def from_upstream(works, items):
    works.desk.end(works.desk.claim(works.desk.start(works.desk.save("list"))), result=items)
    for_each = {"items": "upstream.list", "param": "shop"}
    works.job("sums", "partition", ITEM.format(1), key="${shop}", for_each=for_each)


def test_a_parent_has_no_item_and_a_retried_one_counts_no_children(works, logged_in, owner):
    from_upstream(works, ["a", "b"])
    failed = fan_out(works, works.start("sums"), failing="b")
    assert [run["params"] for run in works.call("GET", "/jobs/sums/runs")["items"]] == [{}]
    assert [run["params"] for run in works.call("GET", f"/runs/{failed}/children")["items"]] == [
        {"shop": shop} for shop in "ab"
    ]
    works.call("POST", f"/runs/{failed}/retry")
    page = logged_in(owner).get(f"/runs/{failed}").text
    assert "has the children that it kept" in page and "1 of 1" not in page


def test_an_empty_list_makes_no_partition(works):
    from_upstream(works, [])
    assert works.call("GET", f"/runs/{fan_out(works, works.start('sums'))}")["status"] == "succeeded"
    assert works.states("sums") == {}


@pytest.mark.long
@pytest.mark.parametrize("amount, commit, state", [(1, "", "fresh"), (2, "", "stale"), (1, "b" * 40, "stale")])
def test_children_that_ran_different_code_leave_their_dataset_out_of_date(works, amount, commit, state):
    works.job("sums", "partition", ITEM.format(1), key="${shop}", for_each=SHOPS)
    failed = fan_out(works, works.start("sums"), failing="b")
    works.job("sums", "partition", ITEM.format(amount), key="${shop}", for_each=SHOPS)
    fan_out(works, works.call("POST", f"/runs/{failed}/retry")["id"], commit=commit)
    assert (works.rows("sums"), works.states("sums")) == ([("a", 1), ("b", amount)], {"a": state, "b": state})


def test_a_failed_parent_lists_the_partitions_of_its_failed_children(works):
    from_upstream(works, ["a", "b"])
    fan_out(works, works.start("sums"), failing="b")
    assert works.states("sums") == {"b": "failed"}


@pytest.mark.parametrize("amount, state, runs", [(1, "fresh", 0), (2, "out_of_date", 1)])
def test_a_build_runs_a_job_whose_children_ran_different_code(works, amount, state, runs):
    works.job("sums", "snapshot", ITEM.format(1), for_each=SHOPS)
    failed = fan_out(works, works.start("sums"), failing="b")
    works.job("sums", "snapshot", ITEM.format(amount), for_each=SHOPS)
    fan_out(works, works.call("POST", f"/runs/{failed}/retry")["id"])
    assert works.freshness("sums")["state"] == state
    works.call("POST", "/builds", {"build": {"targets": ["sums"]}})
    works.shop.clock()
    assert Run.objects.filter(trigger="build").count() == runs
