"""Clients that stall or crawl cost others nothing, and silent ones are dropped."""

import csv
import io
import select
import socket
import sys
from contextlib import ExitStack
from http.client import HTTPResponse

import httpx
import pyarrow.parquet as pq
import pytest

from jobsite.core.web.bodies import STRANGERS_LARGE_FORMS
from jobsite.core.web.seats import SEATS
from jobsite.core.web.transfers import SURE_STREAMS
from tests.running_site import Site
from tests.slow_clients import DOWNLOADS, UPLOADS, Transfers, status_of

pytestmark = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's sockets")]

PROCESSES = 2
LOCKS = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"


@pytest.fixture(scope="module")
def transfers():
    """A site that drops nobody, and has no memory for more downloads than those that it is sure to take."""
    with Site(env={"JOBSITE_SILENCE_SECONDS": 0, "JOBSITE_WORKER_MEMORY_MB": 1024}, slots=1) as site:
        yield Transfers(site)


def rest_of(client):
    reply = HTTPResponse(client)
    reply.begin()
    return reply.read()


def assert_left_nothing(transfers):
    site, live = transfers.site, transfers.live
    site.wait_for(lambda: transfers.ask_database(LOCKS) == 0)
    assert [file["path"] for file in live.call("GET", "/files")["items"]] == ["large"]
    assert "Traceback" not in site.output


def test_pages_and_intake_answer_beside_200_stalled_and_slow_clients(transfers):
    site, live = transfers.site, transfers.live
    kinds = DOWNLOADS + UPLOADS * 19 + ["file"] * 56 + ["csv", "parquet"] * 4
    assert len(kinds) == 200
    before = transfers.connections()
    with transfers.held(kinds[::-1], crawling=100) as clients, httpx.Client(base_url=site.url) as visitor:
        assert set(transfers.statuses) == {200}
        # Each on a connection of its own, so that both processes get some.
        for _ in range(10):
            for path in ("/healthz", "/login"):
                assert visitor.get(path, headers={"Connection": "close"}, timeout=60).status_code == 200
            headers = {"Content-Type": "text/plain", "Connection": "close"}
            posted = site.api.post(f"{live.path}/logstores/events/events", content="a line", headers=headers)
            assert posted.json()["accepted"] == 1
        assert len(transfers.still_served(clients)) >= 200 - kinds.count("refused upload")
        assert transfers.connections() <= before + PROCESSES * SEATS

        # The last three have been waiting all this time, with the locks that keep their files.
        assert transfers.ask_database(LOCKS) > 0
        parquet, text, file = map(rest_of, clients[-3:])
        assert file == transfers.content
        texts = pq.read_table(io.BytesIO(parquet))["text"].to_pylist()
        assert len(texts) == transfers.rows
        assert [row["text"] for row in csv.DictReader(io.StringIO(text.decode()))] == texts
    assert_left_nothing(transfers)


def test_large_downloads_that_memory_cannot_hold_are_told_to_come_back(transfers):
    site, path = transfers.site, f"{transfers.live.path}/datasets/rows/download"
    with transfers.held(["csv"] * (PROCESSES * SURE_STREAMS + 1)) as clients:
        assert set(transfers.statuses) == {200, 503}
        assert transfers.statuses.count(200) >= SURE_STREAMS
        assert b"Too many large downloads" in rest_of(clients[transfers.statuses.index(503)])
        assert site.api.get(f"{transfers.live.path}/audit/export").status_code == 200
    assert_left_nothing(transfers)
    assert site.api.get(path).text.count("\n") == transfers.rows + 1


def test_strangers_can_keep_only_a_few_large_forms_in_memory(transfers):
    head = b"POST /login HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8000000\r\n\r\n"
    clients = [socket.create_connection(("127.0.0.1", transfers.site.port)) for _ in range(40)]
    answered = set()

    def enough_are_refused():
        answered.update(select.select(clients, [], [], 0)[0])
        return len(answered) >= len(clients) - PROCESSES * STRANGERS_LARGE_FORMS

    with ExitStack() as stack:
        for client in clients:
            stack.enter_context(client).sendall(head)
        transfers.site.wait_for(enough_are_refused)
        assert {status_of(client) for client in answered} == {503}
        # Only for want of a CSRF token.
        assert httpx.post(f"{transfers.site.url}/login", data={"username": "admin"}).status_code == 403


def test_clients_that_never_hang_up_do_not_hold_up_the_server(transfers):
    """Two seconds for each, one after the other, would outlast the sockets' patience."""
    with ExitStack() as stack:
        for _ in range(200):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", transfers.site.port), timeout=60))
            client.sendall(b"not HTTP\r\n\r\n")
        with socket.create_connection(("127.0.0.1", transfers.site.port), timeout=60) as last:
            last.sendall(b"GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n")
            assert b"".join(iter(lambda: last.recv(2**16), b"")).startswith(b"HTTP/1.0 200")


def test_silent_clients_are_dropped_and_slow_ones_are_not(start_site):
    transfers = Transfers(start_site(env={"JOBSITE_SILENCE_SECONDS": 3}, slots=1))
    site = transfers.site
    with transfers.held(DOWNLOADS + UPLOADS) as silent, transfers.held(["upload", "file"]) as (upload, download):
        reply, received = HTTPResponse(download), []
        reply.begin()

        def only_the_slow_are_left():
            received.append(reply.read(2**15))
            upload.sendall(b"a")
            return not transfers.still_served(silent)

        site.wait_for(only_the_slow_are_left)
        upload.sendall(b"a" * (1_000_000 - len(received)))
        assert b"".join(received) + reply.read() == transfers.content
        assert status_of(upload) == 200
    assert site.api.get(f"{transfers.live.path}/files/partial").content == b"a" * 1_000_000
    transfers.live.call("DELETE", "/files/partial")
    assert transfers.live.call("GET", "/logstores/events")["event_count"] == 0
    assert_left_nothing(transfers)
