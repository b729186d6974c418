"""The web server, as clients meet it."""

import os
import socket

import httpx
import pytest

from jobsite.site.commands.address import listen


def test_health_needs_a_live_worker(client, db):
    answer = client.get("/healthz")
    assert (answer.status_code, answer.content) == (503, b"No worker is running.\n")


def test_static_files_are_served_and_not_sent_twice(site):
    url = f"{site.url}/static/admin/css/base.css"
    first = httpx.get(url).raise_for_status()
    assert "max-age" in first.headers["Cache-Control"]
    assert httpx.get(url, headers={"If-None-Match": first.headers["ETag"]}).status_code == 304


def test_a_chunked_body_arrives_whole(site):
    chunks = [b'{"description":', b" " * 1_000_000, b'"in pieces"}']
    saved = site.api.put("/projects/chunked-body", content=iter(chunks)).raise_for_status()
    assert saved.json()["description"] == "in pieces"


@pytest.mark.parametrize("framing", ["Content-Length: 100\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n64\r\n"])
def test_a_body_that_breaks_off_is_not_taken_for_a_shorter_one(site, framing):
    head = f"PUT /api/v1/projects/broken-off HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {site.token}\r\n"
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        connection.sendall(f'{head}{framing}{{"description": "valid so far"}}'.encode())
        connection.shutdown(socket.SHUT_WR)
        assert not connection.recv(100).startswith(b"HTTP/1.1 2")
    assert site.api.get("/projects/broken-off").status_code == 404


def test_a_site_on_loopback_answers_to_no_other_name(site):
    assert httpx.get(f"{site.url}/healthz", headers={"Host": "other.example"}).status_code == 400


@pytest.mark.parametrize(
    ("host", "given", "url", "allowed"),
    [
        ("localhost", {}, "http://localhost:{port}", None),
        ("0.0.0.0", {}, "http://{machine}:{port}", "*"),
        ("0.0.0.0", {"JOBSITE_ALLOWED_HOSTS": "jobs"}, "http://{machine}:{port}", "jobs"),
        ("0.0.0.0", {"JOBSITE_URL": "https://jobs.example.com"}, "https://jobs.example.com", None),
    ],
)
def test_the_address_follows_from_the_host_unless_it_is_given(monkeypatch, host, given, url, allowed):
    monkeypatch.setattr(os, "environ", dict(given))
    with listen(host, 0) as listener:
        assert os.environ["JOBSITE_URL"] == url.format(machine=socket.gethostname(), port=listener.getsockname()[1])
    assert os.environ.get("JOBSITE_ALLOWED_HOSTS") == allowed
