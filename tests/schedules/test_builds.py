import pytest

from jobs.edits.actions import delete_job
from jobs.runs.models import Run

LONG_AGO = "2026-05-01T00:00:00.000000Z"


def statuses(build):
    return {step["job"]: step["status"] for step in build["steps"]}


def queued_jobs(shop):
    return [run.job.name for run in shop.queued()]


def fork(shop):
    """raw → left → end, and raw → right."""
    shop.chain("raw", "left", "end")
    shop.job("right", "raw")
    return {"targets": ["end", "right"]}


def test_a_build_runs_jobs_in_order_and_independent_ones_together(shop):
    build = shop.start(**fork(shop), logical_time=LONG_AGO)
    shop.clock()
    assert queued_jobs(shop) == ["make-left", "make-right"]
    assert shop.settle() == ["make-left", "make-right", "make-end"]
    done = shop.call("GET", f"/builds/{build}")
    assert done["status"] == "succeeded"
    assert {(run["trigger"], run["logical_time"]) for run in done["runs"]} == {("build", LONG_AGO)}
    left, _, end = done["steps"]
    assert (end["parents"], end["inputs"], end["outputs"]) == ([left["id"]], ["left"], ["end"])
    assert end["why"] == "never_built" and end["queued_at"] <= end["started_at"] <= end["finished_at"]


@pytest.mark.long
def test_only_what_is_stale_is_built_unless_forced(shop):
    shop.chain("raw", "clean")
    shop.job("report", "clean", "rates")
    shop.build(targets=["report"])
    shop.update("rates")
    steps = shop.build(targets=["report"])["steps"]
    assert [(step["status"], step["why"]) for step in steps] == [("skipped", "fresh"), ("succeeded", "input_changed")]
    assert steps[1]["reason"] == "`rates` has changed."
    assert [step["why"] for step in shop.build(targets=["report"], force=True)["steps"]] == ["forced", "forced"]


def test_freshness_is_checked_again_when_a_parent_has_written_nothing(shop):
    shop.chain("raw", "a", "b", "c")
    shop.build(targets=["c"])
    shop.update("raw")
    build = shop.start(targets=["c"])
    shop.clock()
    shop.work(shop.queued()[0], empty=True)
    shop.clock()
    assert shop.steps(build) == {"make-a": "succeeded", "make-b": "skipped", "make-c": "skipped"}


def test_a_failure_cancels_only_its_dependents(shop):
    build = shop.build(["make-left"], **fork(shop))
    assert build["status"] == "failed"
    assert statuses(build) == {"make-left": "failed", "make-right": "succeeded", "make-end": "cancelled"}
    assert build["steps"][0]["error"] == "It broke."
    assert build["steps"][2]["reason"] == "It depends on `make-left`, which did not succeed."


def test_abort_on_failure_cancels_everything_else(shop):
    build = shop.start(**fork(shop), abort_on_failure=True)
    shop.clock()
    shop.work(shop.queued()[0], "It broke.")
    assert shop.settle() == []
    assert shop.steps(build) == {"make-left": "failed", "make-right": "cancelled", "make-end": "cancelled"}
    assert shop.call("GET", f"/builds/{build}")["status"] == "failed"


@pytest.mark.long
def test_a_retry_goes_on_from_the_failed_step_with_the_same_time_and_the_present_defaults(shop):
    shop.chain("raw", "a", "b", "c")
    shop.job("a", "raw", pure=False)
    shop.job("b", "a", params={"region": "east"})
    build = shop.build(["make-b"], targets=["c"], logical_time=LONG_AGO)["id"]
    shop.job("b", "a", code="fixed = True", params={"region": "west", "limit": 5})
    assert shop.call("POST", f"/builds/{build}/retry")["status"] == "running"
    assert shop.settle() == ["make-b", "make-c"]
    done = shop.call("GET", f"/builds/{build}")
    assert done["status"] == "succeeded" and {run["logical_time"] for run in done["runs"]} == {LONG_AGO}
    _, failed, again, _ = done["runs"]
    assert (again["params"], again["version"]) == ({"region": "west", "limit": 5}, failed["version"] + 1)
    shop.call("POST", f"/builds/{build}/retry", status=409)


def test_a_job_with_retries_fails_its_step_only_after_the_last(shop):
    shop.job("a", "raw", retries=1, retry_delay_seconds=0)
    build = shop.start(targets=["a"])
    shop.clock()
    shop.work(shop.queued()[0], "It broke.")
    shop.clock()
    assert shop.steps(build) == {"make-a": "running"}
    shop.settle()
    assert shop.steps(build) == {"make-a": "succeeded"}


def test_a_build_waits_its_turn_under_the_jobs_concurrency_policy(shop):
    by_hand = shop.desk.start(shop.job("a", "raw", schedule={"cron": "0 0 1 1 *", "concurrency": "forbid"}))
    build = shop.start(targets=["a"])
    shop.clock()
    assert shop.call("GET", f"/builds/{build}")["runs"][0]["waits_for"] == by_hand.pk
    assert shop.settle() == ["make-a", "make-a"]


def test_a_second_build_waits_for_the_first_and_then_finds_the_dataset_fresh(shop):
    shop.chain("raw", "a")
    first, second = shop.start(targets=["a"]), shop.start(targets=["a"])
    shop.clock()
    assert (shop.steps(first), shop.steps(second)) == ({"make-a": "running"}, {"make-a": "blocked"})
    assert shop.settle() == ["make-a"]
    assert shop.steps(second) == {"make-a": "skipped"}


def test_two_builds_do_not_write_a_dataset_at_once_even_through_two_jobs(shop):
    shop.chain("raw", "a")
    shop.start(targets=["a"])
    shop.clock()
    shop.job("a", outputs=[])
    shop.desk.save("successor", outputs=["a"])
    second = shop.start(targets=["a"])
    shop.clock()
    assert shop.steps(second) == {"successor": "blocked"}
    assert shop.settle() == ["make-a", "successor"]


@pytest.mark.long
def test_a_cancelled_build_ends_once_its_running_job_has_stopped(shop):
    build = shop.start(**fork(shop))
    shop.clock()
    attempt = shop.desk.claim(shop.queued()[0])
    assert shop.call("POST", f"/builds/{build}/cancel")["status"] == "running"
    shop.desk.end(attempt, "Killed.")
    assert shop.settle() == []
    assert set(shop.steps(build).values()) == {"cancelled"}
    assert shop.call("POST", f"/builds/{build}/cancel")["status"] == "cancelled"
    shop.call("POST", f"/builds/{build}/retry")
    assert len(shop.settle()) == 3
    shop.call("POST", f"/builds/{build}/cancel", status=409)


@pytest.mark.long
@pytest.mark.parametrize("deleted", [0, 1])
def test_deleting_a_job_does_not_strand_its_build(shop, deleted):
    jobs = shop.chain("raw", "a", "b", "c")
    build = shop.start(targets=["c"])
    shop.clock()
    delete_job(shop.desk.user, jobs[deleted])
    shop.settle()
    done = shop.call("GET", f"/builds/{build}")
    assert (done["status"], done["steps"][deleted]["reason"]) == ("failed", "The job was deleted.")
    shop.call("POST", f"/builds/{build}/retry")
    assert shop.settle()[-1] == "make-c"


def test_a_job_in_the_build_is_not_also_started_by_trigger_by_and_keeps_that_order(shop):
    shop.desk.save("notify")
    shop.chain("raw", "a")
    after = {"active": True, "trigger_by": {"success": ["make-a"]}}
    shop.job("b", "a", pure=False, **after)
    shop.desk.save("notify", **after)
    shop.desk.save("outside", **after)
    shop.start(targets=["b"], jobs=["notify"])
    first, *rest = shop.settle()
    assert (first, sorted(rest)) == ("make-a", ["make-b", "notify", "outside"])
    assert list(Run.objects.filter(trigger="job").values_list("job__name", flat=True)) == ["outside"]


def test_a_failure_still_triggers_a_job_that_it_cancels_in_the_build(shop):
    shop.chain("raw", "a")
    on_failure = {"active": True, "trigger_by": {"failure": ["make-a"]}}
    shop.job("b", "a", **on_failure)
    shop.job("c", "raw", **on_failure)
    shop.start(targets=["b", "c"])
    assert sorted(shop.settle(["make-a"])) == ["make-a", "make-b", "make-c"]


def test_a_selection_with_nothing_to_build_is_refused(shop):
    shop.chain("raw", "a")
    refusal = shop.call("POST", "/builds", {"build": {"targets": ["raw"]}}, 409)
    assert refusal["errors"][0]["message"] == "`raw` cannot be built. No job produces it."
    shop.call("POST", "/builds", {"build": {}}, 422)


def test_builds_are_listed_newest_first_by_status_and_schedule(shop):
    shop.chain("raw", "a")
    failed = shop.build(["make-a"], targets=["a"])["id"]
    shop.schedule(targets=["a"])
    scheduled = shop.call("POST", "/schedules/daily/runs")["build_id"]
    for query, ids in {"": [scheduled, failed], "?status=failed": [failed], "?schedule=daily": [scheduled]}.items():
        assert [build["id"] for build in shop.call("GET", f"/builds{query}")["items"]] == ids
