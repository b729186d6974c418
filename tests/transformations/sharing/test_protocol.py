import io
import json
import random
from datetime import timedelta
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.test import Client
from django.utils import timezone

from jobsite.core.access.models import ApiToken, Grant, Role
from jobsite.core.audit.models import Entry
from transformations.datasets import compaction
from transformations.datasets.models import Dataset
from transformations.sharing import files

SHARE = "/sharing/shares/sales"
TABLE = f"{SHARE}/schemas/main/tables/orders"
OF_TABLE = [
    ("HEAD", TABLE),
    *(("GET", f"{TABLE}/{end}") for end in ("version", "metadata")),
    ("POST", f"{TABLE}/query"),
]
OF_SHARE = [("GET", SHARE + end) for end in ("", "/schemas", "/schemas/main/tables", "/all-tables")]


def reader(user, **limits):
    token = ApiToken.issue(user, "notebook", **{"only_reads": True} | limits)[1]
    return Client(headers={"Authorization": f"Bearer {token}"}, enforce_csrf_checks=True)


@pytest.fixture
def client(viewer):
    return reader(viewer)


def query(client, table=TABLE, **asked):
    reply = client.post(f"{table}/query", asked, "application/json")
    assert reply.status_code == 200, reply.text
    return [json.loads(line) for line in reply.text.splitlines()]


def addresses(lines):
    return [urlsplit(line["file"]["url"]).path for line in lines if "file" in line]


def table_of(lines):
    return pa.concat_tables(pq.read_table(io.BytesIO(Client().get(url).getvalue())) for url in addresses(lines))


def numbers(lines):
    return table_of(lines)["n"].to_pylist()


def test_grants_apply_to_every_call(client, logged_in, viewer, outsider, project, dataset, write):
    def statuses(caller, calls):
        return {caller.generic(method, path).status_code for method, path in calls}

    write({"n": [1]})
    write({"n": [2]}, branch="secret-plan")
    every = [("GET", "/sharing/shares"), *OF_SHARE, *OF_TABLE]
    assert statuses(client, every) == {200}
    assert statuses(Client(), every) == statuses(logged_in(viewer), every) == {401}
    assert statuses(reader(viewer, expires_at=timezone.now()), every) == {401}
    assert statuses(reader(viewer, only_reads=False, limit=dataset), every) == {403}
    stranger = reader(outsider)
    assert statuses(stranger, OF_SHARE + OF_TABLE) == {404}
    assert stranger.get("/sharing/shares").json() == {"items": []}
    write({"n": [3]}, into=(aside := Dataset.objects.create(project=project, name="aside")))
    Grant.objects.create(resource=aside, user=outsider, role=Role.VIEWER)
    assert statuses(stranger, OF_TABLE) == {404}
    seen = "".join(stranger.get(path).text for _, path in OF_SHARE)
    assert "aside" in seen and "orders" not in seen and "secret-plan" not in seen
    assert stranger.get(f"{TABLE}/metadata").json().keys() == {"errorCode", "message"}


def test_lists_come_in_pages_that_neither_skip_nor_repeat(client, project, dataset, write):
    def add(name, **how):
        write({"n": [1]}, into=Dataset.objects.create(project=project, name=name), **how)

    add("b")
    add("d")
    add("c", branch="trial")
    names, asked = [], {"maxResults": 2}
    while "nextPageToken" in (page := client.get(f"{SHARE}/all-tables", asked).json()):
        names += page["items"]
        asked["pageToken"] = page["nextPageToken"]
        if len(names) == 2:
            add("a")
    listed = [f"{each['schema']}.{each['name']}" for each in names + page["items"]]
    assert listed == ["main.b", "main.d", "trial.b", "trial.c", "trial.d"]
    assert client.get(f"{SHARE}/schemas", asked).status_code == 400
    assert client.get(f"{SHARE}/schemas?maxResults=-1").status_code == 400
    assert client.get(f"{SHARE}/schemas?maxResults=0").json()["items"] == []


def test_versions_and_branches_are_read_as_they_were_also_after_compaction(client, dataset, write):
    first = write({"n": [1]})
    for number in range(2, 40):
        last = write({"n": [number]}, "append")
    write({"n": [0], "later": ["x"]}, "append", branch="trial")
    assert all(compaction.merge(dataset, "main", group) for group in compaction.plan(dataset, "main"))
    assert len(addresses(query(client))) == 1
    assert numbers(query(client)) == [*range(1, 40)]
    assert numbers(query(client, version=2)) == [1, 2]
    assert numbers(query(client, timestamp=first.created_at.isoformat())) == [1]
    assert table_of(query(client, TABLE.replace("main", "Trial")))["later"].null_count == 39
    assert client.head(TABLE)["Delta-Table-Version"] == "39"
    assert client.get(f"{TABLE}/version", {"startingTimestamp": "2000-01-01T00:00:00Z"})["Delta-Table-Version"] == "1"
    late = {"startingTimestamp": (last.created_at + timedelta(seconds=1)).isoformat()}
    assert client.get(f"{TABLE}/version", late).status_code == 400
    refused = [{"version": 0}, {"version": 10**30}, {"timestamp": "2000-01-01 00:00:00"}, {"startingVersion": 1}, []]
    replies = [client.post(f"{TABLE}/query", json.dumps(body), "application/json") for body in refused]
    assert [reply.status_code for reply in replies] == [404, 404, 400, 400, 400]
    assert client.head(TABLE.replace("main", "mian")).status_code == 404


def test_a_time_whose_version_retention_has_removed_gives_no_other(client, dataset, write):
    times = [write({"n": [number]}, "append").created_at.isoformat() for number in range(1, 5)]
    dataset.transactions.filter(position=2).delete()
    reply = client.post(f"{TABLE}/query", {"timestamp": times[1]}, "application/json")
    assert (reply.status_code, "removed by retention" in reply.text) == (404, True)
    assert client.get(f"{TABLE}/version", {"startingTimestamp": times[1]}).status_code == 404
    assert numbers(query(client, timestamp=times[2])) == [1, 2, 3]
    assert client.get(f"{TABLE}/version", {"startingTimestamp": times[3]})["Delta-Table-Version"] == "4"


def test_later_pages_and_refreshes_stay_on_the_version_of_the_first(client, write):
    for number in range(3):
        write({"n": [number] * 2}, "append")
    assert [len(addresses(query(client, limitHint=rows))) for rows in (0, 2, 3, 99)] == [1, 1, 2, 3]
    first = query(client, maxFiles=2, includeRefreshToken=True)
    write({"n": [9]})
    end = first[-1]["endStreamAction"]
    second = query(client, maxFiles=2, pageToken=end["nextPageToken"])
    assert numbers(first + second) == numbers(query(client, refreshToken=end["refreshToken"])) == [0, 0, 1, 1, 2, 2]
    assert "nextPageToken" not in second[-1]["endStreamAction"]


def test_each_read_is_audited_for_owners(client, api, viewer, owner, dataset, write):
    write({"n": [1]})
    client.get(f"{TABLE}/metadata")
    query(client)
    entry = Entry.objects.get(action="read")
    assert (entry.username, entry.token, entry.name) == ("viewer", "notebook", "orders")
    assert ["by Delta" in api(user).get("/projects/sales/audit").text for user in (owner, viewer)] == [True, False]


def test_an_address_takes_ranges_and_ends_with_its_time_its_token_or_the_grant(client, viewer, write, monkeypatch):
    write({"n": range(100)})
    lines = query(client)
    [url], size, anyone = addresses(lines), lines[2]["file"]["size"], Client()
    whole = anyone.get(url).getvalue()
    assert (len(whole), anyone.head(url)["Content-Length"]) == (size, str(size))
    monkeypatch.setattr(files, "_CHUNK_BYTES", 7)
    chance = random.Random(1)
    for start, end in [(0, 0), (size - 1, size), *(sorted(chance.sample(range(size), 2)) for _ in range(10))]:
        reply = anyone.get(url, headers={"Range": f"bytes={start}-{end}"})
        assert (reply.status_code, reply.getvalue()) == (206, whole[start : end + 1])
        assert reply["Content-Range"] == f"bytes {start}-{min(end, size - 1)}/{size}"
    for header, status, body in [
        ("-4", 206, b"PAR1"),
        ("4-", 206, whole[4:]),
        (f"{size}-", 416, b""),
        ("5-1", 200, whole),
    ]:
        reply = anyone.get(url, headers={"Range": f"bytes={header}"})
        assert (reply.status_code, reply.getvalue()) == (status, body)
    assert anyone.get(url.replace("files/", "files/x")).status_code == 403
    monkeypatch.setattr(files, "MOST_SECONDS", -1)
    assert anyone.get(addresses(query(client))[0]).status_code == 403
    monkeypatch.undo()
    [other] = addresses(query(reader(viewer)))
    ApiToken.objects.latest("pk").delete()
    assert [anyone.head(each).status_code for each in (url, other)] == [200, 403]
    Grant.objects.filter(user=viewer).delete()
    assert anyone.get(url).status_code == 403


def test_types_that_the_protocol_lacks_are_served_as_ones_that_it_has(client, write):
    spans = pa.array([timedelta(seconds=1)], pa.duration("us"))
    write(columns := {"blank": [None], "span": spans, "local": pa.array([0], pa.timestamp("us")), "list": [[1]]})
    lines = query(client)
    declared = [field["type"] for field in json.loads(lines[1]["metaData"]["schemaString"])["fields"]]
    assert declared == ["string", "long", "timestamp", {"type": "array", "elementType": "long", "containsNull": True}]
    assert table_of(lines).schema.types[:2] == [pa.string(), pa.int64()]
    write(pa.table(columns)[:0])
    assert table_of(query(client)).shape == (0, 4)


def test_the_profile_file_has_a_token_that_only_reads(logged_in, viewer, write):
    write({"n": [1]})
    profile = json.loads(logged_in(viewer).post("/profile-file", {"expires_at": 7}).content)
    assert profile["endpoint"] == "http://testserver/sharing" and profile["expirationTime"].endswith("Z")
    client = Client(headers={"Authorization": f"Bearer {profile['bearerToken']}"})
    assert numbers(query(client)) == [1]
    assert client.post("/api/v1/tokens", {"name": "more"}, "application/json").status_code == 403
