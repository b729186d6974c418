"""What is shown as fresh, stale, missing or failed, and what a build of some days then does."""

from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from jobs.definitions.models import Job
from jobs.runs import children
from jobs.runs.models import Run
from schedules.planning import periodic
from tests.git_host import Repository
from tests.schedules.periods.works import SUM_OF_DAY, at, date_of

DAILY = {"cron": "0 2 * * *"}
OWN_DAY = {"dataset": "days", "partition": "${logical_date}"}
TWO_DAYS = {"dataset": "days", "partitions": {"from": "${logical_date(-1d)}", "to": "${logical_date}"}}
SUM = "[(ctx.logical_date, sum(row['amount'] for row in read('{}')))]"


def on(day):
    return lambda run: run.period.key == date_of(day)


def days(*states):
    return {date_of(day): state for day, state in enumerate(states, 1)}


def in_days(first, last):
    return {"start": date_of(first), "end": date_of(last)}


@pytest.fixture
def chain(works):
    works.job("days", "partition", SUM_OF_DAY, "raw", schedule=DAILY)
    works.job("pairs", "partition", SUM.format("days"), TWO_DAYS)
    works.job("total", "snapshot", SUM.format("pairs"), "pairs")
    return works


@pytest.mark.long
def test_a_day_that_failed_stays_so_until_it_is_made(chain):
    chain.run("days", at(1))
    failed = chain.run("days", at(2), fails=True)["id"]
    chain.run("days", at(4))
    assert chain.states("days") == days("fresh", "failed", "missing", "fresh")
    assert chain.freshness("days")["periods"] == "1 day failed, 1 day missing"
    assert chain.failing() == ["days"]
    chain.call("POST", f"/runs/{failed}/rerun")
    chain.backfill("days", 3, 3)
    assert (chain.freshness("days")["state"], chain.failing()) == ("fresh", [])


def test_a_day_goes_missing_although_nothing_is_written(chain, monkeypatch):
    chain.run("days", at(1))
    Job.objects.filter(name="days").update(next_tick=datetime.fromisoformat(at(9)))
    for day, summary in [(1, None), (2, "1 day missing"), (4, "3 days missing")]:
        monkeypatch.setattr(periodic.timezone, "now", partial(datetime.fromisoformat, at(day, 13)))
        assert chain.freshness("days")["periods"] == summary


def test_an_old_days_success_does_not_cure_todays_failure(chain, logged_in, owner):
    chain.run("days", fails=True)
    chain.backfill("days", 1, 1)
    chain.run("days", at(2))
    assert chain.failing() == ["days"]
    assert "/jobs/days" in logged_in(owner).get("/projects/sales/jobs?last_result=failed").text


def test_a_snapshot_is_cured_by_any_later_success(works):
    works.job("now", "snapshot", "[]")
    works.run("now", at(2), fails=True)
    works.run("now", at(1))
    assert works.failing() == ["now"]
    works.run("now", at(3))
    assert works.failing() == []


def test_an_incremental_job_is_cured_by_a_success_for_any_period(works):
    works.job("copy", "append", "[]", {"dataset": "raw", "incremental": True})
    works.run("copy", fails=True)
    works.run("copy", at(1))
    assert works.failing() == []


@pytest.mark.long
def test_days_whose_source_has_changed_are_stale_after_the_next_is_built(chain):
    chain.build("total", **in_days(1, 2))
    chain.source([(date_of(day), day * 100) for day in range(1, 6)])
    chain.build("total", logical_time=at(3))
    assert chain.states("days") == days("stale", "stale", "fresh")
    assert chain.states("pairs") == days("stale", "stale", "stale")
    assert [chain.freshness(name)["state"] for name in ("days", "pairs", "total")] == ["out_of_date"] * 3
    assert chain.freshness("days")["periods"] == "2 days stale"
    repair = chain.build("total", **in_days(1, 3))
    assert [job for job, _ in repair["ran"]] == ["days"] * 2 + ["pairs"] * 3 + ["total"]
    assert (chain.rows("total"), chain.freshness("total")["state"]) == ([(date_of(3), 900)], "fresh")


@pytest.mark.long
def test_a_changed_day_makes_only_its_own_successors_stale(chain):
    chain.build("total", **in_days(1, 5))
    chain.run("days", at(2))
    assert chain.states("pairs") == days("fresh", "stale", "stale", "fresh", "fresh")
    ran = chain.build("total", **in_days(1, 5))["ran"]
    assert ran == [("pairs", date_of(2)), ("pairs", date_of(3)), ("total", date_of(5))]


def test_a_rollback_brings_back_what_the_partitions_were_made_from(chain):
    chain.build("pairs", **in_days(1, 2))
    chain.run("days", at(2))
    chain.call("POST", "/datasets/days/rollback", {"transaction": 2})
    assert chain.states("pairs") == chain.states("days") == days("fresh", "fresh")


@pytest.mark.long
def test_a_branch_has_its_own_states(chain):
    chain.build("pairs", **in_days(1, 2))
    chain.run("days", at(2), branch="dev")
    assert (chain.states("pairs", "dev"), chain.states("pairs")) == (days("fresh", "stale"), days("fresh", "fresh"))
    assert chain.build("pairs", branch="dev", **in_days(1, 2))["ran"] == [("pairs", date_of(2))]


def test_a_day_with_nothing_to_write_is_made_all_the_same(works):
    works.job("days", "partition", "None", schedule=DAILY)
    works.job("copy", "partition", "[]", OWN_DAY)
    assert works.build("copy", **in_days(1, 2))["status"] == "succeeded"
    assert works.states("days") == works.states("copy") == days("fresh", "fresh")


@pytest.mark.long
def test_periods_run_side_by_side_up_to_the_limit_whatever_the_concurrency_policy(chain):
    chain.job("days", "partition", SUM_OF_DAY, "raw", schedule=DAILY | {"concurrency": "replace"})
    chain.call("POST", "/builds", {"build": {"type": "full", "targets": ["total"], "parallel": 3}, **in_days(1, 5)})
    chain.shop.clock()
    assert [run.logical_time.isoformat()[:13] for run in chain.shop.queued()] == [f"{date_of(n)}T02" for n in (1, 2, 3)]
    chain.settle()
    assert set(Run.objects.values_list("status", flat=True)) == {"succeeded"}


@pytest.mark.long
def test_a_failed_period_holds_back_only_itself_and_what_needs_all(chain):
    build = chain.build("total", fails=on(3), **in_days(1, 3))
    undone = [(step["job"], step["period"]) for step in build["steps"] if step["status"] != "succeeded"]
    assert undone == [("days", date_of(3)), ("pairs", date_of(3)), ("total", None)]
    chain.call("POST", f"/builds/{build['id']}/retry")
    assert chain.settle() == [("days", date_of(3)), ("pairs", date_of(3)), ("total", date_of(3))]


@pytest.mark.long
def test_a_backfill_repairs_what_lineage_alone_connects(chain):
    chain.build("total", logical_time=at(5))
    started = chain.call("POST", "/jobs/days/backfills", in_days(1, 4) | {"downstream": True})
    assert started["downstream_jobs"] == ["pairs", "total"]
    ran = chain.settle()
    assert [job for job, _ in ran] == ["days"] * 4 + ["pairs"] * 5 + ["total"]
    assert ran[-1] == ("total", date_of(5))
    assert chain.states("pairs") == days(*["fresh"] * 5)
    assert chain.call("GET", f"/backfills/{started['id']}")["status"] == "succeeded"


@pytest.mark.long
def test_curing_a_backfills_failed_day_lets_its_repairs_go_on(chain):
    backfill = chain.backfill("days", 1, 3, fails=on(3), downstream=True)
    assert (backfill["status"], chain.states("pairs")) == ("failed", days("fresh", "fresh"))
    chain.call("POST", f"/runs/{Run.objects.get(status='failed').pk}/rerun")
    assert chain.settle() == [(job, date_of(3)) for job in ("days", "pairs", "total")]
    assert chain.call("GET", f"/backfills/{backfill['id']}")["status"] == "succeeded"


def test_a_single_build_is_told_of_stale_periods_only_if_it_may_read_them(chain):
    chain.build("pairs", **in_days(1, 2))
    chain.run("days", at(5), fails=True)
    chain.job("whole", "snapshot", "[]", "days")
    for target, behind in {"pairs": [], "whole": ["days"]}.items():
        assert chain.call("POST", "/plan", {"build": {"targets": [target]}})["stale_upstream"] == behind


def test_a_backfill_runs_until_its_repairs_end_and_a_cancel_ends_them(chain):
    backfill = chain.call("POST", "/jobs/days/backfills", in_days(1, 1) | {"downstream": True})["id"]
    chain.desk.work(chain.shop.queued()[0])
    assert chain.call("GET", f"/backfills/{backfill}")["status"] == "running"
    chain.call("POST", f"/backfills/{backfill}/cancel")
    assert chain.settle() == []
    assert chain.call("GET", f"/backfills/{backfill}")["status"] == "cancelled"


def test_a_schedule_keeps_its_last_periods_current(chain):
    today = datetime.now(UTC).date()
    before = [str(today - timedelta(days=count)) for count in (3, 2, 1, 0)]
    chain.run("days", f"{before[2]}T02:00Z")
    chain.shop.schedule(targets=["days"], recent=3)
    chain.call("POST", "/schedules/daily/runs")
    assert sorted(chain.settle()) == [("days", before[1]), ("days", before[3])]


def test_a_build_leaves_out_a_period_that_was_appended(works):
    works.job("log", "append", SUM_OF_DAY, "raw")
    works.run("log", at(1))
    works.source([(date_of(1), 7), (date_of(2), 8)])
    build = works.build("log", **in_days(1, 2))
    assert [step["why"] for step in build["steps"]] == ["left_out", "missing"]
    assert (works.rows("log"), works.states("log")) == ([(date_of(1), 10), (date_of(2), 8)], days("stale", "fresh"))


def test_a_build_that_would_do_nothing_for_a_stale_target_says_why(chain):
    chain.job("top", "snapshot", SUM.format("total"), "total")
    chain.build("top")
    chain.source([(date_of(1), 1)])
    single = {"build": {"type": "single", "targets": ["top"]}}
    assert "`total`, which is out of date. Start a full build" in chain.refused("/builds", single)
    assert chain.call("POST", "/plan", single)["stale_upstream"] == ["total"]


def test_a_retry_judges_every_step_afresh(works):
    works.job("a", "snapshot", "[('x', ctx.params['n'])]", params={"n": 1})
    works.job("kept", "snapshot", "[]", pure=False)
    works.job("b", "snapshot", SUM.format("a"), "a", "kept")
    build = works.build("b", fails=lambda run: run.job.name == "b", logical_time=at(1))["id"]
    works.job("a", "snapshot", "[('x', ctx.params['n'])]", params={"n": 2})
    works.call("POST", f"/builds/{build}/retry")
    assert [job for job, _ in works.settle()] == ["a", "b"]
    assert works.rows("b") == [(date_of(1), 2)]
    assert set(works.shop.steps(build).values()) == {"succeeded"}


@pytest.mark.long
@pytest.mark.parametrize("pure", [True, False])
def test_an_old_build_has_nothing_to_retry_once_a_later_one_has_succeeded(works, pure):
    works.job("now", "snapshot", SUM.format("raw"), "raw", pure=pure)
    old = works.build("now", fails=lambda run: True, logical_time=at(1))["id"]
    later = works.build("now", logical_time=at(2))["runs"][0]["id"]
    assert f"nothing to do: every step that did not succeed has been made since, as by run #{later}" in works.refused(
        f"/builds/{old}/retry"
    )
    works.call("POST", f"/builds/{old}/retry", {"confirm": True})
    assert works.settle() == [("now", date_of(1))]


@pytest.mark.long
def test_the_commit_is_part_of_a_jobs_logic(works, tmp_path, settings):
    settings.LOCAL_GIT_FOLDERS = [tmp_path / "git"]
    repository = Repository(tmp_path / "git" / "jobs")
    repository.commit({"job.py": "[(ctx.logical_date, 1)]"})
    works.job("days", "partition", None, git={"url": str(repository.folder), "ref": "trunk", "path": "job.py"})
    works.job("copy", "partition", SUM.format("days"), OWN_DAY)
    works.build("copy", **in_days(1, 2))
    assert [step["status"] for step in works.build("copy", **in_days(2, 2))["steps"]] == ["skipped", "skipped"]
    repository.commit({"job.py": "[(ctx.logical_date, 2)]"})
    works.build("copy", **in_days(2, 2))
    assert (works.rows("copy"), works.states("copy")) == ([(date_of(1), 1), (date_of(2), 2)], days("stale", "fresh"))


@pytest.mark.long
def test_a_build_that_waits_for_what_it_builds_is_not_satisfied_by_itself(works):
    for name in ("left", "right"):
        works.job(name, "snapshot", "[]", pure=False)
    works.job("both", "snapshot", "[]", "left", "right")
    works.shop.schedule(trigger={"all": [{"dataset_updated": "left"}, {"dataset_updated": "right"}]}, targets=["both"])
    for builds in (0, 1):
        works.run("left")
        assert len(works.shop.firings()) == builds
        works.run("right")
        assert len(works.shop.firings()) == builds + 1


def test_an_input_that_is_not_there_is_named_with_its_job(chain):
    assert (
        chain.run("total")["error"]
        == "The input `pairs` has not been written yet. First run the job `pairs`, which writes it."
    )
    chain.job("copy", "partition", "[]", OWN_DAY)
    chain.run("days", at(1))
    assert "`days` has no partition `2024-03-02`. First run the job `days`" in chain.run("copy", at(2))["error"]


@pytest.mark.long
def test_a_pipeline_reads_two_partitions_of_one_dataset(chain):
    chain.backfill("days", 1, 4)
    stages = [
        {"name": "own", "type": "read_dataset", "config": OWN_DAY},
        {"name": "two", "type": "read_dataset", "config": TWO_DAYS},
        {"name": "both", "type": "union", "inputs": ["own", "two"]},
        {"name": "out", "type": "write_dataset", "inputs": ["both"], "config": {"dataset": "out", "mode": "partition"}},
    ]
    chain.call("PUT", "/jobs/out", {"type": "spark", "stages": stages})
    run = chain.run("out", at(3))
    assert [amount for _, amount in chain.rows("out")] == [20, 30, 30]
    assert [read["partitions"] for read in run["reads"]] == [[date_of(3)] * 2, [date_of(2), date_of(3)]]
    chain.run("days", at(4))
    assert chain.states("out") == {date_of(3): "fresh"}
    assert chain.call("GET", "/jobs/pairs")["inputs"][0]["partitions"] == TWO_DAYS["partitions"]


@pytest.mark.long
def test_saving_a_pipeline_as_it_is_accepts_the_new_type_that_it_failed_for(works):
    stages = [
        {"name": "rows", "type": "read_file", "config": {"path": "rows.csv"}},
        {"name": "some", "type": "filter", "inputs": ["rows"], "config": {"condition": "code = '1'"}},
        {"name": "out", "type": "write_dataset", "inputs": ["some"], "config": {"dataset": "out"}},
    ]
    for codes, statuses in [(b"1\n2", ["succeeded"]), (b"1\nA", ["failed", "succeeded"])]:
        works.call("PUT", "/files/rows.csv", b"code\n" + codes)
        for status in statuses:
            works.call("PUT", "/jobs/out", {"type": "spark", "stages": stages})
            assert works.run("out")["status"] == status


def fan_out(works, name, time=None):
    parent = works.start(name, time)
    children.advance(parent)
    for child in Run.objects.filter(parent=parent):
        works.end(*works.begin(child))
    children.advance(parent)
    works.settle()
    assert works.call("GET", f"/runs/{parent}")["status"] == "succeeded"


def test_what_children_have_made_is_as_fresh_as_the_least_fresh_of_them(works):
    shops = {"params": {"shop": "a"}, "for_each": {"items": ["a", "b"], "param": "shop"}}
    works.job("stock", "partition", "[('all', 1)]", key="${shop}", **shops)
    fan_out(works, "stock")
    assert works.freshness("stock")["state"] == "fresh"

    own = {"dataset": "stock", "partition": "${shop}"}
    works.job("sold", "partition", SUM.format("stock"), own, key="${logical_date}-${shop}", **shops)
    fan_out(works, "sold", at(1))
    day = {"build": {"type": "single", "targets": ["sold"]}, "logical_time": at(1)}
    assert [step["why"] for step in works.build("sold", type="single", logical_time=at(1))["steps"]] == ["fresh"]
    works.job("stock", "partition", "[('all', 2)]", key="${shop}", params={"shop": "b"})
    works.run("stock")
    build = works.call("POST", "/builds", day)["id"]
    works.shop.clock()
    assert [step["why"] for step in works.call("GET", f"/builds/{build}")["steps"]] == ["input_changed"]
