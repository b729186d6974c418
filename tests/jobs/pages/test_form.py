import pytest

from jobs.definitions.models import Job
from jobsite.core.web.schedule_picker import simplest
from tests.jobs.pages.browsing import JOBS, errors_of, fields_of, submit

NEW, SETTINGS = f"{JOBS}/_new", f"{JOBS}/load/settings"
SCHEDULED = {"display_name": "Load", "type": "python", "is_scheduled": "on"}


def test_a_name_alone_creates_a_draft_and_opens_the_editor(browser, saved):
    page = submit(browser, NEW, {"display_name": "Load Orders", "type": "python"}, follow=True)
    assert page.redirect_chain == [(f"{JOBS}/load-orders", 302)]
    assert "has been created" in page.text and "def main(ctx)" in fields_of(page)["code"][0]
    job = saved("load-orders")
    assert (job["draft"], job["active"], job["schedule"], job["display_name"]) == (True, False, None, "Load Orders")


def test_a_duplicate_name_is_a_field_error_and_the_form_keeps_what_was_typed(browser, put):
    put("load")
    page = submit(browser, NEW, SCHEDULED | {"description": "<b>mine", "schedule-time": "04:15"})
    assert "already has a job named `load`" in errors_of(page)["display_name"]
    assert (fields_of(page)["description"], fields_of(page)["schedule-time"]) == (["<b>mine"], ["04:15"])


@pytest.mark.long
@pytest.mark.parametrize(
    "chosen, cron",
    [
        ({"repeat": "minutes", "every": "5"}, "*/5 * * * *"),
        ({"repeat": "hourly", "minute": "7"}, "7 * * * *"),
        ({"repeat": "daily", "time": "02:30"}, "30 2 * * *"),
        ({"repeat": "weekly", "time": "23:05", "weekdays": ["3", "0"]}, "5 23 * * 0,3"),
        ({"repeat": "monthly", "time": "00:00", "day": "L"}, "0 0 L * *"),
        ({"repeat": "cron", "cron": "*/7 * * * *"}, "*/7 * * * *"),
    ],
)
def test_each_scheduler_time_is_saved_as_cron_and_comes_back_as_chosen(browser, saved, chosen, cron):
    typed = {f"schedule-{key}": value for key, value in chosen.items()}
    submit(browser, NEW, SCHEDULED | typed)
    assert saved("load")["schedule"] == {"cron": cron, "timezone": "UTC", "concurrency": "forbid", "catch_up": "latest"}
    shown = fields_of(browser.get(SETTINGS))
    assert all(shown[name] in (value, [value]) for name, value in typed.items())


@pytest.mark.parametrize(
    "cron, repeat",
    [
        ("@hourly", "hourly"),
        ("0 9 * * mon-fri", "weekly"),
        ("0 9 1 * 1", "cron"),
        ("0 9 * * 5L", "cron"),
        ("0 9 * * 1#2", "cron"),
        ("0 9 1 1 *", "cron"),
        ("* * * * * *", "cron"),
    ],
)
def test_an_expression_is_shown_in_the_simplest_form_that_means_the_same(cron, repeat):
    assert simplest(cron)["repeat"] == repeat


@pytest.mark.long
@pytest.mark.parametrize(
    "typed, field",
    [
        ({"repeat": "cron", "cron": "0 0 30 2 *"}, "cron"),
        ({"repeat": "minutes", "every": "7"}, "every"),
        ({"repeat": "weekly", "weekdays": []}, "weekdays"),
        ({"time": ""}, "time"),
        ({"time": "25:00"}, "time"),
        ({"timezone": "Mars/Olympus"}, "timezone"),
    ],
)
def test_a_schedule_that_cannot_be_kept_is_refused_at_its_field(browser, typed, field):
    page = submit(browser, NEW, SCHEDULED | {f"schedule-{key}": value for key, value in typed.items()})
    assert list(page.context["form"].picker.errors) == [field]
    assert not Job.objects.exists()


def test_the_schedule_is_not_checked_while_it_is_switched_off(browser, put, saved):
    put("load", schedule={"cron": "1 2 3 4 5"})
    submit(browser, SETTINGS, {"is_scheduled": [], "schedule-cron": "nonsense"})
    assert saved("load")["schedule"] is None


def test_the_preview_has_words_and_five_times_in_both_zones(browser):
    chosen = {"schedule-repeat": "daily", "schedule-time": "09:00", "schedule-timezone": "Asia/Tokyo"}
    text = browser.get("/schedule-preview", chosen).text
    assert "At 09:00 every day" in text
    assert (text.count("09:00</td>"), text.count("00:00</td>")) == (5, 5)


@pytest.mark.parametrize(
    "cron, words", [("*/7 * * * *", "last gap is 4 minutes"), ("*/90 * * * *", "last gap is 60"), ("x", "can fire")]
)
def test_the_preview_warns_of_what_an_expression_will_not_do(browser, cron, words):
    chosen = {"schedule-repeat": "cron", "schedule-cron": cron, "schedule-timezone": "UTC"}
    assert words in browser.get("/schedule-preview", chosen).text


@pytest.mark.long
def test_the_actions_faults_land_on_their_fields(browser, put):
    put("load")
    put("clean", trigger_by={"success": ["load"]})
    assert "for ever" in errors_of(submit(browser, SETTINGS, {"trigger_by__failure": "clean"}))["trigger_by__failure"]
    wrong = {"resources__driver__memory_mb": "1", "retries": "-1"}
    assert errors_of(submit(browser, SETTINGS, wrong)).keys() == wrong.keys()


def test_an_alert_without_a_channel_stops_the_save(browser):
    page = submit(browser, NEW, {"display_name": "Load", "alerts-on_failure": "on"})
    assert "Choose a channel" in page.text and not Job.objects.exists()


def test_settings_leave_the_workflow_and_activation_alone(browser, put, saved):
    before = put("load", active=True, params={"n": 1}, outputs=["orders"])
    submit(browser, SETTINGS, {"retries": "3"})
    after = saved("load")
    assert {key for key in after if after[key] != before[key]} == {"retries", "version", "updated_at", "runs_as"}


def test_another_type_makes_a_draft_that_the_editor_can_save(browser, put, saved):
    put("load", type="script", interpreter="python")
    submit(browser, SETTINGS, {"type": "python"})
    assert (saved("load")["draft"], saved("load")["code"]) == (True, "print(1)")
    submit(browser, f"{JOBS}/load")
    assert (saved("load")["draft"], saved("load")["type"]) == (False, "python")
