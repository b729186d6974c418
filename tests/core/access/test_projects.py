from uuid import uuid4

import pytest

from jobsite.core.access.models import Project, Role
from jobsite.core.home import Home
from transformations.files.models import ProjectFile


@pytest.fixture(autouse=True)
def open_site(settings):
    settings.PROJECT_CREATORS = "everyone"


def test_whoever_creates_a_project_owns_it(api, outsider):
    assert api(outsider).put("/projects/ops").json()["role"] == "owner"
    assert [item["name"] for item in api(outsider).get("/projects").json()["items"]] == ["ops"]


def test_putting_back_what_was_got_changes_nothing(api, owner):
    before = api(owner).get("/projects/sales").json()
    assert api(owner).put("/projects/sales", before).json() == before


@pytest.mark.parametrize(("who", "status"), [("editor", 403), ("guest", 403), ("outsider", 404)])
def test_only_owners_change_or_delete_a_project(request, api, logged_in, project, who, status):
    user = request.getfixturevalue(who)
    replies = [
        api(user).put("/projects/sales", {"display_name": "Taken"}),
        api(user).delete("/projects/sales"),
        logged_in(user).post("/projects/sales/settings", {"display_name": "Taken"}),
        logged_in(user).post("/projects/sales/delete"),
    ]
    assert {reply.status_code for reply in replies} == {status}
    assert Project.objects.get().display_name == "Sales"


@pytest.mark.parametrize(("name", "body"), [("Sales", {}), ("x" * 65, {}), ("ok", {"colour": "red"})])
def test_a_bad_name_or_key_is_refused(api, outsider, name, body):
    assert api(outsider).put(f"/projects/{name}", body).status_code == 422
    assert not Project.objects.exists()


def test_the_form_derives_the_name(logged_in, outsider):
    reply = logged_in(outsider).post("/projects/_new", {"display_name": "Flight Alerts"})
    assert reply.url == "/projects/flight-alerts"
    assert outsider.grants.get(resource__display_name="Flight Alerts").role == Role.OWNER


def test_a_duplicate_name_is_a_field_error_and_the_form_keeps_what_was_typed(logged_in, owner):
    reply = logged_in(owner).post("/projects/_new", {"display_name": "SALES", "description": "Typed with care"})
    assert "already a project" in reply.context["form"].errors["display_name"][0]
    assert "Typed with care" in reply.text
    assert Project.objects.get().display_name == "Sales"


def test_an_owner_edits_the_settings_and_others_get_no_form(logged_in, owner, viewer):
    logged_in(owner).post("/projects/sales/settings", {"display_name": "Revenue"})
    page = logged_in(viewer).get("/projects/sales/settings").text
    assert "Revenue" in page
    assert 'name="display_name"' not in page
    assert "Delete project" not in page


def test_a_project_is_deleted_only_once_it_is_empty(api, project, owner, secret):
    file = ProjectFile.objects.create(project=project, path="flights.csv", size=0, version=uuid4())
    for content, named in ((secret, "the secret `SHARED`"), (file, "files")):
        reply = api(owner).delete("/projects/sales")
        assert reply.status_code == 409
        assert named in reply.text
        content.delete()
    assert api(owner).delete("/projects/sales").status_code == 204
    assert not Project.objects.exists()


def test_the_first_page_waits_for_the_demo_and_then_loads_itself_again(logged_in, site_admin, settings, tmp_path):
    settings.HOME = Home(tmp_path)
    settings.HOME.demo_due_file.touch()
    browser, poll = logged_in(site_admin), {"HX-Request": "true", "HX-Target": "demo-loading"}
    page = browser.get("/").text
    assert ("Loading the demo project" in page, "No projects yet" in page) == (True, False)
    assert browser.get("/", headers=poll).status_code == 204
    settings.HOME.demo_due_file.unlink()
    assert browser.get("/", headers=poll)["HX-Refresh"] == "true"
