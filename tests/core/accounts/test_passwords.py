import pytest
from django.test import Client
from django.utils.module_loading import import_string
from django_q.models import OrmQ

from jobsite.core.access.models import User
from tests.core.accounts.support import NEW_PASSWORD, PASSWORD, link_in, path_of


def ask(email):
    reply = Client().post("/login/forgotten", {"email": email}, headers={"Host": "localhost"})
    for row in OrmQ.objects.all():
        import_string(row.task["func"])(*row.task["args"])
        row.delete()
    return reply


@pytest.fixture
def link(api, site_admin, analyst):
    return path_of(api(site_admin).post("/users/analyst/reset-link").json()["link"])


def test_a_mailed_link_names_the_sites_address_works_once_and_ends_other_logins(analyst, mailbox, client, logged_in):
    elsewhere = logged_in(analyst)
    ask("Analyst@example.com")
    link = link_in(*mailbox.received)
    assert link.startswith("https://jobs.example.com/login/reset/")
    assert "too short" in client.post(path_of(link), {"password": "short", "repeated": "short"}).text
    client.post(path_of(link), NEW_PASSWORD)
    assert [browser.get("/").status_code for browser in (client, elsewhere)] == [200, 302]
    assert User.objects.get().check_password(NEW_PASSWORD["password"])
    assert Client().post(path_of(link), NEW_PASSWORD).status_code == 404


def test_the_answer_is_the_same_for_an_address_that_gets_no_mail(analyst, mailbox):
    User.objects.create_user("outside", "outside@example.com")
    User.objects.create_user("gone", "gone@example.com", PASSWORD, is_active=False)
    pages = {
        ask(f"{name}@example.com").text.partition("</main>")[0] for name in ("analyst", "nobody", "outside", "gone")
    }
    assert (len(pages), len(mailbox.received)) == (1, 1)


def test_nobody_can_fill_a_mailbox_with_links(analyst, mailbox):
    assert "too many" in [ask("analyst@example.com") for _ in range(4)][-1].text
    assert len(mailbox.received) == 3


def test_without_a_mail_server_the_page_says_whom_to_ask(analyst):
    assert "Ask a site admin" in ask("analyst@example.com").text


def test_an_admins_link_sets_the_password_of_its_own_user_only(link, client, analyst, site_admin):
    assert client.post(link.replace(f"/{analyst.pk}/", f"/{site_admin.pk}/"), NEW_PASSWORD).status_code == 404
    assert client.post(link, NEW_PASSWORD).url == "/"


def test_a_link_expires(link, client, settings):
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert client.post(link, NEW_PASSWORD).status_code == 404


def test_a_link_does_not_outlast_a_deactivation(link, client, api, site_admin):
    for active in (False, True):
        api(site_admin).put("/users/analyst", {"active": active})
        assert client.post(link, NEW_PASSWORD).status_code == 404


def test_only_admins_issue_links(api, logged_in, owner, analyst):
    paths = ["/users/analyst/reset-link", "/users/nobody/reset-link"]
    assert {caller.post(path).status_code for caller in (api(owner), logged_in(owner)) for path in paths} == {403}


def test_a_stolen_token_cannot_be_used_to_guess_the_password(api, analyst):
    calls, change = api(analyst), {"current_password": "a guess", "password": "a new password"}
    assert [calls.put("/me/password", change).status_code for _ in range(11)] == [422] * 10 + [429]
