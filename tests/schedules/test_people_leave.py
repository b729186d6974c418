"""What relies on a person is listed, passes to another in one step, and alerts if it stops."""

import pytest

from jobs.definitions.models import Version
from jobsite.core.access.models import Grant, Project, Role, User
from jobsite.core.alerts.models import Delivery
from jobsite.core.workers.models import NodePool
from tests.jobs.pages.browsing import errors_of, fields_of, submit
from tests.jobs_by_hand import Desk

FOLLOWER = "/projects/sales/jobs/follow"


@pytest.fixture
def people(shop, shop_of):
    """Another project, on which a job, a triggered job and a schedule of `owner` draw. One job needs nothing of it."""
    project, keeper = Project.objects.create(name="people"), User.objects.create(username="keeper")
    Grant.objects.create(resource=project, user=keeper, role=Role.OWNER)
    Grant.objects.create(resource=project, user=shop.desk.user, role=Role.OPERATOR)
    other = shop_of(Desk(keeper, project))
    other.job("payroll", pure=False)
    shop.call("PUT", "/channels/ops", {"kind": "webhook", "url": "http://127.0.0.1:9/", "default_on_failure": True})
    shop.job("orders", "people/payroll")
    shop.job("local")
    shop.desk.save("follow", trigger_by={"success": ["people/make-payroll"]}, active=True)
    shop.schedule(targets=["orders"])
    return other


@pytest.fixture
def admin(api, site_admin):
    return api(site_admin)


def listed(admin, username):
    return [(each["kind"], each["name"]) for each in admin.get(f"/users/{username}/reliances").json()["items"]]


def follow(admin, people):
    """The run that the other project's job sets off."""
    people.call("POST", "/jobs/make-payroll/runs")
    people.settle()
    return admin.get(f"{FOLLOWER}/runs").json()["items"][0]


ALL = [("project", "sales"), ("job", "follow"), ("job", "make-orders"), ("schedule", "daily")]


def test_only_what_would_stop_is_listed_with_the_roles_that_it_uses(admin, people, editor):
    assert (listed(admin, "owner"), listed(admin, "editor")) == (ALL, [])
    [last] = admin.get("/users/owner/reliances?offset=3").json()["items"]
    assert "the operator role on the job `people/make-payroll`" in last["reason"]


@pytest.mark.long
@pytest.mark.parametrize("how", ["deactivate", "delete"])
def test_one_call_hands_everything_over_or_changes_nothing(admin, people, editor, how):
    def part(hand_to, give_roles=False):
        if how == "delete":
            return admin.delete(f"/users/owner?hand_to={hand_to}&give_roles={give_roles}")
        return admin.put("/users/owner", {"active": False, "hand_to": hand_to, "give_roles": give_roles})

    grants = set(Grant.objects.values_list("pk", "role"))
    assert [part(name).status_code for name in ("nobody", "owner")] == [422, 422]
    assert "`editor` lacks the operator role" in part("editor").json()["errors"][0]["message"]
    assert admin.get("/users/owner").json()["active"] and set(Grant.objects.values_list("pk", "role")) == grants

    assert part("editor", give_roles=True).status_code in (200, 204)
    held = dict(editor.grants.values_list("resource__name", "role"))
    assert held == {"sales": Role.OWNER, "make-payroll": Role.OPERATOR, "payroll": Role.VIEWER}
    assert listed(admin, "editor") == ALL
    assert follow(admin, people)["status"] == "succeeded"
    assert admin.post("/projects/sales/schedules/daily/runs").json()["outcome"] == "submitted"
    assert not Delivery.objects.exists()
    [version] = admin.get(f"{FOLLOWER}/versions").json()["items"]
    assert (version["saved_by"], version["runs_as"]) == ("owner" if how == "deactivate" else None, "editor")


def test_a_queued_run_of_an_earlier_version_passes_too(admin, shop, people, site_admin):
    run = shop.desk.start(shop.job("orders", "people/payroll"))
    shop.job("orders")
    admin.put("/users/owner", {"active": False, "hand_to": "site-admin"})
    assert shop.desk.fresh(run).version.runs_as == site_admin


def test_with_nobody_to_take_over_each_thing_that_stops_alerts_and_can_be_handed_over_later(admin, people):
    admin.put("/users/owner", {"active": False})
    run = follow(admin, people)
    assert run["status"] == "skipped" and "`owner` (deactivated)" in run["reason"]
    assert admin.post("/projects/sales/schedules/daily/runs").json()["outcome"] == "error"
    alerts = [(each.event, each.message.cause) for each in Delivery.objects.order_by("id")]
    assert [event for event, cause in alerts if "even unchanged" in cause] == ["failed", "failed"]
    assert Delivery.objects.earliest("id").message.title.endswith("/follow was skipped")

    assert not admin.put("/users/owner", {"hand_to": "site-admin"}).json()["active"]
    assert follow(admin, people)["status"] == "succeeded"
    assert Delivery.objects.latest("id").event == "recovered"


def test_saving_an_unchanged_job_gives_it_the_rights_of_someone_who_has_them(admin, api, logged_in, people, editor):
    document = admin.get(FOLLOWER).json()
    assert api(editor).put(FOLLOWER, document).json()["runs_as"] == "owner"
    admin.put("/users/owner", {"active": False})
    assert api(editor).put(FOLLOWER, document).status_code == 403

    Grant.objects.create(resource=people.desk.project, user=editor, role=Role.VIEWER)
    browser = logged_in(editor)
    assert "now has your rights" in submit(browser, FOLLOWER, follow=True).text
    assert "Has the rights of editor" in browser.get(f"{FOLLOWER}/history").text
    assert admin.get(FOLLOWER).json() == document | {"runs_as": "editor"}
    assert follow(admin, people)["status"] == "succeeded"
    assert admin.get("/projects/sales/audit?user=editor").json()["count"] == 1


def test_code_that_cannot_be_confined_passes_between_admins_only(admin, api, desk, site_admin, editor):
    desk.save("by-owner")
    admin.put("/projects/sales/jobs/by-admin", {"type": "python", "code": "pass"})
    NodePool.objects.get().workers.update(confined=False)
    second = api(User.objects.create(username="second", is_superuser=True))
    assert (listed(second, "site-admin"), listed(second, "owner")) == ([("job", "by-admin")], [("project", "sales")])
    assert second.put("/users/site-admin", {"hand_to": "editor", "give_roles": True}).status_code == 409
    for leaver in ("site-admin", "owner"):
        assert second.put(f"/users/{leaver}", {"hand_to": "second"}).status_code == 200
    rights = dict(Version.objects.values_list("job__name", "runs_as__username"))
    assert rights == {"by-admin": "second", "by-owner": "owner"}


@pytest.mark.long
@pytest.mark.parametrize(("step", "left"), [("hand-over", [True]), ("deactivate", [False]), ("delete", [])])
def test_each_dialog_lists_and_hands_over_no_more_than_it_has_shown(logged_in, site_admin, shop, people, step, left):
    browser, url = logged_in(site_admin), f"/users/owner/{step}"
    opened = browser.get(url)
    assert "sales / make-orders" in opened.text and "make-local" not in opened.text
    shop.job("later", "people/payroll")
    chosen = {"hand_to": "keeper"}
    refused = browser.post(url, fields_of(opened) | chosen)
    assert "has changed since" in errors_of(refused)["__all__"] and "sales / make-later" in refused.text
    assert browser.post(url, fields_of(refused) | chosen).status_code == 302
    assert list(User.objects.filter(username="owner").values_list("is_active", flat=True)) == left
    assert Version.objects.get(job__name="make-later").runs_as.username == "keeper"


def test_the_django_admin_does_not_strand_what_relies_on_a_user(logged_in, site_admin, people, owner):
    chosen = {"action": "deactivate", "_selected_action": [owner.pk], "confirmed": "yes"}
    assert "hands them over" in logged_in(site_admin).post("/admin/access/user/", chosen, follow=True).text
    assert User.objects.get(pk=owner.pk).is_active
