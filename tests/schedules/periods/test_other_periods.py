"""Repairs through jobs that read a range of partitions, or an earlier one."""

import pytest

from tests.schedules.periods.works import SUM_OF_DAY, at, date_of

pytestmark = pytest.mark.long

TWO_DAYS = {"dataset": "days", "partitions": {"from": "${logical_date(-1d)}", "to": "${logical_date}"}}
SUM = "[(ctx.logical_date, sum(row['amount'] for row in read('{}')))]"
CORRECTED = [(date_of(1), 10), (date_of(2), 2000), (date_of(3), 30), (date_of(4), 40)]


def in_days(first, last):
    return {"start": date_of(first), "end": date_of(last)}


def chain(works, **of_pairs):
    works.job("days", "partition", SUM_OF_DAY, "raw", schedule={"cron": "0 2 * * *"})
    works.job("pairs", "partition", SUM.format("days"), TWO_DAYS, **of_pairs)
    works.job("total", "snapshot", SUM.format("pairs"), "pairs")


@pytest.mark.parametrize("way", ["build", "backfill", "trigger"])
def test_a_corrected_day_reaches_every_period_that_was_made_from_it(works, way):
    chain(works, **({"active": True, "trigger_by": {"success": ["days"]}} if way == "trigger" else {}))
    works.build("total", **in_days(1, 4))
    works.source(CORRECTED)
    done = works.build("total", **in_days(2, 2)) if way == "build" else works.backfill("days", 2, 2, downstream=True)
    assert [period for job, period in done["ran"] if job == "pairs"] == [date_of(2), date_of(3)]
    assert (done["status"], works.rows("total")) == ("succeeded", [(date_of(4), 10 + 2010 + 2030 + 70)])


def test_a_backfill_runs_a_job_for_the_days_on_which_it_reads_those_days(works):
    schedule = {"cron": "0 0,12 * * *"}
    works.job("halves", "partition", "[(ctx.logical_date, 1)]", key="${logical_period}", schedule=schedule)
    before = {"dataset": "halves", "partition": "${logical_date(-1d)}"}
    works.job("whole", "partition", SUM.format("halves"), before, schedule={"cron": "0 2 * * *"})
    stages = [
        {"name": "in", "type": "read_dataset", "config": {"dataset": "whole", "partition": "${logical_date(-2d)}"}},
        {"name": "out", "type": "write_dataset", "inputs": ["in"], "config": {"dataset": "late", "mode": "partition"}},
    ]
    works.call("PUT", "/jobs/late", {"type": "spark", "stages": stages})
    assert works.backfill("halves", 2, 2, downstream=True)["status"] == "succeeded"
    assert (works.rows("whole"), works.states("late")) == ([(date_of(3), 2)], {date_of(5): "fresh"})


def test_a_repair_takes_up_a_later_period_that_failed_for_want_of_its_day(works):
    works.job("days", "partition", SUM_OF_DAY, "raw")
    works.job("next", "partition", SUM.format("days"), {"dataset": "days", "partition": "${logical_date(-1d)}"})
    works.run("days", at(1))
    assert works.run("next", at(3))["status"] == "failed"
    works.build("next", **in_days(2, 2))
    assert works.rows("next") == [(date_of(2), 10), (date_of(3), 20)]


@pytest.mark.parametrize("way", ["build", "backfill"])
def test_a_failed_day_holds_back_the_periods_that_read_it(works, way):
    def fails(run):
        return (run.job.name, run.period.key) == ("days", date_of(2))

    chain(works)
    if way == "build":
        works.build("total", fails=fails, **in_days(1, 4))
    else:
        works.backfill("days", 1, 4, fails=fails, downstream=True)
    assert works.rows("pairs") == [(date_of(1), 10), (date_of(4), 70)]
