import gzip
import io
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq

NOON = datetime(2027, 1, 2, 12, tzinfo=UTC)


def parquet(**columns):
    pq.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


def test_a_file_that_the_engines_can_read_is_not_copied(read):
    result = read(parquet(a=[1, 2], b=[["x"], []]), suffix=".parquet")
    assert [path.name for path in result.conversion.paths] == ["1.parquet"]


def test_types_that_spark_lacks_become_ones_that_it_has(read):
    content = parquet(
        big=pa.array([2**64 - 1], pa.uint64()),
        nothing=pa.nulls(1),
        at=pa.array([int(NOON.timestamp()) * 10**9 + 1], pa.timestamp("ns")),
        kind=pa.array(["007"]).dictionary_encode(),
        nested=pa.array([[{"n": 255}]], pa.large_list(pa.struct([("n", pa.uint8())]))),
        pairs=pa.array([[("k", 1)]], pa.map_(pa.string(), pa.uint8())),
        clock=pa.array([NOON.time()]),
    )
    result = read(content, suffix=".parquet")
    values = [Decimal(2**64 - 1), None, NOON, "007", [{"n": 255}], [("k", 1)], "12:00:00.000000"]
    assert list(result.table.to_pylist()[0].values()) == values
    assert "uint" not in str(result.types)
    assert "nanoseconds" in result.notes


def test_files_with_different_types_are_reconciled_without_loss(read):
    one = parquet(a=pa.array([1], pa.int8()), b=[1], c=[2**60 + 1], d=[Decimal("1.5")])
    other = parquet(a=[1000], b=[0.5], c=[0.5], d=[1000])
    expected = {"a": [1, 1000], "b": [1.0, 0.5], "c": [str(2**60 + 1), "0.5"], "d": [Decimal("1.5"), 1000]}
    assert read(one, other, suffix=".parquet").columns == expected


def test_limits_types_and_gzip_apply_to_parquet(read):
    content = parquet(a=["1", "2", "3"])
    assert read(content, suffix=".parquet", limit=2).columns == {"a": ["1", "2"]}
    assert read(content, suffix=".parquet", types={"a": "int"}).columns == {"a": [1, 2, 3]}
    assert read(gzip.compress(content), suffix=".parquet.gz").columns == {"a": ["1", "2", "3"]}


def test_a_damaged_file_is_refused(read):
    assert "`1.parquet` cannot be read" in read.fault(parquet(a=[1])[:-5], suffix=".parquet").message
