"""The forms for users, groups and roles undo nothing that was done after they were opened."""

import pytest
from django.contrib.auth.models import Group

from jobsite.core.access.models import Role, User
from tests.jobs.pages.browsing import agreed, fields_of

CONFLICT = "this has changed since you opened it"
MEMBERS = "/projects/sales/members"


def test_an_old_edit_user_dialog_neither_reactivates_an_admin_nor_makes_them_one_again(api, logged_in, site_admin):
    calls, browser, url = api(site_admin), logged_in(site_admin), "/users/second/edit"
    calls.put("/users/second", {"admin": True})
    opened = fields_of(browser.get(url)) | {"email": "second@example.com", "active": "on"}
    calls.put("/users/second", {"admin": False, "active": False})
    refused = browser.post(url, opened)
    assert CONFLICT in refused.text
    assert browser.post(url, fields_of(refused)).status_code == 302
    assert User.objects.filter(email="second@example.com", is_active=False, is_superuser=False).exists()
    browser.post("/users/second/activate")
    assert calls.get("/users/second").json()["active"]


def test_an_old_group_dialog_brings_back_no_member_unasked(api, logged_in, site_admin, editor, viewer):
    browser, url = logged_in(site_admin), "/groups/team/edit"
    api(site_admin).put("/groups/team", {"members": ["editor"]})
    opened = fields_of(browser.get(url))
    api(site_admin).put("/groups/team", {"members": []})
    refused = browser.post(url, opened | {"members": ["editor", "viewer"]})
    assert CONFLICT in refused.text and not Group.objects.get().user_set.exists()
    assert browser.post(url, agreed(refused) | {"members": ["viewer"]}).status_code == 302
    assert Group.objects.get().user_set.get() == viewer


@pytest.mark.parametrize(
    ("shown", "now", "chosen", "told"),
    [
        ("viewer", Role.EDITOR, "operator", "has the editor role now, and no longer the viewer role"),
        ("viewer", Role.EDITOR, "", "has the editor role now"),
        ("viewer", None, "editor", "has no role now"),
        ("none", Role.OWNER, "viewer", "has the owner role already"),
    ],
)
def test_a_role_that_is_not_as_the_page_showed_it_is_left_alone(logged_in, owner, viewer, shown, now, chosen, told):
    viewer.grants.update(role=now) if now else viewer.grants.all().delete()
    refused = logged_in(owner).post(MEMBERS, {"holder": "user:viewer", "shown": shown, "role": chosen})
    assert told in refused.text
    assert viewer.grants.values_list("role", flat=True).first() == now


def test_the_same_change_of_role_twice_is_no_conflict(logged_in, owner, viewer):
    for role in ("editor", "editor", "", ""):
        sent = {"holder": "user:viewer", "shown": "viewer" if role else "editor", "role": role}
        assert logged_in(owner).post(MEMBERS, sent).status_code == 302
