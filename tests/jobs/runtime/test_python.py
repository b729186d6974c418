from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime

import pytest


def test_main_gets_the_context_with_its_types(job):
    code = """
def main(ctx):
    print(ctx.params, ctx.secrets["KEY"][::-1], ctx.connections, ctx.logical_time - ctx.interval_start,
          ctx.restarted_inputs)
"""
    outcome = job(
        code,
        params={"n": 1, "text": "1"},
        secrets={"KEY": "terces"},
        connections={"store": {"port": 5432}},
        interval_start=datetime(2027, 1, 2, tzinfo=UTC),
        restarted_inputs=["flights"],
    )
    assert outcome.last_line == "{'n': 1, 'text': '1'} secret {'store': {'port': 5432}} 3:00:00 ['flights']"


def test_inputs_are_read_and_an_output_may_be_recreated(job, tmp_path):
    (tmp_path / "flights").mkdir()
    (tmp_path / "flights" / "a.parquet").write_text("rows")
    code = """
import shutil
def main(ctx):
    shutil.rmtree(ctx.outputs["copy"])
    shutil.copytree(ctx.inputs["flights"], ctx.outputs["copy"])
"""
    outcome = job(code, inputs={"flights": tmp_path / "flights"}, outputs=["copy"])
    assert (outcome.folder / "outputs/copy/a.parquet").read_text() == "rows"


@pytest.mark.parametrize(
    ("definition", "called"),
    [
        ("def main(ctx)", True),
        ("async def main(ctx)", True),
        ("def main(*, ctx)", True),
        ("def main()", False),
        ("def main(argv=None)", False),
    ],
)
def test_main_is_called_only_if_its_one_parameter_is_ctx(job, definition, called):
    assert job(f"{definition}: print('called')\nprint('loaded')").last_line == ("called" if called else "loaded")


@pytest.mark.parametrize("parameters", ["ctx, day", "ctx, day=1", "context"])
def test_a_main_that_waits_for_a_context_and_is_never_called_fails_the_run(job, parameters):
    code = f"def main({parameters}): print('called')\n"
    assert f"Nothing called main({parameters.removesuffix('=1')})" in job(code).error
    assert job(f"{code}main(*range({parameters.count(',') + 1}))").last_line == "called"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_the_code_is_the_real_main_module(job, method):
    code = f"""
from __future__ import annotations
import argparse, dataclasses, multiprocessing, sys
@dataclasses.dataclass
class Point:
    x: int
def double(point):
    return Point(point.x * 2)
if __name__ == "__main__":
    argparse.ArgumentParser().parse_args()
    sys.stdout.reconfigure(encoding="utf-8")
    with multiprocessing.get_context({method!r}).Pool(1) as pool:
        print(pool.map(double, [Point(2)]))
"""
    assert job(code).last_line == "[Point(x=4)]"


def test_the_process_ends_as_python_does(job):
    code = """
import atexit, threading
left_open = open("left-open", "w")
left_open.write("flushed")
atexit.register(print, "exit handler")
threading.Thread(target=lambda: (threading.main_thread().join(), print("thread"))).start()
"""
    outcome = job(code)
    assert outcome.log == "thread\nexit handler\n"
    assert (outcome.folder / "scratch/code/left-open").read_text() == "flushed"


def test_objects_of_the_jobs_other_modules_are_finalised_too(job):
    code = """
import pathlib
pathlib.Path("own.py").write_text('''
import json
class Buffer:
    def __del__(self):
        print(json.dumps("finalised"))
buffer, left_open = Buffer(), open("left-open", "w")
left_open.write("flushed")
''')
import own
"""
    outcome = job(code)
    assert outcome.log == '"finalised"\n'
    assert (outcome.folder / "scratch/code/left-open").read_text() == "flushed"


@pytest.mark.parametrize(
    ("code", "error"),
    [
        ("raise SystemExit", None),
        ("raise SystemExit(0)", None),
        ("raise SystemExit(3)", "Exited with code 3"),
        ("raise SystemExit('No rows today')", "No rows today"),
        ("import os; os.abort()", "Killed by signal 6 (SIGABRT)"),
        ("x = (", "SyntaxError: '(' was never closed (job.py, line 1)"),
        ("import atexit; atexit.register(print, 'later'); {}['key']", "KeyError: 'key'"),
        ("raise ValueError('a\\0b\\udcff')", "ValueError: ab?"),
    ],
)
def test_the_error_says_how_the_code_ended(job, code, error):
    assert job(code).error == error


def test_a_traceback_shows_only_the_users_lines(job):
    log = job("async def main(ctx):\n    1 / 0\n").log
    assert log.count("File ") == 1
    assert 'job.py", line 2, in main\n    1 / 0' in log


def test_a_secret_is_masked_in_the_error(job):
    outcome = job("def main(ctx): raise ValueError(ctx.secrets['KEY'])", secrets={"KEY": "p@ss/w0rd-91"})
    assert outcome.error == "ValueError: ***"
    assert "w0rd" not in outcome.log


def test_the_error_is_not_read_through_a_link_that_the_job_left(job, tmp_path):
    (tmp_path / "dummy").write_text("dummy contents")
    code = f"import os; os.remove('../error'); os.symlink({str(tmp_path / 'dummy')!r}, '../error'); os._exit(1)"
    assert job(code).error == "Exited with code 1"


def test_too_much_memory_is_named_with_its_cure(job):
    outcome = job("import time; data = b'x' * 100_000_000; time.sleep(600)", memory_mb=64)
    assert outcome.error == "Used more than its 64 MB of memory. Give the job more memory in its resources."


def test_a_parameter_too_long_for_a_variable_still_reaches_ctx(job):
    code = "import os\ndef main(ctx): print(len(ctx.params['long']), os.system('true'))"
    assert job(code, params={"long": "x" * 200_000}).last_line == "200000 0"


def test_a_job_that_ends_just_after_arrow_has_worked_is_not_aborted(job, launcher):
    """Without the wait for Arrow's threads, about one in twenty is."""
    code = (
        "import tempfile, pandas\n"
        "pandas.DataFrame({'n': [1, 2], 'shop': ['a', 'b']}).to_parquet(tempfile.mkdtemp(), partition_cols=['shop'])"
    )

    def run(_):
        return job(code, through=lambda launch: launcher.call(replace(launch, preload="pandas", cores=1), 240)).error

    with ThreadPoolExecutor(5) as threads:
        assert set(threads.map(run, range(40))) == {None}
