import getpass

import pytest
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command
from django.test import Client

from jobsite.core.access.models import User
from jobsite.site.commands.accounts import create_admin
from jobsite.site.startup import CannotStart
from tests.core.accounts.support import PASSWORD, path_of

USER = User(username="night-shift", email="rota.desk@example.com")


@pytest.mark.parametrize(
    "password",
    [
        *("password", " PASSWORD ", "Password123!", "P@ssw0rd2027!!", "passwordpassword", "qwertyuiop", "Summer2026!"),
        *("12345678", "30071985", "aaaaaaaaaaaa", "        ", "Jobsite1", "Night-Shift-2027", "rota.desk", USER.email),
    ],
)
def test_a_password_that_is_easy_to_guess_is_refused(password):
    with pytest.raises(ValidationError):
        validate_password(password, USER)


@pytest.mark.parametrize(
    "password", ["four plain words here", "x7#Kq9vL", "my password is long", "雨の日は家で本を読む"]
)
def test_other_passwords_need_no_digit_or_mark(password):
    assert validate_password(password, USER) is None


def test_it_is_refused_on_every_page_and_in_every_call(api, logged_in, site_admin):
    user, admin = User.objects.create_user("analyst", password=PASSWORD), api(site_admin)
    weak = {"password": "password", "repeated": "password"}
    invitation = admin.post("/invitations", {"email": "new@example.com"}).json()["link"]
    replies = [
        admin.put("/users/new", {"password": "password"}),
        api(user).put("/me/password", {"current_password": PASSWORD, "password": "password"}),
        logged_in(site_admin).post("/users/_new", weak | {"name": "new"}),
        logged_in(site_admin).post("/users/analyst/edit", weak),
        logged_in(user).post("/account/password", weak | {"current_password": PASSWORD}),
        Client().post(path_of(admin.post("/users/analyst/reset-link").json()["link"]), weak),
        Client().post(path_of(invitation), weak | {"username": "new", "time_zone": "UTC"}),
    ]
    assert ["too common" in reply.text for reply in replies] == [True] * len(replies)
    assert User.objects.count() == 2 and User.objects.get(username="analyst").check_password(PASSWORD)


def test_it_is_refused_at_the_command_line_and_for_the_first_admin(site_admin, monkeypatch):
    monkeypatch.setenv("JOBSITE_ADMIN_PASSWORD", "password")
    monkeypatch.setenv("DJANGO_SUPERUSER_PASSWORD", "password")
    monkeypatch.setattr(getpass, "getpass", lambda prompt: "password")
    with pytest.raises(CannotStart, match="too common"):
        create_admin()
    with pytest.raises(CommandError, match="too common"):
        call_command("createsuperuser", username="new", email="new@example.com", interactive=False)
    with pytest.raises(CommandError):
        call_command("changepassword", "site-admin")
    assert not User.objects.get().check_password("password")


def test_a_weak_password_from_before_still_logs_in(client, db):
    User.objects.create_user("analyst", password="password")
    assert client.post("/login", {"username": "analyst", "password": "password"}).status_code == 302
