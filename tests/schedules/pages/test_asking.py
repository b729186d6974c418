"""Every page that starts a run asks first where the gate does."""

import pytest

from jobs.runs.models import Run
from tests.jobs.pages.browsing import JOBS, fields_of, submit
from tests.schedules.pages.days import HTMX, answer_in, words

LOG = f"{JOBS}/make-log"
TWICE = "Its rows would be there twice"


@pytest.fixture
def client(logged_in, editor):
    return logged_in(editor)


@pytest.fixture
def appender(days):
    return lambda **document: days.daily("log", mode="append", arguments="${logical_date}", **document)


def newest():
    return Run.objects.latest("pk")


def test_run_now_asks_and_only_its_own_answer_confirms(days, appender, client):
    days.work(first := days.desk.start(appender()))
    asked = client.post(f"{LOG}/start", headers=HTMX)
    assert TWICE in words(asked) and TWICE in words(client.post(f"{LOG}/start", {"confirm": "true"}))
    assert newest() == first
    page = client.post(f"{LOG}/start", answer_in(asked), follow=True)
    assert (newest().confirmed, "Confirmed" in words(page)) == (True, True)
    assert "Confirmed" not in words(client.get(first.get_absolute_url()))


def test_an_answer_does_not_outlive_a_change_of_the_time_or_the_parameters(days, appender, client):
    last = days.make(appender(params={"limit": 5}), 1, 2)
    typed = fields_of(client.get(f"{LOG}/run")) | {"logical_time": "2026-03-01T00:00"}
    typed |= answer_in(client.post(f"{LOG}/run", typed))
    for change in ({"logical_time": "2026-03-02T00:00"}, {"logical_time": "2026-03-01T01:00"}, {"params__limit": 6}):
        assert TWICE in words(client.post(f"{LOG}/run", typed | change))
    assert newest() == last
    client.post(f"{LOG}/run", typed | {"logical_time": "2026-03-03T00:00"})
    assert (newest().period.key, newest().confirmed) == ("2026-03-03", False)
    client.post(f"{LOG}/run", typed)
    assert (newest().period.key, newest().confirmed) == ("2026-03-01", True)


def test_save_and_run_saves_and_then_asks(days, appender, client):
    days.work(days.desk.start(appender(params={"limit": 5})))
    asked = submit(client, LOG, {"intent": "run", "code": "print(2)"}, headers=HTMX)
    assert (asked["HX-Retarget"], f'hx-post="{LOG}/start"' in asked.text) == ("#dialog", True)
    assert TWICE in words(asked) and "saved, as version 2" in words(asked)
    client.post(f"{LOG}/start", answer_in(asked))
    assert (newest().version.number, newest().confirmed) == (2, True)


def test_run_again_shows_the_present_defaults_under_the_overrides_and_can_go_back_to_them(days, client):
    job = days.daily("raw", params={"limit": 5, "region": "eu", "deep": 1})
    again = f"/runs/{(run := days.make(job, 1, params={'region': 'us', 'deep': 'all'})).pk}/again"
    days.daily("raw", params={"limit": 7, "region": "eu", "deep": 1})
    assert f'hx-get="{again}"' in client.get(run.get_absolute_url()).text
    assert fields_of(client.get(again)) == {"params__limit": ["7"], "params__region": ["us"], "params__deep": ['"all"']}
    for address, changes, overrides in [
        (again, {}, run.overrides),
        (again, {"params__region": "eu", "params__limit": "8"}, {"limit": 8, "deep": "all"}),
        (f"{again}?defaults", {}, {}),
    ]:
        submit(client, address, changes)
        assert (newest().overrides, newest().logical_time) == (overrides, run.logical_time)
    assert "must be a number" in words(submit(client, again, {"params__limit": "many"}))


def test_run_again_asks_before_it_doubles_a_day(days, appender, client):
    run = days.make(appender(), 1)
    asked = client.post(f"/runs/{run.pk}/again")
    assert (TWICE in words(asked), newest()) == (True, run)
    assert client.post(f"/runs/{run.pk}/again", answer_in(asked)).url == newest().get_absolute_url()


def test_the_retry_of_a_build_that_was_overtaken_asks(shop, client):
    shop.chain("raw", "clean")
    retry = f"/builds/{shop.build(targets=['clean'], failing=['make-clean'])['id']}/retry"
    shop.build(targets=["clean"])
    asked = client.post(retry)
    assert ("There is nothing to do" in words(asked), shop.settle()) == (True, [])
    client.post(retry, answer_in(asked))
    assert shop.settle() == ["make-clean"]


def test_a_run_that_the_gate_stopped_at_its_commit_says_so(days, client):
    job = days.job("whole", schedule={"cron": "0 0 * * *", "concurrency": "allow"}, arguments="${logical_date}")
    attempt = days.desk.claim(early := days.desk.start(job, logical_time="2026-03-01T00:00Z"))
    days.make(job, 2)
    days.hand_in(attempt)
    assert "It began, but published nothing. The dataset whole holds 2026-03-02" in words(
        client.get(early.get_absolute_url())
    )
