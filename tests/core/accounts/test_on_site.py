"""A running site, with an identity provider and a mail server on loopback."""

import secrets
import threading

import flask
import httpx
import jwt
import oidc_provider_mock
import pytest
from werkzeug.serving import make_server

from tests.core.accounts.support import PASSWORD, link_in
from tests.receivers import MailReceiver
from tests.running_site import Site

pytestmark = pytest.mark.long


def access_token(user, **_):
    """Opaque, but for one user, whose groups are in it and nowhere else, as Keycloak's roles are."""
    claims = {"iss": flask.request.host_url.rstrip("/"), "sub": user.sub, "groups": ["staff", "from-token"]}
    return jwt.encode(claims, secrets.token_hex()) if user.sub == "with-roles" else secrets.token_hex()


@pytest.fixture(scope="module")
def provider():
    app = flask.Flask(__name__)
    app.config["OAUTH2_ACCESS_TOKEN_GENERATOR"] = access_token
    oidc_provider_mock.init_app(app)
    server = make_server("127.0.0.1", 0, app, threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


@pytest.fixture(scope="module")
def mail_server():
    with MailReceiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def sso_site(provider, mail_server):
    values = {"ISSUER": provider, "CLIENT_ID": "jobsite", "CLIENT_SECRET": "shared", "ALLOWED_GROUPS": "staff"}
    values |= {"ADMIN_GROUP": "admins", "ALLOWED_DOMAINS": "example.org", "DOMAIN_CLAIM": "hd"}
    env = {f"JOBSITE_OIDC_{name}": value for name, value in values.items()}
    with Site(slots=1, env=env | {"JOBSITE_SMTP_URL": mail_server.url}) as site:
        yield site


@pytest.fixture
def browser(sso_site):
    with httpx.Client(base_url=sso_site.url, trust_env=False, timeout=120) as client:
        assert "Continue with single sign-on" in client.get("/login").text
        yield client


def post(browser, url, **typed):
    return browser.post(url, data={"csrfmiddlewaretoken": browser.cookies["jobsite_csrf"], **typed})


@pytest.fixture
def way_back(browser, provider):
    """The address to which the provider sends someone with these claims."""

    def authorize(subject, claims, action="", **typed):
        browser.put(f"{provider}/users/{subject}", json=claims).raise_for_status()
        authorization = post(browser, "/login/sso", **typed).headers["Location"]
        assert "code_challenge=" in authorization
        return browser.post(authorization, data={"sub": subject, "action": action}).headers["Location"]

    return authorize


def test_a_login_makes_an_account_and_its_groups_follow_the_provider(browser, way_back):
    for groups in (["sales", "staff"], ["staff"]):
        back = way_back("member", {"preferred_username": "admin", "groups": groups}, next="/account")
        assert browser.get(back).headers["Location"] == "/account"
        me = browser.get("/api/v1/me").json()
        assert (me["name"], me["admin"], me["groups"]) == ("admin-2", False, groups)
    assert "Connected" in browser.get("/account").text


def test_a_stranger_gets_in_only_with_an_invitation(browser, way_back, sso_site):
    assert "no account here" in browser.get(way_back("stranger", {})).text
    rid = sso_site.api.put("/projects/sales", json={}).json()["rid"]
    link = sso_site.api.post("/invitations", json={"email": "a@example.com", "rid": rid, "role": "viewer"}).json()[
        "link"
    ]
    back = way_back("stranger", {}, invitation=link.rpartition("/")[2], next="//example.com")
    assert browser.get(back).headers["Location"] == "/"
    assert browser.get("/api/v1/projects/sales").json()["role"] == "viewer"


def test_a_verified_address_finds_its_account_and_an_unverified_one_does_not(browser, way_back, sso_site):
    sso_site.api.put("/users/listed", json={"email": "listed@example.com"}).raise_for_status()
    for verified, status in ((False, 403), (True, 302)):
        back = way_back("listed", {"email": "listed@example.com", "email_verified": verified, "hd": "example.com"})
        assert browser.get(back).status_code == status
    assert browser.get("/api/v1/me").json()["name"] == "listed"


@pytest.mark.parametrize(
    ("name", "said", "status"),
    [
        ("personal", {"email_verified": True}, 403),
        ("managed", {"email_verified": True, "hd": "example.org"}, 302),
        ("unproved", {"xms_edov": False, "hd": "example.org"}, 403),
        ("proved", {"xms_edov": True, "hd": "example.org"}, 302),
    ],
)
def test_a_domain_admits_only_the_organisations_own_accounts(browser, way_back, name, said, status):
    assert browser.get(way_back(name, said | {"email": f"{name}@example.org"})).status_code == status


def test_groups_that_are_too_many_to_list_take_nothing_away(browser, way_back):
    too_many = {"_claim_names": {"groups": "src1"}, "_claim_sources": {"src1": {"endpoint": "unused"}}}
    assert "too many" in browser.get(way_back("sociable", too_many)).text
    for claims, kept in (({"groups": ["admins"]}, ["admins"]), (too_many, ["admins"]), ({}, [])):
        home = browser.get(way_back("sociable", claims), follow_redirects=True).text
        me = browser.get("/api/v1/me").json()
        assert (me["groups"], me["admin"], "too many" in home) == (kept, bool(kept), claims is too_many)


def test_roles_that_only_the_access_token_has_count(browser, way_back):
    browser.get(way_back("with-roles", {}))
    assert browser.get("/api/v1/me").json()["groups"] == ["from-token", "staff"]


def test_a_user_with_a_password_connects_their_identity(browser, way_back, sso_site):
    sso_site.api.put("/users/analyst", json={"password": PASSWORD}).raise_for_status()
    post(browser, "/login", username="analyst", password=PASSWORD)
    browser.get(way_back("analyst", {}, connect=""))
    post(browser, "/logout")
    browser.get(way_back("analyst", {}))
    assert browser.get("/api/v1/me").json()["name"] == "analyst"


def test_a_refused_or_forged_answer_or_another_browsers_logs_nobody_in(browser, way_back):
    claims = {"groups": ["staff"]}
    denied, forged = way_back("member", claims, action="deny"), way_back("member", claims).replace("code=", "code=x")
    replies = [browser.get(denied), browser.get(forged), httpx.get(way_back("member", claims), trust_env=False)]
    assert all(reply.status_code == 403 and "did not work" in reply.text for reply in replies)
    assert browser.get("/api/v1/me").status_code == 401


def test_a_worker_mails_a_reset_link_that_the_web_server_takes(browser, sso_site, mail_server):
    sso_site.api.put("/users/forgetful", json={"email": "f@example.com", "password": PASSWORD}).raise_for_status()
    post(browser, "/login/forgotten", email="f@example.com")
    mail = sso_site.wait_for(lambda: [mail for mail in mail_server.received if mail.message["To"] == "f@example.com"])
    assert "forgetful" in browser.get(link_in(*mail)).text


def test_the_django_admin_offers_no_second_way_to_add_a_provider(browser, sso_site):
    post(browser, "/login", username="admin", password=sso_site.admin_password)
    index = browser.get("/admin/").text
    assert "/admin/accounts/identity/" in index and "socialaccount" not in index
