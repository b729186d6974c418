from collections.abc import Sequence
from functools import reduce

import numpy as np
import polars as pl

from .. import casts
from ..nodes import Node, Rows
from ..vectors import assemble, flags, pick, size
from .registry import Call, Family

family = Family()


def branches(rows: Rows, tests: Sequence[Node], results: Sequence[Node]) -> pl.Series:
    """The result of the first test that is true; one result more than tests is the default.

    Each is computed only for the rows that reach it, so a branch not taken has no row errors.
    """
    left, parts, budget = np.arange(rows.height), [], rows.run.budget
    for index, result in enumerate(results):
        held = budget.held
        chosen = flags(tests[index](rows.subset(left))) if index < len(tests) else np.ones(len(left), bool)
        parts.append((left[chosen], result(rows.subset(left[chosen]))))
        left, budget.held = left[~chosen], held + size(parts[-1][1])
    return assemble(parts, results[0].type.dtype, rows.height)


family.add(
    "if(condition~ boolean, a~ T, [b~ T]) -> T",
    "`a` if the condition is true, else `b` or NULL",
    lambda call, test, *results: branches(call.rows, [test], results),
)


@family.define("coalesce(a~ T, ...) -> T", "The first argument that is not NULL")
def coalesce(call: Call, *choices: Node) -> pl.Series:
    left, parts = np.arange(call.rows.height), []
    for choice in choices:
        values = choice(call.rows.subset(left))
        missing = flags(values.is_null())
        parts.append((left[~missing], values.drop_nulls()))
        left = left[missing]
    return assemble([part for part in parts if len(part[0])], call.result.dtype, call.rows.height)


family.add(
    "nullif(a T, b? T) -> T",
    "NULL if the two are equal, else `a`",
    lambda call, a, b: pick(~casts.equal(a, b, call.result).fill_null(False), a),
)
family.add(
    "greatest(a O, ...) -> O", "The largest argument", lambda _, *all_: reduce(lambda a, b: pick(a >= b, a, b), all_)
)
family.add(
    "least(a O, ...) -> O", "The smallest argument", lambda _, *all_: reduce(lambda a, b: pick(a <= b, a, b), all_)
)


@family.define("try(x~ T) -> T", "`x`, where a row error in it gives NULL and is no failure")
def attempt(call: Call, value: Node) -> pl.Series:
    run = call.rows.run
    was_trying, run.is_trying = run.is_trying, True
    values = value(call.rows)
    run.is_trying = was_trying
    return values
