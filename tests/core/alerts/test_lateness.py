from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from threading import Barrier

import pytest
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite.core.alerts.documents import AlertSettings, Lateness
from jobsite.core.alerts.models import Delivery
from jobsite.core.alerts.policies import check_late, set_watching
from jobsite.core.faults import Invalid


@pytest.fixture
def watched(job, ops, day):
    """Active since 08:00, and to succeed every two hours."""
    job.alerts(failure=["ops"], late={"after_seconds": 7200})
    set_watching(job.resource, True, day.now)
    return job


def told(hook):
    return [(body["event"], body["time"][11:16]) for body in hook.accepted]


def test_one_late_alert_at_ten_and_one_recovery(watched, hook, day):
    watched.succeeds()
    assert check_late(day.now) == day.now.replace(hour=10)
    day.passes(hours=7)
    watched.succeeds()
    watched.succeeds()
    assert told(hook) == [("late", "10:00"), ("recovered", "15:00")]
    assert check_late(day.now) == day.now.replace(hour=17)


def test_a_success_puts_the_deadline_off_and_a_failure_does_not(watched, hook, day):
    day.passes(hours=1)
    watched.succeeds()
    day.passes(hours=1)
    watched.fails()
    day.passes(hours=2)
    assert told(hook) == [("failed", "10:00"), ("late", "11:00")]


def test_nothing_is_late_while_inactive_and_the_count_restarts_on_activation(watched, hook, day):
    set_watching(watched.resource, False)
    watched.succeeds()
    assert check_late(day.now) is None
    day.passes(hours=5)
    set_watching(watched.resource, True, day.now)
    day.passes(hours=3)
    assert told(hook) == [("late", "15:00")]


def test_saving_again_neither_puts_off_nor_repeats_the_alert(watched, hook, day):
    for recovery in (False, True, False):
        day.passes(minutes=90)
        watched.alerts(failure=["ops"], late={"after_seconds": 7200}, recovery=recovery)
        set_watching(watched.resource, True, day.now)
    day.passes(hours=3)
    assert told(hook) == [("late", "10:00")]


def test_a_limit_added_to_an_active_resource_counts_from_then(job, ops, day):
    set_watching(job.resource, True, day.now)
    day.passes(days=3)
    job.alerts(late={"after_seconds": 60})
    assert check_late(day.now) == day.now + timedelta(minutes=1)
    job.alerts()
    assert check_late(day.now) is None


@pytest.mark.django_db(transaction=True)
def test_several_clocks_raise_one_alert(watched, day):
    together = Barrier(4)

    def clock(_):
        try:
            connection.ensure_connection()
            together.wait()
            check_late(day.now + timedelta(hours=3))
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as clocks:
        list(clocks.map(clock, range(4)))
    assert Delivery.objects.count() == 1


@pytest.mark.parametrize(
    ("late", "success", "deadline"),
    [
        ({"by": "06:00"}, "2027-03-01 02:30", "2027-03-02 06:00"),
        ({"by": "06:00"}, "2027-03-01 07:00", "2027-03-02 06:00"),
        ({"by": "06:00", "since": "22:00"}, "2027-03-01 23:00", "2027-03-03 06:00"),
        ({"by": "06:00", "since": "22:00"}, "2027-03-01 21:00", "2027-03-02 06:00"),
        ({"by": "00:00"}, "2027-03-01 12:00", "2027-03-03 00:00"),
        ({"by": "06:00", "after_seconds": 3600}, "2027-03-01 02:30", "2027-03-01 03:30"),
        ({"by": "6:00", "timezone": "Europe/Berlin"}, "2027-03-26 02:00", "2027-03-27 05:00"),
        ({"by": "06:00", "timezone": "Europe/Berlin"}, "2027-03-27 02:00", "2027-03-28 04:00"),
        ({"by": "02:30", "timezone": "Europe/Berlin"}, "2027-03-27 01:00", "2027-03-28 01:30"),
    ],
)
def test_a_time_of_day_is_met_by_a_success_in_that_days_window(late, success, deadline):
    found = Lateness(**late).deadline(datetime.fromisoformat(f"{success}Z"))
    assert found == datetime.fromisoformat(f"{deadline}Z")


@pytest.mark.parametrize(
    ("late", "cron", "deadline"),
    [
        ({"by": "08:00"}, "0 6 * * 1-5", "2027-03-08 08:00"),
        ({"by": "08:00"}, "0 6-18 * * 1-5", "2027-03-08 08:00"),
        ({"by": "08:00"}, "0 0 1 * *", "2027-04-01 08:00"),
        ({"by": "08:00"}, "0 6 * * *", "2027-03-06 08:00"),
        ({"by": "06:00", "since": "22:00"}, "0 23 * * 1-4", "2027-03-09 06:00"),
        ({"by": "08:00"}, "0 9 * * *", "2027-03-06 08:00"),
    ],
)
def test_after_a_fridays_success_only_a_window_with_a_tick_counts_if_there_is_any(late, cron, deadline):
    found = Lateness(**late).deadline(datetime.fromisoformat("2027-03-05 06:05Z"), [(cron, "UTC")])
    assert found == datetime.fromisoformat(f"{deadline}Z")


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    st.datetimes(datetime.fromisoformat("2027-01-01"), datetime.fromisoformat("2028-01-01"), timezones=st.just(UTC)),
    st.times().map(lambda time: f"{time:%H:%M}"),
    st.times().map(lambda time: f"{time:%H:%M}"),
    st.sampled_from(["UTC", "America/New_York", "America/Havana", "Australia/Lord_Howe", "Pacific/Kiritimati"]),
)
def test_a_deadline_is_after_the_success_and_within_two_days(success, by, since, zone):
    assert success < Lateness(by=by, since=since, timezone=zone).deadline(success) <= success + timedelta(hours=49)


@pytest.mark.parametrize(
    ("late", "field"),
    [
        ({}, "late"),
        ({"by": "25:00"}, "late.by"),
        ({"by": "06:00", "timezone": "Mars/Olympus"}, "late.timezone"),
        ({"after_seconds": 0}, "late.after_seconds"),
        ({"after_seconds": 10**20}, "late.after_seconds"),
    ],
)
def test_a_bad_limit_is_a_fault_of_its_field(late, field):
    with pytest.raises(Invalid) as refusal:
        AlertSettings.checked({"late": late})
    assert [fault.field for fault in refusal.value.faults] == [field]
