"""A whole site's life: starting, dying in parts, and stopping."""

import os
import re
import signal
import stat
import subprocess
import sys
from contextlib import suppress

import httpx
import psutil
import psycopg
import pytest

from tests.running_site import WAIT_SECONDS, Site

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def own_site(tmp_path_factory):
    """Each test leaves it running. Its home is too deep for a socket's path, below a folder closed to others."""
    home = tmp_path_factory.mktemp("site") / ("deep " * 25) / "home"
    with Site(slots=1, env={"JOBSITE_HOME": home, "JOBSITE_ADMIN_PASSWORD": ""}) as site:
        yield site


def query(site, statement):
    with psycopg.connect((site.home / "database_url").read_text().strip(), autocommit=True) as connection:
        return connection.execute(statement).fetchall()


def everything_of(site):
    """`up`, its descendants, and the launcher's servers, which are nobody's children."""
    launcher = site.home / "launcher" / str(site.process.pid)
    servers = site.wait_for(lambda: [int(pid) for lock in launcher.glob("*/lock") for pid in lock.read_text().split()])
    site.wait_for(lambda: "alert slot 2" in site.processes())
    pids = [site.process.pid, *servers]
    return [process for root in map(psutil.Process, pids) for process in (root, *root.children(recursive=True))]


def survivors(processes):
    alive = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def test_the_first_start_shows_a_password_that_works_and_is_kept(own_site):
    password = re.search(r"Log in as admin with the password (\w+)", own_site.output)[1]
    check = (
        f"from django.contrib.auth import authenticate; print(authenticate(username='admin', password='{password}'))"
    )
    assert own_site.command("manage", "shell", "-v0", "-c", check).stdout == "admin\n"
    assert (own_site.home / "admin_password").read_text().strip() == password


def test_the_homes_state_is_private_and_no_folder_above_it_is_opened(own_site):
    names = ["secret_key", "database_url", "database_password", "admin_password", "data", "postgres"]
    for path in (own_site.home.parents[1], own_site.home, *(own_site.home / name for name in names)):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


def test_the_database_is_durable_and_has_no_port(own_site):
    names = ["fsync", "synchronous_commit", "full_page_writes", "listen_addresses"]
    assert [query(own_site, f"SHOW {name}")[0][0] for name in names] == ["on", "on", "on", ""]


def test_the_database_refuses_a_wrong_password(own_site):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect((own_site.home / "database_url").read_text().strip(), password="wrong")


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() == 0, reason="root may read any process")
def test_the_platforms_processes_hide_their_environment(own_site):
    for name in ("up", "web", "worker", "slot 1"):
        with pytest.raises(psutil.AccessDenied):
            psutil.Process(own_site.processes()[name]).environ()


@pytest.mark.parametrize("name", ["web", "clock", "worker", "slot 1", "database"])
def test_a_part_that_is_killed_is_replaced_and_leaves_no_child(own_site, name):
    part = psutil.Process(own_site.wait_for(lambda: own_site.processes().get(name)))
    family = [part, *part.children(recursive=True)]
    part.kill()
    own_site.wait_for(lambda: own_site.processes().get(name, part.pid) != part.pid and not survivors(family))
    own_site.wait_for(own_site.is_healthy)


def test_health_fails_while_the_database_is_down(own_site):
    own_site.stop_database()
    try:
        answer = httpx.get(f"{own_site.url}/healthz")
    finally:
        own_site.start_database()
    assert (answer.status_code, answer.text) == (503, "The database does not answer.\n")


@pytest.mark.parametrize(
    ("send", "number"), [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT), (os.killpg, signal.SIGHUP)]
)
def test_a_signal_to_stop_ends_everything_in_order(own_site, send, number):
    processes, seen = everything_of(own_site), len(own_site.output)
    send(own_site.process.pid, number)
    status = own_site.process.wait(WAIT_SECONDS)
    left, said, log = survivors(processes), own_site.output[seen:], (own_site.home / "postgres/log").read_text()
    own_site.start()
    assert (status, said) == (0, "")
    # The launcher's server lets go of its lock a moment before it is gone.
    own_site.wait_for(lambda: not survivors(left))
    assert "database system is shut down" in log


@pytest.mark.parametrize("kill", [Site.kill, lambda site: site.process.kill()], ids=["everything", "up alone"])
def test_the_next_start_recovers_from_sigkill(own_site, kill):
    processes = everything_of(own_site)
    before = query(own_site, "UPDATE access_user SET last_name = random()::text RETURNING last_name")
    kill(own_site)
    own_site.start()
    assert query(own_site, "SELECT last_name FROM access_user") == before
    own_site.wait_for(lambda: not survivors(processes))


def test_a_stale_pid_file_that_names_another_process_harms_neither(own_site):
    own_site.stop()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (own_site.home / "postgres/data/postmaster.pid").write_text(f"{bystander.pid}\nready\n")
        own_site.start()
        assert bystander.poll() is None


def test_commands_run_the_database_themselves_while_the_site_is_down(own_site):
    own_site.stop()
    try:
        issued, part = own_site.command("token", "admin"), own_site.command("clock")
        assert not (own_site.home / "postgres/data/postmaster.pid").exists()
    finally:
        own_site.start()
    assert re.fullmatch(r"jobsite_\S+\n", issued.stdout)
    assert re.fullmatch(r"jobsite: The home's database does not answer\. Is `jobsite up` running\?.*\n", part.stderr)


def test_a_second_up_on_the_same_home_is_refused(own_site):
    second = own_site.command("up", "--port", "0")
    assert second.returncode == 1
    assert re.fullmatch(rf"jobsite: `.*` is in use by process {own_site.process.pid}\..*\n", second.stderr)
    assert own_site.is_healthy()


def test_a_worker_for_an_unknown_pool_is_refused(own_site):
    refused = own_site.command("worker", "--pool", "absent")
    assert refused.returncode == 1
    assert re.fullmatch(r"jobsite: There is no node pool `absent`\..*\n", refused.stderr)


@pytest.mark.slowest
def test_the_demo_is_loaded_only_if_the_first_start_asked_and_until_it_is_whole(own_site):
    def projects():
        return [project["name"] for project in own_site.api.get("/projects").json()["items"]]

    own_site.stop()
    own_site.start("--demo")
    due = own_site.home / "demo_due"
    assert not due.exists()
    assert projects() == []
    own_site.stop()
    # As a first start leaves it that is interrupted.
    due.touch()
    own_site.start()
    own_site.wait_for(lambda: not due.exists() or "Process demo" in own_site.output)
    assert projects() == ["flight-alerts"]
