import re
from collections.abc import Callable

import numpy as np
import polars as pl

from .. import clock
from ..clock import DAY, SECOND, Format
from ..errors import Unusable
from ..vectors import filled, narrow, pick, wide
from .registry import Call, Family, Kernel

family = Family()
_LENGTHS = {"millisecond": 10**6, "second": SECOND, "minute": 60 * SECOND, "hour": 3600 * SECOND}
_LENGTHS |= {"day": DAY, "week": 7 * DAY}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_OUT_OF_RANGE = "The time is outside the years 1678 to 2261."
_NO_MATCH = "This is not a time in this format."


@family.define(
    "from_unixtime(seconds N, [zone! varchar]) -> timestamp",
    "Unix seconds as a time, shifted by a zone such as `'+08:00'`",
    _OUT_OF_RANGE,
)
def from_unixtime(zone: str = "Z") -> Kernel:
    offset = clock.zone_seconds(pl.Series([zone]))[0] if re.fullmatch(clock.ZONE, zone) else {"UTC": 0}.get(zone)
    if offset is None:
        raise Unusable("A zone is an offset such as `+08:00`.")

    def kernel(call: Call, seconds: pl.Series) -> pl.Series:
        if call.types[0].is_integer:
            return clock.scaled(wide(seconds) + wide(offset), SECOND)
        # Today's times have no more than microseconds in a double: what follows is noise.
        micros = (wide(narrow(seconds.floor())) + wide(offset)) * wide(10**6)
        return clock.scaled(micros + narrow(((seconds - seconds.floor()) * 1e6).round()), 1000)

    return kernel


family.add(
    "to_unixtime(t timestamp) -> double",
    "Unix seconds, with their fraction",
    lambda _, t: t // SECOND + pl.Series((t % SECOND).to_numpy() / SECOND),
)


def _writer(read_format: Callable[[str], Format]) -> Callable[[str], Kernel]:
    def factory(text: str) -> Kernel:
        layout = read_format(text)

        def kernel(call: Call, stamps: pl.Series) -> pl.Series:
            call.budget.allow(len(stamps) * len(text) * 5)
            return layout.write(stamps)

        return kernel

    return factory


def _reader(read_format: Callable[[str], Format]) -> Callable[[str], Kernel]:
    def factory(text: str) -> Kernel:
        layout = read_format(text)
        return lambda _, texts: layout.read(texts)

    return factory


family.add(
    "date_format(t timestamp, format! varchar) -> varchar", "A time as text, by `%` codes", _writer(Format.percent)
)
family.add(
    "date_parse(s varchar, format! varchar) -> timestamp",
    "Text as a time, by `%` codes",
    _reader(Format.percent),
    _NO_MATCH,
)
family.add(
    "format_datetime(t timestamp, format! varchar) -> varchar", "A time as text, by letters", _writer(Format.joda)
)
family.add(
    "parse_datetime(s varchar, format! varchar) -> timestamp",
    "Text as a time, by letters",
    _reader(Format.joda),
    _NO_MATCH,
)


def _by_unit(on_lengths: Callable[..., pl.Series], on_months: Callable[..., pl.Series]) -> Callable[[str], Kernel]:
    def factory(unit: str) -> Kernel:
        if length := _LENGTHS.get(unit.lower()):
            return lambda _, *values: narrow(on_lengths(wide(length), *map(wide, values)))
        if months := _MONTHS.get(unit.lower()):
            return lambda _, *values: on_months(months, *values)
        raise Unusable(f"The units are {', '.join([*_LENGTHS, *_MONTHS])}.")

    return factory


def _truncate_to_months(months: int, stamps: pl.Series) -> pl.Series:
    return clock.scaled(pl.Series(clock.first_day(clock.month_of(stamps) // months * months)), DAY)


def _add_months(months: int, count: pl.Series, stamps: pl.Series) -> pl.Series:
    old = clock.month_of(stamps)
    new = old + count.clip(-(10**6), 10**6).to_numpy() * months
    day = np.minimum(
        clock.first_day(new) + stamps.to_numpy() // DAY - clock.first_day(old), clock.first_day(new + 1) - 1
    )
    return narrow(wide(pl.Series(day)) * wide(DAY) + stamps % DAY)


def _months_between(months: int, start: pl.Series, end: pl.Series) -> pl.Series:
    early, late = pick(start <= end, start, end), pick(start <= end, end, start)
    count = pl.Series(clock.month_of(late) - clock.month_of(early))
    whole = (count - (_add_months(1, count, early) > late).fill_null(True).cast(pl.Int64)) // months
    return pick(start <= end, whole, -whole)


def _on_dates(factory: Callable[[str], Kernel]) -> Callable[[str], Kernel]:
    def date_factory(unit: str) -> Kernel:
        if _LENGTHS.get(unit.lower(), DAY) < DAY:
            raise Unusable("The unit for a date is `day` or longer.")
        kernel = factory(unit)

        def on_dates(call: Call, *values: pl.Series) -> pl.Series:
            stamps = clock.scaled(values[-1], DAY)
            return pick(stamps.is_not_null(), kernel(call, *values[:-1], stamps.fill_null(0)) // DAY)

        return on_dates

    return date_factory


# 1970 began three days after a Monday, and every shorter unit divides three days.
_truncate = _by_unit(lambda length, t: t - (t + wide(3 * DAY)) % length, _truncate_to_months)
_add = _by_unit(lambda length, count, t: t + count * length, _add_months)
for head, summary, factory in [
    ("date_trunc(unit! varchar", "The start of the unit that `t` is in", _truncate),
    ("date_add(unit! varchar, n bigint", "`n` units later; a day that the month lacks becomes its last", _add),
]:
    family.add(f"{head}, t date) -> date", summary, _on_dates(factory), _OUT_OF_RANGE)
    family.add(f"{head}, t timestamp) -> timestamp", "The same for a time", factory, _OUT_OF_RANGE)
family.add(
    "date_diff(unit! varchar, start timestamp, end timestamp) -> bigint",
    "Whole units from `start` to `end`",
    _by_unit(lambda length, start, end: (end - start).sign() * ((end - start).abs() // length), _months_between),
)

for names, method, summary in [
    ("year", "year", "The year"),
    ("quarter", "quarter", "The quarter, 1 to 4"),
    ("month", "month", "The month, 1 to 12"),
    ("day|day_of_month", "day", "The day of the month"),
    ("hour", "hour", "The hour, 0 to 23"),
    ("minute", "minute", "The minute"),
    ("second", "second", "The second"),
    ("millisecond", "millisecond", "The millisecond"),
    ("day_of_week|dow", "weekday", "1 for Monday to 7 for Sunday"),
    ("day_of_year|doy", "ordinal_day", "1 to 366"),
    ("week|week_of_year", "week", "The ISO week"),
    ("year_of_week|yow", "iso_year", "The year of the ISO week"),
]:
    family.add(
        f"{names}(t timestamp) -> bigint", summary, lambda _, t, part=method: getattr(clock.as_datetime(t).dt, part)()
    )

family.add("date(t timestamp) -> date", "The day of a time", lambda _, t: t // DAY)
family.add("date(s varchar) -> date", "The same as a cast", lambda _, s: clock.read_date(s), "This is not a date.")
family.add(
    "now|current_timestamp() -> timestamp",
    "When the batch began. `current_timestamp` has no parentheses",
    lambda call: filled(call.rows.run.now, pl.Int64, call.rows.height),
    volatile=True,
)
family.add(
    "current_date() -> date",
    "The day of `now()`; written without parentheses",
    lambda call: filled(call.rows.run.now // DAY, pl.Int64, call.rows.height),
    volatile=True,
)
