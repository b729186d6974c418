import gzip
import json
from datetime import timedelta

import pytest
from google.protobuf.json_format import Parse
from google.rpc import error_details_pb2  # noqa: F401
from google.rpc.status_pb2 import Status

from jobsite.core.access.models import Grant, Role
from jobsite.core.database import database_now
from tests.transformations.logstores.support import URL, do_upkeep, lines, post, stored
from transformations.logstores import arrival_order, intake, upkeep

NDJSON = "application/x-ndjson"


@pytest.fixture
def client(api, editor, logstore):
    return api(editor)


def message(reply):
    return reply.json()["errors"][0]["message"]


def test_a_logstore_is_read_as_it_was_put_and_can_be_put_back(client):
    put = client.put(URL, {"retention_days": 7, "shards": 3}).json()
    assert (put["retention_days"], put["shards"], put["event_count"], put["last_received_at"]) == (7, 3, 0, None)
    assert client.put(URL, put).json() == put
    post(client, b"one\ntwo", "text/plain")
    [listed] = client.get("/projects/sales/logstores").json()["items"]
    assert listed == client.get(URL).json()
    assert listed["event_count"] == 2 and listed["stored_bytes"] > 0 and listed["last_received_at"]


@pytest.mark.parametrize("document", [{"shards": 0}, {"shards": 65}, {"retention_days": 0}, {"ttl": 1}])
def test_wrong_settings_name_their_field(client, document):
    reply = client.put(URL, document)
    assert (reply.status_code, reply.json()["errors"][0]["field"]) == (422, *document)


@pytest.mark.parametrize(
    ("content_type", "body", "events"),
    [
        (NDJSON, b'{"a": 1}\n\n{"b": {"c": [true]}, "a": null}', [{"a": "1"}, {"b": '{"c": [true]}'}]),
        ("application/json", b'[{"a": "\\u0000"}, {}]', [{"a": "\0"}, {}]),
        ("application/json; charset=utf-8", '{"é": "<b>"}'.encode(), [{"é": "<b>"}]),
        ("text/plain", b'one\r\n\n{"two"', [{"content": "one"}, {"content": '{"two"'}]),
        ("application/json", b"[]", []),
        (NDJSON, b"", []),
    ],
)
@pytest.mark.parametrize("encoding", ["identity", "gzip"])
def test_each_format_becomes_events(client, content_type, body, events, encoding):
    body = gzip.compress(body) if encoding == "gzip" else body
    reply = client.client.post(
        f"/api/v1{URL}/events", body, content_type, headers={"Content-Encoding": encoding}, CONTENT_TYPE=content_type
    )
    assert reply.json() == {"accepted": len(events)}
    assert stored(client) == events


@pytest.mark.parametrize(
    ("content_type", "bad"),
    [(NDJSON, b"{oops"), (NDJSON, b"[]"), (NDJSON, b'{"__time__": "x"}'), ("text/plain", b"\xff")],
)
def test_a_bad_line_is_named_and_refuses_the_whole_post(client, logstore, monkeypatch, content_type, bad):
    monkeypatch.setattr(intake, "BLOCK", 300_000)
    reply = post(client, lines([{"padding": "x" * 1000}] * 900) + bad + b"\n{}", content_type)
    assert reply.status_code == 422 and message(reply).startswith("Line 901")
    assert stored(client) == [] and not list(logstore.folder.iterdir())


def test_lines_that_cross_the_blocks_of_a_post_stay_whole(client, monkeypatch):
    monkeypatch.setattr(intake, "BLOCK", 1000)
    texts = ["é" * length for length in (1, 300_000, 7, 131_071, 5)]
    post(client, "\n".join(texts).encode(), "text/plain")
    assert [event["content"] for event in stored(client)] == texts


@pytest.mark.parametrize(
    ("body", "content_type", "encoding"),
    [
        (b"a=1", "application/x-www-form-urlencoded", ""),
        (b"{}", NDJSON, "br"),
        (gzip.compress(b"{}")[:-3], NDJSON, "gzip"),
    ],
    ids=["form", "brotli", "cut-off gzip"],
)
def test_a_body_that_cannot_be_read_is_refused(client, body, content_type, encoding):
    assert post(client, body, content_type, {"Content-Encoding": encoding}).status_code == 422
    assert stored(client) == []


def test_the_limit_of_a_post_holds_before_and_after_decompression(client, monkeypatch):
    monkeypatch.setattr(intake, "LARGEST_POST", 1 << 20)
    body = b"line\n" * 300_000
    assert post(client, body, "text/plain").status_code == 413
    assert post(client, gzip.compress(body), "text/plain", {"Content-Encoding": "gzip"}).status_code == 413
    assert stored(client) == []
    assert client.client.post(f"/api/v1{URL}/uploads", body, "text/plain").json() == {"accepted": 300_000}


def test_a_line_past_the_limit_is_named(client):
    reply = post(client, gzip.compress(b"a\n" + b"x" * (17 << 20), 1), "text/plain", {"Content-Encoding": "gzip"})
    assert (reply.status_code, message(reply)) == (413, "Line 2 is longer than 16 MB.")


def test_a_post_may_be_larger_than_other_requests(client):
    assert post(client, (b"x" * 999 + b"\n") * 9000, "text/plain").json() == {"accepted": 9000}


def test_a_repeated_key_stores_once_and_refuses_other_events(client):
    key = {"Idempotency-Key": "batch-1"}
    assert post(client, b"{oops", NDJSON, key).status_code == 422
    assert [post(client, b'{"a": 1}', NDJSON, key).json() for _ in range(2)] == [{"accepted": 1}] * 2
    assert post(client, b'{"a": 2}', NDJSON, key).status_code == 409
    assert stored(client) == [{"a": "1"}]


def test_posts_take_turns_among_the_shards_unless_they_share_a_key(client, logstore):
    for _ in range(4):
        post(client, b"{}")
    assert [shard.event_count for shard in logstore.shards.all()] == [2, 2]
    for _ in range(3):
        client.client.post(f"/api/v1{URL}/events?shard_key=host-1", b"{}", NDJSON)
    assert sorted(shard.event_count for shard in logstore.shards.all()) == [2, 5]


@pytest.mark.long
def test_every_window_of_the_list_is_in_posted_order_whatever_happens_to_the_shards(client):
    sent = 0
    for shards in (3, 1, 2):
        client.put(URL, {"shards": shards})
        do_upkeep(minutes=1)
        for size in (1, 3, 2, 1):
            post(client, lines({"id": number} for number in range(sent, sent + size)))
            sent += size
    for offset in range(sent + 2):
        page = client.get(f"{URL}/events?offset={offset}&limit=5").json()
        assert page["count"] == sent
        assert [int(event["id"]) for event in page["items"]] == list(range(sent))[offset : offset + 5]


def test_the_list_has_times_as_numbers_and_ends_early_at_its_size(client, monkeypatch):
    monkeypatch.setattr(arrival_order, "MOST_BYTES", 2500)
    post(client, lines([{"__time__": 5, "a": "x" * 1000}] * 9))
    assert client.get(f"{URL}/events").json()["items"] == [{"__time__": 5, "__time_ns_part__": 0, "a": "x" * 1000}] * 3


def test_viewers_read_editors_write_and_others_see_nothing(api, logstore, operator, viewer, outsider):
    def statuses(user):
        client = api(user)
        reads = [client.get(URL), client.get(f"{URL}/events")]
        reads += [client.post(f"{URL}/{call}", {}) for call in ("search", "histogram")]
        writes = [client.post(f"{URL}/{call}", {}) for call in ("events", "uploads", "v1/logs")]
        writes += [client.put(URL, {}), client.delete(URL)]
        return {reply.status_code for reply in reads}, {reply.status_code for reply in writes}

    assert statuses(viewer) == statuses(operator) == ({200}, {403})
    assert statuses(outsider) == ({404}, {404})


@pytest.fixture
def shipper(client):
    token = client.post("/tokens", {"name": "shipper", "logstore": "sales/web"}).json()
    assert token["logstore"] == "sales/web"
    return {"Authorization": f"Bearer {token['token']}"}


def test_a_limited_token_sends_events_to_its_logstore_and_does_nothing_else(client, shipper):
    client.put("/projects/sales/logstores/other", {})
    for call in ("events", "v1/logs"):
        assert client.post(f"{URL}/{call}", {}, headers=shipper).status_code == 200
    refused = [
        *(("GET", path) for path in (URL, f"{URL}/events", "/me", "/projects", "/tokens")),
        *(("POST", path) for path in (f"{URL}/search", f"{URL}/uploads", "/tokens")),
        *(("POST", f"/projects/sales/logstores/{name}/events") for name in ("other", "absent")),
        ("PUT", URL),
        ("DELETE", URL),
    ]
    assert {client.call(method, path, {}, headers=shipper).status_code for method, path in refused} == {403}


def test_a_limited_token_ends_with_its_users_role_and_with_its_logstore(client, shipper, editor, api, owner):
    Grant.objects.filter(user=editor).update(role=Role.VIEWER)
    assert post(client, b"{}", NDJSON, shipper).status_code == 403
    assert client.post("/tokens", {"name": "again", "logstore": "sales/web"}).status_code == 422
    api(owner).delete(URL)
    assert client.get("/me", headers=shipper).status_code == 401


def test_otlp_json_becomes_flat_events(client):
    def pairs(values):
        return [{"key": key, "value": value} for key, value in values.items()]

    record = {
        "timeUnixNano": "1700000000000000042",
        "severityText": "ERROR",
        "severityNumber": 17,
        "traceId": "5b8efff798038103d269b633813fc60c",
        "body": {"kvlistValue": {"values": pairs({"list": {"arrayValue": {"values": [{"intValue": "1"}]}}})}},
        "attributes": pairs({"content": {"boolValue": True}, "ratio": {"doubleValue": "NaN"}}),
        "fromALaterVersion": 1,
    }
    resource = {"attributes": pairs({"service.name": {"stringValue": "shop"}})}
    body = {
        "resourceLogs": [{"resource": resource, "scopeLogs": [{"scope": {"name": "cart"}, "logRecords": [record]}]}]
    }
    assert client.post(f"{URL}/v1/logs", body).json() == {}
    assert client.get(f"{URL}/events").json()["items"] == [
        {
            "__time__": 1_700_000_000,
            "__time_ns_part__": 42,
            "content": json.dumps({"list": [1]}, separators=",:"),
            "severity": "ERROR",
            "severity_number": "17",
            "trace_id": record["traceId"],
            "resource.service.name": "shop",
            "scope.name": "cart",
            "attributes.content": "true",
            "ratio": "NaN",
        }
    ]


@pytest.mark.parametrize("content_type", ["application/json", "application/x-protobuf", "text/plain"])
@pytest.mark.parametrize("body", [b"\xff\xff", b"[1]", b'{"resourceLogs": 3}'])
def test_what_is_not_otlp_is_refused(client, content_type, body):
    reply = client.client.post(f"/api/v1{URL}/v1/logs", body, content_type)
    status = Parse(reply.content, Status()) if "json" in content_type else Status.FromString(reply.content)
    assert (reply.status_code, status.code) == (415 if content_type == "text/plain" else 400, 3)
    assert "OTLP" in status.message


def test_on_a_full_disk_otlp_clients_are_asked_to_try_again(client, monkeypatch):
    monkeypatch.setattr("jobsite.core.disk.Space.is_full", True)
    reply = client.post(f"{URL}/v1/logs", {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"severityText": "a"}]}]}]})
    assert (reply.status_code, reply["Retry-After"], reply.json()["code"]) == (503, "2", 14)
    assert post(client, b"{}").status_code == 507


@pytest.mark.parametrize(
    ("digits", "nanoseconds"), [("", 0), ("123", 123_000_000), ("123456", 123_456_000), ("0" * 8 + "7", 7)]
)
def test_a_time_in_a_finer_unit_is_the_same_instant(client, digits, nanoseconds):
    client.post(f"{URL}/events", [{"__time__": int(f"1700000000{digits}")}, {"__time__": 5}])
    times = [list(event.values()) for event in client.get(f"{URL}/events").json()["items"]]
    assert times == [[1_700_000_000, nanoseconds], [5, 0]]


def test_a_repeated_file_is_refused_on_request_for_as_long_as_its_events_are_kept(client, logstore):
    def upload(body, query="?only_new=true", **headers):
        return client.client.post(f"/api/v1{URL}/uploads{query}", body, "text/plain", headers=headers).status_code

    def after(days):
        logstore.receipts.update(created_at=database_now() - timedelta(days))
        upkeep.expire(logstore.pk)

    assert [upload(b"a\n", **{"Idempotency-Key": key}) for key in "112"] == [200, 200, 409]
    assert upload(gzip.compress(b"a\n"), **{"Content-Encoding": "gzip"}) == 409
    assert (upload(b"b\n"), upload(b"a\n", "")) == (200, 200)
    assert [event["content"] for event in stored(client)] == ["a", "b", "a"]
    after(29)
    assert upload(b"a\n") == 409
    after(31)
    assert upload(b"a\n") == 200
