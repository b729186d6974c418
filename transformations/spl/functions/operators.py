import operator
from collections.abc import Callable

import numpy as np
import polars as pl

from .. import casts
from ..errors import Unusable
from ..regexes import Regex, literal
from ..vectors import filled, pick, wide
from .arrays import across, element
from .maps import look_up
from .registry import Call, Family, Kernel

family = Family()
OVERFLOW = "The result is out of range."
NO_QUOTIENT = "Division by zero, or a result out of range."


def arithmetic(on_doubles: Callable, on_integers: Callable | None = None) -> Kernel:
    def kernel(call: Call, *operands: pl.Series) -> pl.Series:
        if not call.result.is_integer:
            return on_doubles(*operands)
        return casts.fit((on_integers or on_doubles)(*map(wide, operands)), call.result)

    return kernel


def _remainder(dividend: pl.Series, divisor: pl.Series) -> pl.Series:
    return dividend.sign() * (dividend.abs() % divisor.abs())


def _double_remainder(dividend: pl.Series, divisor: pl.Series) -> pl.Series:
    with np.errstate(all="ignore"):
        return pick(divisor != 0, pl.Series(np.fmod(dividend.to_numpy(), divisor.to_numpy())))


remainder = arithmetic(_double_remainder, _remainder)
_quotient = arithmetic(lambda a, b: pick(b != 0, a / b), lambda a, b: a.sign() * b.sign() * (a.abs() // b.abs()))

for symbol, compute in {"+": operator.add, "-": operator.sub, "*": operator.mul}.items():
    family.add(f"operator {symbol}(a N, b N) -> N", "", arithmetic(compute), OVERFLOW)
family.add("operator -(a N) -> N", "", arithmetic(operator.neg, lambda a: wide(0) - a), OVERFLOW)
family.add("operator /(a N, b N) -> N", "", _quotient, NO_QUOTIENT)
family.add("operator %(a N, b N) -> N", "", remainder, NO_QUOTIENT)

for symbol, compute in {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}.items():
    family.add(f"operator {symbol}(a O, b O) -> boolean", "", lambda _, a, b, compare=compute: compare(a, b))
family.add("operator =(a T, b T) -> boolean", "", lambda call, a, b: casts.equal(a, b, call.types[0]))
family.add("operator !=|operator <>(a T, b T) -> boolean", "", lambda call, a, b: ~casts.equal(a, b, call.types[0]))
family.add("operator between(x O, low? O, high? O) -> boolean", "", lambda _, x, low, high: (x >= low) & (x <= high))
family.add("operator not(a boolean) -> boolean", "", lambda _, a: ~a)
family.add("operator is null(a? T) -> boolean", "", lambda _, a: a.is_null())
family.add("operator [](m map(K,V), key K) -> V", "", lambda call, m, key: look_up(call, m, key, required=True))


@family.define("operator [](a array(T), index bigint) -> T", "")
def subscript(call: Call, lists: pl.Series, index: pl.Series) -> pl.Series:
    outside = (index < 1) | (index > lists.list.len())
    call.rows.fail(outside, call.token, "The array has no such index.", index, call.types[1])
    return pick(~outside, element(lists, index))


@family.define("operator array([element? T], ...) -> array(T)", "")
def array(call: Call, *elements: pl.Series) -> pl.Series:
    return across(elements) if elements else filled([], call.result.dtype, call.rows.height)


@family.define("operator like(s varchar, pattern! varchar, [escape! varchar]) -> boolean", "")
def like(pattern: str, escape: str | None = None) -> Kernel:
    if escape is not None and len(escape) != 1:
        raise Unusable("The escape of `like` must be one character.")
    pieces, chars = [], iter(pattern)
    for char in chars:
        if char != escape:
            pieces.append({"%": ".*", "_": "."}.get(char) or literal(char))
        elif (escaped := next(chars, None)) in ("%", "_", escape):
            pieces.append(literal(str(escaped)))
        else:
            raise Unusable("The escape of `like` must be followed by `%`, `_` or itself.")
    # Without anchors that match anything, the engine can search for the text itself.
    regex = Regex("(?s)" + f"^{''.join(pieces)}$".removeprefix("^.*").removesuffix(".*$"))
    return lambda call, text: regex.matches(text, call.budget)
