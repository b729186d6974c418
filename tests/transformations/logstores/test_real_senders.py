"""A real site, with real senders on loopback."""

import itertools
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from tests.shippers import needs_syslog_ng, syslog_ng
from tests.transformations.logstores.support import lines, stored
from transformations.logstores.shippers import settings_for

pytestmark = [pytest.mark.long, pytest.mark.slowest]

NDJSON = {"Content-Type": "application/x-ndjson"}
EXPORT = """
from opentelemetry._logs import SeverityNumber
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.trace import TracerProvider

provider = LoggerProvider()
provider.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter(timeout=120)))
with TracerProvider().get_tracer("cart").start_as_current_span("pay") as span:
    provider.get_logger("cart").emit(body="Déclinée", severity_number=SeverityNumber.ERROR, attributes={"order": 7})
    print(f"{span.get_span_context().trace_id:032x}")
"""


def create(site, name):
    site.api.put("/projects/senders", json={}).raise_for_status()
    url = f"/projects/senders/logstores/{name}"
    site.api.put(url, json={}).raise_for_status()
    return url


def shipper_token(site, name):
    return site.api.post("/tokens", json={"name": name, "logstore": f"senders/{name}"}).json()["token"]


def test_the_opentelemetry_exporter_works_with_the_settings_on_the_page(site):
    url = create(site, "otlp")
    shown = settings_for("opentelemetry", f"{site.url}/api/v1{url}")
    script, environment = (
        shown.replace("TOKEN", shipper_token(site, "otlp")) + '\nexec "$@"',
        {"OTEL_SERVICE_NAME": "shop"},
    )
    trace = subprocess.check_output(["/bin/sh", "-c", script, "sh", sys.executable, "-c", EXPORT], env=environment)
    [event] = stored(site.api, url)
    expected = {"content": "Déclinée", "severity_number": "17", "order": "7", "resource.service.name": "shop"}
    assert event.items() >= (expected | {"trace_id": trace.decode().strip()}).items()


def test_curl_works_with_the_lines_on_the_page(site, tmp_path):
    url, token = create(site, "curl"), shipper_token(site, "curl")
    (tmp_path / "in.log").write_text("first\nsecond\n")
    for shipper in ("curl", "curl-file"):
        line = settings_for(shipper, f"{site.url}/api/v1{url}").replace("TOKEN", token)
        line = line.replace("/var/log/nginx/access.log", str(tmp_path / "in.log"))
        assert b"accepted" in subprocess.check_output(["/bin/sh", "-c", line], env={"PATH": os.defpath})
    assert [event["content"] for event in stored(site.api, url)] == ["Hello", "first", "second"]


@needs_syslog_ng
def test_syslog_ng_works_with_the_settings_on_the_page(site, open_folder):
    url, messages = create(site, "syslog"), [f'message "{number}" é' for number in range(1500)]
    (open_folder / "in.log").write_text("".join(f"<11>1 2024-03-05T07:08:09Z web1 shop - - - {m}\n" for m in messages))
    shown = settings_for("syslog-ng", f"{site.url}/api/v1{url}").replace("no-parse", "syslog-protocol")
    with syslog_ng(shown, shipper_token(site, "syslog"), open_folder / "in.log") as shipper:
        site.wait_for(lambda: shipper.poll() is not None or site.api.get(url).json()["event_count"] >= 1500)
    events = site.api.get(f"{url}/events?limit=2000").json()["items"]
    assert [event["content"] for event in events] == messages
    assert events[0].items() >= {"__time__": 1709622489, "host": "web1", "program": "shop", "level": "err"}.items()


def test_posts_that_arrive_at_once_with_one_key_are_stored_once(site):
    url, api = create(site, "once"), site.api

    def send(number):
        headers = NDJSON | {"Idempotency-Key": f"post {number // 4}"}
        return api.post(f"{url}/events", content=lines([{"id": number // 4}]), headers=headers).json()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(send, range(24))) == [{"accepted": 1}] * 24
    assert sorted(event["id"] for event in stored(api, url)) == list("012345")


def test_a_post_past_the_limit_is_refused_unread_and_one_that_breaks_off_stores_nothing(site):
    url = create(site, "limits")

    def status(length):
        with socket.create_connection(("127.0.0.1", site.port), timeout=120) as sender:
            head = f"POST /api/v1{url}/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {site.token}\r\n"
            sender.sendall(f"{head}Content-Type: text/plain\r\nContent-Length: {length}\r\n\r\nline\n".encode())
            sender.shutdown(socket.SHUT_WR)
            return int(sender.makefile().readline().split()[1])

    assert (status(2 << 30), status(100)) == (413, 422)
    assert stored(site.api, url) == []


def test_every_acknowledged_event_outlives_a_kill_of_all_processes(start_site):
    site = start_site(slots=1)
    url, api, acknowledged, numbers = create(site, "killed"), site.api, [], itertools.count()

    def send_until_refused():
        with suppress(httpx.TransportError):
            for number in numbers:
                # Every third post is large enough for a file.
                body = lines([{"id": number, "padding": "x" * (1 if number % 3 else 150_000)}] * 2)
                api.post(f"{url}/events", content=body, headers=NDJSON).raise_for_status()
                acknowledged.append(str(number))

    with ThreadPoolExecutor(3) as pool:
        senders = [pool.submit(send_until_refused) for _ in range(3)]
        try:
            site.wait_for(lambda: len(acknowledged) > 30)
        finally:
            site.kill()
    [sender.result() for sender in senders]
    site.start()
    ids = [event["id"] for event in stored(api, url)]
    assert set(acknowledged) <= set(ids) and {ids.count(each) for each in ids} == {2}
