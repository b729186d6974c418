from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from jobsite.core.access.models import ApiToken, User


def with_token(token):
    return Client(headers={"Authorization": f"Bearer {token}"})


def works(token):
    return with_token(token).get("/api/v1/me").status_code == 200


@pytest.fixture
def service(api, site_admin):
    api(site_admin).put("/users/deployer", {"service": True})
    return User.objects.get(username="deployer")


def test_a_token_is_shown_once_stored_hashed_and_works_until_revoked(api, logged_in, outsider):
    created = api(outsider).post("/tokens", {"name": "CI"}).json()
    token, path = created["token"], f"/tokens/{created['id']}"
    assert works(token)
    assert api(outsider).get(path).json()["last_used_at"]
    later = api(outsider).get("/tokens").text + logged_in(outsider).get("/account/tokens").text
    assert f"/account{path}/revoke" in later
    assert token not in later + str(list(ApiToken.objects.values()))
    assert api(outsider).delete(path).status_code == 204
    assert not works(token)


def test_only_an_admin_sees_or_revokes_anothers_token(api, logged_in, owner, outsider, site_admin):
    row, token = ApiToken.issue(outsider, "CI")
    assert api(owner).delete(f"/tokens/{row.pk}").status_code == 404
    assert logged_in(owner).post(f"/account/tokens/{row.pk}/revoke").status_code == 404
    assert api(owner).get("/users/outsider/tokens").status_code == 403
    assert api(owner).delete(f"/users/outsider/tokens/{row.pk}").status_code == 403
    assert works(token)
    path = f"/users/outsider/tokens/{row.pk}/revoke"
    assert path in logged_in(site_admin).get("/users/outsider/tokens").text
    logged_in(site_admin).post(path)
    assert not works(token)


def test_a_token_stops_at_its_expiry_and_is_then_listed_as_expired(api, logged_in, outsider):
    browser = logged_in(outsider)
    token = browser.post("/account/tokens/_new", {"name": "CI", "expires_at": 7}).context["token"]
    assert (ApiToken.objects.get().expires_at - timezone.now()).days == 6 and works(token)
    ApiToken.objects.update(expires_at=timezone.now())
    assert not works(token) and "Expired" in browser.get("/account/tokens").text
    assert api(outsider).post("/tokens", {"name": "CI", "expires_at": "2020-01-01T00:00:00Z"}).status_code == 422


def test_a_token_cannot_make_one_that_outlives_it(outsider):
    row, token = ApiToken.issue(outsider, "CI", expires_at=timezone.now() + timedelta(days=1))
    with_token(token).post("/api/v1/tokens", {"name": "next"}, "application/json")
    assert ApiToken.objects.get(name="next").expires_at == row.expires_at


def test_a_service_account_gets_tokens_from_an_admin_and_roles_like_anyone(api, service, site_admin, owner):
    calls = with_token(api(site_admin).post("/users/deployer/tokens", {"name": "CI"}).json()["token"])
    assert calls.get("/api/v1/projects/sales").status_code == 404
    api(owner).put("/projects/sales/members/deployer", {"role": "editor"})
    assert calls.get("/api/v1/projects/sales").json()["role"] == "editor"
    assert calls.post("/api/v1/tokens", {"name": "more"}, "application/json").status_code == 403
    assert api(owner).post("/users/deployer/tokens", {"name": "CI"}).status_code == 403


def test_a_service_account_never_gets_a_way_to_log_in(api, service, site_admin):
    calls = api(site_admin)
    replies = [calls.put("/users/deployer", document) for document in ({"password": "long enough"}, {"service": False})]
    assert [reply.status_code for reply in [*replies, calls.post("/users/deployer/reset-link")]] == [422, 422, 409]


def test_an_admin_cannot_make_a_token_that_acts_as_a_person(api, site_admin, outsider):
    assert api(site_admin).post("/users/outsider/tokens", {"name": "CI"}).status_code == 403
