"""An update of the machine's time zone data can withdraw a zone that saved documents name."""

import json
from datetime import timedelta

import pytest
from django.utils import timezone

from jobs.definitions.models import Job, Version
from jobs.runs.leases import give_up_expired
from jobs.runs.models import Attempt
from jobsite.core.access.models import User
from jobsite.core.alerts.models import Delivery, Policy
from jobsite.core.alerts.policies import check_late
from schedules.definitions.models import Schedule
from schedules.scheduler.duty import fire_schedules

ZONE, GONE = "Asia/Tokyo", "Gone/Away"
TIMING = {"cron": "0 * * * *", "timezone": ZONE}
ALERTS = {"late": {"by": "06:00", "timezone": ZONE}}
SALES = "/projects/sales"


def withdraw_the_zone():
    stored = {Job: "settings_json", Version: "settings_json", Policy: "document", Schedule: "document_json"}
    for model, field in stored.items():
        for pk, document in model.objects.values_list("pk", field):
            model.objects.filter(pk=pk).update(**{field: json.loads(json.dumps(document).replace(ZONE, GONE))})
    User.objects.update(time_zone=GONE)


@pytest.fixture
def job(desk, api, owner):
    channel = {"kind": "webhook", "url": "http://127.0.0.1:9/", "default_on_failure": True}
    api(owner).put(f"{SALES}/channels/ops", channel)
    return desk.save("load", schedule=TIMING, alerts=ALERTS, active=True, outputs=["rows"])


@pytest.fixture
def schedule(job, api, owner):
    document = {"build": {"type": "single", "targets": ["rows"]}, "trigger": TIMING}
    assert api(owner).put(f"{SALES}/schedules/hourly", document).status_code == 200


def events():
    return list(Delivery.objects.values_list("event", flat=True))


def test_a_lost_run_is_given_up_and_alerts_and_the_next_gets_its_turn(desk, job):
    lost, following = desk.start(job), desk.start(job)
    desk.claim(lost)
    withdraw_the_zone()
    Attempt.objects.update(lease_until=timezone.now() - timedelta(seconds=1))
    give_up_expired(timezone.now())
    assert (desk.fresh(lost).status, desk.fresh(following).admitted, events()) == ("failed", True, ["failed"])


def test_a_run_succeeds_and_its_job_is_late_a_day_after(desk, job):
    run = desk.start(job)
    withdraw_the_zone()
    run = desk.work(run)
    assert run.status == "succeeded"
    assert check_late(run.finished_at) == run.finished_at + timedelta(days=1)
    check_late(run.finished_at + timedelta(days=1))
    assert events() == ["late"]


def test_a_start_by_hand_names_the_zone(job, api, owner):
    withdraw_the_zone()
    reply = api(owner).post(f"{SALES}/jobs/load/runs")
    assert reply.status_code == 422 and GONE in reply.json()["errors"][0]["message"]


def test_a_schedule_is_paused_and_alerts_once(schedule):
    withdraw_the_zone()
    for _ in range(2):
        fire_schedules(timezone.now() + timedelta(hours=1))
    assert (Schedule.objects.get().paused, events()) == (True, ["failed"])


@pytest.mark.long
def test_what_names_the_zone_can_be_opened_and_repaired(desk, job, schedule, api, logged_in, owner):
    run = desk.start(job)
    withdraw_the_zone()
    browser, client = logged_in(owner), api(owner)
    paths = ["/jobs", "/jobs/load", "/jobs/load/runs", "/schedules", "/schedules/hourly", "/runs"]
    pages = ["", *paths, "/jobs/load/settings", "/jobs/load/history"]
    statuses = {f"page {path}": browser.get(SALES + path, follow=True).status_code for path in pages}
    statuses |= {f"call {path}": client.get(SALES + path).status_code for path in [*paths, "/overview", "/export"]}
    statuses["run"] = browser.get(run.get_absolute_url()).status_code
    assert statuses == dict.fromkeys(statuses, 200)
    for path in (f"{SALES}/jobs/load", f"{SALES}/schedules/hourly"):
        saved = client.get(path).content
        assert client.put(path, saved).status_code == 422
        assert client.put(path, saved.replace(GONE.encode(), b"UTC")).status_code == 200


def test_a_damaged_policy_does_not_keep_others_from_being_told_late(desk, job):
    desk.save("other", alerts=ALERTS, active=True)
    Policy.objects.filter(pk=job.pk).update(document={"late": "very"})
    assert check_late(timezone.now() + timedelta(days=3)) is None
    assert list(Delivery.objects.values_list("subject__name", flat=True)) == ["other"]
