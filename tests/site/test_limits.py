"""Input far past each limit, and just below it, on a site whose processes each have a memory cap."""

import gzip
import json
import re
from itertools import chain, repeat
from pathlib import Path

import httpx
import psutil
import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from tests.jobs_on_site import LiveProject
from tests.running_site import Site
from tests.small_disk import MB, launching

pytestmark = pytest.mark.long

# The cap counts memory that allocators have only set aside, so what a request really takes is measured too.
CAP, MOST_GROWTH = 3072 * MB, 500 * MB
SETTINGS = {"MAX_UPLOAD_MB": 40, "MAX_LOG_MB": 2, "MAX_BACKFILL_RUNS": 30, "MAX_QUEUED_RUNS": 5}
EVENTS, UPLOADS, OTLP = "/logstores/raw/events", "/logstores/raw/uploads", "/logstores/raw/v1/logs"
JSON, LINES, TEXT, PROTOBUF = "application/json", "application/x-ndjson", "text/plain", "application/x-protobuf"
DAILY = {"cron": "0 0 * * *", "concurrency": "allow"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    program = launching(tmp_path_factory.mktemp("capped"), ["prlimit", f"--data={CAP}"])
    with Site(slots=1, program=program, env={f"JOBSITE_{key}": value for key, value in SETTINGS.items()}) as running:
        yield running


@pytest.fixture
def live(site):
    project = LiveProject(site)
    project.call("PUT", "/logstores/raw", {})
    workers = psutil.Process(site.processes()["web"]).children(recursive=True)
    before = [peak_memory(worker) for worker in workers]
    yield project
    assert all(peak_memory(worker) - peak < MOST_GROWTH for worker, peak in zip(workers, before, strict=True))


def peak_memory(process):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024


def send(live, path, content, content_type=JSON, **headers):
    method = "PUT" if re.fullmatch("/(jobs/[^/]*|files/.*)", path) else "POST"
    return live.site.api.request(
        method, live.path + path, content=content, headers={"Content-Type": content_type, **headers}
    )


def stored(live):
    files = [path for path in (live.site.home / "data").rglob("*") if path.is_file()]
    lists = [live.call("GET", path)["count"] for path in ("/jobs", "/files")]
    return sorted(files), lists, live.call("GET", "/logstores/raw")["event_count"]


def flood(start=b"", byte=b"x"):
    """10 GB, in chunks and with no Content-Length."""
    return chain([start], repeat(byte * MB, 10_240))


def bomb(megabyte):
    """4 GB after decompression."""
    return gzip.compress(megabyte) * 4096


def nested(depth):
    return "[" * depth + "]" * depth


def script(**document):
    return json.dumps({"type": "script", "code": "true"} | document)


def draft(stages, config=None):
    listed = [{"name": f"s{number}", "type": "filter", "config": config or {}} for number in range(stages)]
    return json.dumps({"type": "spark", "draft": True, "stages": listed})


def records(count):
    message = ExportLogsServiceRequest()
    message.resource_logs.add().scope_logs.add().MergeFromString(b"\x12\x00" * count)
    return message.SerializeToString()


GZIP = {"Content-Encoding": "gzip"}
PAST = {
    "document": ("/jobs/a", lambda: bytes(100 * MB), JSON, {}, 413, "8 MB"),
    "document in chunks": ("/jobs/a", flood, JSON, {}, 413, "8 MB"),
    "values": ("/jobs/a", lambda: "[" + "{}," * 2_500_000 + "0]", JSON, {}, 413, "250,000 values"),
    "keys": ("/jobs/a", lambda: json.dumps(dict.fromkeys(range(200_000))), JSON, {}, 422, "200,000 keys"),
    "depth": ("/jobs/a", lambda: nested(100_000), JSON, {}, 422, "200 deep"),
    "code": ("/jobs/a", lambda: script(code="x" * 7 * MB), JSON, {}, 422, "1,000,000 characters"),
    "parameters": ("/jobs/a", lambda: script(params={"a": "x" * 7 * MB}), JSON, {}, 422, "64 KB"),
    "parameter depth": ("/jobs/a", lambda: script(params={"a": json.loads(nested(33))}), JSON, {}, 422, "32 deep"),
    "setting depth": ("/jobs/a", lambda: draft(1, {"a": json.loads(nested(33))}), JSON, {}, 422, "32 deep"),
    "stages of a draft": ("/jobs/a", lambda: draft(40_000), JSON, {}, 422, "200 stages"),
    "apply": ("/apply", flood, JSON, {}, 413, "64 MB"),
    "apply's values": ("/apply", lambda: "[" + '"",' * 20_000_000 + "0]", JSON, {}, 413, "1,000,000 values"),
    "apply's depth": ("/apply", lambda: nested(100_000), JSON, {}, 422, "200 deep"),
    "file": ("/files/a", lambda: bytes(100 * MB), TEXT, {}, 413, "40 MB.*JOBSITE_MAX_UPLOAD_MB"),
    "file in chunks": ("/files/a", flood, TEXT, {}, 413, "40 MB.*JOBSITE_MAX_UPLOAD_MB"),
    "upload of events": (UPLOADS, lambda: bomb(b"x" * MB + b"\n"), TEXT, GZIP, 413, "40 MB.*JOBSITE_MAX_UPLOAD_MB"),
    "line": (EVENTS, lambda: flood(b"good\n"), TEXT, {}, 413, "Line 2 .*16 MB"),
    "line after gzip": (EVENTS, lambda: bomb(b"x" * MB), LINES, GZIP, 413, "Line 1 .*16 MB"),
    "array after gzip": (EVENTS, lambda: bomb(b" " * MB), JSON, GZIP, 413, "128 MB"),
    "event depth": (EVENTS, lambda: f'{{"a": {nested(100_000)}}}', LINES, {}, 422, "200 deep"),
    "OTLP in chunks": (OTLP, flood, PROTOBUF, {}, 413, "32 MB"),
    "OTLP after gzip": (OTLP, lambda: bomb(bytes(MB)), PROTOBUF, GZIP, 413, "32 MB"),
    "OTLP records": (OTLP, lambda: records(2_000_000), PROTOBUF, {}, 413, "1,000,000 records"),
    "OTLP values": (OTLP, lambda: "[" + "{}," * 10_000_000 + "0]", JSON, {}, 413, "4,000,000 values"),
    "OTLP depth": (OTLP, lambda: f'{{"resourceLogs": {nested(100_000)}}}', JSON, {}, 400, "100 messages deep"),
}
BELOW = {
    "document": ("/jobs/a", lambda: script().ljust(8 * MB), JSON),
    "commas in text": ("/jobs/a", lambda: script(code='\\",[{' * 200_000), JSON),
    "parameters": ("/jobs/a", lambda: script(params={"a": "x" * 65_000, "b": json.loads(nested(32))}), JSON),
    "stages": ("/jobs/a", lambda: draft(200, {"a": json.loads(nested(32))}), JSON),
    "apply": ("/apply", lambda: f'{{"jobs": {{"a": {script()}}}}}'.ljust(64 * MB), JSON),
    "file": ("/files/a", lambda: repeat(bytes(MB), 40), TEXT),
    "upload of events": (UPLOADS, lambda: repeat(b"x" * 1023 + b"\n", 40 * 1024), TEXT),
    "line": (EVENTS, lambda: b"x" * 16 * MB, TEXT),
    "event depth": (EVENTS, lambda: f'{{"a": {nested(199)}}}', LINES),
    "OTLP": (OTLP, lambda: '{"resourceLogs": [{"scopeLogs": [{"logRecords": [{}]}]}]}'.ljust(32 * MB), JSON),
}


@pytest.mark.parametrize("case", PAST)
def test_input_far_past_a_limit_is_refused_by_name_and_leaves_nothing(live, case):
    path, content, content_type, headers, status, words = PAST[case]
    before = stored(live)
    reply = send(live, path, content(), content_type, **headers)
    assert reply.status_code == status, reply.text
    assert re.search(words, reply.text), reply.text
    assert stored(live) == before


@pytest.mark.parametrize("case", BELOW)
def test_input_at_a_limit_is_stored(live, case):
    path, content, content_type = BELOW[case]
    before = stored(live)
    reply = send(live, path, content(), content_type)
    assert reply.status_code == 200, reply.text[:1000]
    assert stored(live) != before


def test_a_refusal_in_the_middle_of_a_body_tells_the_client_not_to_use_the_connection_again(live):
    assert send(live, OTLP, bomb(bytes(MB)), PROTOBUF, **GZIP).headers["Connection"] == "close"
    assert send(live, "/jobs/a", "{}").headers["Connection"] == "keep-alive"


def test_a_post_that_states_too_large_a_size_is_refused_unread(live):
    reply = send(live, EVENTS, flood(), TEXT, **{"Content-Length": str(10_240 * MB)})
    assert (reply.status_code, "1,024 MB" in reply.text) == (413, True)


def test_a_rule_has_a_limit(live):
    assert live.site.api.post("/spl/preview", json={"rule": "*".ljust(128 * 1024)}).status_code == 200
    reply = live.site.api.post("/spl/preview", json={"rule": "*".ljust(7 * MB)})
    assert (reply.status_code in (413, 422), "128 KB" in reply.text) == (True, True), reply.text


def test_a_reply_lists_a_bounded_number_of_faults(live):
    stages = [{"name": "s", "type": "sql", "inputs": [0] * 100_000}]
    errors = send(live, "/jobs/a", json.dumps({"type": "spark", "stages": stages})).json()["errors"]
    assert (len(errors), errors[-1]["message"]) == (1001, "There are more faults than these 1,000.")


@pytest.mark.parametrize(
    ("content", "content_type", "words"),
    [
        (flood, "application/x-www-form-urlencoded", "8 MB"),
        (lambda: b"a=1&" * 1_000_000, "application/x-www-form-urlencoded", "20,000 fields"),
        (
            lambda: b'--b\r\nContent-Disposition: form-data; name="a"; filename="a"\r\n\r\n' + bytes(100 * MB),
            "multipart/form-data; boundary=b",
            "8 MB",
        ),
    ],
    ids=["size", "fields", "attached file"],
)
def test_a_page_refuses_a_form_past_its_limits_even_before_a_login(live, content, content_type, words):
    with httpx.Client(base_url=live.site.url, trust_env=False, timeout=120) as browser:
        address = browser.get("/", follow_redirects=True).url
        reply = browser.post(address, content=content(), headers={"Content-Type": content_type})
    assert (reply.status_code, words in reply.text) == (413, True)


def test_a_log_past_its_limit_keeps_its_start_and_end(live):
    live.save("talkative", "echo first; head -c 50000000 <(yes 'a line of the log'); echo last", "script")
    log = live.log(live.succeed("talkative")["id"])
    assert log.startswith("first\n")
    assert log.endswith("last\n")
    assert "bytes are left out here" in log
    assert MB < len(log) <= 2 * MB


def test_a_backfill_past_its_limit_starts_nothing(live):
    live.save("daily", "true", "script", schedule=DAILY)
    reply = send(live, "/jobs/daily/backfills", json.dumps({"start": "1900-01-01", "end": "2020-01-01"}))
    assert (reply.status_code, "JOBSITE_MAX_BACKFILL_RUNS" in reply.text) == (422, True), reply.text
    assert live.runs("daily") == []


def test_a_job_has_a_bounded_queue(live):
    live.site.api.put("/node-pools/idle", json={"projects": [live.name]}).raise_for_status()
    live.save("waiting", "true", "script", node_pool="idle")
    queued = [live.start("waiting") for _ in range(SETTINGS["MAX_QUEUED_RUNS"])]
    reply = send(live, "/jobs/waiting/runs", "{}")
    assert (reply.is_client_error, "JOBSITE_MAX_QUEUED_RUNS" in reply.text) == (True, True), reply.text
    assert len(live.runs("waiting")) == len(queued)
    live.cancel(queued[0])
    live.start("waiting")
