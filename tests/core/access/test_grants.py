import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection, transaction

from jobsite.core.access.models import Grant, Role, User
from jobsite.core.access.resources import load
from jobsite.core.faults import Conflict, Forbidden, Refusal
from jobsite.core.teams.grants import GrantDocument, delete_grant, put_grant
from jobsite.core.teams.users import Succession, UserDocument, delete_user, put_user
from jobsite.core.workers.models import NodePool
from transformations.datasets.models import Dataset

HTMX = {"HX-Request": "true"}


def test_an_owner_adds_changes_and_removes_a_member(api, owner, outsider):
    path = "/projects/sales/members/outsider"
    for role in ("viewer", "editor"):
        assert api(owner).put(path, {"role": role}).status_code == 200
        assert api(outsider).get("/projects/sales").json()["role"] == role
    assert api(owner).put(path, api(owner).get(path).json()).status_code == 200
    assert [item["name"] for item in api(owner).get("/projects/sales/members").json()["items"]] == ["owner", "outsider"]
    assert api(owner).delete(path).status_code == 204
    assert api(outsider).get("/projects/sales").status_code == 404


@pytest.mark.parametrize(("who", "status"), [("editor", 403), ("guest", 403), ("outsider", 404)])
def test_only_owners_give_and_take_roles(request, api, logged_in, owner, viewer, secret, who, status):
    user = request.getfixturevalue(who)
    promotion = {"holder": f"user:{who}", "role": "owner"}
    replies = [
        api(user).put(f"/projects/sales/members/{who}", {"role": "owner"}),
        api(user).delete("/projects/sales/members/viewer"),
        api(user).put(f"/grants/{secret.rid}/{who}", {"role": "owner"}),
        api(user).get(f"/grants/{secret.rid}"),
        logged_in(user).post("/projects/sales/members", promotion),
        logged_in(user).post(f"/share/{secret.rid}", promotion),
    ]
    assert {reply.status_code for reply in replies} == {status}
    assert not user.grants.filter(role=Role.OWNER).exists()


def test_a_guest_is_not_told_who_the_members_are(api, logged_in, viewer, guest):
    assert api(guest).get("/projects/sales/members").status_code == 403
    page = logged_in(guest).get("/projects/sales/members").text
    assert "You are a guest" in page
    assert ">viewer<" not in page


def test_an_unknown_role_or_user_is_refused(api, owner):
    assert api(owner).put("/projects/sales/members/owner", {"role": "guest"}).status_code == 422
    assert api(owner).put("/projects/sales/members/nobody", {"role": "viewer"}).status_code == 404


def test_a_member_may_leave(api, viewer):
    assert api(viewer).delete("/projects/sales/members/viewer").status_code == 204
    assert not viewer.grants.exists()


def test_the_last_owner_can_neither_step_down_nor_leave_nor_be_deleted(api, project, owner, site_admin):
    # Neither a group nor someone who cannot log in counts as another owner.
    Grant.objects.create(resource=project, group=owner.groups.create(name="team"), role=Role.OWNER)
    Grant.objects.create(resource=project, user=User.objects.create(username="gone", is_active=False), role=Role.OWNER)
    for reply in (
        api(owner).put("/projects/sales/members/owner", {"role": "editor"}),
        api(owner).delete(f"/grants/{project.rid}/owner"),
        api(site_admin).delete("/users/owner"),
    ):
        assert reply.status_code == 409
        assert "last owner" in reply.text
    assert owner.grants.get().role == Role.OWNER


def overlapping(first, second):
    """What `second` raises when it starts before `first` has committed."""

    def attempt():
        try:
            second()
        except Refusal as refusal:
            return type(refusal)
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as thread:
        with transaction.atomic(), connection.cursor() as cursor:
            first()
            outcome = thread.submit(attempt)
            while not outcome.done() and not cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchone():
                time.sleep(0.01)
        return outcome.result()


def test_owners_and_admins_cannot_all_go_at_once(transactional_db, project, owner, editor, site_admin):
    def role(name, word, by):
        return lambda: put_grant(by, project.rid, "user", name, GrantDocument(role=word))

    role("editor", "owner", owner)()
    assert overlapping(role("editor", "viewer", owner), role("owner", "viewer", editor)) is Forbidden
    role("editor", "owner", owner)()
    leave = lambda: delete_grant(owner, project.rid, "user", "owner")  # noqa: E731
    assert overlapping(leave, lambda: delete_user(site_admin, "editor", Succession())) is Conflict
    assert project.grants.get(role=Role.OWNER).user == editor

    other = put_user(site_admin, "other-admin", UserDocument(admin=True))
    demote = lambda by, name: lambda: put_user(by, name, UserDocument(admin=False))  # noqa: E731
    assert overlapping(demote(site_admin, "other-admin"), demote(other, "site-admin")) is Forbidden


def test_a_grant_to_a_group_follows_its_members(api, site_admin, owner, outsider, secret):
    api(site_admin).put("/groups/Data team", {"members": ["outsider"]})
    assert api(owner).put(f"/grants/{secret.rid}/groups/Data team", {"role": "viewer"}).status_code == 200
    assert api(outsider).get("/projects/sales/secrets/SHARED").status_code == 200
    api(site_admin).put("/groups/Data team", {"members": []})
    assert api(outsider).get("/projects/sales/secrets/SHARED").status_code == 404
    assert api(owner).delete(f"/grants/{secret.rid}/groups/Data team").status_code == 204
    assert api(owner).get(f"/grants/{secret.rid}/groups/Data team").status_code == 404


def test_the_api_and_the_share_dialog_say_who_has_access_and_why(api, logged_in, owner, guest, secret):
    items = api(owner).get(f"/grants/{secret.rid}").json()["items"]
    assert [(item["name"], item["role"], item["source"]) for item in items] == [
        ("owner", "owner", "project"),
        ("guest", "viewer", "direct"),
    ]
    dialog = logged_in(owner).get(f"/share/{secret.rid}").text
    assert dialog.index("Member of Sales") < dialog.index("Given on this secret")


def test_a_role_from_the_project_cannot_be_removed_on_an_object(api, owner, viewer, secret):
    assert api(owner).delete(f"/grants/{secret.rid}/viewer").status_code == 404
    assert viewer.grants.exists()


def test_the_members_page_shows_a_refusal_in_place(logged_in, owner):
    reply = logged_in(owner).post("/projects/sales/members", {"holder": "user:owner", "role": "viewer"}, headers=HTMX)
    assert "is the last owner" in reply.text


def test_someone_who_gives_up_their_own_access_is_led_away(logged_in, owner, viewer):
    reply = logged_in(viewer).post("/projects/sales/members", {"holder": "user:viewer"}, headers=HTMX)
    assert reply["HX-Redirect"] == "/"


def test_a_node_pool_is_not_shared_with_people(api, site_admin, outsider):
    rid = NodePool.objects.get(name="default").rid
    assert api(site_admin).put(f"/grants/{rid}/outsider", {"role": "owner"}).status_code == 422


def test_a_role_is_looked_up_afresh_for_each_request(project, api):
    dataset, user = Dataset.objects.create(project=project, name="orders"), User.objects.create(username="guest")
    grant = Grant.objects.create(resource=dataset, user=user, role=Role.EDITOR)
    assert load(Dataset, user, "sales", "orders").user_role == Role.EDITOR
    grant.delete()
    client = api(user)
    for is_admin, status in ((False, 404), (True, 200), (False, 404)):
        User.objects.filter(pk=user.pk).update(is_superuser=is_admin)
        assert client.get("/projects/sales/datasets/orders").status_code == status
