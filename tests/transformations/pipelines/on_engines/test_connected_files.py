import gzip
import io
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.connections.drivers.stores import SAMPLE_BYTES

pytestmark = pytest.mark.parametrize("spark", ["sail"], indirect=True)


class InFolder:
    def __init__(self, root):
        self.root, self.supply = root, {"kind": "folder", "path": str(root), "writable": True}
        root.mkdir()

    def put(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def remove(self, path):
        (self.root / path).unlink()

    def files(self):
        return {str(path.relative_to(self.root)): path.read_bytes() for path in self.root.rglob("*") if path.is_file()}


class InBucket:
    def __init__(self, s3):
        self.client, self.supply, self.bucket = s3.client, s3.supply, {"Bucket": s3.settings["bucket"]}

    def put(self, path, content):
        self.client.put_object(**self.bucket, Key=f"team/{path}", Body=content)

    def remove(self, path):
        self.client.delete_object(**self.bucket, Key=f"team/{path}")

    def files(self):
        keys = [found["Key"] for found in self.client.list_objects_v2(**self.bucket).get("Contents", [])]
        return {key[len("team/") :]: self.client.get_object(**self.bucket, Key=key)["Body"].read() for key in keys}


@pytest.fixture(params=["folder", "s3", pytest.param("sftp", marks=pytest.mark.long)])
def place(request, pipeline, tmp_path):
    found = InBucket(request.getfixturevalue("s3")) if request.param == "s3" else InFolder(tmp_path / "connected")
    if request.param == "sftp":
        found.supply = request.getfixturevalue("sftp").supply | {"path": str(found.root)}
    pipeline.supplies.connections["place"] = found.supply
    return found


only_folder = pytest.mark.parametrize("place", ["folder"], indirect=True)


def reading(path=None, connection="place", **config):
    return [stage("raw", "read_file", connection=connection, path=path, **config), write("raw")]


def writing(path, name="file"):
    return stage(name, "write_file", "t", connection="place", path=path)


def large(format):
    """Several times what a check fetches."""
    generator = random.Random(1)
    rows = [{"n": number, "text": generator.randbytes(100).hex()} for number in range(25_000)]
    if format == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), content := io.BytesIO())
        return content.getvalue()
    if format == "json":
        return json.dumps(rows).encode()
    text = "".join(["n,text\n", *(f"{row['n']},{row['text']}\n" for row in rows)]).encode()
    return gzip.compress(text, 1) if format == "csv.gz" else text


def test_a_glob_reads_files_as_project_files_are_read(pipeline, place):
    place.put("in/a.csv", "name;price\nKöln;5,2\n".encode("utf-16"))
    place.put("in/deep/b.csv.gz", gzip.compress(b"price;name\n1,5;Bonn\n"))
    place.put("in/.unfinished.csv", b"name;price\nhalf;0\n")
    place.put("inner/c.csv", b"name;price\nother;0\n")
    assert sorted(pipeline.result(*reading("in/**/*.csv*"))) == [("Bonn", 1.5), ("Köln", Decimal("5.2"))]
    assert pipeline.result(*reading("in/*")) == [("Köln", Decimal("5.2"))]
    assert pipeline.validate(*reading("in/a.csv")).detections["raw"].detected["delimiter"] == ";"


def test_a_file_that_is_not_there_yet_can_be_saved_but_not_run(pipeline, place):
    assert "No file matches" in pipeline.validate(*reading("later/*.csv")).postponed["raw"]
    assert pipeline.run(*reading("later/*.csv")).error.message == "No file of `place` matches `later/*.csv`."


@pytest.mark.long
def test_only_new_files_are_read_until_one_changes(pipeline, place):
    stages = reading("*.csv", only_new=True)

    def next_run():
        pipeline.supplies.positions = pipeline.run(*stages).positions
        return pipeline.rows()

    place.put("1.csv", b"n\n1\n")
    assert [next_run(), next_run()] == [[(1,)], []]
    place.remove("1.csv")
    assert (next_run(), pipeline.table().column_names) == ([], ["n"])
    place.put("2.csv", b"n\n2\n")
    assert next_run() == [(2,)]
    place.put("2.csv", b"n\n22\n")
    assert "`2.csv` has changed" in pipeline.run(*stages).start_over
    pipeline.supplies.replaced_positions, pipeline.supplies.positions = pipeline.supplies.positions, {}
    assert "not there to read again, such as `1.csv`" in pipeline.run(*stages).error.message


def test_a_written_file_replaces_the_old_one_and_leaves_nothing_else(pipeline, place):
    place.put("out/2027-03-01.csv", b"old")
    pipeline.dataset("t", {"n": [1]})
    stages = [read(), writing("out/${logical_time(yyyy-MM-dd)}.csv")]
    assert pipeline.validate(*stages).errors == []
    assert pipeline.run(*stages, outside_sinks=False).stages["file"].skipped
    assert place.files() == {"out/2027-03-01.csv": b"old"}
    assert pipeline.run(*stages).error is None
    assert place.files() == {"out/2027-03-01.csv": b"n\n1\n"}


@only_folder
def test_someone_reading_the_old_file_never_sees_the_new_one_arrive(pipeline, place):
    place.put("a.csv", b"old")
    pipeline.dataset("t", {"n": [1]})
    with (place.root / "a.csv").open("rb") as reader:
        assert pipeline.run(read(), writing("a.csv")).error is None
        assert reader.read() == b"old"


@only_folder
def test_neither_a_link_nor_a_value_leads_out_of_a_folder(pipeline, place, tmp_path):
    outside = InFolder(tmp_path / "outside")
    outside.put("a.csv", b"n\n1\n")
    (place.root / "door").symlink_to(outside.root)
    (place.root / "a.csv").symlink_to(outside.root / "a.csv")
    pipeline.dataset("t", {"n": [2]})
    for path in ("a.csv", "door/a.csv", "**/*.csv", "${up}/outside/a.csv"):
        assert pipeline.run(*reading(path), params={"up": ".."}).error.field == "path"
    assert "leads out of the folder" in pipeline.run(read(), writing("door/a.csv")).error.message
    assert pipeline.run(read(), writing("a.csv")).error is None
    assert outside.files() == {"a.csv": b"n\n1\n"}


@only_folder
def test_editing_finds_a_read_only_folder_and_a_file_written_twice(pipeline, place):
    place.supply["writable"] = False
    pipeline.dataset("t", {"n": [1]})
    errors = pipeline.validate(read(), writing("a.csv"), writing("a.csv", "again")).errors
    assert places(errors) == [("file", "connection"), ("again", "path")]


@pytest.mark.long
@pytest.mark.parametrize("place", ["s3"], indirect=True)
@pytest.mark.parametrize("format", ["csv", "csv.gz", "json", "parquet"])
def test_editing_fetches_only_a_part_of_a_large_file(pipeline, place, start_web, format):
    web, name = start_web(), f"large.{format}"
    web.files[f"/{name}"] = large(format)
    place.put(name, web.files[f"/{name}"])
    for stages in (reading(name), reading(connection=None, url=f"{web.url}/{name}")):
        validation = pipeline.validate(*stages)
        assert (validation.errors, validation.postponed) == ([], {})
        assert [(column.name, column.type) for column in validation.schemas["raw"]] == [
            ("n", "bigint"),
            ("text", "string"),
        ]
    assert max(path.stat().st_size for path in pipeline.folder.glob("stage-*/*")) <= SAMPLE_BYTES
    assert pipeline.run(*stages).stages["raw"].rows_read == 25_000


def test_the_secret_header_goes_only_to_its_own_server(pipeline, start_web):
    own, other = start_web(), start_web()
    pipeline.supplies.secrets["KEY"] = "a"
    own.files |= {"/api/old.csv": "/api/a.csv", "/api/a.csv": f"{other.url}/a.csv"}
    other.files["/a.csv"] = b"n\n1\n"
    settings = {"base_url": f"{own.url}/api", "header_name": "X-Key", "header_value": "open sesame"}
    pipeline.supplies.connections["place"] = {"kind": "http", **settings}
    assert pipeline.result(*reading(url="old.csv?q=${q}"), params={"q": "a&b=/"}) == [(1,)]
    assert own.requests[0][0] == "/api/old.csv?q=a%26b%3D%2F"
    for url in (f"{other.url}/a.csv", "${q}/a.csv", "%2e%2e/a.csv", "${secret(KEY)}.csv"):
        assert pipeline.run(*reading(url=url), params={"q": ".."}).error.field == "url"
    assert [headers["X-Key"] for _, headers in own.requests + other.requests] == ["open sesame", "open sesame", None]


def test_a_url_is_new_when_its_content_is(pipeline, start_web):
    web = start_web()
    stages = reading(connection=None, url=f"{web.url}/a.csv", only_new=True, when_changed="read_again")
    for content, rows in [(b"n\n1\n", [(1,)]), (b"n\n1\n", []), (b"n\n2\n", [(2,)])]:
        web.files["/a.csv"] = content
        pipeline.supplies.positions = pipeline.run(*stages).positions
        assert pipeline.rows() == rows


@pytest.mark.parametrize(
    ("content", "length", "cause"),
    [(None, None, "answered 404"), (b"<!DOCTYPE html>\n<p>Log in", None, "web page"), (b"n\n1\n", 99, "Incomplete")],
)
def test_a_bad_answer_is_not_taken_for_data(pipeline, start_web, content, length, cause):
    web = start_web()
    web.files["/a.csv"], web.claimed_length = content, length
    assert cause in pipeline.run(*reading(connection=None, url=f"{web.url}/a.csv")).error.message


def next_rows(pipeline, stages):
    report = pipeline.run(*stages)
    assert (report.error, report.start_over) == (None, None)
    pipeline.supplies.positions = report.positions
    return sorted(pipeline.rows())


@pytest.mark.long
def test_a_folder_is_read_whole_with_its_keys_as_columns(pipeline, place):
    for path in ["lake/store=007/a.csv", "lake/store=008/a.csv", "lake/_SUCCESS", "lake/_temporary/a.csv", "lakes/a"]:
        place.put(path, b"n\n1\n")
    for path in ["lake", "lake/", "lake/store=*", "lake/store=*/*.csv"]:
        assert sorted(pipeline.result(*reading(path))) == [(1, "007"), (1, "008")], path
    assert pipeline.validate(*reading("lake")).detections["raw"].preview[1] == {"n": 1, "store": "008"}
    stages = reading("lake", only_new=True)
    assert len(next_rows(pipeline, stages)) == 2
    place.put("lake/store=120/a.csv", b"n\n1\n")
    assert next_rows(pipeline, stages) == [(1, "120")]
    place.put("lake/_delta_log/0.json", b"{}")
    assert "holds a Delta table" in pipeline.run(*reading("lake")).error.message


def test_a_second_download_is_read_once_and_other_equal_files_each(pipeline, place):
    for name in ["May.csv", "May (1).csv", "June.csv"]:
        place.put(name, b"n\n1\n")
    place.put("May (2).csv", b"n\n2\n")
    assert sorted(pipeline.result(*reading("*.csv"))) == [(1,), (1,), (2,)]
    notes = pipeline.validate(*reading("*.csv")).detections["raw"].notes
    assert [note.partition(" the same bytes")[0] for note in notes] == [
        "`May (1).csv` is left out as a copy: it has",
        "`June.csv` has",
    ]
    assert len(pipeline.result(*reading("*.csv", keep_copies=True))) == 4


@pytest.mark.long
def test_a_copy_that_arrives_later_is_not_read(pipeline, place):
    stages = reading("*.csv", only_new=True)
    place.put("May.csv", b"n\n1\n")
    assert next_rows(pipeline, stages) == [(1,)]
    place.remove("May.csv")
    place.put("May (1).csv", b"n\n1\n")
    place.put("May (2).csv", b"n\n1\n")
    assert [next_rows(pipeline, stages), next_rows(pipeline, stages)] == [[], []]
    place.put("May (2).csv", b"n\n22\n")
    assert next_rows(pipeline, stages) == [(22,)]
    # Starting over loses nothing, as the copy has the rows of the file that is gone.
    pipeline.supplies.replaced_positions, pipeline.supplies.positions = pipeline.supplies.positions, {}
    assert next_rows(pipeline, stages) == [(1,), (22,)]


@only_folder
def test_a_position_without_digests_still_knows_a_copy_and_a_copy_can_be_read_after_all(pipeline, place):
    stages = reading("*.csv", only_new=True)
    place.put("May (1).csv", b"n\n1\n")
    next_rows(pipeline, stages)
    pipeline.supplies.positions = {"raw": {"files": pipeline.supplies.positions["raw"]["files"]}}
    place.put("May.csv", b"n\n1\n")
    assert next_rows(pipeline, stages) == []
    assert next_rows(pipeline, reading("*.csv", only_new=True, keep_copies=True)) == [(1,)]


def test_a_login_in_a_url_is_sent_and_is_in_no_error_or_position(pipeline, start_web, capsys):
    web = start_web()
    web.files["/a.csv"], pipeline.supplies.secrets["KEY"] = b"n\n1\n", "se/same@"
    for password in ("se%2Fsame%40", "${secret(KEY)}"):
        url = web.url.replace("//", f"//ann:{password}@")
        read_once = pipeline.run(*reading(connection=None, url=f"{url}/a.csv", only_new=True))
        assert web.requests[-1][1]["Authorization"] == "Basic YW5uOnNlL3NhbWVA"
        missing = pipeline.run(*reading(connection=None, url=f"{url}/b.csv"))
        assert missing.error.message == f"`{web.url}/b.csv` answered 404 Not Found."
        assert [*read_once.positions["raw"]["files"]] == [f"{web.url}/a.csv"]
    assert "same" not in capsys.readouterr().out
    for url in ("http://ann:x@${q}/a.csv", "http://${logical_time('@')}/a.csv"):
        assert "cannot choose the server" in pipeline.run(*reading(connection=None, url=url)).error.message


def test_a_gzip_file_that_is_cut_off_is_not_taken_for_a_whole_one(pipeline, start_web):
    web = start_web()
    whole = gzip.compress("".join(["n\n", *(f"{number}\n" for number in range(9000))]).encode())
    for web.files["/a.csv.gz"] in (whole[:5000], whole[:-4]):
        assert pipeline.run(*reading(connection=None, url=f"{web.url}/a.csv.gz")).error
