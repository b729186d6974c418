import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transformations.logstores.support import URL, lines, post, stored
from transformations import spl
from transformations.logstores import intake
from transformations.logstores.stack_traces import MOST_LINES, with_joined_lines

RECORDS = [
    "2027-01-02 10:00:00 INFO started",
    "2027-01-02 10:00:01 ERROR no order\njava.lang.IllegalStateException: empty\n\tat shop.Cart.pay(Cart.java:12)\n"
    "Caused by: java.io.IOException\n\t... 3 more",
    "INFO: still here",
    'ERROR:root:failed\nTraceback (most recent call last):\n  File "a.py", line 1, in <module>\n    attempt()\n'
    "KeyError: 'id'\nDuring handling of the above exception, another exception occurred:\n"
    'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\nshop.errors.Refused',
    "Warning: slow",
    "TypeError: x is undefined\n    at pay (/app/cart.js:3:9)",
    "Error: again\n    at pay (/app/cart.js:4:1)",
    "panic: nil map\ngoroutine 1 [running]:\nmain.pay(0x1)\n\t/app/main.go:8 +0x1d",
    "done",
]


@pytest.fixture
def client(api, editor):
    client = api(editor)
    assert client.put(URL, {"join_lines": True, "shards": 1}).json()["join_lines"]
    return client


def contents(client):
    return [event.get("content") for event in stored(client)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("block", [intake.BLOCK, 1])
def test_a_stack_trace_is_one_event_with_the_line_that_reports_it(client, monkeypatch, newline, block):
    monkeypatch.setattr(intake, "BLOCK", block)
    monkeypatch.setattr(intake, "_PIECE", 300)
    assert post(client, "\n".join(RECORDS).replace("\n", newline), "text/plain").json() == {"accepted": len(RECORDS)}
    assert contents(client) == RECORDS


def test_lines_of_different_senders_are_kept_apart(client):
    sent = [("a", "failed"), ("b", "fine"), ("a", "  at x"), ("c", "  indented"), ("a", None), ("a", "  at y")]
    post(client, lines({"__time__": n, "host": host, "content": line} for n, (host, line) in enumerate(sent)))
    assert contents(client) == ["failed\n  at x", "fine", "  indented", None, "  at y"]
    assert [event["__time__"] for event in client.get(f"{URL}/events").json()["items"]] == [0, 1, 3, 4, 5]


def test_a_pattern_says_where_events_start(client):
    client.put(URL, {"join_lines": True, "first_line": r"\[\d+\]"})
    post(client, "[1] select *\nfrom orders [2]\n[3] done\n" + "more\n" * MOST_LINES, "text/plain")
    assert contents(client) == ["[1] select *\nfrom orders [2]", "[3] done" + "\nmore" * (MOST_LINES - 1), "more"]
    for refused in ({"join_lines": True, "first_line": "("}, {"first_line": "a"}):
        assert client.put(URL, refused).json()["errors"][0]["field"] == "first_line"


def test_lines_are_joined_only_on_request(api, editor, logstore):
    assert post(api(editor), "failed\n  at x", "text/plain").json() == {"accepted": 2}


@pytest.mark.long
@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from(["x", " y", "E.Error"])), min_size=1)))
def test_each_sender_keeps_its_lines_in_their_order(posts):
    batches = [spl.from_json_lines(lines({"host": host, "content": line} for host, line in each)) for each in posts]
    events = [event for batch in with_joined_lines(batches, "") for event in spl.to_rows(batch)]
    for host in "ab":
        found = [line for event in events if event["host"] == host for line in event["content"].split("\n")]
        assert found == [line for each in posts for sender, line in each if sender == host]
