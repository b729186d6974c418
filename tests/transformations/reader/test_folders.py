import io
from datetime import UTC, date, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from transformations.reader.files import SourceFile, convert, inspect
from transformations.reader.options import ReadOptions


def parquet(**columns):
    pq.write_table(pa.table(columns), content := io.BytesIO())
    return content.getvalue()


@pytest.fixture
def rows_of(tmp_path):
    def read(contents, columns=None, **options):
        files = [SourceFile(tmp_path / f"{number}.parquet", name) for number, name in enumerate(contents)]
        for file, content in zip(files, contents.values(), strict=True):
            file.path.write_bytes(content)
        done = convert(files, ReadOptions(**options), tmp_path / "out", columns=columns)
        assert columns or inspect(files, ReadOptions(**options)).schema == done.schema
        return [row for path in done.paths for row in pq.read_table(path).to_pylist()]

    return read


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("part.parquet", [parquet(n=[1]), parquet(n=[2])]),
        ("part.csv", [b"n\n1\n", b"n\n2\n"]),
        ("part.jsonl", [b'{"n": 1}\n', b'{"n": 2}\n']),
    ],
    ids=["parquet", "csv", "json"],
)
def test_key_value_folders_become_columns(rows_of, name, contents):
    paths = [f"lake/day=2027-01-01/month=01/zip=01220/{name}", f"lake/Day=2027-10-02/month=10/zip=99999/{name}"]
    assert rows_of(dict(zip(paths, contents, strict=True))) == [
        {"n": 1, "day": date(2027, 1, 1), "month": 1, "zip": "01220"},
        {"n": 2, "day": date(2027, 10, 2), "month": 10, "zip": "99999"},
    ]


def test_a_folders_value_is_unescaped_and_may_be_missing(rows_of):
    one = parquet(n=[1])
    paths = ["to=a%2Fb/at=2027-01-01 10%3A30%3A00/x", "to=__HIVE_DEFAULT_PARTITION__/x", "a=b.parquet", "to=NA/x"]
    rows = rows_of(dict.fromkeys(paths, one))
    assert [row["to"] for row in rows] == ["a/b", None, None, "NA"]
    assert rows[0] == {"n": 1, "to": "a/b", "at": datetime(2027, 1, 1, 10, 30, tzinfo=UTC)}


@pytest.mark.parametrize("content", [b"n,Day\n1,Monday\n", b'{"n": 1, "Day": "Monday"}\n'])
def test_a_column_of_the_file_stands(rows_of, content):
    assert rows_of({"day=1/x": content}) == [{"n": 1, "Day": "Monday"}]


def test_a_folders_column_takes_a_type_and_can_be_read_alone(rows_of):
    files = {"month=01/a.csv": b"n,m\n1,2\n3,4\n"}
    assert [row["month"] for row in rows_of(files, types={"month": "string"})] == ["01", "01"]
    assert rows_of(files, columns=["month"]) == [{"month": 1}, {"month": 1}]
