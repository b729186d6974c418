from datetime import UTC, datetime

import pytest

from tests.transformations.logstores.support import URL, do_upkeep, lines, post
from transformations.logstores import search, segments, time_scans

NOON = 1_700_000_400
TWICE = "* | extend part = '[1, 2]' | expand-values part"


def at(second):
    return datetime.fromtimestamp(NOON + second, UTC).isoformat()


@pytest.fixture(autouse=True)
def ample_time(monkeypatch):
    monkeypatch.setattr(time_scans, "SCAN_SECONDS", 1000)


@pytest.fixture
def client(api, editor, logstore):
    """Events 0 to 29, one a second, in ten posts of which six are compacted."""
    client = api(editor)
    for first in range(0, 30, 3):
        numbers = range(first, first + 3)
        post(client, lines({"__time__": NOON + number, "id": number, "third": number % 3} for number in numbers))
        if first == 15:
            do_upkeep(minutes=1)
    return client


@pytest.fixture
def no_time(monkeypatch):
    """Each call scans one segment."""
    monkeypatch.setattr(time_scans, "SCAN_SECONDS", -1)
    monkeypatch.setattr(segments, "FULL_SIZE", 1)


def pages(client, call, **query):
    replies = [client.post(f"{URL}/{call}", query).json()]
    while replies[-1]["cursor"]:
        replies.append(client.post(f"{URL}/{call}", query | {"cursor": replies[-1]["cursor"]}).json())
        assert len(replies) < 100
    return replies


def ids(*replies):
    return [int(hit["event"]["id"]) for reply in replies for hit in reply["items"]]


@pytest.mark.parametrize("limit", [1, 4, 100])
def test_pages_give_every_match_once_the_last_received_first(client, limit):
    found = pages(client, "search", rule="* | where third != '1'", from_time=at(2), to_time=at(27), limit=limit)
    assert ids(*found) == [number for number in range(26, 1, -1) if number % 3 != 1]
    assert {len(page["items"]) for page in found[:-1]} <= {limit}


@pytest.mark.long
def test_a_page_can_end_between_the_results_of_one_event(client):
    found = pages(client, "search", rule=f".let a = {TWICE}; $a; * | project id", limit=2, from_time=at(14))
    results = [
        (int(hit["event"]["id"]), hit["result_set"], hit["event"].get("part"))
        for page in found
        for hit in page["items"]
    ]
    each = [("a", "1"), ("a", "2"), ("default", None)]
    assert results == [(number, *result) for number in range(29, 13, -1) for result in each]


def test_a_search_that_runs_out_of_time_says_how_far_it_got_and_goes_on(client, no_time):
    found = pages(client, "search", rule="* | where id in ('0', '16', '29')")
    assert len(found) > 3 and all(page["scanned_to"] for page in found[:-1])
    assert sorted(ids(*found)) == [0, 16, 29]
    assert sum(page["scanned"] for page in found) >= 30


def test_a_cursor_outlasts_compaction_and_new_events(client):
    first = client.post(f"{URL}/search", {"limit": 5}).json()
    post(client, b'{"id": 30}')
    do_upkeep(minutes=1)
    assert ids(first, *pages(client, "search", cursor=first["cursor"])) == list(range(29, -1, -1))


def test_large_results_make_short_pages(client, monkeypatch):
    monkeypatch.setattr(search, "PAGE_BYTES", 3000)
    found = pages(client, "search", rule="* | extend padding = lpad('', 1000, 'x')")
    assert ids(*found) == list(range(29, -1, -1))
    assert max(len(page["items"]) for page in found) <= 3


def test_the_tail_gives_only_what_has_arrived_since(client):
    latest = client.post(f"{URL}/search", {"limit": 1}).json()["latest"]
    client.put(URL, {"shards": 3})
    for number in (30, 31, 32):
        post(client, lines([{"id": number}]))
    do_upkeep(minutes=1)
    tail = client.post(f"{URL}/search", {"after": latest}).json()
    assert (ids(tail), tail["cursor"]) == ([32, 31, 30], None)
    assert client.post(f"{URL}/search", {"after": tail["latest"]}).json()["items"] == []


@pytest.mark.long
@pytest.mark.parametrize("smallest_file", [0, segments.SMALLEST_FILE])
@pytest.mark.parametrize(
    "rule",
    [
        "* | where rare = 'x'",
        "* | where \"a.b\" = '7'",
        "* | parse-kv pairs | where n = '7'",
        "* | pack-fields -keep as all | where all like '%rare%' | project-away all",
    ],
)
def test_a_match_is_found_by_any_field_and_comes_with_all_of_them(
    api, editor, logstore, monkeypatch, rule, smallest_file
):
    monkeypatch.setattr(segments, "SMALLEST_FILE", smallest_file)
    events = [{"id": str(n), "a.b": str(n), "pairs": f"n={n}"} | ({"rare": "x"} if n == 7 else {}) for n in range(20)]
    for part in (events, [{"other": "1"}], [{"other": "2"}]):
        post(api(editor), lines(part))
    [hit] = api(editor).post(f"{URL}/search", {"rule": rule}).json()["items"]
    assert hit["event"].items() >= events[7].items()
    assert sum(api(editor).post(f"{URL}/histogram", {"rule": rule}).json()["counts"]) == 1


def test_a_random_sample_is_drawn_once(api, editor, logstore):
    post(api(editor), lines({"id": number} for number in range(2000)))
    found = api(editor).post(f"{URL}/search", {"rule": "* | where id != '' and random() < 0.5"}).json()
    assert 800 < found["matched"] < 1200


def test_a_search_counts_fields_and_row_errors(client):
    found = client.post(f"{URL}/search", {"rule": "* | extend n = 6 / cast(third as bigint) | project id, n"}).json()
    assert found["fields"] == {"__time__": 30, "__time_ns_part__": 30, "id": 30, "n": 20}
    assert (found["matched"], found["failed"]) == (30, 10) and found["row_errors"][0].startswith("Line 1, column")


@pytest.mark.parametrize("call", ["search", "histogram"])
@pytest.mark.parametrize("query", [{"rule": "* | wher"}, {"cursor": "1"}, {"from_time": at(1), "to_time": at(0)}])
def test_a_wrong_query_is_refused(client, call, query):
    assert client.post(f"{URL}/{call}", query).status_code == 422


@pytest.mark.long
@pytest.mark.parametrize(("rule", "counts"), [("", [3, 10, 10, 5]), (f"{TWICE} | where third = '0'", [1, 4, 3, 2])])
def test_the_histogram_counts_each_event_once_in_its_step(api, editor, logstore, no_time, rule, counts):
    client = api(editor)
    for first in range(0, 40, 4):
        post(client, lines({"__time__": NOON + n, "third": (n - 1) % 3} for n in range(first, first + 4) if n < 35))
    found = pages(client, "histogram", rule=rule, from_time=at(7), to_time=at(1000))
    totals = [sum(step) for step in zip(*(page["counts"] for page in found), strict=True)]
    assert len(found) > 1 and found[0]["step_seconds"] == 10
    assert totals == counts + [0] * 96


def test_with_no_range_the_histogram_spans_the_events_even_absurd_ones(client):
    whole = client.post(f"{URL}/histogram", {}).json()
    assert (whole["step_seconds"], whole["counts"]) == (1, [1] * 30)
    post(client, lines([{"__time__": 2**63 - 1}, {"__time__": -(2**63)}]))
    assert sum(client.post(f"{URL}/histogram", {}).json()["counts"]) == 32
    assert len(client.post(f"{URL}/search", {}).json()["items"]) == 32


@pytest.mark.long
@pytest.mark.parametrize("limit", [1, 4, 100])
def test_the_figures_of_pages_add_up(client, limit):
    rule = "* | where 6 / cast(third as bigint) > 0"
    found, counted = pages(client, "search", rule=rule, limit=limit), pages(client, "histogram", rule=rule)
    assert [sum(page[figure] for page in found) for figure in ("scanned", "matched", "failed")] == [30, 20, 10]
    assert sum(page["failed"] for page in counted) == 10


def test_events_from_the_future_are_counted_as_they_are_listed(client):
    post(client, lines([{"__time__": 4_000_000_000, "id": 30}]))
    for query in ({}, {"from_time": at(20)}):
        [counted], listed = pages(client, "histogram", **query), ids(*pages(client, "search", **query))
        assert (sum(counted["counts"]), counted["later"], 30 in listed) == (len(listed), 1, True)
