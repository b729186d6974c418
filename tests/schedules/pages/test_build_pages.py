from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from jobs.definitions.models import Job
from jobs.runs.models import Run
from schedules.builds.gantt import Gantt

LIST = "/projects/sales/builds"


@pytest.fixture
def failed(shop):
    """A build that skips its first step, fails at its second and cancels its third."""
    shop.chain("raw", "clean", "sums", "report")
    shop.build(targets=["clean"])
    return shop.build(targets=["report"], failing=["make-sums"])


def test_the_page_says_why_each_dataset_was_built_or_not(failed, logged_in, viewer):
    page = logged_in(viewer).get(f"/builds/{failed['id']}").text
    reasons = ["those of its last build", "It has never been built.", "It broke.", "which did not succeed"]
    assert sorted(reasons, key=page.index) == reasons
    assert f'href="/runs/{failed["runs"][0]["id"]}"' in page
    assert 'hx-trigger="every' not in page


def test_only_an_operator_retries_and_the_earlier_run_stays_linked(shop, failed, logged_in, viewer, operator):
    path, first_run = f"/builds/{failed['id']}", failed["runs"][0]["id"]
    assert "Retry" not in logged_in(viewer).get(path).text
    logged_in(viewer).post(f"{path}/retry")
    assert shop.settle() == []
    client = logged_in(operator)
    assert "Retry the build" in client.get(path).text
    client.post(f"{path}/retry")
    assert shop.settle() == ["make-sums", "make-report"]
    assert f'href="/runs/{first_run}"' in client.get(path).text
    assert f'href="{path}"' in client.get(f"/runs/{first_run}/build").text


def test_a_running_build_is_polled_until_an_operator_cancels_it(shop, logged_in, viewer, operator):
    shop.chain("raw", "clean")
    path = f"/builds/{shop.start(targets=['clean'])}"

    def poll(user):
        return logged_in(user).get(path, headers={"HX-Request": "true", "HX-Target": "build-steps"}).text

    logged_in(viewer).post(f"{path}/cancel")
    assert 'hx-trigger="every 1s"' in poll(viewer)
    assert ("Cancel build" in poll(viewer), "Cancel build" in poll(operator)) == (False, True)
    logged_in(operator).post(f"{path}/cancel")
    assert "The build was cancelled." in poll(viewer)
    assert "hx-trigger" not in poll(viewer)


def test_the_list_is_newest_first_and_filtered(failed, logged_in, viewer):
    def statuses(**query):
        return [build.status for build in logged_in(viewer).get(LIST, query).context["rows"].records]

    assert statuses() == statuses(q="owner") == ["failed", "succeeded"]
    assert statuses(status="failed", sort="took") == ["failed"]


def test_a_runs_panel_names_its_build_only_to_those_who_may_see_it(failed, logged_in, viewer, guest_of, outsider):
    path = f"/runs/{Run.objects.get(job__name='make-sums').pk}/build"
    assert "It has never been built." in logged_in(viewer).get(path).text
    guest = logged_in(guest_of(Job.objects.get(name="make-sums")))
    assert (guest.get(path).status_code, guest.get(path).text) == (200, "")
    assert guest.get(f"/builds/{failed['id']}").status_code == 404
    assert "No builds yet" in guest.get(LIST).text
    assert logged_in(outsider).get(path).status_code == logged_in(outsider).get(LIST).status_code == 404


def test_the_gantt_chart_places_waiting_and_running_on_the_builds_axis():
    def at(second):
        return None if second is None else datetime(2027, 1, 1, tzinfo=UTC) + timedelta(seconds=second)

    times = [(0, 1, 5), (5, 8, None), (9, None, None), (None, None, 2), (10, 10, 10)]
    steps = [SimpleNamespace(queued_at=at(a), started_at=at(b), finished_at=at(c)) for a, b, c in times]
    assert [(row.queued, row.ran) for row in Gantt(steps, at(0), at(10)).rows] == [
        ((0, 10), (10, 40)),
        ((50, 30), (80, 20)),
        ((90, 10), None),
        (None, None),
        ((99.4, 0.6), (99.4, 0.6)),
    ]
