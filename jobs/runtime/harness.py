"""Runs a Python file as the main module, inside the job's process. It may have only the standard library."""

import ast
import atexit
import builtins
import contextlib
import importlib.machinery
import inspect
import json
import os
import re
import sys
import sysconfig
import time
import traceback
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NoReturn

from jobsite.core import handover

_OUR_PACKAGES = ("jobsite", "jobs", "schedules", "transformations")
# A Spark error quotes the traceback of the Python worker, whose end is the cause.
_WORKERS_ERROR = re.compile(r"Traceback \(most recent call last\):\n(?: .*\n)+(\S.*(?:\n\S.*)*)")
# A thread may also spin for ever.
_MOST_LOOKS = 100
_JAVA_STACK = re.compile(r"\nJVM stacktrace:|\n\tat ")


def run_described() -> NoReturn:
    path = Path(sys.argv[1])
    description = json.loads(path.read_bytes())
    path.unlink()
    run(description)


def run(description: dict[str, Any]) -> NoReturn:
    file = Path(description["file"])
    folders = list(dict.fromkeys([str(file.parent), str(Path.cwd())]))
    ctx = context_of(description, os.environ)
    pid = os.getpid()
    atexit.register(_let_libraries_finish)
    try:
        code = compile(file.read_bytes(), file, "exec", dont_inherit=True)
        if description["engine"] is not None:
            _provide_spark(description, folders)
            # With a session there already, a script's `master(…)` cannot take it away from the job's resources.
            if not _makes_context(folders):
                give_session(ctx)
        _import_from(folders)
        module = _become_main(file, description["arguments"])
        exec(code, vars(module))
        parameters = _parameters_of(main := getattr(module, "main", None))
        if parameters == ["ctx"]:
            if description["engine"] is not None:
                give_session(ctx)
            call_main(main, ctx, Path(description["scratch"]))
        elif parameters[:1] in (["ctx"], ["context"]) and not _uses_main(file):
            sys.exit(f"Nothing called main({', '.join(parameters)}). Write `def main(ctx):`, and use ctx.params.")
    except SystemExit as request:
        if isinstance(request.code, str):
            _report(description, pid, request.code)
        raise
    except BaseException as error:
        _show(error, str(file))
        _report(description, pid, _summary(error))
        sys.exit(1)
    sys.exit(0)


def _let_libraries_finish() -> None:
    """A thread of Arrow's that still has a Python object to release when Python shuts down aborts the process."""
    others = []
    with contextlib.suppress(OSError):
        others = [task / "stat" for task in Path("/proc/self/task").iterdir() if task.name != str(os.getpid())]
    for _ in range(_MOST_LOOKS if others else 0):
        time.sleep(0.001)
        if not any(map(_is_busy, others)):
            return


def _is_busy(stat: Path) -> bool:
    with contextlib.suppress(OSError):
        return stat.read_bytes().rpartition(b") ")[2][:1] in (b"R", b"D")
    return False


def context_of(description: dict[str, Any], secrets: Mapping[str, str]) -> SimpleNamespace:
    start = description["interval_start"]
    return SimpleNamespace(
        params=description["params"],
        secrets={name: secrets[name] for name in description["secrets"]},
        connections=description["connections"],
        logical_time=datetime.fromisoformat(description["logical_time"]),
        logical_date=date.fromisoformat(description["logical_date"]),
        interval_start=start and datetime.fromisoformat(start),
        inputs={name: Path(path) for name, path in description["inputs"].items()},
        logstores={name: Path(path) for name, path in description["logstores"].items()},
        outputs={name: Path(path) for name, path in description["outputs"].items()},
        restarted_inputs=description["restarted_inputs"],
        artifacts=Path(description["scratch"], handover.ARTIFACTS),
        **handover.received(Path(description["scratch"])),
    )


def _provide_spark(description: dict[str, Any], folders: list[str]) -> None:
    from transformations.engines import EngineSettings, apache

    settings, scratch = EngineSettings(**description["engine"]), Path(description["scratch"])
    requirements = Path(sysconfig.get_path("purelib")) if description["has_requirements"] else None
    stack, pid = contextlib.ExitStack(), os.getpid()
    stack.enter_context(apache.ready(settings, scratch, [*map(Path, folders)], requirements))
    # Not sooner: the job's threads and exit handlers may need Java, and so does the text of a Spark error.
    atexit.register(lambda: stack.close() if os.getpid() == pid else None)


def give_session(ctx: SimpleNamespace) -> None:
    from pyspark.sql import SparkSession

    ctx.spark = SparkSession.builder.getOrCreate()


def _import_from(folders: list[str]) -> None:
    """Put the job's folders first, also for the names that Jobsite's own packages have taken."""
    sys.path[:0] = folders
    theirs = {name for name in _OUR_PACKAGES if importlib.machinery.PathFinder.find_spec(name, folders)}
    if not theirs:
        return

    # The path's order is not enough: a folder without __init__.py loses to any regular package.
    def find_spec(name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, folders) if name in theirs else None
        if spec and spec.submodule_search_locations:
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        return spec

    for name in [name for name in sys.modules if name.partition(".")[0] in theirs]:
        del sys.modules[name]
    sys.meta_path.insert(0, SimpleNamespace(find_spec=find_spec))


def _become_main(file: Path, arguments: list[str]) -> ModuleType:
    module = ModuleType("__main__")
    vars(module).update(__file__=str(file), __builtins__=builtins)
    sys.modules["__main__"] = module
    if "__mp_main__" in sys.modules:
        sys.modules["__mp_main__"] = module
    sys.argv = [str(file), *arguments]
    return module


def _makes_context(folders: list[str]) -> bool:
    """Spark has one context at a time, so code that calls `SparkContext(…)` must find none."""
    files = (file for folder in folders for file in Path(folder).rglob("*.py") if file.is_file())
    return any(re.search(rb"\bSparkContext\s*\(", file.read_bytes()) for file in files)


def _parameters_of(main: Any) -> list[str]:
    try:
        return list(inspect.signature(main).parameters)
    except (TypeError, ValueError):
        return []


def _uses_main(file: Path) -> bool:
    return any(
        (isinstance(node, ast.Name) and node.id == "main")
        or (isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name == "main" and node.decorator_list)
        for node in ast.walk(ast.parse(file.read_bytes()))
    )


def call_main(main: Any, ctx: SimpleNamespace, folder: Path) -> None:
    """Leaves its result and its state in the folder."""
    by_name = inspect.signature(main).parameters["ctx"].kind is inspect.Parameter.KEYWORD_ONLY
    pid, before = os.getpid(), repr(ctx.state)
    try:
        result = main(ctx=ctx) if by_name else main(ctx)
        if inspect.iscoroutine(result):
            import asyncio

            result = asyncio.run(result)
    except SystemExit as request:
        if request.code not in (None, 0):
            raise
        result = None
    if os.getpid() == pid:
        # Otherwise a program that the job has started may have written the file.
        if repr(ctx.state) != before:
            handover.keep_state(folder, ctx.state)
        handover.keep_result(folder, result)


def _show(error: BaseException, file: str) -> None:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != file:
        frames = frames.tb_next
    if frames or isinstance(error, SyntaxError):
        error.__traceback__ = frames
    sys.excepthook(type(error), error, error.__traceback__)


def _summary(error: BaseException) -> str:
    if isinstance(error, SyntaxError):
        return f"{type(error).__name__}: {error}"
    text = _JAVA_STACK.split(traceback.format_exception_only(error)[0])[0]
    causes = _WORKERS_ERROR.findall(text) if text.startswith(("pyspark.", "py4j.")) else []
    return (causes[-1] if causes else text).strip()


def _report(description: dict[str, Any], pid: int, message: str) -> None:
    if os.getpid() == pid:
        with contextlib.suppress(OSError):
            Path(description["report"]).write_text(message, errors="replace")
