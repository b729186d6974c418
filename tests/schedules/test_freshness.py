import pytest

from jobs.runs.positions import reset_position
from jobsite.core.access.resources import load
from transformations.datasets.commits import roll_back
from transformations.datasets.models import Dataset


def whys(shop, branch="main"):
    states = shop.call("GET", f"/freshness?branch={branch}")["items"]
    return {state["dataset"]: state["freshness"]["why"] for state in states if state["freshness"]}


def roll(shop, name, position):
    roll_back(shop.desk.user, load(Dataset, shop.desk.user, "sales", name), "main", position)


@pytest.fixture
def built(shop):
    shop.update("raw")
    job = shop.job("a", "raw", params={"n": 1})
    shop.job("b", "a")
    shop.build(targets=["b"])
    return job


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda shop: shop.update("raw"), "input_changed"),
        (lambda shop: shop.job("a", "raw", params={"n": 1}, code="x = 1"), "logic_changed"),
        (lambda shop: shop.job("a", "raw", params={"n": True}), "params_changed"),
        (lambda shop: roll(shop, "raw", 1), "input_changed"),
    ],
)
def test_a_change_makes_a_dataset_and_all_below_it_out_of_date(shop, built, change, why):
    assert whys(shop) == {"a": "fresh", "b": "fresh"}
    change(shop)
    assert whys(shop) == {"a": why, "b": "upstream"}


def test_a_change_of_settings_and_a_development_run_leave_it_fresh(shop, built):
    shop.job("a", "raw", params={"n": 1}, description="New words", retries=3)
    shop.work(shop.desk.start(built, mode="development", params={"n": 2}))
    assert whys(shop)["a"] == "fresh"


def test_a_run_by_hand_counts_as_a_build_but_only_with_the_same_parameters(shop, built):
    shop.work(shop.desk.start(built, params={"n": 2}))
    assert whys(shop)["a"] == "params_changed"
    shop.work(shop.desk.start(built))
    assert whys(shop) == {"a": "fresh", "b": "input_changed"}


@pytest.mark.long
def test_a_rollback_of_one_output_makes_all_of_the_jobs_outputs_out_of_date(shop):
    shop.job("a", "raw", outputs=["a", "twin"])
    shop.build(targets=["a"])
    shop.build(targets=["a"], force=True)
    roll(shop, "twin", 1)
    assert whys(shop) == {"a": "output_changed", "twin": "output_changed"}
    assert len(shop.build(targets=["a", "twin"])["runs"]) == 1
    assert whys(shop) == {"a": "fresh", "twin": "fresh"}


def test_an_output_left_empty_is_fresh_until_it_is_rolled_back(shop, built):
    shop.update("raw")
    shop.work(shop.desk.start(built), empty=True)
    assert whys(shop) == {"a": "fresh", "b": "fresh"}
    roll(shop, "a", 1)
    assert whys(shop)["a"] == "output_changed"


def test_resetting_its_position_makes_an_incremental_job_out_of_date(shop):
    shop.dataset("raw")
    job = shop.job("a", inputs=[{"dataset": "raw", "incremental": True}], outputs=[{"dataset": "a", "mode": "append"}])
    shop.work(shop.desk.start(job), position={"transactions": {}, "stages": {}})
    assert whys(shop) == {"a": "fresh"}
    reset_position(job, "main", confirm=True)
    assert whys(shop) == {"a": "position_reset"}


def test_a_failed_run_makes_a_dataset_neither_fresh_nor_stale(shop, built):
    shop.work(shop.desk.start(built), "It broke.")
    assert whys(shop)["a"] == "fresh"
    shop.update("raw")
    shop.work(shop.desk.start(built), "It broke.")
    assert whys(shop)["a"] == "input_changed"


@pytest.mark.long
def test_a_failure_of_a_job_that_reads_from_outside_puts_all_below_it_out_of_date(shop):
    job = shop.job("a", "raw", pure=False)
    shop.job("b", "a")
    shop.build(targets=["b"])
    shop.work(shop.desk.start(job), "It broke.")
    assert whys(shop) == {"a": "last_failed", "b": "upstream"}
    shop.build(targets=["b"])
    assert whys(shop) == {"a": "impure", "b": "fresh"}


def test_a_pure_job_with_no_output_is_fresh_unless_its_last_run_failed(shop):
    job = shop.job("a", "raw", outputs=[])
    shop.build(jobs=["make-a"])
    assert shop.build(jobs=["make-a"])["steps"][0]["why"] == "fresh"
    shop.work(shop.desk.start(job), "It broke.")
    assert shop.build(jobs=["make-a"])["steps"][0]["why"] == "last_failed"


def test_a_job_that_is_not_pure_is_always_built_but_not_shown_as_out_of_date(shop):
    shop.job("a", "raw", pure=False)
    shop.job("b", "a")
    shop.build(targets=["b"])
    states = [each["freshness"] and each["freshness"]["state"] for each in shop.call("GET", "/freshness")["items"]]
    assert states == ["unknown", "fresh", None]
    assert [step["why"] for step in shop.build(targets=["b"])["steps"]] == ["impure", "input_changed"]


def test_a_job_that_uses_the_logical_time_is_fresh_only_for_the_same_time(shop):
    shop.job("a", "raw", arguments="${logical_date}")
    days = ["2026-05-01T00:00Z", "2026-05-01T00:00Z", "2026-05-02T00:00Z"]
    found = [shop.build(targets=["a"], logical_time=day)["steps"][0]["why"] for day in days]
    assert found == ["never_built", "fresh", "logical_time"]


@pytest.mark.long
def test_a_branch_is_judged_by_mains_builds_until_it_has_its_own(shop, built):
    assert whys(shop, "dev") == {"a": "fresh", "b": "fresh"}
    shop.job("b", "a", branch="dev", code="x = 1")
    assert whys(shop, "dev") == {"a": "fresh", "b": "logic_changed"}
    assert [run["job"] for run in shop.build(targets=["b"], branch="dev")["runs"]] == ["make-b"]
    assert whys(shop, "dev") == whys(shop) == {"a": "fresh", "b": "fresh"}
    shop.build(targets=["b"], force=True)
    assert whys(shop, "dev") == {"a": "fresh", "b": "input_changed"}
    shop.update("raw", "dev")
    assert (whys(shop, "dev")["a"], whys(shop)["a"]) == ("input_changed", "fresh")


def test_each_dataset_counts_the_schedules_that_build_it(shop, built):
    shop.schedule("all", targets=["b"])
    shop.schedule("last", targets=["b"], type="single")
    shop.schedule("elsewhere", targets=["b"], branch="dev")
    counts = {each["dataset"]: each["schedules"] for each in shop.call("GET", "/freshness")["items"]}
    assert counts == {"raw": 0, "a": 1, "b": 2}
