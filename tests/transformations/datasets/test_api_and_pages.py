import io
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transformations.datasets import parquet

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
