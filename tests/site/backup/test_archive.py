import io
import json
import tarfile
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite.site.backup.archive import FORMAT, KEYS, Damaged, Keys, Manifest, Reader, Writer
from jobsite.site.backup.files import created
from jobsite.site.backup.progress import Progress
from jobsite.site.startup import CannotStart

MANIFEST = Manifest(
    format=FORMAT,
    jobsite_version="1.0",
    taken_at=datetime(2024, 1, 1, tzinfo=UTC),
    postgres_major=14,
    database_schema="public",
    migrations=[],
)
MEMBERS = {"database/000000": b"dump", "data/logs/東京 " + "long" * 50: b"x" * 700, "data/empty": b""}


def archive(members=MEMBERS, manifest=MANIFEST, kind=tarfile.REGTYPE):
    writer = Writer(output := io.BytesIO(), Progress(""), manifest)
    writer.add_bytes(KEYS, Keys(secret_key="hidden", old_secret_keys=[]).model_dump_json().encode())
    for name, content in members.items():
        writer.add(name, io.BytesIO(content), len(content), 0o444, 0, kind)
    writer.finish()
    return output.getvalue()


def read(content):
    reader = Reader(io.BytesIO(content), Progress(""))
    return reader.manifest, reader.keys, {each.header.name: b"".join(each.blocks) for each in reader.members()}


def test_what_is_written_is_read_back_and_is_a_plain_tar_file():
    assert read(archive())[2] == MEMBERS
    with tarfile.open(fileobj=io.BytesIO(archive())) as plain:
        assert plain.getnames() == ["manifest.json", "keys.json", *MEMBERS, "checksums.json"]
        assert json.load(plain.extractfile("manifest.json"))["postgres_major"] == 14


def test_the_size_that_is_shown_is_the_files():
    list(Reader(io.BytesIO(archive()), progress := Progress("")).members())
    assert (progress.size, progress.files) == (len(archive()), 2)


def test_a_file_that_is_cut_short_anywhere_is_refused():
    whole = archive()
    for length in range(0, len(whole.rstrip(b"\0")), 64):
        with pytest.raises(Damaged):
            read(whole[:length])


@settings(derandomize=True, deadline=None, max_examples=500)
@given(st.integers(0, len(archive()) - 1), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_changes_nothing(position, flip):
    changed = bytearray(archive())
    changed[position] ^= flip
    try:
        found = read(changed)
    except CannotStart as refusal:
        assert "hidden" not in str(refusal)
    else:
        assert found == read(archive())


@pytest.mark.parametrize("name", ["/data/a", "data/../a", "data//a", "data/./a", "data", "../data/a", "secret_key"])
def test_a_member_outside_the_data_folder_is_refused(name):
    with pytest.raises(Damaged, match="which no backup does"):
        read(archive({name: b""}))


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE, tarfile.CHRTYPE])
def test_only_files_and_folders_are_restored(kind):
    with pytest.raises(Damaged, match="which no backup does"):
        read(archive({"data/a": b""}, kind=kind))


def test_a_newer_format_is_refused_with_its_version():
    with pytest.raises(CannotStart, match=r"newer version of Jobsite, 1\.0"):
        read(archive(manifest=MANIFEST.model_copy(update={"format": FORMAT + 1})))


def test_a_backup_is_private_and_has_its_name_only_when_whole(tmp_path):
    with created(str(target := tmp_path / "site.tar"), replace=False) as output:
        output.write(b"new")
        assert not target.exists()
    assert (list(tmp_path.iterdir()), target.read_bytes(), target.stat().st_mode & 0o777) == ([target], b"new", 0o600)


def test_a_file_is_replaced_only_when_asked_and_only_by_a_whole_backup(tmp_path):
    (target := tmp_path / "site.tar").write_bytes(b"old")
    with pytest.raises(CannotStart, match="--replace"), created(str(target), replace=False):
        pass
    with pytest.raises(KeyboardInterrupt), created(str(target), replace=True) as output:
        output.write(b"half")
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), target.read_bytes()) == ([target], b"old")
    with created(str(target), replace=True) as output:
        output.write(b"new")
    assert target.read_bytes() == b"new"


def test_a_file_that_appears_during_the_backup_is_kept(tmp_path):
    with pytest.raises(FileExistsError), created(str(target := tmp_path / "site.tar"), replace=False):
        target.write_bytes(b"another's")
    assert target.read_bytes() == b"another's"
