"""A site's life from one start to the next: another key, another PostgreSQL, a newer Jobsite."""

import os

import pytest
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from jobsite.site.backup.upgrades import refuse_misfit
from jobsite.site.startup import CannotStart
from jobsite.site.startup.homes import HOME_FORMAT
from jobsite.site.startup.programs import default_postgres
from tests.jobs_on_site import LiveProject
from tests.running_site import WAIT_SECONDS
from tests.site.backup.homes import connect, content_of, database_of, refusal, succeed, unstarted_site

COMMANDS = ["up --port 0", "web --port 0", "clock", "worker", "token admin", "manage check", "backup a", "rotate-key"]
ALL_ROWS = """
    SELECT table_name, query_to_xml('TABLE ' || table_name, false, false, '')::text
    FROM information_schema.tables WHERE table_schema = 'public' ORDER BY 1
"""


@pytest.mark.long
@pytest.mark.parametrize("command", [*COMMANDS, "restore a"])
def test_a_home_in_a_newer_format_is_refused_untouched(command):
    with unstarted_site() as site:
        site.home.mkdir()
        (site.home / "format").write_text(f"{HOME_FORMAT + 1}\n")
        (site.home / "database_url").touch()
        before = content_of(site.folder)
        assert "from a newer version of Jobsite" in refusal(site, *command.split())
        assert content_of(site.folder) == before


def test_the_tables_of_single_sign_on_are_no_sign_of_a_newer_version(db):
    MigrationRecorder(connection).record_applied("socialaccount", "0001_initial")
    refuse_misfit()
    MigrationRecorder(connection).record_applied("forecasts", "0001_initial")
    with pytest.raises(CannotStart, match=r"lacks its migration `forecasts\.0001_initial`"):
        refuse_misfit()


@pytest.mark.slowest
def test_a_site_outlives_a_new_key_and_yields_to_a_newer_version(start_site):
    site = start_site(slots=1)
    project = LiveProject(site)
    project.call("PUT", "/secrets/KEY", {"value": "unguessable"})
    site.api.put("/node-pools/later", json={"all_projects": True}).raise_for_status()
    project.save("show", "import os; print(os.environ['KEY'][::-1])", secrets=["KEY"], node_pool="later")
    queued, old = project.start("show"), (site.home / "secret_key").read_text().strip()
    assert "Stop it first" in refusal(site, "rotate-key")
    site.stop()
    succeed(site, "rotate-key")
    site.start()
    worker = site.start_part("worker", "--pool", "later", "--slots", "1")
    assert "is not this site's" in refusal(site, "clock", env={"JOBSITE_SECRET_KEY": old})
    assert site.wait_for_run(queued)["status"] == "succeeded"
    assert "elbasseugnu" in project.log(queued)

    with connect(site) as database:
        database.execute("INSERT INTO django_migrations (app, name, applied) VALUES ('runs', '9999_later', now())")
    assert site.process.wait(WAIT_SECONDS) == 1
    assert "lacks its migration `runs.9999_later`" in site.output
    with database_of(site) as database:
        assert worker.wait(WAIT_SECONDS) == 1
        before, env = (
            database.execute(ALL_ROWS).fetchall(),
            {"DATABASE_URL": (site.home / "database_url").read_text().strip()},
        )
        for command in ("up --port 0", "manage migrate"):
            assert "from a newer version of Jobsite" in refusal(site, *command.split(), env=env)
        assert database.execute(ALL_ROWS).fetchall() == before


@pytest.mark.long
def test_the_private_database_keeps_its_major_version_when_a_newer_one_is_installed(tmp_path, monkeypatch):
    first = default_postgres()
    with unstarted_site() as site:
        with database_of(site):
            pass
        for name in ("postgres", "initdb"):
            (tmp_path / name).write_text("#!/bin/sh\necho '(PostgreSQL) 99.1'\n")
            (tmp_path / name).chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        assert default_postgres() == 99
        with database_of(site) as database:
            assert database.info.server_version // 10_000 == first
