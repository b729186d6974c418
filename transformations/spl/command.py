"""`jobsite spl RULE [FILE]`: a rule over JSON lines, with no server or database."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from io import BufferedReader
from itertools import chain
from pathlib import Path
from select import select
from typing import TYPE_CHECKING, Any, NoReturn

from jobsite.core.faults import Refusal, TooLarge

from . import RowError, TooCostly, compile_rule, from_json_lines, to_json_lines

if TYPE_CHECKING:
    from .rule import Result, Rule

LABEL = "__result_set__"
BATCH_BYTES = 4 << 20
LONGEST_LINE = 64 << 20
PIPE_CLOSED = 141  # What a shell reports for a program ended by SIGPIPE.


def main(rule: str, file: Path | None) -> NoReturn:
    # Loading the engine is most of a short run. It needs no threads for linear algebra, and it makes no garbage.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Lark would load this if it were installed, though we do not ask for it.
    sys.modules.setdefault("regex", None)  # type: ignore[arg-type]
    gc.disable()
    compile_rule("")
    gc.freeze()
    gc.enable()
    code = print_results(rule, file)
    # Unloading the engine would take longer than a short rule does.
    sys.stdout.flush()
    os._exit(code)


def print_results(rule: str, file: Path | None) -> int:
    """Print the rows of every result set. Gives 0, or 1 after an error; row errors are only noted."""
    try:
        compiled = compile_rule(rule)
        with file.open("rb") if file else nullcontext(sys.stdin.buffer) as source:
            _run(compiled, source)
    except BrokenPipeError:
        # Python flushes once more on exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (Refusal, OSError) as error:
        print(error, file=sys.stderr)
        return 1
    return 0


def _run(rule: "Rule", source: Any) -> None:
    labels = {name: compile_rule(f"* | extend {LABEL} = '{name}'") for name in rule.result_sets if name != "default"}
    failed = 0
    errors: list[RowError] = []
    for line, data in _pieces(source):
        for result in _results(rule, from_json_lines(data, line)):
            for name, batch in result.sets.items():
                labelled = labels[name].apply(batch).sets["default"] if name in labels else batch
                sys.stdout.buffer.write(to_json_lines(labelled))
            failed += result.failed
            errors = errors or result.errors
        sys.stdout.buffer.flush()
    if failed:
        print(f"Rows with an error: {failed:,}. The first: {errors[0]}", file=sys.stderr)


def _results(rule: "Rule", batch: Any) -> Iterator["Result"]:
    try:
        yield rule.apply(batch)
    except TooCostly:
        if batch.num_rows <= 1:
            raise
        half = batch.num_rows // 2
        yield from chain(_results(rule, batch[:half]), _results(rule, batch[half:]))


def _pieces(source: BufferedReader) -> Iterator[tuple[int, bytes]]:
    """Whole lines with the number of the first: a full batch, or all there is while the source has no more to give."""
    line, pending = 1, bytearray()
    while chunk := source.read1(BATCH_BYTES):
        pending += chunk
        if len(pending) < BATCH_BYTES and select([source], [], [], 0.01)[0]:
            continue
        if end := pending.rfind(b"\n") + 1:
            yield line, bytes(pending[:end])
            line += pending.count(b"\n", 0, end)
            del pending[:end]
        if len(pending) > LONGEST_LINE:
            raise TooLarge(f"Line {line} is longer than {LONGEST_LINE >> 20} MB.")
    if pending:
        yield line, bytes(pending)
