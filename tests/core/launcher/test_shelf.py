"""Processes that are started ahead of need."""

import itertools
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from jobsite.core.launcher import Shelf, Waiting, can_confine, wire
from tests.core.launcher.waiting import PATIENCE, dead, logged, until

WITH_A_CHILD = """
import os, pathlib, subprocess
print("warming")
child = subprocess.Popen(["sleep", "600"])
pathlib.Path("draft").write_text(f"{os.getpid()} {child.pid}")
os.rename("draft", "pids")
"""
UNTIL_TOLD = "\nimport time\nwhile not os.path.exists('go'): time.sleep(0.01)\nprint('still warming')"
PID = "import os; result = os.getpid()"


@pytest.fixture
def shelf(tmp_path):
    shelf = Shelf(tmp_path / "shelf", tmp_path, lambda: b"the token")
    yield shelf
    for waiting in shelf.waiting():
        shelf.dismiss(waiting)


@pytest.fixture
def ahead(shelf, launcher, python, work):
    """Gives what is on the shelf, and its processes."""

    def start(more="", idle_seconds=600, launch=None, **options):
        waiting = Waiting("shape", 200, work.name)
        launch = python(WITH_A_CHILD + more, **{"log": None, "memory_mb": 200, **(launch or {})})
        shelf.add(launcher, launch, waiting, idle_seconds, **options)
        assert shelf.waiting() == [waiting]
        until((work / "pids").exists)
        return waiting, [psutil.Process(int(pid)) for pid in (work / "pids").read_text().split()]

    return start


def test_it_serves_one_launch_with_that_launchs_log_masks_and_variables(shelf, ahead, python, log, work):
    waiting, processes = ahead()
    launch = python(f"{PID}; print(os.environ['KEY'])", env={"KEY": "hunter22"}, masks=["hunter22"])
    with shelf.take(waiting) as taken:
        assert (shelf.waiting(), shelf.take(waiting)) == ([], None)
        ended = taken.start(launch).finish(PATIENCE)
    assert (ended.ok, ended.result, log.read_text()) == (True, processes[0].pid, "***\n")
    assert all(map(dead, processes)) and work.exists()


def test_of_many_takers_one_gets_it(shelf, ahead):
    waiting, _ = ahead()
    with ThreadPoolExecutor(8) as threads:
        [taken] = filter(None, threads.map(shelf.take, [waiting] * 8))
    taken.end()


def test_a_launch_waits_for_one_that_is_not_ready_and_sees_none_of_its_output(shelf, ahead, python, log, work):
    waiting, _ = ahead(UNTIL_TOLD)
    with shelf.take(waiting) as taken, taken.start(python("print('the job')")) as process:
        assert process.wait(0.1) is None
        (work / "go").touch()
        assert process.wait(PATIENCE).ok
    assert log.read_text() == "the job\n"


def test_it_can_tell_that_it_is_wanted(shelf, ahead, python):
    waiting, _ = ahead("\nfrom jobsite.core.launcher.child import is_wanted\nwhile not is_wanted(): pass")
    with shelf.take(waiting) as taken:
        assert taken.start(python(PID)).finish(PATIENCE).ok


def test_a_launch_can_be_stopped_while_it_waits(shelf, ahead, python):
    waiting, processes = ahead(UNTIL_TOLD)
    with shelf.take(waiting) as taken, taken.start(python("print('the job')")) as process:
        process.stop()
        ended = process.wait(PATIENCE)
    assert (ended.began, ended.tail) == (False, "") and all(map(dead, processes))


def test_one_whose_child_has_died_does_not_begin_the_launch(shelf, ahead, python, log):
    waiting, (_, child) = ahead()
    child.kill()
    until(lambda: dead(child))
    with shelf.take(waiting) as taken:
        ended = taken.start(python("print('the job')")).finish(PATIENCE)
    assert (ended.began, ended.ok, log.read_text()) == (False, False, "")


def test_its_memory_is_limited(shelf, ahead, python):
    waiting, _ = ahead()
    with shelf.take(waiting) as taken:
        assert (
            taken.start(python("import time; x = b'x' * 300_000_000; time.sleep(600)")).finish(PATIENCE).out_of_memory
        )


@pytest.mark.skipif(not can_confine(), reason="This kernel cannot confine a process.")
def test_a_launch_gains_no_rights(shelf, ahead, python, tmp_path):
    (tmp_path / "other").write_text("private")
    waiting, _ = ahead()
    with shelf.take(waiting) as taken:
        ended = taken.start(python(f"print(open('{tmp_path}/other').read())", read=[tmp_path])).finish(PATIENCE)
    assert ended.code == 1 and "private" not in ended.tail


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="There is only one core.")
def test_it_holds_no_core_while_it_waits_and_then_gets_a_free_one(shelf, ahead, launcher, python, shell, log):
    waiting, (main, child) = ahead(launch={"cores": 1})
    assert len(main.cpu_affinity()) == 1
    with launcher.start(shell("echo $$ started; sleep 600", cores=1)), shelf.take(waiting) as taken:
        logged(log, "started")
        other = psutil.Process(int(log.read_text().split()[0]))
        with taken.start(python("import time; time.sleep(600)", cores=1)):
            assert main.cpu_affinity() == child.cpu_affinity() != other.cpu_affinity()


@pytest.mark.long
@pytest.mark.parametrize("cause", ["dismissed", "idle", "its owner ends", "it is killed", "its keeper is killed"])
def test_nothing_is_left_of_one_that_nobody_takes(shelf, ahead, work, cause):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as owner:
        waiting, processes = ahead(idle_seconds=3 if cause == "idle" else 600, owner_pid=owner.pid)
        if cause == "dismissed":
            shelf.dismiss(waiting)
        elif cause == "its owner ends":
            owner.communicate()
        elif cause == "it is killed":
            processes[0].kill()
        elif cause == "its keeper is killed":
            processes[0].parent().kill()
        until(lambda: all(map(dead, processes)))
        if cause == "its keeper is killed":
            shelf.tidy()
        until(lambda: not shelf.waiting() and not work.exists())


def test_the_death_of_its_taker_ends_it(shelf, ahead):
    waiting, processes = ahead()
    with shelf.take(waiting):
        pass
    until(lambda: all(map(dead, processes)))


def test_it_goes_on_waiting_after_a_caller_without_the_token(shelf, ahead, python):
    waiting, _ = ahead()
    shelf.tidy()
    with socket.socket(socket.AF_UNIX) as stranger, wire.address(shelf.path / waiting.name) as address:
        stranger.connect(address)
        stranger.sendall(b"the wrong")
        assert stranger.recv(1) == b""
    with shelf.take(waiting) as taken:
        assert taken.start(python(PID)).finish(PATIENCE).ok


def test_a_reusable_one_serves_its_callers_in_turn_until_a_launch_fails(shelf, ahead, python, work):
    waiting, processes = ahead(reusable=True)

    def call(source):
        with shelf.take(waiting, PATIENCE) as taken:
            return taken.start(python(source, log=None)).finish(PATIENCE)

    with ThreadPoolExecutor(4) as threads:
        ends = list(threads.map(call, (f"import os; print({n}); result = [{n}, os.getpid()]" for n in range(12))))
    for n, ended in zip(itertools.count(), ends):
        assert (ended.ok, ended.result, ended.tail) == (True, [n, processes[0].pid], str(n))
    assert call("1 / 0").code == 1
    until(lambda: not shelf.waiting() and not work.exists())


def test_a_reusable_one_ends_with_a_launch_that_is_given_up(shelf, ahead, python, work):
    waiting, processes = ahead(reusable=True)
    with shelf.take(waiting) as taken, pytest.raises(TimeoutError):
        taken.start(python("import time; time.sleep(600)")).finish(0.1)
    assert all(map(dead, processes)) and not work.exists()
