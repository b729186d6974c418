import pytest
from django.contrib.auth.models import Group

from jobsite.core.access.models import User

PASSWORD = "long enough"


@pytest.fixture
def analyst(db):
    return User.objects.create_user("analyst", password=PASSWORD)


def test_an_admin_creates_a_user_who_can_log_in_and_out(api, client, site_admin):
    assert PASSWORD not in api(site_admin).put("/users/analyst", {"password": PASSWORD}).text
    assert client.get("/account/tokens").url == "/login?next=/account/tokens"
    assert "is wrong" in client.post("/login", {"username": "analyst", "password": "another"}).text
    assert client.post("/login", {"username": "analyst", "password": PASSWORD, "next": "//example.com"}).url == "/"
    assert client.get("/").status_code == 200
    client.post("/logout")
    assert client.get("/").status_code == 302


def test_only_admins_see_or_manage_users_and_groups(api, logged_in, owner):
    calls, browser = api(owner), logged_in(owner)
    replies = [calls.get(path) for path in ("/users", "/users/owner", "/users/nobody", "/groups", "/groups/team")]
    replies += [calls.put("/users/owner", {"admin": True}), calls.put("/groups/team", {}), calls.delete("/users/owner")]
    replies += [browser.get(path) for path in ("/users", "/users/_new", "/groups", "/groups/_new")]
    replies += [browser.post(path) for path in ("/users/owner/edit", "/users/owner/delete", "/groups/team/delete")]
    assert {reply.status_code for reply in replies} == {403}


@pytest.mark.parametrize(
    ("username", "document", "field"),
    [
        ("new", {"password": "short"}, "password"),
        ("new", {"email": "no address"}, "email"),
        ("_new", {}, "name"),
        ("SITE-ADMIN", {}, "name"),
    ],
)
def test_a_bad_user_is_refused_by_field(api, site_admin, username, document, field):
    reply = api(site_admin).put(f"/users/{username}", document)
    assert (reply.status_code, reply.json()["errors"][0]["field"], User.objects.count()) == (422, field, 1)


def test_setting_a_password_changes_nothing_else_and_repeating_it_ends_no_login(api, logged_in, site_admin):
    before = api(site_admin).put("/users/second", {"admin": True, "email": "second@example.com"}).json()
    assert api(site_admin).put("/users/second", {"password": PASSWORD}).json() == before
    browser = logged_in(User.objects.get(username="second"))
    api(site_admin).put("/users/second", before | {"password": PASSWORD})
    assert browser.get("/admin/").status_code == 200


def test_deactivating_a_user_ends_their_logins_and_tokens_for_good(api, logged_in, site_admin, analyst):
    browser, idle, calls = logged_in(analyst), logged_in(analyst), api(analyst)
    logged_in(site_admin).post("/users/analyst/deactivate")
    assert (browser.get("/").status_code, calls.get("/me").status_code) == (302, 401)
    assert api(site_admin).put("/users/analyst", {"active": True}).json()["active"]
    assert (idle.get("/").status_code, calls.get("/me").status_code) == (302, 401)


def test_admins_cannot_lock_themselves_out(api, logged_in, site_admin):
    assert "/users/site-admin/delete" not in logged_in(site_admin).get("/users").text
    calls, path = api(site_admin), "/users/site-admin"
    replies = [calls.put(path, {"admin": False}), calls.put(path, {"active": False}), calls.delete(path)]
    assert {reply.status_code for reply in replies} == {409}


def test_deleting_a_user_removes_their_roles(api, project, site_admin, viewer):
    assert api(site_admin).delete("/users/viewer").status_code == 204
    assert not project.grants.exists()


def test_the_forms_for_new_users_and_groups_never_overwrite_one(logged_in, site_admin, analyst):
    browser = logged_in(site_admin)
    browser.post("/groups/_new", {"name": "team", "members": ["analyst"]})
    assert "name" in browser.post("/groups/_new", {"name": "team"}).context["form"].errors
    assert "name" in browser.post("/users/_new", {"name": "analyst", "password": "taken over"}).context["form"].errors
    assert Group.objects.get().user_set.get().check_password(PASSWORD)
    assert '<option value="analyst" selected>' in browser.get("/groups/team/edit").text


def test_a_group_with_an_unknown_member_is_not_created(api, site_admin):
    assert api(site_admin).put("/groups/team", {"members": ["nobody"]}).status_code == 422
    assert api(site_admin).get("/groups").json()["count"] == 0


def test_changing_the_password_ends_the_other_logins_only(logged_in, analyst):
    here, elsewhere = logged_in(analyst), logged_in(analyst)
    typed = {"current_password": PASSWORD, "password": "a new password", "repeated": "a new password"}
    for wrong in ("current_password", "repeated"):
        assert list(here.post("/account/password", typed | {wrong: "mistyped"}).context["form"].errors) == [wrong]
    here.post("/account/password", typed)
    assert (here.get("/").status_code, elsewhere.get("/").status_code) == (200, 302)


def test_the_api_changes_a_password_given_the_current_one(api, analyst):
    change = {"current_password": PASSWORD, "password": "a new password"}
    assert [api(analyst).put("/me/password", change).status_code for _ in range(2)] == [200, 422]
