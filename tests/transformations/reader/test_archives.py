import bz2
import gzip
import io
import lzma
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.transformations.reader.test_excel import workbook

TEXT = ("id,city\n" + "".join(f"{n},Köln\n" for n in range(30_000))).encode()


def zipped(members):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


def parquet():
    pq.write_table(pa.table({"id": [7]}), content := io.BytesIO())
    return content.getvalue()


PACKERS = {
    ".gz": gzip.compress,
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
    ".zst": lambda content: pa.compress(content, "zstd", asbytes=True),
    ".zip": lambda content: zipped({"export/data": content, "__MACOSX/export/._data": "\0", "export/.DS_Store": "\0"}),
}


@pytest.mark.long
@pytest.mark.parametrize("suffix", PACKERS)
def test_every_format_opens_in_every_packing(read, suffix):
    pack = PACKERS[suffix]
    assert read(pack(TEXT), suffix=f".csv{suffix}").columns == read(TEXT).columns
    assert read.inspect(pack(TEXT), suffix=".dat").preview["id"].to_pylist() == [*range(20)]
    for content in (b'{"id": 7}\n', parquet(), workbook(data=[["id"], [7]])):
        assert read(pack(content), suffix=suffix).columns == {"id": [7]}


@pytest.mark.parametrize("suffix", PACKERS)
def test_a_packed_file_that_is_cut_off_is_refused(read, suffix):
    packed = PACKERS[suffix](TEXT)
    assert "cannot be read" in read.fault(packed[: len(packed) // 2], suffix=suffix).message


@pytest.mark.parametrize("suffix", [".gz", ".bz2", ".xz", ".zst"])
def test_packed_parts_that_were_joined_are_all_read(read, suffix):
    assert read(PACKERS[suffix](b"id\n1\n") + PACKERS[suffix](b"2\n"), suffix=suffix).columns == {"id": [1, 2]}


def test_of_several_files_in_a_zip_archive_some_must_be_chosen(read):
    content = zipped({"b.csv": "id\n2\n", "a.csv": "id\n1\n", "read me.txt": "Two exports."})
    fault = read.fault(content, suffix=".zip")
    assert (fault.field, fault.message) == ("member", "`1.zip` holds 3 files: `a.csv`, `b.csv`, `read me.txt`.")
    assert read(content, suffix=".zip", member="b.csv").columns == {"id": [2]}
    assert read(content, suffix=".zip", member="*.csv").columns == {"id": [1, 2]}
    assert "No file in `1.zip` matches" in read.fault(content, suffix=".zip", member="c.csv").message


def test_an_archive_that_is_no_table_says_what_it_is(read):
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("a.csv"))
    assert "is a tar archive" in read.fault(content.getvalue(), suffix=".tgz").message
    assert "holds no file" in read.fault(zipped({}), suffix=".zip").message


def test_a_file_that_swells_without_end_is_refused(read, monkeypatch):
    monkeypatch.setattr("transformations.reader.archives.FREE_BYTES", 0)
    for suffix in (".bz2", ".zip"):
        assert "times its size" in read.fault(PACKERS[suffix](b"id\n" + b"1\n" * 2**20), suffix=suffix).message
