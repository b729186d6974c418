"""Headers, downloads, and life behind a TLS proxy."""

import json
import subprocess
import sys

import pytest

from jobsite.core.home import keep_secret
from tests.running_site import environment_without_settings
from tests.site.furnished import MARKUP
from tests.site.walking import send

pytestmark = pytest.mark.django_db

PROBE = """
import json, django
django.setup()
from django.conf import settings
from django.core.management import call_command
from django.test import Client
if settings.PROXIES:
    call_command("check", deploy=True, fail_level="WARNING")
client, seen = Client(headers={"Host": "jobs.example.com"}), {}
for scheme in ("http", "https"):
    reply = client.get("/favicon.ico", headers={"X-Forwarded-Proto": scheme})
    seen[scheme] = [reply["Location"], "Strict-Transport-Security" in reply]
print(json.dumps(seen | {"secure_cookies": settings.SESSION_COOKIE_SECURE and settings.CSRF_COOKIE_SECURE}))
"""
LOGO = "/static/img/logo.svg"


@pytest.mark.parametrize("url", ["/login", "/projects/sales", "/admin/", "/api/v1/docs", "/absent", LOGO])
def test_no_page_may_run_inline_or_outside_script_or_be_framed(furnished, url):
    headers = send(furnished.people["admin"].pages, "GET", url).headers
    policy = dict(directive.split(" ", 1) for directive in headers["Content-Security-Policy"].split("; "))
    assert policy.pop("style-src-attr") == "'unsafe-inline'"
    assert policy.pop("img-src") == "'self' data:"
    assert set(policy.values()) == {"'self'", "'none'"}
    assert policy["default-src"] == policy["frame-ancestors"] == policy["base-uri"] == "'none'"
    assert headers["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    "path",
    [
        "/projects/{project}/files/{path}",
        "/runs/{run}/log",
        "/projects/{project}/datasets/{name}/download",
        "/projects/{project}/export",
        "/projects/{project}/audit/export",
    ],
)
def test_what_users_wrote_is_downloaded_and_never_shown_as_a_page_or_kept_by_a_proxy(furnished, path):
    reply = send(furnished.people["owner"].pages, "GET", furnished.fill(f"/api/v1{path}"))
    assert reply.status == 200
    assert reply.headers["Content-Disposition"].startswith("attachment")
    assert not any(kind in reply.headers["Content-Type"] for kind in ("html", "xml", "javascript"))
    assert "private" in reply.headers["Cache-Control"]


def test_an_audit_export_keeps_a_formula_as_text(furnished):
    client = furnished.people["owner"].api
    assert client.put("/api/v1/projects/sales/files/=1+1", MARKUP).status_code == 200
    assert "'=1+1" in send(client, "GET", "/api/v1/projects/sales/audit/export").text


def test_only_versioned_libraries_are_cached_for_good(client):
    library = client.get("/static/vendor/tabler-1.7.4/tabler.min.js")
    own = client.get("/static/js/shell/page.js")
    assert "immutable" in library["Cache-Control"]
    assert "immutable" not in own["Cache-Control"]


def test_the_favicon_needs_no_login(client):
    assert client.get("/favicon.ico", follow=True)["Content-Type"] == "image/svg+xml"


def behind_tls(home, proxies):
    variables = {
        "DJANGO_SETTINGS_MODULE": "jobsite.settings",
        "JOBSITE_HOME": str(home),
        "JOBSITE_SECRET_KEY": keep_secret(home / "key"),
        "JOBSITE_URL": "https://jobs.example.com",
        "JOBSITE_PROXIES": proxies,
    }
    ended = subprocess.run(
        [sys.executable, "-c", PROBE], env=environment_without_settings() | variables, capture_output=True, text=True
    )
    assert ended.returncode == 0, ended.stderr
    return json.loads(ended.stdout.splitlines()[-1])


@pytest.mark.long
def test_behind_a_tls_proxy_the_deployment_check_is_clean_and_plain_http_is_sent_to_tls(tmp_path):
    assert behind_tls(tmp_path, "1") == {
        "http": ["https://jobs.example.com/favicon.ico", False],
        "https": [LOGO, True],
        "secure_cookies": True,
    }


@pytest.mark.long
def test_a_proxys_headers_count_for_nothing_until_the_settings_name_one(tmp_path):
    assert behind_tls(tmp_path, "") == {"http": [LOGO, False], "https": [LOGO, False], "secure_cookies": True}
