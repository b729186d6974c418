"""Schedules by dataset, user and project, and audit entries by the names that pages show."""

import pytest
from django.utils.html import strip_tags

from jobsite.core.access.models import Grant, Project, Role, User
from schedules.definitions.models import Schedule
from tests.jobs_by_hand import Desk


@pytest.fixture
def keeper(shop, shop_of):
    """The owner of a second project, who may also see the first."""
    shop.chain("raw", "clean", "sums")
    shop.schedule("daily", targets=["sums"], trigger={"dataset_updated": "raw"})
    shop.schedule("last-step", type="single", targets=["sums"])
    shop.schedule("trial", branch="dev", targets=["clean"])
    project, user = Project.objects.create(name="people"), User.objects.create(username="Keeper")
    Grant.objects.create(resource=project, user=user, role=Role.OWNER)
    Grant.objects.create(resource=shop.desk.project, user=user, role=Role.VIEWER)
    people = shop_of(Desk(user, project))
    people.job("raw")
    nested = {"all": [{"cron": "@daily"}, {"any": [{"dataset_updated": "sales/clean"}, {"job_failed": "make-raw"}]}]}
    people.schedule("payroll", targets=["raw"], trigger=nested)
    people.call("POST", "/schedules/payroll/pause")
    return user


@pytest.fixture
def found(api, logged_in):
    def names(user, path="/schedules", /, **query):
        listed = api(user).get(f"{path}?{'&'.join(map('='.join, query.items()))}").json()["items"]
        shown = logged_in(user).get(path, query).context["rows"].records
        assert [each["rid"] for each in listed] == [each.rid for each in shown]
        return [each.name for each in shown]

    return names


@pytest.mark.long
def test_schedules_are_found_by_dataset_user_and_project(keeper, found):
    assert found(keeper) == ["daily", "last-step", "payroll", "trial"]
    assert found(keeper, dataset="sales/clean") == ["daily", "payroll", "trial"]
    assert found(keeper, dataset="sales/raw") == ["daily"]
    assert found(keeper, dataset="raw") == ["daily", "payroll"]
    assert found(keeper, user="keeper") == found(keeper, project="people") == ["payroll"]
    assert found(keeper, dataset="clean", project="sales", q="tri") == ["trial"]
    assert found(keeper, "/projects/people/schedules", dataset="sales/clean") == ["payroll"]
    assert found(keeper, dataset="sales/absent") == found(keeper, user="nobody") == []


def test_a_filter_that_came_with_the_address_shows_as_chosen(keeper, logged_in):
    page = logged_in(keeper).get("/schedules", {"dataset": "<raw>", "project": "sales"}).text
    assert '<option value="&lt;raw&gt;" selected>' in page and page.count('<option value="sales"') == 1


def test_the_list_of_all_names_each_ones_project_and_branch(keeper, logged_in):
    assert '>Sales</a> <span class="tag">dev</span>' in logged_in(keeper).get("/schedules").text


def test_only_what_the_user_may_see_is_listed_offered_or_matched(keeper, found, viewer, guest_of, logged_in):
    assert found(viewer) == ["daily", "last-step", "trial"]
    assert found(viewer, project="people") == found(viewer, dataset="people/raw") == []
    assert not any(word in logged_in(viewer).get("/schedules").text for word in ("people", "Keeper", "payroll"))
    guest = guest_of(Schedule.objects.get(name="payroll"))
    assert found(guest) == ["payroll"] and found(guest, dataset="sales/clean") == []
    assert "clean" not in logged_in(guest).get("/schedules").text


def test_a_datasets_page_and_node_name_the_schedules_that_build_it_or_wait_for_it(keeper, viewer, logged_in, api):
    page = "/projects/sales/datasets/clean"
    assert f'hx-get="{page}/schedules"' in logged_in(viewer).get(page).text
    for user, words, waiting in ((keeper, "payroll in people Paused", ["people/payroll"]), (viewer, "None", [])):
        panel = " ".join(strip_tags(logged_in(user).get(f"{page}/schedules").text).split())
        building, _, awaiting = panel.partition(" Schedules that wait for it")
        assert (building, awaiting.strip()) == ("Schedules that build it daily trial dev", words)
        graph = api(user).get("/projects/sales/lineage").json()
        node = next(node for node in graph["nodes"] if node["name"] == "clean")
        named = [[graph["schedules"][str(pk)] for pk in node[key]] for key in ("schedules", "waiting_schedules")]
        assert named == [["daily"], waiting]


def test_the_audit_filter_finds_names_as_pages_show_them(api, editor, logged_in):
    for name, display_name in (("o1", "Aufträge (EU)"), ("old-orders", "Old Orders"), ("other", "")):
        api(editor).put(f"/projects/sales/datasets/{name}", {"display_name": display_name})
    api(editor).delete("/projects/sales/datasets/old-orders")

    def names(**query):
        return {entry.name for entry in logged_in(editor).get("/projects/sales/audit", query).context["rows"].records}

    assert names(object="Aufträge (EU)") == names(object="auftr") == names(object="sales/o1") == {"o1"}
    assert names(object="Old Orders") == names(object="OLD") == {"old-orders"}
    assert names(object="%") == names(object="people/o1") == set()
    assert names(user="EDITOR") == {"o1", "old-orders", "other"}
