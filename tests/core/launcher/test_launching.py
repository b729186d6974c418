import os
import select
from concurrent.futures import ThreadPoolExecutor

import pytest

from jobsite.core.launcher import Launcher, LaunchError
from tests.core.launcher.waiting import PATIENCE, logged


def test_a_program_gives_its_code_and_both_streams(launcher, shell, log):
    ended = launcher.call(shell("echo out; echo err > /dev/stderr; exit 3"), PATIENCE)
    assert (ended.ok, ended.describe(), ended.tail) == (False, "Exited with code 3", "out\nerr")
    assert log.read_text() == "out\nerr\n"


def test_a_signal_is_named(launcher, shell):
    assert launcher.call(shell("kill -9 $$"), PATIENCE).describe() == "Killed by signal 9 (SIGKILL)"


def test_a_missing_program_is_named(launcher, shell):
    ended = launcher.call(shell("", argv=["no-such-program"]), PATIENCE)
    assert (ended.code, ended.tail) == (127, "Could not run `no-such-program`: No such file or directory")


def test_a_missing_folder_to_write_is_named(launcher, shell, work):
    ended = launcher.call(shell("true", write=[work / "absent"]), PATIENCE)
    assert not ended.ok
    assert "absent" in ended.tail


def test_an_entry_returns_large_json_for_a_large_payload(launcher, shell):
    payload = ["é" * 1_000_000, {"n": 1}]
    assert launcher.call(shell("", argv=(), entry="builtins:list", payload=payload), PATIENCE).result == payload


def test_an_entry_that_raises_fails_with_its_traceback(launcher, python):
    ended = launcher.call(python("1 / 0"), PATIENCE)
    assert ended.code == 1
    assert ended.tail.endswith("ZeroDivisionError: division by zero")


def test_a_result_over_the_limit_fails(launcher, python):
    ended = launcher.call(python("result = 'x' * 40_000_000"), PATIENCE)
    assert (ended.ok, ended.result, ended.tail) == (False, None, "The result is larger than 32 MB.")


@pytest.mark.parametrize("written", ["b'not json'", "b'[' * 100000"])
def test_a_result_that_is_not_json_is_dropped(launcher, python, written):
    assert launcher.call(python(f"import os; os.write(3, {written}); os._exit(0)"), PATIENCE).result is None


def test_the_environment_is_clean(own_launcher, python, monkeypatch):
    monkeypatch.setenv("DATABASE_URL", "dummy-password")
    source = "import os; result = [dict(os.environ), open('/proc/self/environ').read()]"
    variables, at_start = own_launcher.call(python(source, env={"GIVEN": "1"}), PATIENCE).result
    assert (variables["GIVEN"], variables["TZ"]) == ("1", "UTC")
    assert "dummy-password" not in f"{variables}{at_start}"


def test_a_program_inherits_no_descriptor_or_ignored_signal(launcher, shell):
    ended = launcher.call(shell("ls /proc/$$/fd; grep SigIgn /proc/self/status; true"), PATIENCE)
    *descriptors, _, ignored = ended.tail.split()
    # Signals 32 and 33 belong to the C library, which lets no program set them.
    assert (descriptors, int(ignored, 16) & ~(0b11 << 31)) == (["0", "1", "2"], 0)


def test_output_is_live_and_the_descriptor_is_readable_only_at_the_end(launcher, shell, log, work):
    with launcher.start(shell("printf ready; until [ -e go ]; do sleep 0.01; done", masks=["secret"])) as process:
        logged(log, "ready")
        assert process.wait(0) is None
        (work / "go").touch()
        assert select.select([process], [], [], PATIENCE)[0]
        assert process.wait(0).ok


def test_forks_share_no_random_state(launcher, python):
    source = "import random, numpy; result = [random.random(), numpy.random.random()]"
    first, second = (launcher.call(python(source, preload="numpy.random"), PATIENCE).result for _ in range(2))
    assert first[0] != second[0]
    assert first[1] != second[1]


def test_threads_share_one_cold_server_in_a_deep_folder(tmp_path, python):
    launcher = Launcher(tmp_path / ("deep" * 40))
    source = "import os, psutil; result = [os.getpid(), psutil.Process().parent().ppid()]"
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: launcher.call(python(source), PATIENCE).result, range(16)))
    launcher.shutdown()
    assert [len(set(column)) for column in zip(*results, strict=True)] == [16, 1]


def test_a_preload_that_cannot_be_imported_is_named(own_launcher, python):
    with pytest.raises(LaunchError, match="No module named 'absent'"):
        own_launcher.start(python("", preload="absent"))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_jobs_get_different_cores_and_matching_thread_counts(own_launcher, python, log):
    source = "import os, time; result = [*os.sched_getaffinity(0), os.environ['OMP_NUM_THREADS']]"
    with own_launcher.start(python(f"{source}; print(*result); time.sleep(600)", cores=1)):
        logged(log, "\n")
        core, threads = own_launcher.call(python(source, cores=1), PATIENCE).result
    assert threads == "1"
    assert log.read_text().split()[0] != str(core)


@pytest.mark.long
def test_memory_counts_the_whole_tree(launcher, python):
    source = "import os, time; os.fork(); os.fork(); data = b'x' * 50_000_000; time.sleep(600)"
    ended = launcher.call(python(source, memory_mb=128), PATIENCE)
    assert (ended.ok, ended.describe()) == (False, "Used more than its 128 MB of memory")
    assert ended.peak_memory_mb > 128


def test_memory_that_forks_share_counts_once(launcher, python):
    source = "import os, time; data = b'x' * 60_000_000; os.fork(); os.fork(); time.sleep(0.5)"
    ended = launcher.call(python(source, memory_mb=128), PATIENCE)
    assert ended.ok
    assert ended.peak_memory_mb < 128
