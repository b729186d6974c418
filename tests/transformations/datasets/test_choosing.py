"""The rows, the download and the SQL box of some partitions."""

import pyarrow as pa
import pytest

ORDERS = "/projects/sales/datasets/orders"
KEYS = ["2026-03-01", "2026-03-02T05:00Z", "2026-03-02T06:00Z", "2026-03-03", "<b>"]
SUM = {"query": "select sum(n)::int from dataset"}


@pytest.fixture
def partitioned(write):
    for power, key in enumerate(KEYS):
        write({"n": [2**power]}, "partition", key=key)


@pytest.mark.long
def test_the_calls_read_one_partition_or_a_range(partitioned, api, viewer):
    client = api(viewer)
    for query, wanted in [
        ("partition=2026-03-02", [2, 4]),
        ("from=2026-03-02T06:00Z&to=2026-03-03", [4, 8]),
        ("partition=2026-03-02&transaction=2", [2]),
    ]:
        assert client.get(f"{ORDERS}/rows?{query}").json() == {
            "count": len(wanted),
            "items": [{"n": n} for n in wanted],
        }
    assert client.get(f"{ORDERS}/download?from=2026-03-01&to=2026-03-02").getvalue() == b'"n"\n1\n2\n4\n'
    assert client.post(f"{ORDERS}/sql", SUM | {"partition": "2026-03-03"}).json()["rows"] == [[8]]
    days = {"from": "2026-03-01", "to": "2026-03-02"}
    assert client.post(f"{ORDERS}/sql", SUM | {"partitions": days}).json()["rows"] == [[7]]
    assert client.post(f"{ORDERS}/sql", SUM | {"partitions": days, "partition": "a"}).status_code == 422
    for query in ("from=a", "to=a", "partition=a&from=a&to=b", "from=b&to=a"):
        assert client.get(f"{ORDERS}/rows?{query}").status_code == 422


def test_a_mistyped_key_is_refused_and_an_empty_partition_is_not(write, api, viewer):
    write({"n": [1]}, "partition", key="2026-12-21")
    write({"n": pa.array([], pa.int64())}, "partition", key="2026-12-22")
    client = api(viewer)
    for query in ("partition=21.12.2026", "partition=2026-12-23", "from=2027&to=2028", "from=01.12.2026&to=31.12.2026"):
        reply = client.get(f"{ORDERS}/download?{query}")
        assert reply.status_code == 422 and "from `2026-12-21` to `2026-12-22`" in reply.text
    assert client.get(f"{ORDERS}/download?partition=2026-12-22").getvalue() == b'"n"\n'
    assert client.get(f"{ORDERS}/rows?from=2026-12&to=2027").json()["count"] == 1


def test_a_dataset_without_partitions_refuses_a_key(write, api, viewer, logged_in):
    write({"n": [1]}, "append")
    assert "has no partitions" in api(viewer).get(f"{ORDERS}/rows?partition=2026-03-01").text
    assert "has no partitions" in logged_in(viewer).get(f"{ORDERS}?from=2026-03-01").text
    assert 'name="from"' not in logged_in(viewer).get(ORDERS).text


def test_the_pages_keep_the_choice_for_the_download_and_the_sql_box(partitioned, logged_in, viewer):
    client = logged_in(viewer)
    page, chosen = client.get(f"{ORDERS}?from=2026-03-02").text, "?from=2026-03-02&amp;to=2026-03-02"
    assert "Rows 1 to 2 of 2" in page and f"/download{chosen}&amp;format=csv" in page and f"/sql{chosen}" in page
    assert "<b>" not in client.get(ORDERS, {"from": "<b>"}).text
    assert client.post(f"{ORDERS}/sql?from=2026-03-01", SUM | {"from": "2026-03-02"}).context["result"].rows == [[6]]
    assert "comes before the first" in client.post(f"{ORDERS}/sql", SUM | {"from": "b", "to": "a"}).text
