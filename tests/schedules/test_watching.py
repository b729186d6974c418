"""Files that arrive in a connected folder or bucket. The listing is done by a real confined process."""

import os
from datetime import timedelta

import pytest
from django.utils import timezone
from django_q.models import OrmQ

from jobs.runs.models import Run
from jobsite.core.access.models import Grant, Role
from schedules.definitions.models import FolderWatch, Schedule
from schedules.scheduler.file_watches import poll, queue_polls


@pytest.fixture
def drop(shop, api, site_admin, tmp_path, django_capture_on_commit_callbacks):
    folder = tmp_path / "drop"
    folder.mkdir()
    (folder / "old.csv").write_text("1")
    connection = {"kind": "folder", "settings": {"path": str(folder)}}
    assert api(site_admin).put("/projects/sales/connections/drop", connection).status_code == 200
    shop.job("a", pure=False)
    with django_capture_on_commit_callbacks(execute=True):
        shop.schedule(targets=["a"], trigger={"file_arrived": "*.csv", "connection": "drop"})
    return folder


def builds_after_poll(shop):
    watch = FolderWatch.objects.get()
    poll(watch.pk, watch.polls)
    return len(shop.settle())


@pytest.mark.long
def test_a_file_counts_once_for_each_version_that_has_stopped_changing(shop, drop):
    (drop / "notes.txt").write_text("1")
    (drop / ".part.csv").write_text("1")
    found = []
    for content in ("1", "12", "123", None, None, "1234", None):
        if content:
            (drop / "new.csv").write_text(content)
        found.append(builds_after_poll(shop))
    assert found == [0, 0, 0, 1, 0, 0, 1]


def test_a_poll_is_queued_once_and_a_repeated_task_counts_once(shop, drop):
    later = timezone.now() + timedelta(seconds=60)
    queue_polls(later)
    queue_polls(later)
    assert OrmQ.objects.count() == 1
    (drop / "new.csv").write_text("1")
    watch = FolderWatch.objects.get()
    poll(watch.pk, watch.polls)
    poll(watch.pk, watch.polls)
    assert shop.settle() == []


def test_a_folder_that_is_away_is_reported_once_and_its_files_do_not_count_again(shop, drop):
    away = drop.rename(drop.with_name("away"))
    assert [builds_after_poll(shop) for _ in range(4)] == [0] * 4
    assert shop.outcomes() == ["error"]
    assert "There is no folder" in shop.call("GET", "/schedules/daily/trigger")["problems"][0]
    away.rename(drop)
    assert [builds_after_poll(shop) for _ in range(2)] == [0] * 2
    assert shop.call("GET", "/schedules/daily/trigger")["problems"] == []


def test_after_a_first_listing_that_failed_only_the_files_written_since_the_save_count(
    shop, drop, django_capture_on_commit_callbacks
):
    os.utime(drop / "old.csv", (1, 1))
    away = drop.rename(drop.with_name("away"))
    with django_capture_on_commit_callbacks(execute=True):
        shop.schedule(targets=["a"], trigger={"file_arrived": "*", "connection": "drop"})
    (away.rename(drop) / "new.csv").write_text("1")
    assert [builds_after_poll(shop) for _ in range(2)] == [0, 1]
    assert Run.objects.get().files == ["new.csv"]


@pytest.mark.long
def test_a_new_object_in_a_bucket_counts_once(shop, s3, django_capture_on_commit_callbacks):
    shop.call("PUT", "/connections/lake", {"kind": "s3", "settings": s3.settings})
    shop.job("a", pure=False)
    with django_capture_on_commit_callbacks(execute=True):
        shop.schedule(targets=["a"], trigger={"file_arrived": "in/*.csv", "connection": "lake"})
    s3.client.put_object(Bucket=s3.settings["bucket"], Key="team/in/new.csv", Body=b"1")
    assert [builds_after_poll(shop) for _ in range(3)] == [0, 1, 0]


def test_why_a_listing_fails_is_shown_only_to_those_who_may_see_the_connection(shop, drop, logged_in, viewer, outsider):
    Grant.objects.create(resource=Schedule.objects.get(), user=outsider, role=Role.VIEWER)
    drop.rename(drop.with_name("away"))
    builds_after_poll(shop)
    pages = [logged_in(user).get("/projects/sales/schedules/daily") for user in (viewer, outsider)]
    assert [(page.status_code, "There is no folder" in page.text) for page in pages] == [(200, True), (200, False)]
