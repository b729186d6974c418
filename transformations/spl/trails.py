"""Which row errors cost a result set its rows.

A row error gives NULL and the row goes on. It is to blame only if an instruction later drops the row, and reads a field
that the error may have spoiled. A batch without row errors pays nothing for this.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from lark import Token, Tree

from .budget import Run
from .frame import Frame, Trail
from .instructions.registry import Step, Written
from .syntax import unquote

# It makes a row of each listed field that has a value, so a loss does not show in the number of rows.
_DROPS_UNSEEN = "log-to-metric"
_NAMES = ("NAME", "QUOTED")


@dataclass(frozen=True)
class _Flow:
    """An instruction, or one assignment of it. None stands for any field."""

    places: frozenset[tuple[int | None, int | None]]
    reads: frozenset[str] | None
    writes: frozenset[str] | None
    replaces: bool = False


def traced(step: Step, written: Written) -> Step:
    flows = cache(lambda: list(_flows(written)))

    def traced_step(frame: Frame, run: Run) -> Frame:
        known, origin, trail = len(run.reasons), frame.origin, frame.trail
        frame = step(frame, run)
        if run.reasons:
            dropped = _dropped(origin, frame.origin, len(run.first_errors), written.instruction.name)
            frame.trail = _after(trail, flows(), range(known, len(run.reasons)), dropped, run)
        return frame

    return traced_step


def _dropped(before: np.ndarray, after: np.ndarray, height: int, instruction: str) -> np.ndarray:
    """Marks the source rows that have lost a row."""
    had = np.bincount(before, minlength=height)
    return had > (0 if instruction == _DROPS_UNSEEN else np.bincount(after, minlength=height))


def _after(trail: Trail, flows: list[_Flow], new: range, dropped: np.ndarray, run: Run) -> Trail:
    by_field, any_field, blamed = dict(trail.by_field), trail.any_field, set[int]()
    for flow in flows:
        run.budget.allow()
        errors = trail.behind(flow.reads).union(error for error in new if run.places[error] in flow.places)
        blamed |= errors
        if flow.writes is None:
            any_field |= errors
        for name in flow.writes or ():
            by_field[name] = errors if flow.replaces else errors | trail.by_field.get(name, frozenset())
    struck = ((error, run.rows[error][dropped[run.rows[error]]]) for error in sorted(blamed) if dropped.any())
    lost = tuple((error, rows) for error, rows in struck if len(rows))
    run.keep(sum(rows.nbytes for _, rows in lost))
    return Trail(by_field, any_field, trail.lost + lost)


def _flows(written: Written) -> Iterator[_Flow]:
    name = written.instruction.name
    if name == "extend" or name.startswith("project"):
        for part in written.arguments:
            if isinstance(part, Tree):
                target, *tokens = _tokens([part])
                yield _Flow(_places([target, *tokens]), _names(tokens), _names([target]), replaces=name == "extend")
        return
    tokens = _tokens(written.arguments)
    reads = None if written.instruction.reads_unnamed else _names(tokens)
    writes = frozenset() if name == "where" else _names(written.targets) or None
    yield _Flow(_places([written.word, *tokens]), reads, writes)


def _tokens(parts: list[Tree | Token]) -> list[Token]:
    tree: Tree[Any] = Tree("parts", parts)
    return list(tree.scan_values(lambda value: value is not None))


def _places(tokens: list[Token]) -> frozenset[tuple[int | None, int | None]]:
    return frozenset((token.line, token.column) for token in tokens)


def _names(tokens: list[Token]) -> frozenset[str]:
    """One too many, such as a function's, does no harm."""
    return frozenset(unquote(each) if each.type == "QUOTED" else str(each) for each in tokens if each.type in _NAMES)


def blame(trails: list[Trail], height: int) -> np.ndarray | None:
    """For each source row, the first error that cost it a row in these frames, or -1. None if there is none."""
    if not (lost := [each for trail in trails for each in trail.lost]):
        return None
    errors = np.full(height, -1, np.int32)
    for error, rows in sorted(lost, key=lambda each: -each[0]):
        errors[rows] = error
    return errors
