import gzip
import io
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transformations.datasets.output_conversion import convert_output


@pytest.fixture
def converted(new_folder):
    def convert(files, text_columns=()):
        folder, target = new_folder(), new_folder()
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
        request = {"folder": folder, "names": list(files), "target": target, "text_columns": text_columns}
        return convert_output(request | {"memory_mb": 512}) or pq.read_table(target).to_pydict()

    return convert


def parquet(columns, **options):
    pq.write_table(pa.table(columns), content := io.BytesIO(), **options)
    return content.getvalue()


def test_every_line_of_every_file_is_a_row(converted):
    files = {"0.csv": b"", "1.csv": b"a,n\nx,1\ny,2\nTotal,3\n", "2.csv.gz": gzip.compress(b"n\ta\n\t# z\n")}
    assert converted(files) == {"a": ["x", "y", "Total", "# z"], "n": [1, 2, 3, None]}
    assert converted({"a.csv": b"a,b\n"}) == {"a": [], "b": []}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": b""}, "`a.csv` is empty"),
        ({"a.csv": b"Ann,cook\nBo,host\n", "b.csv": b"Cy,cook\nDi,host\n"}, "`b.csv` has other columns than `a.csv`"),
        ({"a.csv": b"<!doctype html><p>Sign in"}, "`a.csv` is a web page"),
        ({"k=1/a.parquet": parquet({"n": [1]})[:-9]}, "`k=1/a.parquet` is not a valid Parquet file"),
    ],
)
def test_what_is_no_table_is_refused_by_name(converted, files, cause):
    assert converted(files).startswith(cause)


def test_partitioned_files_keep_their_types_and_sparks_times_their_zone(converted):
    at = datetime(2027, 1, 2, 3, tzinfo=UTC)
    columns = {"took": [timedelta(seconds=1)], "tags": [{"n": 1, "at": at}], "at": [at], "day": ["2027-01-01"]}
    content = parquet(columns, use_deprecated_int96_timestamps=True, store_schema=False)
    assert converted({"shop=12/a.parquet": content}, ["shop"]) == columns | {"took": [10**6], "shop": ["12"]}
    assert converted({"shop=12/a.parquet": parquet(columns)}) == columns | {"shop": [12]}


def test_many_partitioned_files_are_joined_while_they_are_alike(new_folder):
    folder, target, names = new_folder(), new_folder(), [f"k={n}/a.parquet" for n in range(60)]
    for n, name in enumerate(names):
        (folder / name).parent.mkdir()
        (folder / name).write_bytes(parquet({"n": [n / 2 if n == 30 else n]}))
    assert not convert_output(
        {"folder": folder, "names": names, "target": target, "text_columns": [], "memory_mb": 512}
    )
    found = [pq.read_table(path).to_pylist() for path in sorted(target.iterdir())]
    stretches = [range(30), [30], range(31, 60)]
    assert found == [[{"n": 15.0 if n == 30 else n, "k": n} for n in stretch] for stretch in stretches]
