import os
import uuid
from datetime import timedelta

import pytest
from django.db.models import F

from jobs.runs.models import Attempt
from jobs.workspaces.folders import Workspace
from jobsite.core.environments import cache
from jobsite.core.home import Home
from jobsite.site.retention import rounds, steps
from jobsite.site.retention.models import Round
from tests.site.retention.support import backup_under_way, names_in
from tests.transformations.datasets.support import write
from transformations.files.models import blob_path
from transformations.files.store import save_file
from transformations.logstores import upkeep
from transformations.logstores.models import Logstore


def make(path):
    """As a file that a long run wrote has it, its content's time is long past."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("x")
    os.utime(path, (0, 0))
    return path


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file() and path.parent != folder}


@pytest.fixture
def home(settings, tmp_path):
    settings.HOME = Home(tmp_path / "home")
    settings.HOME.path.mkdir()
    return settings.HOME


@pytest.fixture
def litter(data, dataset):
    write(dataset, {"id": [1]})
    save_file(dataset.project, "orders.csv", [b"id"], None)
    needed, name = files_in(data), uuid.uuid4()
    for path in [
        dataset.folder / f"{name.hex}.parquet",
        dataset.folder / f"{name.hex}.0123.parquet",
        dataset.folder / f"{name.hex}.partial",
        dataset.folder / "query-abc" / "part.parquet",
        data / "datasets" / name.hex / "rows.parquet",
        data / "logstores" / str(name) / "events",
        data / "files" / "arriving" / name.hex,
        blob_path(name),
        data / "work" / name.hex / "scratch" / "job.py",
        data / "logs" / "987654321" / "1-1.log",
    ]:
        make(path)
    return needed | {make(data / "datasets" / "lost+found" / "1"), make(data / "notes" / "todo")}


def test_files_that_nothing_names_go_after_the_grace_and_no_others(data, litter, later):
    everything = files_in(data)
    assert later(minutes=59) == {}
    foreseen = later(minutes=61, dry_run=True)
    with backup_under_way():
        assert later(minutes=61) == {} and "backup" in Round.last().summary
    assert files_in(data) == everything
    assert later(minutes=61) == foreseen
    assert files_in(data) == litter


def test_a_workspace_stays_while_its_attempt_is_live(desk, later):
    attempt = desk.claim(desk.start(desk.save("slow")))
    workspace = attempt.workspace.create()
    assert later(days=3) == {}
    desk.end(attempt)
    assert later(days=3) == {"workspaces": 1} and not workspace.root.exists()


def test_a_spares_workspace_stays_while_the_spare_may_wait_or_its_attempt_is_live(desk, later):
    waiting, taken = (Workspace.named(uuid.uuid4().hex).create() for _ in range(2))
    waiting.reserve()
    attempt = desk.claim(desk.start(desk.save("slow")))
    attempt.spare = uuid.UUID(taken.root.name)
    attempt.save()
    assert attempt.workspace == taken
    assert later(days=3) == {}
    desk.end(attempt)
    assert later(days=3) == {"workspaces": 1} and waiting.root.exists()


@pytest.mark.parametrize(
    ("mark", "text", "cause"),
    [("site_id", str(uuid.UUID(int=1)), "another site"), (rounds.MARK, "2090-01-01T00:00:00+00:00", "another copy")],
)
def test_a_data_folder_of_another_database_is_left_alone(data, litter, settings, mark, text, cause):
    settings.SWEEP_GRACE_SECONDS, everything = 0, files_in(data)
    (data / mark).write_text(text)
    assert [cause in done.error for done in (rounds.run_now(), rounds.run_now(), rounds.preview())] == [True] * 3
    assert files_in(data) == everything


@pytest.mark.django_db(transaction=True)
def test_nothing_that_users_replace_or_delete_leaves_the_disk_during_a_backup(data, desk, api, later):
    client, project = api(desk.user), desk.project
    client.put("/projects/sales/logstores/web", {})
    logstore = Logstore.objects.get()
    make(logstore.folder / "orphan")
    make(desk.work(desk.start(desk.save("load"))).attempts.get().log_path)
    for path in ("replaced", "deleted"):
        save_file(project, path, [b"old"], None)
    before = files_in(data)
    with backup_under_way():
        kept = save_file(project, "replaced", [b"new"], None)
        upkeep.sweep(logstore.pk)
        for path in ("files/deleted", "jobs/load", "logstores/web"):
            assert client.delete(f"/projects/sales/{path}").status_code == 204
        upkeep.remove_folder(str(logstore.uuid))
    assert files_in(data) == before | {kept.blob}
    later(hours=2)
    assert files_in(data) == {kept.blob}


def test_an_environment_or_clone_goes_when_it_has_not_been_used(home, later):
    used, unused = home.cache / "1" / "environments" / "a", home.cache / "1" / "git" / "b"
    for entry in (used, unused):
        make(entry / "content")
        os.utime(entry, (0, 0))
    cache.use(used)
    assert later(days=29) == {"cached environments and clones": 1}
    assert (names_in(used), names_in(unused.parent)) == (["content"], [])


def test_an_environment_stays_under_a_live_attempt(home, desk, later):
    desk.claim(desk.start(desk.save("slow")))
    Attempt.objects.update(started_at=F("started_at") - timedelta(seconds=1))
    cache.use(home.cache / "1" / "environments" / "a")
    assert later(days=46) == {}


def test_the_private_databases_log_is_cut_to_its_last_lines(home, later, monkeypatch):
    monkeypatch.setattr(steps, "LONGEST_DATABASE_LOG", 20)
    monkeypatch.setattr(steps, "KEPT_DATABASE_LOG", 8)
    log = make(home.postgres / "log")
    with log.open("ab", buffering=0) as server:
        server.write(b"a long first line\nsecond\nlast\n")
        later()
        server.write(b"next\n")
    assert log.read_text() == "last\nnext\n"
