import pytest
from django.utils.html import strip_tags

from jobsite.core.access.models import Role
from schedules.builds.models import Build
from schedules.definitions.models import Schedule

LIST = "/projects/sales/schedules"
DAILY = f"{LIST}/daily"
TRIGGER = {"all": [{"cron": "0 9 1 1 *"}, {"any": [{"dataset_updated": "raw"}, {"job_failed": "make-clean"}]}]}


def text_of(reply):
    assert reply.status_code == 200
    return " ".join(strip_tags(reply.text).split())


@pytest.fixture
def daily(shop):
    shop.chain("raw", "clean", "sums")
    shop.schedule(type="connecting", inputs=["raw"], targets=["sums"], trigger=TRIGGER)
    return Schedule.objects.get()


def test_the_empty_list_offers_to_create_only_to_editors(logged_in, editor, operator):
    assert "Create new schedule" in text_of(logged_in(editor).get(LIST))
    shown = text_of(logged_in(operator).get(LIST))
    assert "No schedules yet" in shown
    assert "Create new schedule" not in shown


def test_the_list_is_searched_and_filtered(shop, daily, logged_in, viewer):
    shop.schedule("hourly", targets=["clean"])
    shop.call("POST", "/schedules/hourly/pause")
    shop.call("POST", "/schedules/daily/runs")
    client = logged_in(viewer)

    def names(**query):
        return [schedule.name for schedule in client.get(LIST, query).context["rows"].records]

    assert names(sort="-last_outcome") == ["hourly", "daily"]
    assert names(q="hour") == names(paused="True") == ["hourly"]
    assert names(paused="False") == names(last_outcome="submitted") == names(last_build_status="running") == ["daily"]
    assert "and (the dataset raw is updated or the job make-clean fails)" in text_of(client.get(LIST))


@pytest.mark.long
def test_the_lists_take_the_same_queries_at_any_length(shop, daily, logged_in, viewer, queries):
    client, counts = logged_in(viewer), []
    for names in ("a", "bcd"):
        for name in names:
            shop.schedule(name, targets=["sums"], trigger=TRIGGER)
            shop.call("POST", f"/schedules/{name}/runs")
            shop.call("POST", "/schedules/daily/runs")
        shop.call("PUT", "/schedules/daily", shop.call("GET", "/schedules/daily") | {"description": names})
        counts.append([queries(client, path) for path in (LIST, DAILY, f"{DAILY}/versions", "/projects/sales/builds")])
    assert counts[0] == counts[1]


def test_the_page_shows_the_rid_the_plan_and_what_is_still_awaited(shop, daily, logged_in, viewer):
    client = logged_in(viewer)
    assert daily.rid in text_of(client.get(DAILY))
    plan = text_of(client.get(f"{DAILY}/plan"))
    assert plan.index("raw") < plan.index("clean It has never been built. Will attempt to build") < plan.index("Target")
    assert "raw is updated" in text_of(client.get(f"{DAILY}/trigger")).partition("Still waiting for")[2]
    shop.update("raw")
    shop.clock()
    met, _, awaited = text_of(client.get(f"{DAILY}/trigger")).partition("Still waiting for")
    assert "raw is updated Satisfied" in met
    assert "09:00" in awaited
    assert "raw" not in awaited


@pytest.mark.parametrize("role", [Role.VIEWER, Role.OPERATOR, Role.EDITOR])
def test_each_role_has_only_its_buttons_and_actions(shop, daily, logged_in, guest_of, role):
    client = logged_in(guest_of(daily, role=role))
    page = client.get(DAILY).text
    assert (f"{DAILY}/start" in page, f"{DAILY}/pause" in page) == (role >= Role.OPERATOR,) * 2
    assert (f"{DAILY}/delete" in page, "?schedule=daily" in page) == (role >= Role.EDITOR,) * 2
    assert client.get("/projects/sales/lineage?schedule=daily").status_code == (200 if role >= Role.EDITOR else 403)
    client.post(f"{DAILY}/pause")
    assert Schedule.objects.get().paused == (role >= Role.OPERATOR)
    client.post(f"{DAILY}/start")
    assert Build.objects.exists() == (role >= Role.OPERATOR)
    shop.settle()
    client.post(f"{DAILY}/delete")
    assert Schedule.objects.exists() == (role < Role.EDITOR)


def test_an_outsider_finds_no_schedule(daily, logged_in, outsider):
    client = logged_in(outsider)
    for path in (LIST, DAILY, f"{DAILY}/plan", f"{DAILY}/trigger", f"{DAILY}/versions"):
        assert client.get(path).status_code == 404
    for action in ("start", "pause", "resume", "delete", "versions/1/restore"):
        assert client.post(f"{DAILY}/{action}").status_code == 404


def test_run_now_leads_to_the_build_and_every_outcome_is_in_the_history(shop, daily, logged_in, operator):
    client = logged_in(operator)
    assert client.post(f"{DAILY}/start").url == Build.objects.get().get_absolute_url()
    shop.settle()
    assert "Everything was fresh." in text_of(client.post(f"{DAILY}/start", follow=True))
    shop.job("clean")
    client.post(f"{DAILY}/start")
    page = client.get(DAILY)
    assert [firing.outcome for firing in page.context["rows"].records] == ["error", "ignored", "submitted"]
    assert "No input leads to it." in text_of(page)


def test_pausing_and_resuming_show_on_the_page(daily, logged_in, operator):
    client = logged_in(operator)
    assert "its trigger is not listening" in text_of(client.post(f"{DAILY}/pause", follow=True))
    assert "Next time" in text_of(client.post(f"{DAILY}/resume", follow=True))


def test_versions_are_compared_and_restored(shop, daily, logged_in, editor, operator):
    shop.schedule(type="connecting", inputs=["raw"], targets=["clean"], trigger=TRIGGER)
    lines = logged_in(operator).get(f"{DAILY}/versions").context["lines"]
    assert [line for line in lines if line[0] in "+-"] == ["-  - sums", "+  - clean"]
    assert "/restore" not in logged_in(operator).get(f"{DAILY}/versions").text
    logged_in(operator).post(f"{DAILY}/versions/1/restore")
    assert Schedule.objects.get().version == 2
    logged_in(editor).post(f"{DAILY}/versions/1/restore")
    assert "Nothing differs." in text_of(logged_in(editor).get(f"{DAILY}/versions?since=1&to=3"))


def test_creating_derives_the_name_and_never_replaces(shop, daily):
    document = {"display_name": "Daily Sums", "build": {"targets": ["sums"]}}
    assert shop.call("POST", "/schedules", document)["name"] == "daily-sums"
    for taken, field in (("Daily", "name"), (" ", "display_name")):
        assert shop.call("POST", "/schedules", document | {"display_name": taken}, 422)["errors"][0]["field"] == field
    assert shop.call("GET", "/schedules/daily")["version"] == 1
