from datetime import UTC, datetime, timedelta
from itertools import islice, product, takewhile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite.core.cron import describe, previous_tick, ticks_after

NEW_YORK = "America/New_York"


def at(text):
    return datetime.fromisoformat(f"2027-{text}Z")


def ticks(expression, zone, start, count):
    return list(islice(ticks_after(expression, zone, at(start)), count))


def test_a_time_that_does_not_exist_fires_once():
    assert ticks("30 2 * * *", NEW_YORK, "03-13T12:00", 2) == [at("03-14T07:00"), at("03-15T06:30")]


def test_a_time_that_happens_twice_fires_once():
    assert ticks("30 1 * * *", NEW_YORK, "11-06T12:00", 2) == [at("11-07T05:30"), at("11-08T06:30")]
    assert ticks("30 1 * * *", NEW_YORK, "11-07T06:10", 1) == [at("11-08T06:30")]


def test_an_interval_goes_on_in_real_time_through_the_repeated_hour():
    quarters = ticks_after("*/15 * * * *", NEW_YORK, at("11-07T04:59"))
    assert len(list(takewhile(lambda tick: tick < at("11-07T07:00"), quarters))) == 8


def test_the_machines_own_zone_does_not_matter(settings):
    settings.TIME_ZONE = "Asia/Tokyo"
    assert ticks("0 12 * * *", "Europe/Berlin", "10-30T00:00", 2) == [at("10-30T10:00"), at("10-31T11:00")]


def test_the_preview_shows_the_same_instants(api, viewer):
    query = f"cron=30 1 * * *&timezone={NEW_YORK}&after=2027-11-06T12:00:00Z&count=2"
    assert api(viewer).get(f"/cron?{query}").json() == {
        "description": "At 01:30 every day",
        "times": ["2027-11-07T05:30:00.000000Z", "2027-11-08T06:30:00.000000Z"],
    }


@pytest.mark.parametrize(
    ("expression", "words", "times"),
    [
        ("0 9 * * SAT-SUN", "At 09:00 on Saturday and Sunday", ["03-06T09", "03-07T09", "03-13T09"]),
        ("0 0 9 * * wed,6-0", "At 09:00 on Wednesday, Saturday, and Sunday", ["03-03T09", "03-06T09"]),
        ("0 9 * * MON-SUN", "At 09:00 on Monday through Sunday", [f"03-0{day}T09" for day in range(1, 9)]),
        ("0 9 * * FRI-MON", "At 09:00 on Friday through Sunday and Monday", ["03-01T09", "03-05T09", "03-06T09"]),
        ("0 9 1 NOV-FEB *", "of November, December, January, and February", ["11-01T09", "12-01T09"]),
        ("0 22-2/2 * * *", "At 00:00, 02:00, and 22:00 every day", ["03-01T02", "03-01T22", "03-02T00"]),
    ],
)
def test_a_range_may_go_round_the_end(api, viewer, expression, words, times):
    reply = api(viewer).get(f"/cron?cron={expression}&after=2027-03-01T00:00:00Z&count={len(times)}").json()
    assert words in reply["description"]
    assert reply["times"] == [f"2027-{time}:00:00.000000Z" for time in times]


@pytest.mark.parametrize("step", [1, 2, 3])
def test_every_range_of_weekdays_fires_on_the_days_from_its_first_to_its_last(step):
    names = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"]
    for first, last in product(range(7), repeat=2):
        days = {(first + ahead) % 7 for ahead in range(0, (last - first) % 7 + 1, step)}
        for term in (f"{names[first]}-{names[last]}", f"{first}-{last}", f"{first or 7}-{last}"):
            expression = f"0 0 * * {term}/{step}".removesuffix("/1")
            assert {tick.isoweekday() % 7 for tick in ticks(expression, "UTC", "03-01T12:00", 7)} == days, expression
            assert describe(expression).startswith("At 00:00 on ")


@pytest.mark.parametrize(
    "expression",
    [
        *("0 0 30 2 *", "61 * * * *", "* * *", "soon", "*/0 * * * *", "² * * * *"),
        *("0 0 * * 8-1", "0 0 * * SAT-SUN/0", "0 0 * * SAT-JAN", "0 24-2 * * *", "0 0 * 3-0 *", "0 0 20-10 * *"),
    ],
)
def test_an_expression_that_cannot_fire_is_refused(api, viewer, expression):
    reply = api(viewer).get(f"/cron?cron={expression}")
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, "cron")


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    expression=st.sampled_from(["30 1 * * *", "30 2 * * *", "*/20 * * * *", "0,30 1-3 * * *", "0 0 * * *", "@hourly"]),
    zone=st.sampled_from([NEW_YORK, "Europe/Berlin", "Australia/Lord_Howe", "America/Santiago", "UTC"]),
    change=st.sampled_from(["03-14", "03-28", "04-03", "09-05", "10-02", "10-31", "11-07"]),
    minutes=st.integers(-1500, 1500),
)
def test_going_back_from_a_tick_gives_the_one_before_it(expression, zone, change, minutes):
    start = at(f"{change}T06:00") + timedelta(minutes=minutes)
    first, second = islice(ticks_after(expression, zone, start), 2)
    assert start < first < second and second.tzinfo is UTC
    assert previous_tick(expression, zone, second) == first
