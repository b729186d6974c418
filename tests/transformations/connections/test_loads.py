import pyarrow as pa
import pytest

from transformations.connections.drivers.loads import Load


@pytest.mark.parametrize(
    ("condition", "left_out"),
    [("op = 'deleted'", ["op"]), ("OP = 'it''s deleted' or id < 0", ["op"]), ('"is gone"', ["is gone"]), (None, [])],
)
def test_only_a_column_that_marks_the_deletes_may_be_missing_from_the_table(condition, left_out):
    schema = pa.schema((name, pa.string()) for name in ("id", "op", "deleted", "is gone", "gone"))
    stored = Load(table="orders", mode="upsert", keys=["id"], delete_when=condition).stored(schema, ["id"])
    assert [name for name in schema.names if name not in stored.names] == left_out
