import math
from collections.abc import Callable

import numpy as np
import polars as pl

from .. import casts
from ..errors import Unusable
from ..vectors import filled, joined, pick, wide
from .operators import NO_QUOTIENT, OVERFLOW, arithmetic, remainder
from .registry import Call, Family, Kernel

family = Family()

family.add("abs(x N) -> N", "The absolute value", arithmetic(pl.Series.abs), OVERFLOW)
family.add("ceil|ceiling(x N) -> N", "Rounded up", lambda _, x: x.ceil())
family.add("floor(x N) -> N", "Rounded down", lambda _, x: x.floor())
family.add("sign(x N) -> N", "-1, 0 or 1", lambda _, x: x.sign())
family.add("mod(a N, b N) -> N", "The same as `a % b`", remainder, NO_QUOTIENT)


def _to_places(halves_up: bool) -> Kernel:
    def on_doubles(x: pl.Series, places: pl.Series) -> pl.Series:
        digits = places.clip(-308, 308).to_numpy()
        up, down = (pl.Series(10.0 ** exponent.clip(0)) for exponent in (digits, -digits))
        whole = casts.round_half_away(x.abs() * up / down)
        # 0.29 times 100 is just under 29, so the nearest is taken, and one less if that is too much.
        whole = whole if halves_up else whole - (whole / up * down > x.abs()).cast(pl.Float64)
        return pick(whole < 2.0**53, x.sign() * whole / up * down, x)

    def on_integers(x: pl.Series, places: pl.Series) -> pl.Series:
        unit = pl.Series([10**power for power in range(21)], dtype=pl.Int128).gather(-places.clip(-20, 0))
        return x.sign() * ((wide(x).abs() + (unit // wide(2) if halves_up else wide(0))) // unit * unit)

    def kernel(call: Call, x: pl.Series, places: pl.Series | None = None) -> pl.Series:
        places = filled(0, pl.Int64, len(x)) if places is None else places
        return casts.fit(on_integers(x, places), call.result) if call.result.is_integer else on_doubles(x, places)

    return kernel


family.add("round(x N, [places bigint]) -> N", "Rounded, halves away from zero", _to_places(True), OVERFLOW)
family.add("truncate(x N, [places bigint]) -> N", "Rounded toward zero", _to_places(False))


def _numeric(compute: Callable[..., np.ndarray]) -> Kernel:
    def kernel(_: Call, *operands: pl.Series) -> pl.Series:
        with np.errstate(all="ignore"):
            return pl.Series(compute(*(operand.to_numpy() for operand in operands)))

    return kernel


family.add("pow|power(x double, y double) -> double", "`x` to the power `y`", _numeric(np.power))
for name, method, summary in [
    ("sqrt", "sqrt", "The square root"),
    ("cbrt", "cbrt", "The cube root"),
    ("exp", "exp", "e to the power `x`"),
    ("ln", "log", "The natural logarithm"),
    ("log2", "log2", "The logarithm to base 2"),
    ("log10", "log10", "The logarithm to base 10"),
    ("sin", "sin", "The sine"),
    ("cos", "cos", "The cosine"),
    ("tan", "tan", "The tangent"),
    ("asin", "arcsin", "The arc sine"),
    ("acos", "arccos", "The arc cosine"),
    ("atan", "arctan", "The arc tangent"),
    ("cosh", "cosh", "The hyperbolic cosine"),
    ("tanh", "tanh", "The hyperbolic tangent"),
    ("degrees", "degrees", "Radians as degrees"),
    ("radians", "radians", "Degrees as radians"),
]:
    family.add(f"{name}(x double) -> double", summary, _numeric(getattr(np, method)))
family.add("atan2(y double, x double) -> double", "The angle of the point", _numeric(np.arctan2))

for name, number, summary in [
    ("pi", math.pi, "π"),
    ("e", math.e, "Euler's number"),
    ("nan", math.nan, "Not a number"),
    ("infinity", math.inf, "Infinity"),
]:
    family.add(f"{name}() -> double", summary, lambda call, value=number: filled(value, pl.Float64, call.rows.height))

family.add(
    "random|rand() -> double",
    "A random number from 0 to below 1",
    lambda call: pl.Series(np.random.default_rng().random(call.rows.height)),
    volatile=True,
)
family.add(
    "random|rand(n bigint) -> bigint",
    "A random integer from 0 to below `n`",
    lambda _, n: pick(n > 0, pl.Series(np.random.default_rng().integers(n.clip(1).to_numpy()))),
    "`n` must be 1 or more.",
    volatile=True,
)
family.add("is_nan(x double) -> boolean", "Whether it is not a number", lambda _, x: x.is_nan())
family.add("is_finite(x double) -> boolean", "Whether it is an ordinary number", lambda _, x: x.is_finite())
family.add("is_infinite(x double) -> boolean", "Whether it is infinite", lambda _, x: x.is_infinite())


def _check_radix(radix: int) -> None:
    if not 2 <= radix <= 36:
        raise Unusable("A radix is from 2 to 36.")


@family.define(
    "from_base(s varchar, radix! bigint) -> bigint", "Digits as a number", "This is not a number in the radix."
)
def from_base(radix: int) -> Kernel:
    _check_radix(radix)
    return lambda _, text: text.str.to_integer(base=radix, strict=False)


@family.define("to_base(n bigint, radix! bigint) -> varchar", "A number as digits, in lower case")
def to_base(radix: int) -> Kernel:
    _check_radix(radix)
    digits = np.frombuffer(b"0123456789abcdefghijklmnopqrstuvwxyz", np.uint8)

    def kernel(_: Call, numbers: pl.Series) -> pl.Series:
        rest = np.abs(numbers.to_numpy()).astype(np.uint64)
        places: list[np.ndarray] = []
        while rest.any() or not places:
            rest, digit = np.divmod(rest, np.uint64(radix))
            places.append(digits[digit])
        padded = pl.Series(np.stack(places[::-1], axis=1).view(f"S{len(places)}").ravel()).cast(pl.String)
        return joined(pick(numbers < 0, "-", ""), pick(numbers == 0, "0", padded.str.strip_chars_start("0")))

    return kernel


for name in "and", "or", "xor":
    family.add(
        f"bitwise_{name}(a bigint, b bigint) -> bigint",
        f"The {name} of each bit",
        _numeric(getattr(np, f"bitwise_{name}")),
    )
family.add("bitwise_not(a bigint) -> bigint", "Each of the 64 bits flipped", _numeric(np.invert))


def _shift(move: Callable[..., np.ndarray]) -> Kernel:
    unsigned = _numeric(lambda bits, count: move(bits.view(np.uint64), count.view(np.uint64)).view(np.int64))
    return lambda call, bits, count: pick(count >= 0, unsigned(call, bits, count))


for name in "left", "right":
    family.add(
        f"bitwise_{name}_shift(a bigint, n bigint) -> bigint",
        f"The 64 bits moved {name}, with zeros coming in",
        _shift(getattr(np, f"{name}_shift")),
        "A shift cannot be negative.",
    )
