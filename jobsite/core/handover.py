"""State, results and facts about a run, as files between a worker and a job's process. It needs no library."""

import datetime
import decimal
import json
import os
import stat
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NoReturn

SKIP_CODE = 99
# Of a state, and of a result.
LARGEST_VALUE = 2**20
STATE, RESULT, UPSTREAM, RUN, SKIP = "state.json", "result.json", "upstream.json", "about.json", "skip.txt"
# A folder, whose files are kept with the run.
ARTIFACTS = "artifacts"


def lay_out(folder: Path, given: Mapping[str, Any]) -> None:
    """`given` has `state`, `upstream` and `run`. An earlier process may have left anything under these names."""
    for name in (STATE, RESULT, UPSTREAM, RUN, SKIP):
        (folder / name).unlink(missing_ok=True)
    if not os.path.lexists(folder / ARTIFACTS):
        (folder / ARTIFACTS).mkdir()
    for name, key in ((STATE, "state"), (UPSTREAM, "upstream"), (RUN, "run")):
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(json.dumps(given[key], ensure_ascii=False))


def received(folder: Path) -> dict[str, Any]:
    """The members of `ctx` that come from there."""
    files = [folder / name for name in (STATE, UPSTREAM, RUN)]
    found: list[Any] = [json.loads(file.read_bytes()) if file.exists() else {} for file in files]
    state, upstream, run = found
    note = folder / SKIP

    # A closure, as Spark may send a `ctx` to executors that have nothing of Jobsite.
    def skip(reason: str = "") -> NoReturn:
        note.write_text(str(reason), "utf-8", "replace")
        raise SystemExit(SKIP_CODE)

    return {"state": state, "upstream": upstream, "run": SimpleNamespace(**run), "skip": skip}


def keep_state(folder: Path, state: Any) -> None:
    """Raises TypeError for what would not come back as it is."""
    try:
        if not isinstance(state, dict):
            raise TypeError("it must be a dict")
        _require_text_keys(state)
        (folder / STATE).write_text(_encoded(state))
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"`ctx.state` cannot be kept as JSON: {error}.") from None


def keep_result(folder: Path, result: Any) -> None:
    """`main` may well end by returning a DataFrame, which is no reason to fail."""
    try:
        if result is not None:
            (folder / RESULT).write_text(_encoded(result))
    except (TypeError, ValueError, RecursionError) as error:
        print(f"What `main` returned is not kept as the run's result: {error}.", flush=True)


def left_in(folder: Path, name: str, limit: int = LARGEST_VALUE) -> bytes:
    """Up to one byte past the limit. The job may have put a link or a pipe there, which counts as nothing."""
    try:
        descriptor = os.open(folder / name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return b""
    try:
        found = os.fstat(descriptor)
        is_plain = stat.S_ISREG(found.st_mode) and found.st_nlink == 1
        return os.pread(descriptor, min(found.st_size, limit + 1), 0) if is_plain else b""
    finally:
        os.close(descriptor)


def value_in(folder: Path, name: str) -> Any:
    """The state or the result that was left there. Raises ValueError, with what is wrong."""
    what = name.removesuffix(".json")
    if len(content := left_in(folder, name)) > LARGEST_VALUE:
        raise ValueError(f"The {what} is larger than {LARGEST_VALUE >> 20} MB. Put more in a dataset.")
    try:
        value = json.loads(content) if content.strip() else None
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"The {what} is not JSON: {error}.") from None
    return value


def _encoded(value: Any) -> str:
    return json.dumps(value, allow_nan=False, default=_plain, separators=(",", ":"))


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, decimal.Decimal | Path):
        return str(value)
    # NumPy's numbers and arrays, and a column of pandas.
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"JSON has no `{type(value).__name__}`")


def _require_text_keys(value: Any) -> None:
    if isinstance(value, dict) and (others := [key for key in value if not isinstance(key, str)]):
        raise TypeError(f"the key `{others[0]!r}` would come back as text")
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list | tuple) else ():
        _require_text_keys(item)
