"""Choosing rows, and setting, choosing and renaming fields."""

from collections.abc import Callable
from functools import partial

import polars as pl
from lark import Token, Tree

from ..budget import Budget, Run
from ..errors import Unusable, rule_error
from ..expressions import Compiler
from ..frame import TIME_FIELDS, Column, Frame
from ..nodes import Rows, converted
from ..regexes import wildcards
from ..types import BIGINT, INTEGER, NULL, VARCHAR
from ..vectors import SLOT, where
from .registry import Step, Written, distinct, instruction

NameTest = Callable[[pl.Series, Budget], pl.Series]


@instruction("where condition", "Keeps the rows for which the condition is true")
def keep_rows(written: Written) -> Step:
    condition = Compiler(written.types, written.budget).condition(written.arguments[0])

    def step(frame: Frame, run: Run) -> Frame:
        kept = where(condition(Rows.of(frame, run)))
        return frame if len(kept) == frame.height else frame.take(kept)

    return step


@instruction("extend field = expression, ...", "Sets fields; NULL removes one")
def extend(written: Written) -> Step:
    targets, trees = zip(*(assignment.children for assignment in written.arguments), strict=True)
    nodes = dict(zip(distinct(targets), map(Compiler(dict(written.types), written.budget), trees), strict=True))
    for target, (name, node) in zip(targets, nodes.items(), strict=True):
        if name in TIME_FIELDS and node.type not in (INTEGER, BIGINT, NULL):
            raise rule_error(target, f"`{name}` must be an integer, not {node.type}.", "Use `cast(x as bigint)`.")
        nodes[name] = converted(node, BIGINT if name in TIME_FIELDS else VARCHAR if node.type == NULL else node.type)
        written.set_type(name, nodes[name].type)

    def step(frame: Frame, run: Run) -> Frame:
        rows = Rows.of(frame, run)
        for name, values in [(name, node(rows)) for name, node in nodes.items()]:
            (frame.fill if name in TIME_FIELDS else frame.put)(name, values)
        return frame

    return step


def _name_test(written: Written, arguments: list[Token]) -> NameTest:
    names = list(map(written.name, arguments))
    patterns = [name for name in names if "*" in name and "-wildcard" in written.options]
    if not patterns:
        return lambda keys, _: keys.is_in(names)
    try:
        regex = wildcards(patterns)
    except Unusable:
        raise rule_error(written.word, "These patterns are too long.") from None
    return lambda keys, budget: keys.is_in(names) | regex.matches(keys, budget)


def _keeping(written: Written, wanted: NameTest) -> Step:
    def is_kept(keys: pl.Series, budget: Budget) -> pl.Series:
        return wanted(keys, budget) | keys.is_in(TIME_FIELDS)

    if not written.arguments:
        raise written.misuse(written.word, "This needs at least one field.")
    typed = pl.Series(list(written.types), dtype=pl.String)
    for name in typed.filter(~is_kept(typed, written.budget)):
        del written.types[name]

    def step(frame: Frame, run: Run) -> Frame:
        frame.keep(partial(is_kept, budget=run.budget))
        return frame

    return step


def _renaming(written: Written, renames: list[Tree], staying: NameTest) -> Step:
    """Rename all at once. A source whose name passes `staying` is copied instead."""
    for token in (token for rename in renames for token in rename.children):
        if written.name(token) in TIME_FIELDS:
            raise rule_error(token, "The time fields cannot be renamed.", "Use `extend` to copy or set them.")
    targets, sources = (distinct(rename.children[side] for rename in renames) for side in (0, 1))  # type: ignore[misc]
    copied = staying(pl.Series(sources, dtype=pl.String), written.budget).to_list()
    kinds = [written.types.get(source, VARCHAR) for source in sources]
    for source, stays in zip(sources, copied, strict=True):
        if not stays:
            written.set_type(source, VARCHAR)
    retyped = [written.types.get(target, VARCHAR) != kind for target, kind in zip(targets, kinds, strict=True)]
    for target, kind in zip(targets, kinds, strict=True):
        written.set_type(target, kind)

    def step(frame: Frame, run: Run) -> Frame:
        moved: list[Column | None] = []
        for source, stays in zip(sources, copied, strict=True):
            run.budget.hold(frame.height * SLOT)
            moved.append(frame.column(source) if stays else frame.pop(source))
        for target, column, stays, changes_type in zip(targets, moved, copied, retyped, strict=True):
            run.budget.allow()
            if column:
                (frame.put if changes_type else frame.fill)(target, column.values, None if stays else column.rank)
            elif changes_type:
                frame.pop(target)
        return frame

    return step


@instruction("project [-wildcard] field, new = old, ...", "Keeps only these fields, and the time fields")
def project(written: Written) -> Step:
    renames = [argument for argument in written.arguments if isinstance(argument, Tree)]
    listed = [argument for argument in written.arguments if not isinstance(argument, Tree)]
    is_listed = _name_test(written, listed)
    sources = [written.name(rename.children[1]) for rename in renames]
    keep = _keeping(written, lambda keys, budget: is_listed(keys, budget) | keys.is_in(sources))
    rename = _renaming(written, renames, is_listed)
    names = [written.name(argument) for argument in listed] + sources
    is_fixed = "-wildcard" not in written.options or not any("*" in name for name in names)

    def step(frame: Frame, run: Run) -> Frame:
        if is_fixed and frame.open_ended:
            frame.close(names)
        return rename(keep(frame, run), run)

    return step


@instruction("project-away [-wildcard] field, ...", "Removes these fields")
def project_away(written: Written) -> Step:
    is_listed = _name_test(written, written.arguments)
    return _keeping(written, lambda keys, budget: ~is_listed(keys, budget))


@instruction("project-rename new = old, ...", "Renames fields and keeps all others")
def project_rename(written: Written) -> Step:
    for argument in written.arguments or [written.word]:
        if not isinstance(argument, Tree):
            raise written.misuse(argument, "A renaming is expected here.")
    return _renaming(written, written.arguments, lambda keys, _: keys.is_null())
