import pytest
from django.test import Client
from django.utils import timezone

from jobsite.core.access.models import Grant, Role, Secret, User
from jobsite.core.accounts.models import Invitation
from tests.core.accounts.support import NEW_PASSWORD, link_in, path_of

NEWCOMER = {"username": "newcomer", "time_zone": "Asia/Tokyo", **NEW_PASSWORD}


@pytest.fixture
def invite(api, owner, project):
    User.objects.filter(pk=owner.pk).update(invites_newcomers=True)

    def send(user=owner, **document):
        defaults = {"email": "new@example.com", "rid": project.rid, "role": "editor"}
        return api(user).post("/invitations", defaults | document)

    return send


@pytest.fixture
def link(invite):
    return path_of(invite().json()["link"])


def test_an_invitation_is_mailed_stored_hashed_and_gives_one_account_its_role(invite, mailbox, client, project):
    sent = invite().json()
    assert (link_in(*mailbox.received), sent["mail_error"]) == (sent["link"], None)
    assert sent["link"].startswith("https://jobs.example.com/")
    assert sent["link"].rpartition("/")[2] not in str(list(Invitation.objects.values()))
    assert client.post(path_of(sent["link"]), NEWCOMER).url == "/projects/sales"
    grant = project.grants.get(user__username="newcomer")
    assert (grant.role, grant.user.email, grant.user.time_zone) == (Role.EDITOR, "new@example.com", "Asia/Tokyo")
    assert Client().post(path_of(sent["link"]), NEWCOMER | {"username": "second"}).status_code == 404


def test_the_link_is_given_with_the_reason_when_it_cannot_be_mailed(invite, mailbox, settings, client):
    assert "refused `unknown@example.com`" in invite(email="unknown@example.com").json()["mail_error"]
    settings.SMTP_URL = ""
    sent = invite().json()
    assert "no usable mail server" in sent["mail_error"]
    assert client.get(path_of(sent["link"])).status_code == 200


def test_an_invitation_to_one_object_gives_nothing_else(invite, project, client):
    secret = Secret.objects.create(project=project, name="SHARED", value="x")
    assert client.post(path_of(invite(rid=secret.rid).json()["link"]), NEWCOMER).url == "/projects/sales/secrets"
    assert Grant.objects.get(user__username="newcomer").resource_id == secret.pk


@pytest.mark.parametrize("typed", [{"username": "OWNER"}, {"username": "a b"}, {"repeated": "another password"}])
def test_a_refused_form_does_not_use_the_invitation_up(link, client, typed):
    assert list(client.post(link, NEWCOMER | typed).context["form"].errors) == list(typed)
    assert (User.objects.count(), client.post(link, NEWCOMER).status_code) == (1, 302)


def test_a_user_accepts_with_their_own_account_and_not_by_looking(link, logged_in, viewer):
    browser = logged_in(viewer)
    assert "Accept as viewer" in browser.get(link).text
    assert viewer.grants.get().role == Role.VIEWER
    browser.post(link)
    assert viewer.grants.get().role == Role.EDITOR


def test_accepting_never_lowers_a_role(link, api, owner):
    assert api(owner).post("/invitations/accept", {"token": link.rpartition("/")[2]}).status_code == 200
    assert owner.grants.get().role == Role.OWNER


@pytest.mark.parametrize("ending", ["expired", "revoked", "replaced", "demoted", "deactivated"])
def test_an_invitation_ends_with_its_time_or_with_its_senders_will_or_right(
    link, ending, invite, api, owner, site_admin, client
):
    {
        "expired": lambda: Invitation.objects.update(expires_at=timezone.now()),
        "revoked": lambda: api(owner).delete(f"/invitations/{Invitation.objects.get().pk}"),
        "replaced": lambda: invite(email="NEW@example.com"),
        "demoted": lambda: owner.grants.update(role=Role.EDITOR),
        "deactivated": lambda: [api(site_admin).put("/users/owner", {"active": to}) for to in (False, True)],
    }[ending]()
    assert client.post(link, NEWCOMER).status_code == 404


def test_only_owners_invite_see_and_revoke(link, invite, api, logged_in, project, editor, outsider):
    for user, status in ((editor, 403), (outsider, 404)):
        assert (
            invite(user).status_code == logged_in(user).get(f"/share/{project.rid}/invitations").status_code == status
        )
        assert api(user).get("/invitations").json()["count"] == 0
        assert api(user).delete(f"/invitations/{Invitation.objects.get().pk}").status_code == 404


def test_only_admins_invite_without_a_role(invite, site_admin, logged_in, client):
    assert invite(rid=None, role=None).status_code == 403
    sent = logged_in(site_admin).post("/invitations/panel", {"email": "new@example.com"}).context["sent"]
    assert client.post(path_of(sent.link), NEWCOMER).url == "/"
    assert not Grant.objects.filter(user__username="newcomer").exists()


@pytest.mark.parametrize("document", [{"email": "no address"}, {"email": "a@example.com\nBcc: b"}, {"role": None}])
def test_a_bad_invitation_is_refused_by_field(invite, document):
    assert [error["field"] for error in invite(**document).json()["errors"]] == list(document)
