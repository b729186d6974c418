"""The worker's side of a code job: fetch its code, install its requirements, run it."""

import errno
import json
import os
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from jobs.runtime import environments, git, harness
from jobs.runtime.run import CodeRun, Execute, GitSource, Skipped, StepFailed, describe
from jobs.runtime.variables import variables
from jobsite.core.handover import SKIP_CODE
from jobsite.core.launcher import Exit, Launch, Masker

__all__ = ["CodeRun", "GitSource", "StepFailed", "run_code"]

_LONGEST_ERROR = 2000
_LONGEST_REPORT = 1 << 20
_CONFINED = (
    "A job can write only to its outputs, its working directory and `$TMPDIR`. "
    "For a folder on the server, give it a writable Server folder connection."
)


def run_code(
    run: CodeRun, execute: Execute, on_commit: Callable[[str], None], execute_job: Execute | None = None
) -> None:
    """Raise StepFailed unless the job succeeds. All waiting happens inside `execute`, or `execute_job` for its code."""
    run = replace(run, base=replace(run.base, masks=[*run.base.masks, *run.secrets.values(), *git.masks(run.git)]))
    job_variables = variables(run)
    run.folder.mkdir(exist_ok=True)
    checkout = None
    if run.git:
        checkout = git.check_out(run, run.git, execute)
        on_commit(checkout.commit)
    file = run.folder / run.git.path if run.git and run.git.path else _write_code(run)
    environment = environments.provide(run, checkout, execute)
    cached = filter(None, [checkout.mirror if checkout else None, environment])
    launch = replace(
        run.base,
        cwd=run.folder,
        env={**run.base.env, **job_variables, **(environments.activation(environment) if environment else {})},
        read=[*run.base.read, *run.inputs.values(), *cached],
        write=[*run.base.write, run.scratch],
    )
    if run.type == "script":
        _run_script(run, file, launch, execute)
    else:
        _run_python(run, file, environment, launch, execute_job or execute)


def _write_code(run: CodeRun) -> Path:
    # Beside a checkout, where any name may be taken.
    folder = run.scratch / "inline" if run.git else run.folder
    folder.mkdir(exist_ok=True)
    file = folder / ("job" if run.type == "script" else "job.py")
    # Browsers send CRLF, which a shell would take for part of each line's last word.
    file.write_bytes(run.code.replace("\r\n", "\n").encode())
    return file


def _run_script(run: CodeRun, file: Path, launch: Launch, execute: Execute) -> None:
    try:
        interpreter = shlex.split(run.interpreter)
    except ValueError as error:
        raise StepFailed(f"The interpreter `{run.interpreter}` cannot be read: {error}.") from error
    # A shell starts each complaint with this path. A repository's script may use its own to find others.
    path = os.path.relpath(file, run.folder) if run.code else str(file)
    ended = execute(replace(launch, argv=[*interpreter, path, *run.arguments], env={"PYTHONPATH": "", **launch.env}))
    if not ended.ok and ended.tail.startswith(f"Could not run `{interpreter[0]}`"):
        raise StepFailed(
            f"{ended.tail}. Install the interpreter on the node pool's machines, under `/usr`, "
            "or add its package to the job's requirements."
        )
    _check(ended)


def _run_python(run: CodeRun, file: Path, environment: Path | None, launch: Launch, execute: Execute) -> None:
    report = run.scratch / "error"
    description = _description(run, file, report)
    if environment:
        path = run.scratch / "run.json"
        path.write_text(json.dumps(description))
        start = f"from {harness.__name__} import run_described; run_described()"
        launch = replace(launch, argv=[str(environments.python_in(environment)), "-P", "-c", start, str(path)])
    else:
        launch = replace(launch, entry=f"{harness.__name__}:run", payload=description)
    # Opened before the job runs, because by its end the name may lead anywhere.
    with report.open("x+b") as reported:
        ended = execute(launch)
        error = Masker(launch.masks).feed(os.pread(reported.fileno(), _LONGEST_REPORT, 0), last=True)
    _check(ended, error.decode(errors="replace").replace("\0", "")[:_LONGEST_ERROR])


def _description(run: CodeRun, file: Path, report: Path) -> dict[str, Any]:
    return {
        "file": str(file),
        "arguments": list(run.arguments),
        "report": str(report),
        "engine": (run.engine.model_dump() if run.engine else {"kind": "spark"}) if run.type == "pyspark" else None,
        "has_requirements": any(map(str.strip, run.requirements)),
        "scratch": str(run.scratch),
        "params": dict(run.params),
        "secrets": list(run.secrets),
        "connections": {name: dict(settings) for name, settings in run.connections.items()},
        "logical_time": run.logical_time.isoformat(),
        "logical_date": run.logical_date.isoformat(),
        "interval_start": run.interval_start and run.interval_start.isoformat(),
        "inputs": {name: str(path) for name, path in run.inputs.items()},
        "logstores": {name: str(path) for name, path in run.logstores.items()},
        "outputs": {name: str(path) for name, path in run.outputs.items()},
        "restarted_inputs": list(run.restarted_inputs),
    }


def _check(ended: Exit, error: str = "") -> None:
    if ended.ok:
        return
    if ended.code == SKIP_CODE and not ended.out_of_memory:
        raise Skipped
    cause = error if error and not ended.out_of_memory else describe(ended)
    raise StepFailed(f"{cause}. {_CONFINED}" if os.strerror(errno.EROFS) in (error or ended.tail) else cause)
