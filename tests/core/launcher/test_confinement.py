"""Every target here is a dummy that the test makes."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest

from jobsite.core.launcher import Launcher, LaunchError, can_confine, landlock, readable_roots
from tests.core.launcher.waiting import PATIENCE

pytestmark = pytest.mark.skipif(not can_confine(), reason="this kernel has no Landlock")

WITHOUT_NAMESPACES = """
from jobsite.core.launcher import mounts
mounts.available = lambda temporary: False
"""


@pytest.fixture(scope="module", params=["with namespaces", "Landlock alone"])
def confining(request, launcher, tmp_path_factory):
    if request.param == "with namespaces":
        yield launcher
        return
    # As in a container that forbids namespaces: the server is started by a Python in which the probe says no.
    folder = tmp_path_factory.mktemp("plain")
    python = folder / "python"
    python.write_text(f'#!/bin/sh\nexec "{sys.executable}" -P -c "{WITHOUT_NAMESPACES}$3" "$4"\n')
    python.chmod(0o700)
    plain = Launcher(folder / "l")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "executable", str(python))
        plain.warm()
    yield plain
    plain.shutdown()


@pytest.fixture
def dummy(tmp_path):
    (tmp_path / "data").mkdir()
    path = tmp_path / "data" / "dummy"
    path.write_text("dummy contents")
    path.chmod(0o644)
    return path


@pytest.fixture
def namespaces(launcher, shell):
    if launcher.call(shell("echo $TMPDIR"), PATIENCE).tail != "/tmp":
        pytest.skip("this machine forbids namespaces")


@pytest.mark.parametrize("command", ["cat {}", "ls $(dirname {})", "ln -s {} link && cat link", "ln {} link", "rm {}"])
def test_a_file_that_was_not_given_is_out_of_reach(confining, shell, dummy, command):
    assert confining.call(shell(command.format(dummy)), PATIENCE).code in (1, 2)
    assert dummy.exists()


def test_a_folder_given_to_read_cannot_be_changed(confining, shell, dummy):
    script = f"cat {dummy}; exec 2> /dev/null; echo x >> {dummy}; ln {dummy} l && echo x > l; rm {dummy}; : > {dummy}2"
    assert confining.call(shell(script, read=[dummy.parent]), PATIENCE).tail == "dummy contents"
    assert [path.read_text() for path in dummy.parent.iterdir()] == ["dummy contents"]


@pytest.mark.usefixtures("namespaces")
def test_modes_cannot_be_changed_outside_the_writable_folders(launcher, shell, dummy):
    assert "Read-only" in launcher.call(shell(f"chmod 0 {dummy}", read=[dummy]), PATIENCE).tail
    assert dummy.stat().st_mode & 0o777 == 0o644


@pytest.mark.usefixtures("namespaces")
def test_each_job_has_its_own_tmp_and_shared_memory(launcher, shell):
    for _ in range(2):
        assert launcher.call(shell("mkdir /tmp/dummy-folder /dev/shm/dummy-folder"), PATIENCE).ok


def test_the_readable_roots_hold_the_packages_but_not_the_checkout_or_private_settings():
    def readable(path):
        return any(Path(path).resolve().is_relative_to(root) for root in readable_roots())

    assert readable(landlock.__file__)
    assert not any(map(readable, [__file__, "/etc/shadow", "/etc/ssl/private", "/etc/ssh/ssh_host_rsa_key"]))


def test_a_job_has_no_capabilities_even_after_exec(confining, shell):
    ended = confining.call(shell("grep -E 'CapEff|CapPrm|NoNewPrivs' /proc/self/status"), PATIENCE)
    assert ended.tail.split()[1::2] == ["0" * 16, "0" * 16, "1"]


def test_another_process_can_be_neither_read_nor_signalled(confining, shell):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, env={"DUMMY": "value"}) as other:
        assert "Permission denied" in confining.call(shell(f"cat /proc/{other.pid}/environ"), PATIENCE).tail
        if landlock.abi() >= 6:
            assert "not permitted" in confining.call(shell(f"kill {other.pid}"), PATIENCE).tail


@pytest.mark.skipif(landlock.abi() < 9, reason="this kernel's Landlock leaves named sockets open")
def test_a_named_socket_is_out_of_reach(confining, python, dummy, monkeypatch):
    monkeypatch.chdir(dummy.parent)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
        listener.listen()
        source = f"import os, socket; os.chdir({str(dummy.parent)!r}); socket.socket(socket.AF_UNIX).connect('socket')"
        tail = confining.call(python(source), PATIENCE).tail
    assert "PermissionError" in tail or "FileNotFoundError" in tail


def test_a_client_without_the_token_starts_nothing(own_launcher, shell, tmp_path, work):
    assert own_launcher.call(shell("true"), PATIENCE).ok
    [token] = tmp_path.glob("launcher/*/token")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Path, "read_bytes", lambda path: bytes(token.stat().st_size))
        with pytest.raises(LaunchError, match="could not start"):
            own_launcher.start(shell("touch started"))
    assert not (work / "started").exists()


@pytest.mark.long
def test_ordinary_work_is_possible(confining, python):
    source = """
import getpass, multiprocessing, os, socket, ssl, subprocess, tempfile, zoneinfo
import duckdb, pandas
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(abs, [-1, -2]) == [1, 2]
with socket.create_server(("localhost", 0)) as server:
    socket.create_connection(("localhost", server.getsockname()[1])).close()
ssl.create_default_context(), getpass.getuser(), zoneinfo.ZoneInfo("Europe/Berlin")
subprocess.run("git init -q r && cat <(echo) > /dev/null && python -c 'import jobsite'", shell=True, check=True,
               executable="bash")
with tempfile.TemporaryDirectory() as folder:
    pandas.DataFrame({"n": [1, 2]}).to_parquet(f"{folder}/a.parquet")
    result = duckdb.sql(f"select sum(n) from '{folder}/*.parquet'").fetchall()[0][0]
"""
    launch = python(source.replace("python -c", f"{sys.executable} -c"))
    ended = confining.call(launch, PATIENCE)
    assert ended.result == 3, ended.tail


def test_a_folder_may_be_given_through_a_link(confining, shell, work, tmp_path):
    (tmp_path / "link").symlink_to(work)
    script = f"touch {tmp_path}/link/a {work}/b"
    assert confining.call(shell(script, cwd=tmp_path / "link", write=[tmp_path / "link"]), PATIENCE).ok
    assert sorted(path.name for path in work.iterdir()) == ["a", "b"]


def test_a_log_that_was_replaced_by_a_link_is_not_written(own_launcher, shell, log, dummy):
    log.symlink_to(dummy)
    with pytest.raises(LaunchError, match="symbolic links"):
        own_launcher.start(shell("echo more"))
    assert dummy.read_text() == "dummy contents"
