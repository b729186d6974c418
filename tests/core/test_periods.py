import random
from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobsite.core.periods import ByPeriod, Period, moments_between, moments_from, period_at, splits_days

CRONS = st.sampled_from(["30 2 * * *", "0 * * * *", "0 9,17 * * MON-FRI", "*/20 1-3 * * *"])
TIMETABLES = st.tuples(CRONS, st.sampled_from(["UTC", "Europe/Berlin", "Asia/Kolkata"])).map(lambda each: [each])
# Around both changes of Berlin's clocks.
TIMES = st.builds(
    lambda day, minutes: day + timedelta(minutes=minutes),
    st.sampled_from([datetime(2026, 3, 28, tzinfo=UTC), datetime(2026, 10, 24, tzinfo=UTC)]),
    st.integers(0, 3 * 24 * 60),
)
PERIODS = st.builds(lambda time, timetable: period_at(time, timetable[0][1], timetable), TIMES, TIMETABLES)


@pytest.mark.parametrize(
    ("crons", "splits"),
    [
        (["@daily"], False),
        (["0 9 * * MON", "0 9 * * FRI"], False),
        (["@hourly"], True),
        (["0 9 * * *", "0 17 * * *"], True),
    ],
)
def test_a_timetable_splits_days_if_it_has_several_times_of_day(crons, splits):
    assert splits_days([(cron, "UTC") for cron in crons]) == splits


@given(TIMES, TIMETABLES)
def test_ticks_have_periods_that_follow_each_other_under_keys_of_their_own(start, timetable):
    moments = list(islice(moments_from(start, timetable), 30))
    assert len({moment.period.key for moment in moments}) == 30
    for one, following in pairwise(moments):
        assert one.period.precedes(following.period) and Period.parse(str(one.period)) == one.period
        assert period_at(one.time + timedelta(minutes=5), one.zone, timetable) == one.period
        assert one.time < one.period.ends_by


@given(st.lists(PERIODS, max_size=8), PERIODS)
def test_an_overlap_is_found_exactly_if_there_is_one(known, asked):
    found = ByPeriod((each, each) for each in known).overlapping(asked)
    assert found.overlaps(asked) if found else not any(each.overlaps(asked) for each in known)


@pytest.mark.parametrize("seed", range(20))
def test_looking_only_between_periods_that_do_not_adjoin_misses_no_gap(seed):
    chance, start = random.Random(seed), datetime(2027, 3, 8, tzinfo=UTC)
    crons, zones = ["0 3 * * *", "30 23 * * MON-FRI", "0 */6 * * *", "0 9,17 * * MON-FRI"], ["UTC", "America/New_York"]
    old, new = ([(chance.choice(crons), chance.choice(zones))] for _ in range(2))
    ticks = [*islice(moments_from(start, old), 15), *islice(moments_from(start + timedelta(days=9), new), 25)]
    known = [each for each in ticks if chance.random() < 0.85]
    covered, end = ByPeriod((each.period, each) for each in known), start + timedelta(days=40)
    every = takewhile(lambda each: each.time < end, moments_from(min(each.time for each in known), new))
    lacking = [each for each in every if not covered.overlapping(each.period)]
    assert [each for each in moments_between(known, start, end, new) if not covered.overlapping(each.period)] == lacking
