import io
import uuid
from contextlib import contextmanager
from decimal import Decimal

import openpyxl
import pyarrow.parquet as pq
import pytest
from django.conf import settings

from jobsite.core.access.models import Grant, Project, Role
from jobsite.core.audit.models import Entry
from tests.transformations.logstores.support import lines
from transformations import spl
from transformations.datasets.models import Dataset
from transformations.files import store
from transformations.logstores import appends, segments
from transformations.logstores.models import Logstore
from transformations.workbench import calls, history
from transformations.workbench.models import PastQuery

URL = "/projects/sales/datasets/orders"
SQL = "/projects/sales/sql"
ENDLESS = "select sum(hash(range)) from range(1000000000000)"


@pytest.fixture
def ask(api, viewer):
    """The rows, or else the reason."""
    own = api(viewer)

    def call(query, client=own, **more):
        reply = client.post(SQL, {"query": query, **more}).json()
        return reply["rows"] if "rows" in reply else " ".join(map(str, reply["errors"][0].values()))

    return call


@pytest.fixture
def make(project, write):
    def made(name, rows, within=project, **how):
        write(rows, into=(dataset := Dataset.objects.get_or_create(project=within, name=name)[0]), **how)
        return dataset

    return made


def test_datasets_are_joined_under_their_own_names_on_any_branch(ask, make):
    make("orders", {"shop": [1, 1, 2], "n": [1, 2, 4]})
    make("shop-names", {"id": [1, 2], "name": ["a", "b"]})
    make("orders", {"shop": [2], "n": [8]}, branch="trial")
    for name in ('"shop-names"', "Shop_Names", '"sales/shop-names"', "query_table('shop-names')"):
        query = f"select name, sum(n) from ORDERS--it's here\njoin {name} on shop = id group by 1 order by 1"
        assert ask(query) == [["a", 3], ["b", 4]]
    assert ask(query, branch="trial") == [["b", 8]]
    make("shop_names", {"id": [7]})
    assert ask('select (select max(id) from shop_names), (select max(id) from "shop-names")') == [[7, 2]]


def test_a_query_reaches_only_what_its_reader_may_see(ask, api, make, viewer, outsider, tmp_path):
    shared, hidden = make("orders", {"n": [1]}), make("payroll", {"n": [2]})
    other = make("rates", {"n": [3]}, Project.objects.create(name="bank"))
    Grant.objects.create(resource=shared, user=outsider, role=Role.VIEWER)
    guest = api(outsider)
    assert ask("from orders", guest) == [[1]]
    assert ask("from payroll", guest) == ask("from payrolx", guest).replace("payrolx", "payroll")
    assert "Did you mean `payroll`" in ask("from payrolx")
    assert "orders" in str(listed := guest.get(f"{SQL}/tables").json()) and "payroll" not in str(listed)
    for reaching in (f"'{hidden.folder}/*.parquet'", f"glob('{settings.DATA_FOLDER}/**')", "read_text('/etc/passwd')"):
        assert "only tables" in ask(f"from {reaching}", guest)
    assert "There is no table `bank/rates`" in ask('from "bank/rates"')
    Grant.objects.create(resource=other, user=viewer, role=Role.VIEWER)
    assert ask('from "bank/rates"') == [[3]]
    assert not list((settings.DATA_FOLDER / "work").iterdir())


def test_a_dataset_with_no_rows_here_says_why_and_spoils_no_other_query(ask, project):
    Dataset.objects.create(project=project, name="empty")
    Dataset.objects.create(project=project, name="outside", table="public.far")
    assert "Nothing has been written to `empty`" in ask("from empty")
    assert "another database" in ask("from outside")
    assert ask("select 1 as empty, 2 as outside") == [[1, 2]]


def test_each_query_draws_random_numbers_of_its_own_and_knows_the_time(ask):
    query = "select random(), uuid(), now(), timestamptz '2027-01-01 00:00'::varchar, '01:00:00+02'::timetz, 7::bignum"
    [first], [second] = ask(query), ask(query)
    assert all(one != other for one, other in zip(first[:3], second[:3], strict=True))
    assert first[3:] == ["2027-01-01 00:00:00+00", "01:00:00+02", "7"]


@pytest.mark.parametrize("smallest_file", [0, 2**20])
def test_a_logstore_has_a_column_for_every_field_wherever_it_is_stored(
    ask, api, editor, make, monkeypatch, smallest_file
):
    monkeypatch.setattr(segments, "SMALLEST_FILE", smallest_file)
    api(editor).put("/projects/sales/logstores/web", {})
    assert ask("select count(*), max(__time__) from web") == [[0, None]]
    usual = [{"host": "a", "status": "200"}] * 200
    posts = [[*usual, {"status": "500", "host": "b", "it's rare": "x"}], [{"Host": "c", "host": "d"}], [{"Host": "e"}]]
    posts[-1][0] |= {"": "f", "x\0": "g"}
    logstore = Logstore.objects.get()
    for events in posts:
        appends.commit(appends.stage(logstore, spl.from_json_lines(lines(events))), logstore.shards.first())
    query = """select host, "Host (2)", status, "it's rare", count(*) from web group by all order by all"""
    assert ask(query) == [
        ["a", None, "200", None, 200],
        ["b", None, "500", "x", 1],
        ["d", "c", None, None, 1],
        ["e", "e", None, None, 1],
    ]
    assert ask('select max("(no name)"), max("x\ufffd") from web') == [["f", "g"]]
    make("web", {"n": [1]})
    assert ask("select (select count(*) from web), (select count(*) from logstores.web)") == [[1, 203]]
    assert [table["sql"] for table in api(editor).get(f"{SQL}/tables").json()["items"]] == ['"web"', 'logstores."web"']


def test_a_download_has_all_rows_in_each_format(api, viewer, project):
    def download(query, format):
        return api(viewer).post(f"{SQL}/download", {"query": query, "format": format}).getvalue()

    assert len(download("from range(40000)", "csv").splitlines()) == 40_001
    query = (
        "select '=1' as t, 1.50 as d, interval 2 day as i, 'a'::enum('a') as e, [1] as l, null as n, time '01:02' as c"
    )
    assert download(query, "csv").splitlines()[1] == b'''"'=1",1.50,"2 days","a","[1]",,"01:02:00.000000"'''
    assert pq.read_table(io.BytesIO(download(query, "parquet"))).to_pylist()[0]["d"] == Decimal("1.50")
    assert list(openpyxl.load_workbook(io.BytesIO(download(query, "xlsx"))).active.values)[1][:3] == (
        "=1",
        1.5,
        "2 days",
    )
    assert download("from range(300000) order by 1 desc", "csv").split()[1:] == [
        b"%d" % n for n in range(299_999, -1, -1)
    ]
    assert download("select 1 as n where false", "csv") == b'"n"\n'
    assert b"Could not convert" in download("select if(range < 39000, '1', 'x')::int from range(40000)", "csv")


@pytest.mark.parametrize("end", ["; -- all; of them", " -- all", ";\n/* é */ ;\n"])
def test_a_query_may_end_in_a_semicolon_and_comments(ask, make, end):
    make("orders", {"n": [1]})
    assert ask(f"select count(*), 'é;' from orders{end}") == [[1, "é;"]]


def test_a_download_names_columns_apart_as_the_answer_does(api, viewer, project):
    client, asked = api(viewer), {"query": "select 1 as oid, 2 as oid, 3::bignum as OID; -- thrice"}
    names = [column["name"] for column in client.post(SQL, asked).json()["columns"]]
    file = client.post(f"{SQL}/download", asked | {"format": "parquet"}).getvalue()
    assert pq.read_table(io.BytesIO(file)).column_names == names == ["oid", "oid_1", "OID_2"]
    assert client.post(f"{SQL}/download", asked).getvalue().startswith(b'"oid","oid_1","OID_2"')


def test_a_branch_that_has_no_rows_anywhere_is_refused(ask, api, viewer, make):
    make("orders", {"n": [1]}), make("trial", {"n": [2]}, branch="dev")
    client, asked = api(viewer), {"query": "from orders", "branch": "dve"}
    replies = [client.post(url, asked) for url in (SQL, f"{SQL}/download")]
    replies += [client.get(f"{url}?branch=dve") for url in (f"{SQL}/tables", f"{URL}/profile", f"{URL}/comparison")]
    replies.append(client.get(f"{URL}/comparison?old_branch=dve"))
    assert all(reply.status_code == 404 and "Did you mean `dev`?" in reply.text for reply in replies)
    assert ask("from orders", branch="dev") == [[1]]
    assert client.get(f"{URL}/rows?branch=dve").json()["count"] == 1
    rates = make("rates", {"n": [3]}, Project.objects.create(name="bank"), branch="theirs")
    Grant.objects.create(resource=rates, user=viewer, role=Role.VIEWER)
    assert ask('from "bank/rates"', branch="theirs") == [[3]]


def test_a_download_tells_times_with_a_zone_from_those_without(api, viewer, project):
    query = "select timestamp '2026-03-01 09:00' as wall, timestamptz '2026-03-01 09:00+01' as instant"
    file = api(viewer).post(f"{SQL}/download", {"query": query}).getvalue()
    assert file.splitlines()[1] == b'"2026-03-01T09:00:00.000000","2026-03-01T08:00:00.000000Z"'


def test_what_leaves_as_a_file_is_audited_for_owners_and_looking_is_not(ask, api, make, viewer, editor, owner, project):
    make("orders", {"n": [1]}), make("payroll", {"n": [2]})
    Logstore.objects.create(project=project, name="web")
    store.save_file(project, "raw.csv", [b"n"], None)
    client = api(viewer)
    ask("from payroll"), client.get(f"{URL}/rows"), client.get(f"{URL}/download?partition=a")
    client.post(f"{SQL}/download", {"query": "select absent from payroll"})
    assert not Entry.objects.filter(action="read").exists()
    client.get(f"{URL}/download").getvalue(), client.get("/projects/sales/files/raw.csv").getvalue()
    client.post(f"{SQL}/download", {"query": "from orders, web", "format": "xlsx"}).getvalue()
    assert sorted(Entry.objects.filter(action="read", username="viewer").values_list("name", "note")) == [
        ("orders", "Named in a query on `main`, whose answer was downloaded as xlsx"),
        ("orders", "Transaction 1 on `main`, downloaded as csv"),
        ("raw.csv", "Downloaded"),
        ("web", "Named in a query on `main`, whose answer was downloaded as xlsx"),
    ]
    assert [api(user).get("/projects/sales/audit?action=read").json()["count"] for user in (owner, editor)] == [4, 0]


def test_a_query_is_kept_in_its_users_history_and_only_they_can_cancel_it(ask, api, viewer, editor, monkeypatch):
    key, recording, cancels = str(uuid.uuid4()), history.recording, []

    @contextmanager
    def cancelled_meanwhile(*asked):
        with recording(*asked) as go_on:
            cancels.extend(api(each).post(f"{SQL}/cancel", {"id": key}).status_code for each in (editor, viewer))
            yield go_on

    ask("select 0")
    ask("select 1", id=str(uuid.uuid4()))
    ask("select nothing", id=str(uuid.uuid4()), branch="trial")
    monkeypatch.setattr(history, "recording", cancelled_meanwhile)
    assert "cancelled" in ask(ENDLESS, id=key)
    assert cancels == [404, 204]
    past = api(viewer).get(f"{SQL}/history").json()["items"]
    assert [(each["status"], each["branch"]) for each in past] == [
        ("cancelled", "main"),
        ("failed", "trial"),
        ("succeeded", "main"),
    ]
    assert api(editor).get(f"{SQL}/history").json()["count"] == 0
    Grant.objects.all().delete()
    Project.objects.get().delete()
    assert not PastQuery.objects.exists()


@pytest.mark.long
def test_what_does_not_fit_in_memory_spills_to_disk_within_a_limit(ask, monkeypatch):
    query = "select count(*), sum(n) from (select md5(range::varchar), count(*) as n from range(8000000) group by 1)"
    assert ask(query) == [[8_000_000, 8_000_000]]
    monkeypatch.setattr(calls, "QUERY_DISK_MB", 1)
    assert "more than 1 MB of disk" in ask(query)


def test_sql_reads_the_dataset_and_nothing_else(api, viewer, write, tmp_path):
    write({"n": [1, 2]})
    (tmp_path / "other.csv").write_text("a\n1\n")
    assert api(viewer).post(f"{URL}/sql", {"query": "select sum(n) from dataset"}).json()["rows"] == [[3]]
    for query in (f"from '{tmp_path}/other.csv'", "drop view dataset"):
        assert api(viewer).post(f"{URL}/sql", {"query": query}).status_code == 422


@pytest.mark.long
def test_a_query_is_held_to_its_rows_memory_and_time(api, viewer, write, monkeypatch):
    def ask(query, **more):
        return api(viewer).post(f"{URL}/sql", {"query": query, **more})

    write({"n": [1, 2]})
    answer = ask("from range(1000000000000)", limit=3).json()
    assert (answer["rows"], answer["truncated"]) == ([[0], [1], [2]], True)
    monkeypatch.setattr(calls, "QUERY_MEMORY_MB", 400)
    assert "Narrow it" in ask("select len(list(range)) from range(1000000000)").text
    monkeypatch.setattr(calls, "QUERY_SECONDS", 1)
    assert "more than 1 s" in ask("select sum(hash(range)) from range(1000000000000)").text


def test_a_pivot_is_a_query_but_a_change_that_holds_one_is_not(api, viewer, write):
    def ask(query):
        return api(viewer).post(f"{URL}/sql", {"query": query})

    write({"shop": ["é;", "b", "b"], "n": [1, 2, 3]})
    assert ask("pivot (from dataset where shop <> 'é;') on shop using sum(n); -- by shop").json()["rows"] == [[5]]
    assert "cannot change" in ask("create table kept as pivot dataset on shop using sum(n)").text


def test_an_interval_shows_as_sql_writes_it(api, viewer, write):
    write({"n": [1]})
    query = "select interval '1 month 2 days 30 hours 0.5 seconds', [interval '-10 seconds', interval 0 day]"
    answer = api(viewer).post(f"{URL}/sql", {"query": query}).json()
    assert answer["rows"] == [["1 month 2 days 30:00:00.5", ["-00:00:10", "00:00:00"]]]
