"""Backups of a real site that is busy, and what is restored from them."""

import itertools
import subprocess
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

from jobsite.core.file_removal import DATA_FILES_LOCK
from tests.jobs_on_site import LiveProject
from tests.running_site import JOBSITE, WAIT_SECONDS, Site
from tests.site.backup.homes import (
    ExistingProject,
    connect,
    content_of,
    refusal,
    start_on_hold,
    succeed,
    unstarted_site,
)
from tests.site.backup.test_archive import MANIFEST, archive

pytestmark = pytest.mark.long

ADD_ROW = """
    import os, pyarrow as pa, pyarrow.parquet as pq
    def main(ctx):
        print(ctx.secrets["KEY"][::-1])
        pq.write_table(pa.table({"n": [int(ctx.params["n"])]}), ctx.outputs["rows"] / "a.parquet")
"""
# More than a pipe and one piece of the dump hold, so that a backup which nobody reads stands still among the files.
LARGE = b"large" * 400_000
HOLDER = "SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND objid = %s AND mode = 'ExclusiveLock' AND granted"


@contextmanager
def paused_backup(site):
    """It has its snapshot and its dump, and goes on as its output is read. Gives what has been read so far, too."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([JOBSITE, "backup", "-"], env=site.env, **pipes) as process:
        try:
            head = b""
            while b"data/" not in head:
                block = process.stdout.read(512)
                assert block, process.stderr.read()
                head += block
            yield process, head
        finally:
            process.kill()


@contextmanager
def kept_busy(project, posted):
    stop = threading.Event()

    def work():
        for number in itertools.takewhile(lambda _: not stop.wait(0.05), itertools.count()):
            # Every tenth is large enough for a file of its own.
            project.call("POST", "/logstores/raw/events", {"n": str(number), "pad": "x" * (number % 10 == 0) * 300_000})
            posted.append(number)

    thread = threading.Thread(target=work)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def numbers_in(project, logstore):
    return [int(event["n"]) for event in project.call("GET", f"/logstores/{logstore}/events?limit=10000")["items"]]


@pytest.fixture(scope="module")
def original():
    with Site(slots=2) as site:
        project, posted = LiveProject(site), []
        project.call("PUT", "/secrets/KEY", {"value": "unguessable"})
        project.call("PUT", "/secrets/GO", {"value": "not yet"})
        for name in ("replaced", "deleted"):
            site.api.put(f"{project.path}/files/{name}", content=LARGE).raise_for_status()
        for name in ("raw", "clean"):
            project.call("PUT", f"/logstores/{name}", {"shards": 1})
        rule = {"source": "raw", "rule": "* | project n", "destinations": [{"name": "main", "logstore": "clean"}]}
        project.call("PUT", "/transformations/copy", rule)
        project.save(
            "add", ADD_ROW, params={"n": "0"}, secrets=["KEY"], outputs=[{"dataset": "rows", "mode": "append"}]
        )
        one_at_a_time = {
            "schedule": {"cron": "@yearly", "concurrency": "forbid"},
            "retries": 1,
            "retry_delay_seconds": 0,
        }
        project.save("wait", 'echo Begun; [ "$GO" = go-on ] || sleep 600', "script", secrets=["GO"], **one_at_a_time)

        with kept_busy(project, posted):
            finished = project.succeed("add")["id"]
            running, queued = project.start("wait"), project.start("wait")
            project.wait_for_log(running, "Begun")
            site.wait_for(lambda: len(posted) > 10)
            acknowledged = len(posted)
            with paused_backup(site) as (backup, head):
                project.cancel(running)
                project.wait_for_log(queued, "Begun")
                project.cancel(queued)
                later = project.succeed("add", params={"n": "1"})["id"]
                site.api.put(f"{project.path}/files/replaced", content=b"new").raise_for_status()
                project.call("DELETE", "/files/deleted")
                project.call("DELETE", "/jobs/add")
                project.call("DELETE", "/datasets/rows")
                (file := site.folder / "busy.tar").write_bytes(head + backup.stdout.read())
                assert backup.wait(WAIT_SECONDS) == 0, backup.stderr.read()
        runs = {"finished": finished, "running": running, "queued": queued, "later": later}
        yield SimpleNamespace(site=site, project=project, file=file, acknowledged=acknowledged, **runs)


@pytest.mark.slowest
def test_a_busy_site_comes_back_as_it_was_at_the_snapshot_and_goes_on(original):
    with unstarted_site(slots=2, env={"JOBSITE_LEASE_SECONDS": "4"}) as site:
        succeed(site, "restore", original.file, "--hold")
        assert not (site.home / "data/work").exists()
        assert "on hold" in refusal(site, "worker")
        start_on_hold(site)
        site.token = original.site.token
        project = ExistingProject(site, original.project.name)
        assert site.processes().keys() == {"up", "database", "web"}
        assert [project.get(run)["status"] for run in (original.running, original.queued)] == ["running", "queued"]
        assert project.rows("rows") == [{"n": 0}]
        assert "elbasseugnu" in project.log(original.finished)
        for name in ("replaced", "deleted"):
            assert site.api.get(f"{project.path}/files/{name}").content == LARGE
        project.call("PUT", "/secrets/GO", {"value": "go-on"})
        site.stop()

        (site.home / "on_hold").unlink()
        site.start()
        ended = [site.wait_for_run(run) for run in (original.running, original.queued)]
        assert [(run["status"], run["attempt"]) for run in ended] == [("succeeded", 2), ("succeeded", 1)]
        assert project.log(original.queued).count("Begun") == 1
        assert project.log(project.succeed("add", params={"n": "2"})["id"]).count("elbasseugnu") == 1
        assert project.rows("rows") == [{"n": 0}, {"n": 2}]
        kept = numbers_in(project, "raw")
        assert kept == list(range(len(kept)))
        assert len(kept) >= original.acknowledged
        project.call("POST", "/logstores/raw/events", {"n": "-1"})
        site.wait_for(lambda: -1 in numbers_in(project, "clean"))
        assert numbers_in(project, "clean") == [*kept, -1]


def test_a_backup_is_recorded_and_audited(original):
    with connect(original.site) as database:
        recorded = database.execute("SELECT size_bytes, destination FROM backup_backup ORDER BY id").fetchone()
        assert recorded == (original.file.stat().st_size, "standard output")
    assert original.site.api.get("/audit?kind=backup").json()["items"][-1]["note"] == "Written to standard output"


def test_a_backup_that_lost_its_lock_fails_and_cannot_be_restored(original, tmp_path):
    original.site.api.put(f"{original.project.path}/files/another", content=LARGE).raise_for_status()
    with paused_backup(original.site) as (backup, head), connect(original.site) as database:
        assert database.execute(
            f"SELECT pg_terminate_backend(pid, 60000) FROM ({HOLDER}) h", [DATA_FILES_LOCK]
        ).fetchone()
        (tmp_path / "lost.tar").write_bytes(head + backup.stdout.read())
        assert backup.wait(WAIT_SECONDS) == 1
        assert b"connection to the database was lost" in backup.stderr.read()
    assert "not a whole Jobsite backup" in refusal(original.site, "restore", "--check", tmp_path / "lost.tar")


def test_no_password_is_on_a_command_line(original):
    site, password = original.site, (original.site.home / "database_password").read_text().strip()
    with connect(site) as database, database.transaction():
        # Only pg_dump reads this table, so it waits here.
        database.execute("LOCK django_admin_log")
        backup = psutil.Process(site.start_part("backup", str(site.folder / "never.tar")).pid)
        dump = site.wait_for(lambda: [each for each in backup.children() if "--no-password" in _arguments(each)])[0]
        assert password not in " ".join(dump.cmdline())
        backup.terminate()
        site.wait_for(lambda: backup.status() == psutil.STATUS_ZOMBIE)
    assert not dump.is_running()
    assert not [path for path in site.folder.iterdir() if "never" in path.name or "jobsite-backup" in path.name]


def _arguments(process):
    return process.as_dict(["cmdline"])["cmdline"] or [] if process.is_running() else []


def test_a_backup_of_the_wrong_data_folder_fails(original, tmp_path):
    line = refusal(original.site, "backup", tmp_path / "a.tar", env={"JOBSITE_DATA": str(tmp_path / "elsewhere")})
    assert "of the files that the database names" in line


def test_a_database_of_ones_own_must_be_empty_and_is_backed_up_too(original):
    with connect(original.site) as database:
        database.execute("CREATE ROLE plain LOGIN PASSWORD 'p@ss word'")
        database.execute("CREATE DATABASE own OWNER plain")
    server = (original.site.home / "database_url").read_text().strip().rpartition("@")[2].rpartition("/")[0]
    env = {"DATABASE_URL": f"postgresql://plain:p%40ss%20word@{server}/own"}
    with unstarted_site(env=env) as site, unstarted_site(env=env) as second, original.file.open() as piped:
        succeed(site, "restore", "-", stdin=piped)
        assert not (site.home / "postgres").exists()
        succeed(site, "backup", site.folder / "own.tar")
        assert "DATABASE_URL names is not empty" in refusal(second, "restore", site.folder / "own.tar")
        assert not second.home.exists()


def test_a_home_or_data_folder_that_is_not_empty_is_refused(original, tmp_path):
    assert "Set JOBSITE_HOME" in refusal(original.site, "restore", original.file)
    assert "Set JOBSITE_DATA" in refusal(
        original.site,
        "restore",
        original.file,
        env={"JOBSITE_HOME": str(tmp_path / "new"), "JOBSITE_DATA": str(original.site.home / "data")},
    )
    assert original.site.is_healthy()
    assert content_of(tmp_path) == {}


def test_a_damaged_backup_leaves_nothing_behind(original, tmp_path):
    (tmp_path / "damaged.tar").write_bytes(original.file.read_bytes().replace(b"largelarge", b"largeLarge", 1))
    (data := tmp_path / "data").mkdir()
    with unstarted_site(env={"JOBSITE_DATA": data}) as site:
        assert "checksum of `data` is wrong" in refusal(site, "restore", tmp_path / "damaged.tar")
        assert (site.home.exists(), list(data.iterdir())) == (False, [])


def test_a_backup_with_another_key_or_from_a_newer_version_is_refused(tmp_path):
    newer = MANIFEST.model_copy(update={"migrations": [("runs", "9999_later")]})
    (file := tmp_path / "newer.tar").write_bytes(archive(manifest=newer))
    with unstarted_site() as site:
        assert "JOBSITE_SECRET_KEY is not the key" in refusal(site, "restore", file, env={"JOBSITE_SECRET_KEY": "x"})
        assert "`runs.9999_later`" in refusal(site, "restore", file)
        assert not site.home.exists()


def test_a_restore_that_was_killed_leaves_a_home_that_does_not_start(original):
    with unstarted_site() as site:
        with subprocess.Popen([JOBSITE, "restore", "-"], env=site.env, stdin=subprocess.PIPE) as restore:
            restore.stdin.write(original.file.read_bytes()[:100_000])
            restore.stdin.flush()
            site.wait_for((site.home / "secret_key").exists)
            restore.kill()
        assert "has not finished" in refusal(site, "up", "--port", "0")
