import os
import pickle
import subprocess
import sys

import psutil
import pytest

from jobsite.core.launcher import Launcher, LaunchError
from tests.core.launcher.waiting import PATIENCE, dead, logged, until

STUBBORN = "trap '' TERM; sleep 600 & a=$!; (setsid sleep 600 & echo $$ $a $! started); wait"
SERVER = "import psutil; result = psutil.Process().parent().ppid()"


def family(log):
    logged(log, "started")
    return [psutil.Process(int(pid)) for pid in log.read_text().split()[:-1]]


def test_stop_ends_a_job_that_ignores_it_with_all_its_children(launcher, shell, log):
    with launcher.start(shell(STUBBORN, grace_seconds=0.3)) as process:
        processes = family(log)
        process.stop()
        assert process.wait(PATIENCE).signal == 9
        assert all(map(dead, processes))


def test_stop_lets_a_child_clean_up_after_its_shell_has_gone(launcher, shell, log):
    script = "(trap 'sleep 0.5; echo cleaned; exit' TERM; echo started; while :; do sleep 0.05; done) & wait"
    with launcher.start(shell(script, grace_seconds=PATIENCE)) as process:
        logged(log, "started")
        process.stop()
        assert process.wait(PATIENCE).tail.endswith("cleaned")


def test_a_job_that_succeeds_leaves_no_process(launcher, shell):
    ended = launcher.call(shell("setsid sleep 600 & echo $!"), PATIENCE)
    assert ended.ok
    assert not psutil.pid_exists(int(ended.tail))


def test_leaving_the_block_kills_everything(launcher, shell, log):
    with launcher.start(shell(STUBBORN)):
        processes = family(log)
    assert all(map(dead, processes))


def test_a_call_that_takes_too_long_raises(launcher, shell):
    with pytest.raises(TimeoutError):
        launcher.call(shell(STUBBORN), 0.2)


def test_the_job_dies_with_the_process_that_started_it(own_launcher, shell, log):
    own_launcher.warm()
    source = "import pickle, sys; launcher, launch = pickle.load(sys.stdin.buffer); launcher.start(launch).wait()"
    with subprocess.Popen([sys.executable, "-c", source], stdin=subprocess.PIPE) as worker:
        worker.stdin.write(pickle.dumps((own_launcher, shell(STUBBORN))))
        worker.stdin.flush()
        processes = family(log)
        worker.kill()
    until(lambda: all(map(dead, processes)))


@pytest.mark.parametrize("generation", [0, 1], ids=["keeper", "server"])
def test_the_job_dies_with_its_keeper_or_server_and_the_next_one_runs(own_launcher, shell, log, generation):
    with own_launcher.start(shell(STUBBORN)) as process:
        processes = family(log)
        processes[0].parents()[generation].kill()
        with pytest.raises(LaunchError):
            process.wait(PATIENCE)
        assert all(map(dead, processes))
    assert own_launcher.call(shell("true"), PATIENCE).ok


@pytest.mark.parametrize("generation", [0, 1], ids=["keeper", "child"])
def test_a_waiting_process_that_was_killed_is_replaced(own_launcher, python, generation):
    server = psutil.Process(own_launcher.call(python(SERVER), PATIENCE).result)
    spares = until(lambda: len(server.children()) == 1 and len(found := server.children(recursive=True)) == 2 and found)
    spares[generation].kill()
    until(lambda: dead(spares[generation]))
    assert own_launcher.call(python(SERVER), PATIENCE).result == server.pid


def test_the_server_and_its_jobs_end_with_the_owner(tmp_path, shell, log):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        process = Launcher(tmp_path / "launcher", owner_pid=owner.pid).start(shell(STUBBORN))
        processes = family(log)
        processes += processes[0].parents()[:2]
    with process:
        until(lambda: all(map(dead, processes)))


@pytest.mark.long
def test_a_preloaded_server_ends_when_idle_but_not_under_a_job(tmp_path, python):
    launcher = Launcher(tmp_path / "launcher", idle_seconds=0.2)
    ended = launcher.call(python(f"import time; time.sleep(0.5); {SERVER}", preload="csv"), PATIENCE)
    assert ended.ok
    until(lambda: not psutil.pid_exists(ended.result) or dead(psutil.Process(ended.result)))


def test_shutdown_ends_jobs_and_removes_their_temporary_files(own_launcher, shell, log, tmp_path):
    with own_launcher.start(shell(f"mkdir -p ~/a/left; chmod 0 ~/a; {STUBBORN}")):
        processes = family(log)
        own_launcher.shutdown()
        assert all(map(dead, processes))
    assert not [folder for folder, *_ in os.walk(tmp_path) if folder.endswith("/a")]


def test_memory_counts_once_while_a_program_is_being_started(launcher, python):
    """As Java does it: the child shares all memory until the program is loaded, which the pipe delays here."""
    source = """
import os, subprocess
held = b"x" * 150_000_000
os.mkfifo("pipe")
subprocess.Popen("sleep 0.3; echo > pipe", shell=True)
os.posix_spawn("/bin/true", ["true"], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 0, "pipe", os.O_RDONLY, 0)])
"""
    assert launcher.call(python(source, memory_mb=250), PATIENCE).ok
