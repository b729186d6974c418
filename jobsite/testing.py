"""A job's `ctx` over local folders, for its own tests. It needs no site. See the manual's "Test and deploy"."""

import datetime
import json
import runpy
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from jobs.runtime import harness
from jobsite.core import handover
from jobsite.core.faults import Invalid
from transformations.datasets.output_conversion import convert_output
from transformations.pipelines.paths import table_files

__all__ = ["Ended", "context", "read", "run"]
_MEMORY_MB = 2048


@dataclass(frozen=True)
class Ended:
    """What a site would keep of a run."""

    ctx: SimpleNamespace
    result: Any
    state: dict[str, Any]
    skipped: str | None
    """The reason, if it skipped itself."""

    def table(self, output: str) -> pa.Table:
        if self.skipped is not None:
            raise LookupError(f"The run was skipped, so it published nothing. {self.skipped}")
        return read(self.ctx.outputs[output])

    def rows(self, output: str) -> list[dict[str, Any]]:
        return self.table(output).to_pylist()


def context(
    folder: Path | str,
    *,
    params: Mapping[str, Any] | None = None,
    inputs: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = (),
    logstores: Mapping[str, Any] | None = None,
    secrets: Mapping[str, str] | None = None,
    connections: Mapping[str, Mapping[str, Any]] | None = None,
    state: Mapping[str, Any] | None = None,
    upstream: Mapping[str, Any] | None = None,
    logical_time: datetime.datetime | str | None = None,
    interval_start: datetime.datetime | str | None = None,
    files: Sequence[str] = (),
    spark: bool = False,
) -> SimpleNamespace:
    """In a new folder inside `folder`. An input is a list of rows, a table or DataFrame, or a file or folder."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    place = Path(tempfile.mkdtemp(prefix="run-", dir=folder))
    about = {"id": 1, "attempt": 1, "branch": "main", "mode": "production", "files": list(files)}
    handover.lay_out(place, {"state": dict(state or {}), "upstream": dict(upstream or {}), "run": about})
    time = _instant(logical_time or datetime.datetime.now(datetime.UTC))
    description = {
        "scratch": place,
        "params": json.loads(json.dumps(dict(params or {}))),
        "secrets": list(secrets or {}),
        "connections": {name: dict(settings) for name, settings in (connections or {}).items()},
        "logical_time": time.isoformat(),
        "logical_date": time.date().isoformat(),
        "interval_start": interval_start and _instant(interval_start).isoformat(),
        "inputs": {name: _laid_out(rows, place / "inputs", name) for name, rows in (inputs or {}).items()},
        "logstores": {name: _laid_out(rows, place / "logstores", name) for name, rows in (logstores or {}).items()},
        "outputs": {name: _made(place / "outputs", name) for name in outputs},
        "restarted_inputs": [],
    }
    ctx = harness.context_of(description, secrets or {})
    ctx._folder = place
    if spark:
        harness.give_session(ctx)
    return ctx


def run(main: Callable[..., Any] | Path | str, folder: Path | str, **given: Any) -> Ended:
    """Call a job's `main`, or that of its file, with `context(folder, **given)`. What it raises is raised."""
    ctx = context(folder, **given)
    place, before = ctx._folder, json.loads((ctx._folder / handover.STATE).read_bytes())
    try:
        with _main_of(main) if isinstance(main, Path | str) else nullcontext(main) as function:
            harness.call_main(function, ctx, place)
    except SystemExit as request:
        if request.code != handover.SKIP_CODE:
            raise RuntimeError(f"The job exited with {request.code!r}.") from request
        return Ended(ctx, None, before, handover.left_in(place, handover.SKIP).decode())
    result, state = (handover.value_in(place, name) for name in (handover.RESULT, handover.STATE))
    return Ended(ctx, result, state, None)


def read(folder: Path | str) -> pa.Table:
    """The Parquet or CSV files there, as a site would publish them."""
    with tempfile.TemporaryDirectory() as target:
        return pq.read_table(_as_parquet(Path(folder), Path(target)))


@contextmanager
def _main_of(file: Path | str) -> Iterator[Callable[..., Any]]:
    """The modules beside it are forgotten afterwards, as another job may have its own under the same names."""
    folder, paths, known = Path(file).resolve().parent, sys.path[:], set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield runpy.run_path(str(file))["main"]
    finally:
        new = set(sys.modules) - known
        own = {name for name in new if "." not in name and _lies_in(folder, sys.modules[name])}
        for name in new:
            if name.partition(".")[0] in own:
                del sys.modules[name]
        sys.path[:] = paths


def _lies_in(folder: Path, module: ModuleType) -> bool:
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    return any(place and Path(place).parent == folder for place in places)


def _as_parquet(source: Path, target: Path) -> Path:
    folder, found = (source, sorted(source.rglob("*"))) if source.is_dir() else (source.parent, [source])
    if not (names := table_files([str(path.relative_to(folder)) for path in found if path.is_file()])):
        raise FileNotFoundError(f"There is no Parquet or CSV file at `{source}`.")
    request = {"folder": folder, "names": names, "target": target, "text_columns": [], "memory_mb": _MEMORY_MB}
    if problem := convert_output(request):
        raise Invalid(problem)
    return target


def _laid_out(rows: Any, parent: Path, name: str) -> Path:
    folder = _made(parent, name)
    if isinstance(rows, Path | str):
        return _as_parquet(Path(rows), folder)
    if isinstance(rows, list):
        names = dict.fromkeys(key for row in rows for key in row)
        rows = {key: [row.get(key) for row in rows] for key in names}
    pq.write_table(pa.table(rows), folder / "part-0.parquet")
    return folder


def _made(parent: Path, name: str) -> Path:
    (folder := parent / name.replace("/", ".")).mkdir(parents=True)
    return folder


def _instant(time: datetime.datetime | str) -> datetime.datetime:
    found = datetime.datetime.fromisoformat(time) if isinstance(time, str) else time
    return found if found.tzinfo else found.replace(tzinfo=datetime.UTC)
