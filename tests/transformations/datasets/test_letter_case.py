import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobsite.core.faults import Invalid
from transformations.datasets import contents, parquet
from transformations.datasets.snapshots import view_of


def rows_of(dataset):
    """As a page shows them, which must be as a job gets them."""
    view = view_of(dataset, "main")
    rows = pa.Table.from_batches(contents.batches(view)).to_pylist()
    files = parquet.uniform(dataset.folder, view.files, contents.schema_of(view))
    assert [row for file in files for row in pq.read_table(file).to_pylist()] == rows
    return rows


@pytest.mark.parametrize("mode", ["append", "partition"])
def test_added_rows_take_the_spelling_of_the_dataset(dataset, write, mode):
    write({"id": [1], "name": ["a"], "note": [None]}, mode, key="1")
    write({"Name": ["b"], "ID": [2.5], "NOTE": ["new"]}, mode, key="2")
    assert rows_of(dataset) == [{"id": 1, "name": "a", "note": None}, {"id": 2.5, "name": "b", "note": "new"}]


def test_so_do_the_fields_of_structs(dataset, write):
    write({"s": [{"a": 1, "items": [{"b": 1}]}]})
    write({"S": [None, {"A": 2, "Items": [{"B": 2}, None]}]}, "append")
    assert [row["s"] for row in rows_of(dataset)] == [
        {"a": 1, "items": [{"b": 1}]},
        None,
        {"a": 2, "items": [{"b": 2}, None]},
    ]


def test_fields_that_differ_only_in_case_stay_apart(dataset, write):
    write({"s": [{"a": 1}]})
    write({"s": [{"A": 2, "a": 3}]}, "append")
    assert [row["s"] for row in rows_of(dataset)] == [{"a": 1, "A": None}, {"a": 3, "A": 2}]


def test_a_value_that_would_change_is_refused_in_any_case(write):
    write({"n": [0.5]})
    with pytest.raises(Invalid, match="unchanged"):
        write({"N": [2**60 + 1]}, "append")
