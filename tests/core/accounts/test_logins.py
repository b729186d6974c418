from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from jobsite.core.access.models import User
from jobsite.core.accounts import logins
from jobsite.core.accounts.models import Throttle
from tests.core.accounts.support import PASSWORD


@pytest.fixture(autouse=True)
def few_tries(monkeypatch):
    for name, tries in {"TRIES_PER_PERSON": 2, "TRIES_PER_NETWORK": 5, "TRIES_PER_USERNAME": 4}.items():
        monkeypatch.setattr(logins, name, tries)


def attempt(password=PASSWORD, username="analyst", address="192.0.2.1", browser=None, **headers):
    typed = {"username": username, "password": password}
    return (browser or Client()).post("/login", typed, REMOTE_ADDR=address, headers=headers).status_code


@pytest.mark.parametrize("username", ["analyst", "nobody"])
def test_after_too_many_wrong_passwords_none_is_checked_whether_or_not_the_user_exists(analyst, username):
    assert [attempt(typed, username) for typed in ("wrong", "wrong", PASSWORD)] == [200, 200, 429]
    assert username not in str(list(Throttle.objects.values()))


def test_the_limit_passes_with_time_and_right_passwords_do_not_count(analyst):
    assert [attempt("wrong") for _ in range(3)][-1] == 429
    Throttle.objects.update(ends_at=timezone.now().replace(year=2020))
    assert {attempt() for _ in range(6)} == {302}


def test_a_stranger_at_one_address_keeps_nobody_else_out(analyst):
    for _ in range(8):
        attempt("wrong")
    assert attempt(address="192.0.2.2") == 302


def test_guessing_from_many_addresses_is_stopped_but_not_a_browser_that_logged_in_before(analyst, client):
    attempt(browser=client)
    client.post("/logout")
    assert [attempt("wrong", address=f"192.0.2.{number}") for number in range(5)] == [200] * 4 + [429]
    assert attempt(browser=client) == 302


def test_a_known_browser_has_a_limit_too_and_is_known_for_its_own_user_only(analyst, client):
    attempt(browser=client)
    assert [attempt("wrong", browser=client) for _ in range(3)] == [200, 200, 429]
    assert attempt("wrong", "another") == attempt("wrong", "another") == 200
    assert attempt("wrong", "another", browser=client) == 429


def test_one_network_cannot_try_a_password_on_every_user(db):
    assert [attempt(username=f"user-{n}", address=f"2001:db8::{n}") for n in range(6)] == [200] * 5 + [429]


def test_only_what_the_sites_own_proxies_say_of_the_address_counts(analyst, settings):
    assert [attempt("wrong", x_forwarded_for=f"198.51.100.{n}") for n in range(3)][-1] == 429
    settings.PROXIES = 1
    assert attempt(x_forwarded_for="198.51.100.9, 192.0.2.1") == 429
    assert attempt(x_forwarded_for="192.0.2.1, 198.51.100.9") == 302


@pytest.mark.django_db(transaction=True)
def test_tries_at_the_same_time_on_other_connections_share_the_limit():
    def on_own_connection(_):
        try:
            return attempt("wrong")
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(on_own_connection, range(6))) == [200] * 2 + [429] * 4


def test_the_django_admin_has_no_login_of_its_own(client, logged_in, site_admin, analyst):
    site_admin.set_password(PASSWORD)
    site_admin.save()
    reply = client.post("/admin/login/", {"username": "site-admin", "password": PASSWORD}, follow=True)
    assert reply.redirect_chain == [("/login?next=/admin/", 302)]
    assert logged_in(analyst).get("/admin/", follow=True).status_code == 403


def test_a_site_without_a_provider_offers_and_loads_none(client, db, settings):
    assert "Continue with" not in client.get("/login").text
    assert client.post("/login/sso").status_code == 404
    assert not [app for app in settings.INSTALLED_APPS if app.startswith("allauth")]


def logs_in_as(typed, password=PASSWORD):
    browser = Client()
    attempt(password, typed, browser=browser)
    return browser.get("/api/v1/me").json().get("name")


def test_the_name_or_the_address_logs_in_in_any_case_and_all_spellings_share_one_limit(analyst):
    spellings = ["ANALYST", " Analyst@Example.COM ", "analyst"]
    assert {logs_in_as(typed) for typed in spellings} == {"analyst"}
    assert [attempt("wrong", typed) for typed in spellings] == [200, 200, 429]
    assert [attempt("wrong", typed, "192.0.2.2") for typed in ("nobody", "Nobody", "NOBODY")] == [200, 200, 429]


def test_among_accounts_that_a_spelling_may_mean_the_password_decides(analyst):
    User.objects.create_user("Analyst", analyst.email, "the other's own")
    for typed in ("ANALYST", analyst.email) * 2:
        assert (logs_in_as(typed), logs_in_as(typed, "the other's own")) == ("analyst", "Analyst")
    assert logs_in_as("Analyst") is None


def test_an_address_logs_no_deactivated_account_in(analyst):
    User.objects.update(is_active=False)
    assert logs_in_as(analyst.email) is None
