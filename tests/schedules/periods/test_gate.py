"""No way to start a run doubles a period or takes a snapshot back, unless a person confirms it."""

from datetime import UTC, datetime, timedelta

import pytest

from jobs.definitions.models import Job
from jobs.runs.commit import finish
from jobs.runs.models import Run
from jobs.runs.states import Change, state_of
from schedules.clock.ticks import fire_ticks
from tests.schedules.periods.works import SUM_OF_DAY, at, date_of

DAILY, HOURLY = {"cron": "0 2 * * *"}, {"cron": "0 * * * *"}
ITS_DAY = "[(ctx.logical_date, 1)]"
ITS_HOUR = "[(ctx.logical_date, ctx.logical_time.hour)]"


def after(job):
    return {"active": True, "trigger_by": {"success": [job]}}


def test_run_again_on_a_day_that_was_appended_since_asks_first(works):
    works.job("log", "append", SUM_OF_DAY, "raw")
    failed = works.run("log", at(1, 9), fails=True)["id"]
    loaded = works.run("log", at(1, 15))["id"]
    assert f"2024-03-01 has already been written to `log`, by run #{loaded}" in works.refused(f"/runs/{failed}/rerun")
    assert "twice" in works.refused("/jobs/log/runs", {"logical_time": at(1)})
    works.call("POST", f"/runs/{failed}/rerun", {"confirm": True})
    works.settle()
    assert works.rows("log") == [(date_of(1), 10)] * 2


def test_a_backfill_leaves_out_loaded_days_after_the_schedule_has_moved(works):
    works.job("log", "append", SUM_OF_DAY, "raw", schedule=DAILY)
    works.backfill("log", 1, 2)
    works.job("log", "append", SUM_OF_DAY, "raw", schedule={"cron": "30 23 * * *", "timezone": "America/New_York"})
    assert works.backfill("log", 1, 3)["already_appended"] == 2
    works.job("log", "append", SUM_OF_DAY, "raw", schedule=HOURLY)
    assert "already been appended" in works.refused("/jobs/log/backfills", {"start": date_of(1), "end": date_of(3)})
    assert works.rows("log") == [(date_of(day), day * 10) for day in (1, 2, 3)]


@pytest.mark.long
def test_a_rollback_or_a_new_output_frees_the_days_that_it_lacks(works):
    works.job("log", "append", SUM_OF_DAY, "raw")
    works.backfill("log", 1, 3, parallel=1)
    works.call("POST", "/datasets/log/rollback", {"transaction": 1})
    assert works.backfill("log", 1, 3)["count"] == 2
    assert works.rows("log") == [(date_of(day), day * 10) for day in (1, 2, 3)]
    works.job("log", "append", SUM_OF_DAY, "raw", outputs=[{"dataset": "other", "mode": "append"}])
    assert works.backfill("log", 1, 3)["count"] == 3


def test_a_branch_starts_with_the_periods_of_main_and_then_has_its_own(works):
    works.job("log", "append", SUM_OF_DAY, "raw")
    works.run("log", at(1))
    assert "twice" in works.refused("/jobs/log/runs", {"logical_time": at(1), "branch": "dev"})
    works.run("log", at(2), branch="dev")
    works.run("log", at(2))
    assert "twice" in works.refused("/jobs/log/runs", {"logical_time": at(1), "branch": "dev"})
    assert works.rows("log", "dev") == works.rows("log") == [(date_of(1), 10), (date_of(2), 20)]
    assert works.run("log", at(1), mode="development")["status"] == "succeeded"


@pytest.mark.parametrize(("code", "schedule", "goes"), [("[('x', 1)]", None, 1), (ITS_DAY, None, 0), ("[]", DAILY, 0)])
def test_only_a_job_that_knows_nothing_of_periods_appends_whenever_it_is_run(works, code, schedule, goes):
    works.job("log", "append", code, schedule=schedule)
    works.run("log")
    works.call("POST", "/jobs/log/runs", {}, 200 if goes else 409)


def test_a_run_by_hand_does_not_keep_the_other_hours_of_its_day_from_being_built(works):
    works.job("log", "append", "[('x', 1)]", pure=False)
    works.run("log")
    works.job("hourly", "snapshot", "[]", schedule=HOURLY)
    works.job("log", "append", "[('x', 1)]", pure=False, **after("hourly"))
    now = datetime.now(UTC)
    works.run("hourly", now.replace(hour=(now.hour + 12) % 24).isoformat())
    assert len(works.rows("log")) == 2


def test_a_tick_for_a_day_that_is_there_is_skipped_before_its_code_runs(works):
    job = works.job("log", "append", ITS_DAY, schedule=DAILY, active=True)
    tick = Job.objects.get(pk=job.pk).next_tick
    works.run("log", (tick - timedelta(hours=1)).isoformat())
    works.job("log", "append", "1 / 0", schedule=DAILY)
    fire_ticks(tick)
    works.settle()
    skipped = job.runs.latest("pk")
    assert (skipped.trigger, skipped.status, len(works.rows("log"))) == ("schedule", "skipped", 1)
    assert "twice" in skipped.reason


def test_the_commit_asks_again(works):
    works.job("log", "append", ITS_DAY)
    first = works.begin(works.start("log", at(1)))
    assert "is to append 2024-03-01" in works.refused("/jobs/log/runs", {"logical_time": at(1)})
    finish(*works.begin(works.start("log", at(1), confirm=True)))
    finish(*first)
    late = Run.objects.get(pk=first[0].run_id)
    assert (late.status, late.error, works.rows("log")) == ("skipped", "", [(date_of(1), 1)])


def test_a_snapshot_goes_back_only_if_a_person_confirms_it(works):
    works.job("now", "snapshot", ITS_DAY)
    old = works.run("now", at(1))["id"]
    works.run("now", at(3))
    assert "holds 2024-03-03" in works.refused(f"/runs/{old}/rerun")
    assert works.run("now", at(3))["status"] == "succeeded"
    works.run("now", at(1), confirm=True)
    assert works.rows("now") == [(date_of(1), 1)]


def test_a_snapshot_for_a_time_to_come_holds_nothing_back(works):
    works.job("now", "snapshot", ITS_DAY)
    works.run("now", "2999-01-01T00:00Z", confirm=True)
    assert works.run("now")["status"] == "succeeded"


def test_a_period_to_come_leaves_no_days_missing(works):
    works.job("days", "partition", ITS_DAY, schedule={"cron": "0 2 * * *"})
    for time in (at(1), "2999-01-01T00:00Z"):
        works.run("days", time, confirm=True)
    assert works.states("days") == {date_of(1): "fresh", "2999-01-01": "fresh"}


def test_a_time_far_ahead_is_asked_about(works):
    works.job("now", "snapshot", ITS_DAY)
    far, build = {"logical_time": "2999-01-01T00:00Z"}, {"build": {"targets": ["now"]}}
    assert "2999-01-01 is " in works.refused("/jobs/now/runs", far)
    assert "days in the future" in works.refused("/builds", build | far)
    assert works.build("now", confirm=True, **far)["status"] == "succeeded"


def test_the_later_period_stands_whichever_run_started_or_ended_first(works):
    works.job("now", "snapshot", ITS_DAY)
    newer, older = (works.begin(works.start("now", at(day))) for day in (2, 1))
    finish(*older)
    finish(*newer)
    assert works.rows("now") == [(date_of(2), 1)]


def test_curing_a_backfills_failed_run_leaves_the_snapshot_current_and_counts_for_the_backfill(works):
    works.job("days", "partition", SUM_OF_DAY, "raw")
    works.job(
        "total", "snapshot", "[(ctx.logical_date, sum(r['amount'] for r in read('days')))]", "days", **after("days")
    )
    works.run("days", at(5))
    backfill = works.backfill("days", 1, 2, fails=lambda run: run.period.key == date_of(1))
    assert backfill["status"] == "failed"
    works.call("POST", f"/runs/{Run.objects.get(status='failed').pk}/rerun")
    assert works.settle() == [("days", date_of(1)), ("total", date_of(5))]
    assert works.rows("total") == [(date_of(5), 80)]
    cured = works.call("GET", f"/backfills/{backfill['id']}")
    assert (cured["status"], cured["runs"]["succeeded"], cured["runs"]["failed"]) == ("succeeded", 2, 0)


def test_a_triggered_snapshot_that_is_overtaken_while_it_runs_goes_over_to_the_later_period(works):
    works.job("days", "partition", SUM_OF_DAY, "raw")
    works.job("count", "snapshot", "[(ctx.logical_date, len(read('days')))]", "days", **after("days"))
    finish(*works.begin(works.start("days", at(2))))
    newer = works.begin(works.shop.queued()[0])
    finish(*works.begin(works.start("days", at(1))))
    older = works.begin(works.shop.queued()[0])
    finish(*newer)
    finish(*older)
    works.settle()
    assert works.rows("count") == [(date_of(2), 2)]


@pytest.mark.long
def test_an_hourly_job_must_say_what_a_partition_is(works):
    document = {"type": "python", "code": ITS_HOUR, "outputs": [{"dataset": "hours", "mode": "partition"}]}
    works.job("ticker", "snapshot", "[]", schedule=HOURLY)
    for starts in ({"schedule": HOURLY}, after("ticker")):
        assert "`${logical_period}`" in works.refused("/jobs/hours", document | starts, 422, "PUT")
    works.job("hours", "partition", ITS_HOUR, key="${logical_period}", schedule=HOURLY)
    works.backfill("hours", 1, 1, parallel=8)
    assert works.rows("hours") == [(date_of(1), hour) for hour in range(24)]
    assert list(works.states("hours"))[:2] == ["2024-03-01T00:00Z", "2024-03-01T01:00Z"]
    works.job(
        "day",
        "partition",
        "[(ctx.logical_date, len(read('hours')))]",
        {"dataset": "hours", "partition": "${logical_date}"},
    )
    works.run("day", at(1))
    assert works.rows("day") == [(date_of(1), 24)]


def test_a_job_that_only_becomes_hourly_through_another_fails_rather_than_keep_the_last_hour(works):
    works.job("ticker", "snapshot", "[]", schedule=DAILY)
    works.job("hours", "partition", ITS_HOUR, **after("ticker"))
    works.job("ticker", "snapshot", "[]", schedule=HOURLY)
    works.run("ticker", at(1, 5))
    assert "say what a partition of `hours` is" in Run.objects.get(job__name="hours").error


def test_with_the_day_as_its_key_an_earlier_hour_does_not_replace_a_later(works):
    works.job("hours", "partition", ITS_HOUR, key="${logical_date}", schedule=HOURLY)
    works.run("hours", at(1, 20))
    assert works.backfill("hours", 1, 1, parallel=4)["count"] == 4
    assert works.rows("hours") == [(date_of(1), 23)]


def test_a_change_of_mode_or_key_does_not_write_a_period_a_second_time(works):
    works.job("log", "append", SUM_OF_DAY, "raw")
    works.run("log", at(1))
    works.job("log", "partition", SUM_OF_DAY, "raw")
    assert works.backfill("log", 1, 2)["count"] == 1
    works.job("log", "partition", SUM_OF_DAY, "raw", key="day ${logical_date}")
    assert works.backfill("log", 1, 3)["count"] == 1
    assert works.rows("log") == [(date_of(day), day * 10) for day in (1, 2, 3)]


@pytest.mark.long
def test_what_is_appended_to_a_database_is_guarded_too_and_outlasts_its_runs(works, postgres):
    postgres.sql("create table copies (day text, amount bigint)")
    works.call("PUT", "/connections/db", postgres.document)
    sink = {"connection": "db", "table": "copies", "mode": "append"}
    stages = [
        {"name": "raw", "type": "read_dataset", "config": {"dataset": "raw"}},
        {"name": "own", "type": "filter", "inputs": ["raw"], "config": {"condition": "day = ${logical_date}"}},
        {"name": "out", "type": "write_postgresql", "inputs": ["own"], "config": sink},
    ]
    works.call("PUT", "/jobs/copy", {"type": "spark", "stages": stages})
    assert works.run("copy", at(1))["status"] == "succeeded"
    Run.objects.all().delete()
    assert "outside Jobsite" in works.refused("/jobs/copy/runs", {"logical_time": at(1, 12)})
    assert works.backfill("copy", 1, 2)["count"] == 1
    assert postgres.sql("select amount from copies order by 1") == [(10,), (20,)]


def test_a_formatted_time_needs_its_zone_where_days_are_not_those_of_utc(works):
    berlin = {"cron": "@daily", "timezone": "Europe/Berlin"}
    document = {"type": "python", "code": "pass", "arguments": "${logical_time(yyyy-MM-dd)}", "schedule": berlin}
    assert "${logical_time(yyyy-MM-dd, 0, Europe/Berlin)}" in works.refused("/jobs/days", document, 422, "PUT")
    works.job("days", "partition", ITS_DAY, key="${logical_time(yyyy-MM-dd, 0, Europe/Berlin)}", schedule=berlin)
    works.backfill("days", 2, 2)
    assert works.states("days") == {date_of(2): "fresh"}


def test_run_again_follows_the_defaults_that_nobody_overrode_and_takes_new_values(works):
    works.job("now", "snapshot", "[]", params={"rate": 1, "region": "east", "shop": "a"})
    run = works.run("now", params={"region": "west", "shop": "a"}, fails=True)["id"]
    works.job("now", "snapshot", "[]", params={"rate": 2, "region": "north", "shop": "b"})
    assert works.call("POST", f"/runs/{run}/rerun")["params"] == {"rate": 2, "region": "west", "shop": "a"}
    assert works.call("POST", f"/runs/{run}/rerun", {"params": {"region": "south"}})["params"]["region"] == "south"


@pytest.mark.parametrize("other", [{"params": {"n": True}}, {"logical_time": at(1)}, {"branch": "dev"}])
def test_an_idempotency_key_does_not_stand_for_another_request(works, other):
    works.job("now", "snapshot", "[]", params={"n": 0})

    def ask(body):
        headers = {"Idempotency-Key": "one"}
        return works.shop.api.call(
            "POST", f"{works.shop.path}/jobs/now/runs", {"params": {"n": 1}} | body, headers=headers
        )

    assert ask({}).json()["id"] == ask({}).json()["id"]
    assert ask(other).status_code == 409


def test_a_cancel_that_is_accepted_after_the_work_is_done_publishes_nothing(works):
    works.job("now", "snapshot", ITS_DAY)
    attempt, outcome = works.begin(works.start("now"))
    works.call("POST", f"/runs/{attempt.run_id}/cancel")
    finish(attempt, outcome)
    assert (Run.objects.get().status, works.rows("now")) == ("cancelled", [])


def test_a_job_that_follows_several_others_appends_for_each(works):
    for name in ("left", "right"):
        works.job(name, "snapshot", "[]")
    works.job("log", "append", "[('x', 1)]", active=True, trigger_by={"success": ["left", "right"]})
    works.run("left", at(1))
    works.run("right", at(1))
    assert len(works.rows("log")) == 2


def test_an_incremental_job_below_a_backfill_still_runs_one_at_a_time(works):
    works.job("log", "append", SUM_OF_DAY, "raw")
    rows = "[tuple(row.values()) for row in read('log')]"
    works.job("copy", "append", rows, {"dataset": "log", "incremental": True}, **after("log"))
    works.call("POST", "/jobs/log/backfills", {"start": date_of(1), "end": date_of(2), "downstream": True})
    for run in works.shop.queued():
        finish(*works.begin(run))
    assert [run.job.name for run in works.shop.queued()] == ["copy"]
    works.settle()
    assert works.rows("copy") == works.rows("log")


def test_a_job_that_is_triggered_has_the_periods_of_its_trigger_when_it_is_run_by_hand(works):
    works.job("ticker", "snapshot", "[]", schedule=HOURLY)
    works.job("hours", "partition", "[('x', ctx.interval_start.hour)]", key="${logical_period}", **after("ticker"))
    assert works.run("hours", at(1, 5))["period"] == "2024-03-01T05:00Z"
    assert works.rows("hours") == [("x", 4)]


@pytest.mark.parametrize("is_overtaken", [False, True])
def test_a_run_that_goes_over_to_the_later_period_gets_the_results_of_that(works, is_overtaken):
    count = works.desk.save("count")
    works.job("now", "snapshot", "[(ctx.logical_date, ctx.upstream['count'])]", **after("count"))

    def counted(day):
        works.desk.end(works.desk.claim(works.desk.start(count, logical_time=at(day))), result=day * 10)
        return Run.objects.latest("pk")

    earlier = is_overtaken and works.begin(counted(1))
    works.end(*works.begin(counted(2)))
    works.end(*earlier) if earlier else counted(1)
    assert works.settle() == [("now", date_of(2))]
    assert works.rows("now") == [(date_of(2), 20)]


def end_with_state(works, attempt, outcome):
    revision = state_of(attempt.run.job, attempt.run.branch).revision
    outcome.state = Change(revision=revision, written={"at": revision}, shown={"at": revision}, removed=[])
    works.end(attempt, outcome)


def test_a_branchs_first_append_replaces_the_rows_of_main_even_if_it_already_has_a_state(works):
    works.job("log", "append", "[('x', 1)] if ctx.state else None")
    for branch in ("main", "main", "dev", "dev"):
        end_with_state(works, *works.begin(works.start("log", branch=branch)))
    assert works.rows("log", "dev") == works.rows("log") == [("x", 1)]


def test_a_rollback_while_a_job_with_a_state_runs_is_not_forgotten(works):
    works.job("log", "append", "[('x', ctx.state.get('at', -1))]")
    for _ in range(2):
        end_with_state(works, *works.begin(works.start("log")))
    third = works.begin(works.start("log"))
    works.call("POST", "/datasets/log/rollback", {"transaction": 1})
    end_with_state(works, *third)
    assert "was rolled back" in Run.objects.latest("pk").error
    assert "was rolled back" in works.refused("/jobs/log/runs")
    assert works.rows("log") == [("x", -1)]


@pytest.mark.long
@pytest.mark.parametrize("code, is_seen", [("[('x', ctx.state.get('at', -1))]", True), ("[('x', 1)]", False)])
def test_a_renamed_job_does_not_fetch_its_rows_again_unasked(works, code, is_seen):
    """Code in Git is not seen to use a state until it has changed one."""
    works.job("log", "append", code)
    end_with_state(works, *works.begin(works.start("log")))
    works.call("DELETE", "/jobs/log", status=204)
    works.desk.save("renamed", code=code, outputs=[{"dataset": "log", "mode": "append"}])
    if is_seen:
        said = works.refused("/jobs/renamed/runs")
    else:
        end_with_state(works, *works.begin(run := works.start("renamed")))
        said = works.call("GET", f"/runs/{run}")["error"]
    assert "`log` has rows that this job did not write" in said and len(works.rows("log")) == 1
    for confirm in (True, False):
        end_with_state(works, *works.begin(works.start("renamed", confirm=confirm)))
    assert len(works.rows("log")) == 3
