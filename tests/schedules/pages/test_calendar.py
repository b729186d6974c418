"""A dataset's calendar, and the repair of its days."""

import re
from datetime import date

import pytest

from jobs.definitions.models import Job
from jobs.runs.models import Run
from jobsite.core.access.models import Role
from schedules.builds.models import Build
from tests.schedules.pages.days import DATASETS, HTMX, words

MARCH = {"start": "2026-03-01", "end": "2026-03-05", "parallel": 2}


@pytest.fixture
def troubled(days):
    """In `clean`, day 2 is stale, day 3 missing and day 4 failed. `sums` has all but those two."""
    raw, clean, sums = days.daily("raw"), days.daily("clean", "raw"), days.daily("sums", "clean")
    days.make(raw, 1, 2, 3, 4, 5)
    days.make(clean, 1, 2, 5)
    days.make(sums, 1, 2, 5)
    days.work(days.desk.start(days.job("total", "sums")))
    days.make(raw, 2)
    return days.make(clean, 4, error="It broke.")


def cells(reply):
    return {day: said for day, said in re.findall(r'title="([\d-]+): ([^"]+)', reply.text) if said != "no period"}


def keys(reply):
    return [each.key for each, _ in reply.context["rows"]]


def test_each_day_shows_its_state_and_the_list_its_reason_and_run(troubled, logged_in, viewer):
    client = logged_in(viewer)
    assert f"{DATASETS}/clean/calendar" in client.get(f"{DATASETS}/clean/periods").text
    reply = client.get(f"{DATASETS}/clean/calendar")
    assert list(cells(reply).values()) == ["fresh", "stale", "missing", "failed", "fresh"]
    assert "2026-03-02 Stale raw has changed. 1 #" in words(reply)
    assert (f'href="/runs/{troubled.pk}"' in reply.text, "Repair" in reply.text) == (True, False)
    for query, wanted in [
        ({"state": "not-fresh"}, "432"),
        ({"state": "fresh", "start": "2026-03-02"}, "5"),
        ({"start": "nonsense", "end": "2026-03-02", "page": "x"}, "21"),
        ({"q": "03-03"}, "3"),
    ]:
        reply = client.get(f"{DATASETS}/clean/calendar", query, headers=HTMX | {"HX-Target": "period-rows"})
        assert (keys(reply), cells(reply)) == ([f"2026-03-0{day}" for day in wanted], {})


@pytest.mark.long
def test_the_plan_tells_what_the_repair_then_runs(days, troubled, logged_in, operator):
    client = logged_in(operator)
    assert client.get(f"{DATASETS}/clean/repair").context["form"].initial["start"] == date(2026, 3, 2)
    plan = words(client.get(f"{DATASETS}/clean/repair/_plan", MARCH))
    assert plan == (
        "7 runs, in this order make-clean 3 periods to run, 2 fresh make-sums 3 periods to run, 2 fresh "
        "make-total Runs once, after the jobs that it reads from"
    )
    assert words(client.get(f"{DATASETS}/clean/repair/_plan", MARCH | {"force": "on"})).startswith("11 runs")
    build = client.post(f"{DATASETS}/clean/repair", MARCH).url
    assert days.settle() == ["make-clean"] * 3 + ["make-sums"] * 3 + ["make-total"]
    assert set(cells(client.get(f"{DATASETS}/sums/calendar")).values()) == {"fresh"}
    assert "Nothing would run" in words(client.post(f"{DATASETS}/clean/repair", MARCH))

    page = client.get(build)
    assert "Days2026-03-01 to 2026-03-05 Periods at once2" in words(page)
    assert re.findall(r"&quot;steps&quot;: (\d+)", page.text) == ["5", "5", "1"]
    skipped = client.get(build, {"job": troubled.job_id, "status": "skipped"}).context["gantt"].rows
    assert [row.step.period for row in skipped] == ["2026-03-01", "2026-03-05"]


def test_a_repair_neither_names_nor_runs_what_the_user_may_not(days, troubled, logged_in, guest_of, viewer):
    client = logged_in(guest_of(troubled.job, days.dataset("clean"), role=Role.OPERATOR))
    assert "Something that you cannot see has changed." in words(client.get(f"{DATASETS}/clean/calendar"))
    plan = words(client.get(f"{DATASETS}/clean/repair/_plan", MARCH))
    assert ("Jobs that you may not run are left out" in plan, "sums" in plan) == (True, False)
    assert logged_in(viewer).post(f"{DATASETS}/clean/repair", MARCH).status_code == 403
    client.post(f"{DATASETS}/clean/repair", MARCH)
    assert days.settle() == ["make-clean"] * 3


def test_the_plan_leaves_out_what_has_been_appended_and_says_what_is_wrong(days, logged_in, operator):
    days.make(days.daily("log", mode="append", arguments="${logical_date}"), 1, 3)
    client = logged_in(operator)

    def plan(**changes):
        return words(client.get(f"{DATASETS}/log/repair/_plan", MARCH | changes))

    assert "3 periods to run 2 left out" in plan(force="on")
    assert plan(end="2026-02-01") == "Last day: The last day is before the first."
    assert plan(parallel=0).startswith("Periods at once:")


def test_a_day_of_hours_shows_its_worst_and_a_branch_its_own(days, logged_in, operator):
    job = days.daily("hits", key="${logical_period}", schedule={"cron": "0 * * * *"})
    for hour in (0, 2):
        days.make(job, 1, hour=hour)
    days.make(job, 1, hour=1, branch="trial")
    client = logged_in(operator)
    assert cells(client.get(f"{DATASETS}/hits/calendar")) == {"2026-03-01": "1 missing, 2 fresh"}
    assert cells(client.get(f"{DATASETS}/hits/calendar?branch=trial")) == {"2026-03-01": "3 fresh"}
    client.post(f"{DATASETS}/hits/repair?branch=trial", MARCH | {"end": "2026-03-01"})
    assert (Build.objects.get().branch, Build.objects.get().steps.count()) == ("trial", 24)


def test_keys_that_are_no_periods_are_listed_as_text_without_a_calendar(days, logged_in, operator):
    job = days.daily("shops", key="${region}", params={"region": "eu"})
    days.make(job, 1)
    days.make(job, 2, params={"region": "<b>us"})
    reply = logged_in(operator).get(f"{DATASETS}/shops/calendar")
    assert (keys(reply), cells(reply)) == (["<b>us", "eu"], {})
    assert ("<b>" in reply.text, "Repair" in reply.text) == (False, False)
    days.update("whole")
    assert "It has no periods" in words(logged_in(operator).get(f"{DATASETS}/whole/calendar"))


@pytest.mark.long
def test_many_days_are_shown_three_months_and_one_page_at_a_time(days, logged_in, viewer):
    days.make(job := days.daily("raw"), 31)
    days.work(days.desk.start(job, logical_time="2001-01-01T00:00Z"))

    def shown(**query):
        reply = logged_in(viewer).get(f"{DATASETS}/raw/calendar", query)
        months = reply.context["months"]
        return min(cells(reply)), max(cells(reply)), months.earlier, months.later, len(keys(reply))

    assert shown() == ("2026-01-01", "2026-03-31", date(2025, 12, 1), None, 50)
    assert shown(month="1990-01-01") == ("2001-01-01", "2001-03-31", None, date(2001, 6, 1), 50)
    assert "March 2026 (30 not fresh)" in words(logged_in(viewer).get(f"{DATASETS}/raw/calendar"))


def test_a_failed_day_stays_missing_after_another_succeeds_until_it_is_built(days, logged_in, operator):
    raw, clean = days.daily("raw"), days.daily("clean", "raw")
    failed = days.make(raw, 1, error="It broke.")
    client, path = logged_in(operator), f"/runs/{failed.pk}"
    assert "Build what is out of date" not in words(client.get(f"{path}/fallout"))
    days.make(raw, 2)
    days.make(clean, 2)
    days.make(clean, 1, error="No input.")
    panel = words(client.get(f"{path}/fallout"))
    assert "has succeeded for 2026-03-02" in panel and "for 2026-03-01 is still missing" in panel
    assert "Build what is out of date" in panel
    client.post(f"{path}/catch-up")
    assert days.settle() == ["make-raw", "make-clean"]
    cure = Run.objects.get(job=raw, trigger="build")
    assert f"No dataset is out of date The job has succeeded since, in run #{cure.pk}." in words(
        client.get(f"{path}/fallout")
    )
    page = words(client.get(Run.objects.get(job=clean, trigger="build").get_absolute_url()))
    assert "Period2026-03-01" in page and "raw Partition 2026-03-01" in page


def test_a_backfill_leads_to_its_build_and_counts_a_cure(days, logged_in, operator, guest_of):
    raw, _ = days.daily("raw"), days.daily("clean", "raw")
    asked = {"start": "2026-03-01", "end": "2026-03-01", "downstream": True}
    path = f"/backfills/{days.call('POST', '/jobs/make-raw/backfills', asked)['id']}"
    client = logged_in(operator)
    assert f"{path}/build" in client.get(path).text
    assert f"repaired by build #{Build.objects.get().pk}" in words(client.get(f"{path}/build"))
    assert words(logged_in(guest_of(Job.objects.get(name="make-raw"))).get(f"{path}/build")) == ""
    days.settle(failing=["make-raw"])
    assert "good since" not in words(client.get(path))
    days.make(raw, 1)
    page = words(client.get(path))
    assert "1 failed run has been made good since" in page and "Failed Made good since" in page


def test_a_build_of_many_steps_is_paged(days, logged_in, viewer):
    days.daily("raw")
    asked = {"build": {"targets": ["raw"]}, "start": "2025-01-01", "end": "2025-04-30"}
    page = logged_in(viewer).get(f"/builds/{days.call('POST', '/builds', asked)['id']}?page=2")
    assert (len(page.context["gantt"].rows), "101–120 of 120" in page.text) == (20, True)


def test_a_schedules_page_says_how_many_periods_it_keeps_current(days, logged_in, viewer):
    days.daily("raw")
    days.schedule(targets=["raw"], recent=7, parallel=3)
    assert "The last 7 periods, 3 at once" in logged_in(viewer).get("/projects/sales/schedules/daily").text
