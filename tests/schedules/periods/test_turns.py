"""A job that builds on what it wrote before runs one at a time, whatever starts it."""

from jobs.runs.models import Run
from jobs.runs.queue_reasons import reasons_of
from tests.schedules.periods.test_gate import after
from tests.schedules.periods.works import SUM_OF_DAY, at, date_of

COUNT_ON = "[(ctx.logical_date, len(list(ctx.inputs['tally'].glob('*.parquet'))) + 1)]"


def tally(works, **document):
    return works.job("tally", "partition", COUNT_ON, inputs=["tally"], **document)


def work_off_together(works):
    """All that may start do so before any ends."""
    for _ in range(20):
        works.shop.clock()
        for begun in [works.begin(run) for run in works.shop.queued()]:
            works.end(*begun)
    assert not Run.objects.filter(finished_at=None).exists()
    return [count for _, count in works.rows("tally")]


def test_the_periods_that_a_repair_triggers_take_turns(works):
    works.job("days", "partition", SUM_OF_DAY, "raw")
    tally(works, **after("days"))
    works.call("POST", "/builds", {"build": {"targets": ["days"]}, "start": date_of(1), "end": date_of(3)})
    assert work_off_together(works) == [1, 2, 3]


def test_two_backfills_and_a_run_by_hand_take_turns(works):
    tally(works)
    for day in (1, 3):
        works.call("POST", "/jobs/tally/backfills", {"start": date_of(day), "end": date_of(day)})
    by_hand = Run.objects.get(pk=works.start("tally", at(2)))
    assert "one at a time" in reasons_of([by_hand])[by_hand.pk].text
    assert work_off_together(works) == [1, 2, 3]
