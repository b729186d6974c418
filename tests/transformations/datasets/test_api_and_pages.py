import io
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transformations.datasets import parquet, sql_box

URL = "/projects/sales/datasets/orders"


def test_rows_are_paged_across_files_and_row_groups(api, viewer, write):
    write({"n": range(20)})
    write({"n": range(20, 40)}, "append")
    assert api(viewer).get(f"{URL}/rows?offset=12&limit=20").json()["items"] == [{"n": n} for n in range(12, 32)]
    assert api(viewer).get(f"{URL}?transaction=1").json()["schema"] == [{"name": "n", "type": "bigint"}]
    assert api(viewer).get("/projects/sales/datasets").json()["items"][0]["row_count"] == 40


def test_awkward_values_are_valid_json(api, viewer, write):
    pairs = pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8()))
    write({"f": [float("nan")], "d": [Decimal("1.50")], "b": [b"\xff"], "s": [{"x": [float("inf")]}], "m": pairs})
    expected = {"f": "NaN", "d": 1.5, "b": "/w==", "s": {"x": ["Infinity"]}, "m": {"k": 1}}
    assert api(viewer).get(f"{URL}/rows").json()["items"] == [expected]


def test_downloads_keep_formulas_as_text_and_numbers_as_numbers(api, viewer, write, monkeypatch):
    monkeypatch.setattr(parquet, "ROW_GROUP_BYTES", 1)
    write(columns := {"t": ["=1+1", "a-b"] * 10, "n": [-5, None] * 10})
    text = api(viewer).get(f"{URL}/download").getvalue().decode("utf-8-sig")
    assert text.splitlines()[:3] == ['"t","n"', '"\'=1+1",-5', '"a-b",']
    assert (
        pq.read_table(io.BytesIO(api(viewer).get(f"{URL}/download?format=parquet").getvalue())).to_pydict() == columns
    )


@pytest.mark.long
def test_sql_reads_the_dataset_and_nothing_else(api, viewer, write, tmp_path):
    write({"n": [1, 2]})
    (tmp_path / "other.csv").write_text("a\n1\n")
    assert api(viewer).post(f"{URL}/sql", {"query": "select sum(n) from dataset"}).json()["rows"] == [[3]]
    for query in (f"from '{tmp_path}/other.csv'", "drop view dataset"):
        assert api(viewer).post(f"{URL}/sql", {"query": query}).status_code == 422


def test_only_editors_change_a_dataset(api, viewer, editor, dataset, write, django_capture_on_commit_callbacks):
    write({"n": [1]})
    write({"n": [2, 3]})
    assert api(viewer).post(f"{URL}/rollback", {"transaction": 1}).status_code == 403
    assert api(editor).post(f"{URL}/rollback", {"transaction": 1}).json()["row_count"] == 1
    assert api(editor).put(URL, {"description": "Sold"}).json()["transaction"] == 3
    assert api(viewer).delete(URL).status_code == 403
    with django_capture_on_commit_callbacks(execute=True):
        assert api(editor).delete(URL).status_code == 204
    assert not dataset.folder.exists()


@pytest.mark.parametrize(
    ("tab", "text"), [("", "&lt;b&gt;"), ("/schema", "string"), ("/transactions", "Roll back"), ("/sql", "Run query")]
)
def test_each_tab_shows_for_members_only(logged_in, editor, outsider, write, tab, text):
    assert "Nothing written yet" in logged_in(editor).get(URL + tab).text
    write({"t": ["a"]})
    write({"t": ["<b>", None]})
    assert text in logged_in(editor).get(URL + tab).text
    assert logged_in(outsider).get(URL + tab).status_code == 404


def test_the_list_links_to_each_dataset(logged_in, viewer, dataset):
    assert URL in logged_in(viewer).get("/projects/sales/datasets?sort=-row_count").text


def test_the_preview_writes_times_and_numbers_for_reading(logged_in, viewer, write):
    times = pa.array([0, 120_000], pa.timestamp("us", "UTC"))
    write({"at": times, "price": [Decimal("1.50"), None], "zip": ["007", "1"]})
    page = logged_in(viewer).get(URL).text
    for cell in ('text">1970-01-01 00:00:00<', ":00.120<", 'number">1.50<', 'text">007<', "timestamp, UTC"):
        assert cell in page


def test_a_wide_dataset_is_previewed_a_hundred_columns_at_a_time(logged_in, viewer, write):
    write({f"c{index}": [f"v{index}"] for index in range(101)})
    page = logged_in(viewer).get(f"{URL}?columns=2").text
    assert (">v100<" in page, ">v99<" in page) == (True, False)


@pytest.mark.long
def test_a_query_is_held_to_its_rows_memory_and_time(api, viewer, write, monkeypatch):
    def ask(query, **more):
        return api(viewer).post(f"{URL}/sql", {"query": query, **more})

    write({"n": [1, 2]})
    answer = ask("from range(1000000000000)", limit=3).json()
    assert (answer["rows"], answer["truncated"]) == ([[0], [1], [2]], True)
    monkeypatch.setattr(sql_box, "QUERY_MEMORY_MB", 400)
    assert "Narrow it" in ask("select len(list(range)) from range(1000000000)").text
    monkeypatch.setattr(sql_box, "QUERY_SECONDS", 1)
    assert "more than 1 s" in ask("select sum(hash(range)) from range(1000000000000)").text


@pytest.mark.long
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
