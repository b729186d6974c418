"""The system page, its metrics, the banner and the clock's pulse."""

import re
import time
import uuid
from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.db.models.functions import Now
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from django_q.models import OrmQ
from prometheus_client.parser import text_string_to_metric_families

from jobs.runs.models import Run
from jobsite.core import disk
from jobsite.core.access.models import Grant, Role
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.database import database_now
from jobsite.core.home import Home
from jobsite.core.workers.models import BEAT, NodePool, Worker
from jobsite.core.workers.presence import beat
from jobsite.site.backup.models import Backup
from jobsite.site.monitoring.troubles import troubles_for
from jobsite.site.retention.models import Round
from jobsite.site.startup import CannotStart
from jobsite.site.system.data_folder import check_data_folder
from jobsite.site.system.duties import forget_lost_parts
from jobsite.site.system.models import ClockProcess, DataFolder
from jobsite.site.system.pulse import Pulse
from schedules.clock.loop import Vital, do_duties
from tests.receivers import HANG, WebhookReceiver
from tests.site.test_deploy_files import DEPLOY
from tests.transformations.streams import support as streams
from transformations.streams.models import Checkpoint

pytestmark = pytest.mark.django_db

NO_CLOCK = "No clock is working, so nothing starts on schedule."
MINUTE = timedelta(minutes=1)


@pytest.fixture(autouse=True)
def no_reserve(settings):
    """Or a test machine that is short of space would show it."""
    settings.DISK_RESERVE_BYTES = 1


@pytest.fixture
def clock():
    return ClockProcess.objects.create(host="one", pid=2)


@pytest.fixture
def state(api, site_admin):
    return lambda: api(site_admin).get("/system").json()


@pytest.fixture
def scrape(api, site_admin):
    def samples():
        reply = api(site_admin).client.get("/metrics")
        assert reply["Content-Type"].startswith("text/plain; version=0.0.4")
        families = text_string_to_metric_families(reply.content.decode())
        return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    return samples


def test_workers_show_their_load_and_whether_they_drain_or_are_lost(desk, state, scrape):
    run = desk.start(desk.save("load"))
    desk.claim(run)
    Worker.objects.filter(pk=desk.add_worker(host="three").pk).update(draining=True)
    Worker.objects.filter(pk=desk.add_worker(host="two").pk).update(seen_at=Now() - MINUTE)
    shown = [(each["state"], each["slots_busy"], each["memory_held_mb"]) for each in state()["workers"]]
    assert shown == [("live", 1, run.memory_mb), ("draining", 0, 0), ("lost", 0, 0)]
    samples = scrape()
    assert [samples["jobsite_workers", "default", each] for each in ("live", "draining", "lost")] == [1, 1, 1]
    assert (samples["jobsite_slots", "default"], samples["jobsite_slots_busy", "default"]) == (4, 1)


def test_a_queue_counts_only_the_tasks_that_are_due(desk, scrape):
    runs = [desk.start(desk.save(name)) for name in ("a", "b", "c")]
    oldest, _, delayed = OrmQ.objects.filter(key="pool:default").order_by("pk")
    OrmQ.objects.filter(pk=oldest.pk).update(lock=Now() - 5 * MINUTE)
    OrmQ.objects.filter(pk=delayed.pk).update(lock=Now() + 60 * MINUTE)
    samples = scrape()
    assert (samples["jobsite_queue_waiting", "pool:default"], samples["jobsite_queue_waiting", "alerts"]) == (2, 0)
    assert 300 <= samples["jobsite_queue_oldest_seconds", "pool:default"] < 600
    assert samples["jobsite_runs_queued", "default"] == len(runs)


def test_only_recent_ends_are_counted(desk, state):
    job = desk.save("load")
    old, _, _ = (desk.work(desk.start(job), error) for error in ("Broken.", "Broken.", None))
    Run.objects.filter(pk=old.pk).update(finished_at=Now() - 16 * MINUTE)
    assert state()["runs_ended"] == {"succeeded": 1, "failed": 1, "cancelled": 0, "replaced": 0, "skipped": 0}


def test_failed_deliveries_lag_retention_and_backup_are_shown(desk, api, logged_in, site_admin, scrape):
    now = timezone.now()
    channel = Channel.objects.create(project=desk.project, name="ops", last_error="It said no.", last_error_at=now)
    for status, age in (("failed", 0), ("failed", 2), ("pending", 0), ("delivered", 0)):
        made = now - timedelta(days=age)
        Delivery.objects.create(channel=channel, subject=channel, content={}, status=status, created_at=made)
    for name in ("raw", "out"):
        api(desk.user).put(f"/projects/sales/logstores/{name}", {})
    api(desk.user).put(streams.JOB, streams.document())
    # No worker has ever taken it up.
    streams.post([1])
    Checkpoint.objects.update(behind_since=F("behind_since") - 10 * MINUTE)
    Round.objects.create(started_at=now, finished_at=now, removed={"runs": 12}, errors=["A step failed."])
    Backup.objects.create(taken_at=now, finished_at=now, size_bytes=1, files=1, host="one", destination="/backups/a")
    page = logged_in(site_admin).get("/system").content.decode()
    for text in ("It said no.", "1 pending, 1 failed", "sales/split", "runs (12)", "A step failed.", "/backups/a"):
        assert text in page
    samples = scrape()
    assert 600 <= samples["jobsite_stream_lag_seconds", "default"] < 900
    assert samples[("jobsite_last_backup_timestamp_seconds",)] == pytest.approx(now.timestamp(), abs=1)
    assert samples[("jobsite_last_retention_failed",)] == 1


def test_more_jobs_and_workers_bring_no_more_series_or_queries(desk, scrape):
    def measure():
        with CaptureQueriesContext(connection) as queries:
            return set(scrape()), len(queries)

    before = measure()
    for name in ("a", "b", "c"):
        desk.claim(desk.start(desk.save(name)), desk.add_worker(host=name))
    assert measure() == before


def test_a_scraper_without_an_admins_token_gets_a_status_and_a_line(api, owner):
    assert Client().get("/metrics")["WWW-Authenticate"] == "Bearer"
    assert Client().get("/metrics", headers={"Authorization": "Bearer wrong"}).status_code == 401
    refused = api(owner).client.get("/metrics")
    assert (refused.status_code, refused.content) == (403, b"Only site admins may do this.\n")


def test_the_docs_and_the_alert_rules_name_the_metrics_that_there_are(scrape):
    def named(file):
        return set(re.findall(r"\bjobsite_[a-z_]+", file.read_text()))

    there = {name for name, *_ in scrape()}
    assert named(DEPLOY.parent / "monitoring.md") == there >= named(DEPLOY / "prometheus-rules.yml")


def test_every_page_has_the_banner_until_a_clock_works(logged_in, viewer, clock):
    def is_shown():
        return NO_CLOCK in logged_in(viewer).get("/projects/sales/jobs").content.decode()

    assert not is_shown()
    ClockProcess.objects.update(overdue=["ticks"])
    assert is_shown()
    ClockProcess.objects.update(overdue=[], seen_at=Now() - MINUTE)
    assert is_shown()


def test_a_copy_on_hold_says_so_in_place_of_an_outage(desk, logged_in, viewer, site_admin, settings, tmp_path):
    run = desk.start(desk.save("load"))
    Worker.objects.all().delete()
    settings.HOME = Home(tmp_path)
    settings.HOME.on_hold_file.touch()
    for path in (reverse("system"), run.pool.get_absolute_url(), run.get_absolute_url()):
        text = logged_in(site_admin).get(path).text
        assert "This is a restored copy, on hold." in text and str(settings.HOME.on_hold_file) in text
        assert not re.search("jobsite (worker|clock)|No clock is|has no worker", text)
    text = logged_in(viewer).get(run.get_absolute_url()).text
    assert "on hold, and starts no run" in text and str(tmp_path) not in text


def test_the_banner_names_a_pool_only_to_those_who_can_see_a_job_of_it(desk, clock, viewer, outsider):
    for name in ("big", "unused"):
        NodePool.objects.create(name=name, all_projects=True)
    desk.save("heavy", node_pool="big")
    Grant.objects.create(resource=desk.save("light"), user=outsider, role=Role.VIEWER)
    told = ["The node pool `big` has no worker, so its jobs wait."]
    assert (troubles_for(viewer), troubles_for(outsider)) == (told, [])
    worker = desk.add_worker("big")
    assert troubles_for(viewer) == []
    Worker.objects.filter(pk=worker.pk).update(draining=True)
    assert troubles_for(viewer) == told


@pytest.mark.parametrize(("free", "told"), [(201, []), (199, ["nearly full"]), (99, ["is refused"])])
def test_the_banner_tells_of_the_disk(viewer, clock, settings, monkeypatch, free, told):
    settings.DISK_RESERVE_BYTES = 100
    usage = disk.shutil.disk_usage("/")._replace(total=10_000, free=free)
    monkeypatch.setattr("shutil.disk_usage", lambda folder: usage)
    assert all(words in trouble for words, trouble in zip(told, troubles_for(viewer), strict=True))


def test_the_banner_costs_one_query_and_then_none(viewer, settings, monkeypatch, django_assert_num_queries):
    settings.CACHES = {"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}}
    monkeypatch.setattr("jobsite.site.monitoring.troubles.CACHED_SECONDS", 600)
    with django_assert_num_queries(1):
        assert troubles_for(viewer) == troubles_for(viewer) == [NO_CLOCK]


def test_rows_of_parts_lost_for_a_day_are_swept_and_a_beat_brings_one_back(desk, clock):
    desk.work(desk.start(desk.save("load")))
    forget_lost_parts(database_now() + timedelta(hours=23))
    assert Worker.objects.exists() and ClockProcess.objects.exists()
    forget_lost_parts(database_now() + timedelta(hours=25))
    assert not Worker.objects.exists() and not ClockProcess.objects.exists()
    beat(desk.worker)
    assert Worker.objects.live().get() == desk.worker


def test_machines_of_one_host_name_do_not_share_their_memory(desk):
    first, second = (desk.start(desk.save(name)) for name in ("a", "b"))
    here, beside, elsewhere = (desk.add_worker(host="same", memory_mb=first.memory_mb) for _ in range(3))
    elsewhere.boot_id = "another"
    elsewhere.save()
    assert desk.claim(first, here)
    assert not desk.claim(second, beside)
    assert desk.claim(second, elsewhere)


class Beating:
    """A clock with one duty, whose beats the test makes."""

    def __init__(self, row):
        self.fails = False
        self.vital = Vital("ticks", self._duty)
        self._pulse, self._now = Pulse(row, [self.vital]), database_now()

    def _duty(self, now):
        assert not self.fails

    def beat(self, after=BEAT, *, work=True):
        do_duties([self.vital] if work else [])
        self._now += after
        self._pulse(self._now)
        return ClockProcess.objects.get()

    def beat_until(self, condition):
        deadline = time.monotonic() + 60
        while not condition(row := self.beat(timedelta(hours=1))):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        # The last beat may have begun a call, which must not outlive its monitor.
        self._pulse._ping.join()
        return row


@pytest.mark.parametrize("how", ["hangs", "fails"])
def test_a_clock_whose_duty_is_not_done_counts_as_down_and_calls_nobody(clock, settings, state, how):
    with WebhookReceiver() as monitor:
        settings.HEARTBEAT_URL = monitor.url
        beating = Beating(clock)
        beating.fails = True
        assert beating.beat(work=how == "fails").overdue == []
        settings.LEASE_SECONDS = 0
        assert beating.beat(work=how == "fails").overdue == ["ticks"]
        assert [each["state"] for each in state()["clocks"]] == ["failing"]
        settings.LEASE_SECONDS, settings.HEARTBEAT_URL, beating.fails = 30, f"{monitor.url}/mended", False
        assert beating.beat_until(lambda row: row.pinged_at).overdue == []
        assert {call.path for call in monitor.received} == {"/hook/mended"}


def test_a_monitor_that_hangs_holds_up_no_beat_and_gets_no_second_call(clock, settings, monkeypatch):
    monkeypatch.setattr("jobsite.site.system.pulse.PING_SECONDS", 600)
    with WebhookReceiver(HANG) as monitor:
        settings.HEARTBEAT_URL = monitor.url
        beating = Beating(clock)
        first = beating.beat().seen_at
        monitor.wait_for(1)
        assert beating.beat(timedelta(hours=1)).seen_at > first
        assert len(monitor.received) == 1


def test_a_failed_call_is_shown_and_logged_without_the_address(clock, settings, caplog):
    with WebhookReceiver(*[503] * 10_000) as monitor:
        settings.HEARTBEAT_URL = f"{monitor.url}/the-key"
        assert Beating(clock).beat_until(lambda row: row.ping_error).ping_error == "The server answered 503."
    assert caplog.messages == ["JOBSITE_HEARTBEAT_URL could not be called. The server answered 503."]


def test_only_the_folder_that_the_first_part_marked_is_accepted(settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    check_data_folder()
    check_data_folder()
    (tmp_path / "site_id").unlink()
    with pytest.raises(CannotStart, match="is not this site's data folder"):
        check_data_folder()


def test_a_new_database_does_not_take_over_another_sites_folder(settings, tmp_path):
    settings.DATA_FOLDER = tmp_path
    (tmp_path / "site_id").write_text(other := str(uuid.uuid4()))
    with pytest.raises(CannotStart, match="the data folder of another site"):
        check_data_folder()
    assert (tmp_path / "site_id").read_text() == other
    assert not DataFolder.objects.get().is_marked
