import pytest

from jobsite.core.access.models import Grant, Project, Resource, Role, User
from jobsite.core.alerts.models import Delivery
from tests.jobs_by_hand import Desk


def grant(user, role, *resources):
    for resource in resources:
        Grant.objects.update_or_create(resource=resource, user=user, defaults={"role": role})


@pytest.fixture
def people(shop, shop_of):
    """Another project, whose `payroll` feeds this one's `orders`. The shop's user operates it."""
    project = Project.objects.create(name="people")
    keeper = User.objects.create(username="keeper")
    grant(keeper, Role.OWNER, project)
    grant(shop.desk.user, Role.OPERATOR, project)
    other = shop_of(Desk(keeper, project))
    other.job("payroll", pure=False)
    shop.job("orders", "people/payroll")
    return other


@pytest.mark.long
def test_each_action_needs_its_role(shop, api, viewer, operator, outsider):
    shop.job("a")
    document = shop.schedule(targets=["a"])
    build = shop.call("POST", "/schedules/daily/runs")["build_id"]
    schedule = "/projects/sales/schedules/daily"
    for method, path, body, expected in [
        ("GET", schedule, None, [404, 200, 200]),
        ("GET", f"{schedule}/plan", None, [404, 200, 200]),
        ("GET", f"/builds/{build}", None, [404, 200, 200]),
        ("PUT", schedule, document, [404, 403, 403]),
        ("POST", f"{schedule}/versions/1/restore", None, [404, 403, 403]),
        ("DELETE", schedule, None, [404, 403, 403]),
        ("POST", f"{schedule}/pause", None, [404, 403, 200]),
        ("POST", f"{schedule}/runs", None, [404, 403, 200]),
        ("POST", f"/builds/{build}/cancel", None, [404, 403, 200]),
        ("POST", f"/builds/{build}/retry", None, [404, 403, 200]),
        ("POST", "/projects/sales/builds", {"build": {"targets": ["a"]}}, [404, 403, 200]),
    ]:
        assert [api(user).call(method, path, body).status_code for user in (outsider, viewer, operator)] == expected


def test_saving_needs_the_right_to_run_all_that_it_builds(shop, people):
    grant(shop.desk.user, Role.VIEWER, people.desk.project)
    assert "`people/make-payroll`" in shop.schedule(targets=["orders"], status=403)["errors"][0]["message"]
    shop.schedule(targets=["orders"], excluded=["people/payroll"])


def test_rights_in_other_projects_are_checked_at_each_firing_until_someone_who_has_them_saves(
    shop, people, api, site_admin
):
    shop.call("PUT", "/channels/ops", {"kind": "webhook", "url": "http://127.0.0.1:9/never-sent"})
    document = shop.schedule(targets=["orders"], alerts={"failure": ["ops"]})
    grant(shop.desk.user, Role.VIEWER, people.desk.project)
    assert shop.call("POST", "/schedules/daily/runs")["outcome"] == "error"
    assert shop.settle() == [] and Delivery.objects.get().event == "failed"
    assert api(site_admin).put("/projects/sales/schedules/daily", document).json()["version"] == 1
    assert shop.call("POST", "/schedules/daily/runs")["outcome"] == "submitted"


def test_a_trigger_in_another_project_is_an_error_once_its_author_cannot_see_it(shop, people):
    shop.schedule(targets=["orders"], type="single", trigger={"dataset_updated": "people/payroll"})
    Grant.objects.filter(resource=people.desk.project, user=shop.desk.user).delete()
    people.update("payroll")
    assert shop.settle() == [] and shop.outcomes() == ["error"]


def test_a_schedule_outlives_its_author_within_its_own_project(shop, api, operator):
    shop.job("a")
    shop.schedule(targets=["a"])
    User.objects.filter(pk=shop.desk.user.pk).update(is_active=False)
    assert api(operator).post("/projects/sales/schedules/daily/runs").json()["outcome"] == "submitted"


def test_a_guest_who_may_run_a_job_can_build_it_and_follow_only_that_build(shop, api, outsider):
    grant(outsider, Role.OPERATOR, shop.job("a"), shop.dataset("a"))
    others = shop.start(targets=["a"])
    own = api(outsider).post("/projects/sales/builds", {"build": {"targets": ["a"]}}).json()["id"]
    assert [build["id"] for build in api(outsider).get("/projects/sales/builds").json()["items"]] == [own]
    assert [api(outsider).post(f"/builds/{pk}/cancel").status_code for pk in (own, others)] == [200, 404]


@pytest.mark.long
@pytest.mark.parametrize("holds", ["the project", "only the schedule"])
def test_a_hidden_name_is_in_no_plan_build_message_or_alert(shop, people, api, outsider, holds):
    shop.call("PUT", "/channels/ops", {"kind": "webhook", "url": "http://127.0.0.1:9/never-sent"})
    trigger = {"any": [{"dataset_updated": "people/payroll"}, {"job_failed": "people/make-payroll"}]}
    shop.schedule(targets=["orders", "people/payroll"], trigger=trigger, alerts={"failure": ["ops"]})
    for failing in ([], [], ["make-payroll"]):
        shop.call("POST", "/schedules/daily/runs")
        shop.settle(failing)
    shop.call("POST", "/schedules/daily/pause")
    people.update("payroll")
    grant(outsider, Role.EDITOR, Resource.objects.get(name="sales" if holds == "the project" else "daily"))
    client, schedule = api(outsider), "/projects/sales/schedules/daily"
    paths = [f"{schedule}{more}" for more in ("", "/plan", "/trigger", "/runs", "/versions/1")]
    paths += [f"/projects/sales/{more}" for more in ("schedules", "builds", "freshness")]
    paths += [f"/builds/{firing['build_id']}" for firing in shop.firings()]
    replies = [client.get(path) for path in paths]
    assert {reply.status_code for reply in replies} == {200}
    replies += [
        client.post(f"{schedule}/versions/1/restore"),
        client.put(schedule, {"build": {"type": "full", "targets": ["orders"]}}),
        client.post("/projects/sales/plan", {"build": {"type": "full", "targets": ["orders"]}}),
    ]
    assert replies[-3].status_code == 409 and replies[-2].status_code in (403, 422)
    told = " ".join([*(reply.text for reply in replies), Delivery.objects.get().message.text])
    assert "payroll" not in told and "people" not in told
    assert ("make-orders" in told) == (holds == "the project")
    assert "payroll" in shop.api.get(f"{schedule}/plan").text
