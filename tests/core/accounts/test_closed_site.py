"""The settings that say who may use a password, create projects and bring in new people."""

from datetime import timedelta

import pytest

from jobsite.core.access.models import Project, User
from jobsite.core.accounts import identities, logins, passwords
from jobsite.core.audit.models import Entry
from jobsite.core.faults import Forbidden
from jobsite.site.commands.accounts import issue_login_link, login_reminder
from tests.core.accounts.support import NEW_PASSWORD, PASSWORD, path_of

NEWCOMER = {"username": "newcomer", "time_zone": "UTC", **NEW_PASSWORD}


@pytest.fixture
def link_from(api, project):
    document = {"email": "new@example.com", "rid": project.rid, "role": "viewer"}
    return lambda user: path_of(api(user).post("/invitations", document).json()["link"])


def sign_in(link, *groups):
    claims = identities.Claims({"iss": "https://id.example.com", "sub": "1", "groups": [*groups]})
    return identities.sign_in(claims, link.rpartition("/")[2])


@pytest.mark.parametrize(
    ("people", "is_admin", "gets_in"), [("admins", False, False), ("admins", True, True), ("nobody", True, False)]
)
def test_a_right_password_lets_in_only_those_who_may_use_one(settings, client, analyst, people, is_admin, gets_in):
    settings.PASSWORD_LOGIN = people
    User.objects.update(is_superuser=is_admin)
    reply = client.post("/login", {"username": "analyst", "password": PASSWORD})
    assert (reply.status_code, "_auth_user_id" in client.session) == (302 if gets_in else 200, gets_in)
    assert Entry.objects.filter(action="login_failed").exists() != gets_in
    assert ('type="password"' in client.get("/login").text) == (people != "nobody")


def test_no_reset_link_is_issued_mailed_or_taken_for_them(settings, api, client, site_admin, analyst, mailbox):
    earlier = path_of(api(site_admin).post("/users/analyst/reset-link").json()["link"])
    settings.PASSWORD_LOGIN = "admins"
    assert client.post(earlier, NEW_PASSWORD).status_code == 404
    assert api(site_admin).post("/users/analyst/reset-link").status_code == 409
    passwords.mail_reset_links(analyst.email)
    assert not mailbox.received


def test_without_password_login_no_invitation_gives_a_password(settings, client, link_from, site_admin):
    settings.PASSWORD_LOGIN = "admins"
    link = link_from(site_admin)
    assert "Create account" not in client.get(link).text
    assert client.post(link, NEWCOMER).status_code == 403
    assert not User.objects.filter(username="newcomer").exists()


def test_an_owners_invitation_gives_its_role_but_no_account(settings, client, link_from, owner, project):
    settings.OIDC_ALLOWED_GROUPS = ["staff"]
    link = link_from(owner)
    assert client.post(link, NEWCOMER).status_code == 403
    with pytest.raises(Forbidden):
        sign_in(link)
    assert project.grants.filter(user=sign_in(link, "staff")).exists()


def test_an_owner_is_told_so_where_they_invite(logged_in, owner, project):
    assert "but no account" in logged_in(owner).get(f"/share/{project.rid}/invitations").text


def test_a_site_admins_invitation_gives_an_account(client, link_from, site_admin):
    assert client.post(link_from(site_admin), NEWCOMER).url == "/projects/sales"
    assert sign_in(link_from(site_admin)).grants.exists()


def test_creating_projects_takes_a_site_admin(api, logged_in, owner, outsider, site_admin):
    assert api(owner).post("/projects/other/apply", {"datasets": {"rows": {}}}).status_code == 403
    assert logged_in(owner).post("/projects/_new", {"display_name": "Other"}).status_code == 403
    assert api(owner).put("/projects/other", {}).status_code == 403
    assert logged_in(owner).get("/projects/_new").status_code == 403
    assert "/projects/_new" not in logged_in(outsider).get("/").text
    assert Project.objects.count() == 1
    assert api(owner).put("/projects/sales", {"description": "Changed"}).status_code == 200
    assert api(site_admin).put("/projects/other", {}).status_code == 200


def test_a_site_admin_gives_each_right_and_takes_it_back(api, client, link_from, owner, site_admin):
    rights = {"creates_projects": True, "invites_newcomers": True}
    api(owner).put("/me", rights | {"time_zone": "UTC"})
    assert api(owner).put("/users/owner", rights).status_code == api(owner).put("/projects/new", {}).status_code == 403
    assert api(site_admin).put("/users/owner", rights).json().items() >= rights.items()
    assert Entry.objects.filter(name="owner").first().after == rights
    assert api(owner).put("/projects/new", {}).status_code == 200
    assert client.post(link_from(owner), NEWCOMER).status_code == 302
    assert api(User.objects.get(username="newcomer")).put("/projects/newer", {}).status_code == 403
    client.logout()
    earlier = link_from(owner)
    api(site_admin).put("/users/owner", dict.fromkeys(rights, False))
    assert client.post(earlier, NEWCOMER | {"username": "second"}).status_code == 403
    assert api(owner).put("/projects/newest", {}).status_code == 403


def test_a_site_can_give_both_rights_to_everyone(settings, api, client, link_from, owner):
    settings.PROJECT_CREATORS = settings.ACCOUNT_INVITERS = "everyone"
    assert (api(owner).put("/projects/new", {}).status_code, client.post(link_from(owner), NEWCOMER).status_code) == (
        200,
        302,
    )


def test_with_no_password_login_a_link_from_the_command_line_logs_in_once(settings, client, site_admin, monkeypatch):
    settings.PASSWORD_LOGIN = "nobody"
    User.objects.create(username="admin")
    assert "jobsite login-link admin" in login_reminder()
    link = path_of(issue_login_link("site-admin"))
    assert "Log in as site-admin" in client.get(link).text and client.get("/users").status_code == 302
    assert client.post(link + "x").status_code == 404
    assert [client.post(link).status_code for _ in range(2)] == [302, 404]
    assert client.get("/users").status_code == 200
    monkeypatch.setattr(logins, "LINK_VALID_FOR", timedelta(seconds=-1))
    assert client.post(path_of(issue_login_link("site-admin"))).status_code == 404
