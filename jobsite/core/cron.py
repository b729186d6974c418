"""Schedule arithmetic. Every function takes the time as an argument and answers in UTC."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Annotated
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, ValidationInfo

from jobsite.core.faults import Invalid, did_you_mean

# The context in which to read a saved document. It has to stay readable without its zone, or nobody could mend it.
AS_STORED = {"stored": True}
_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# The fields that go round, by their place from the end: their values in order, and the names of those.
_CYCLES = {
    -4: (range(24), ""),
    -2: (range(1, 13), "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"),
    -1: (range(8), "SUN MON TUE WED THU FRI SAT"),
}
_RANGE = re.compile(r"([0-9]{1,2}|[A-Z]{3})-([0-9]{1,2}|[A-Z]{3})(?:/0*([1-9][0-9]?))?")


@cache
def time_zones() -> list[str]:
    return sorted(available_timezones() - {"localtime", "Factory"})


def zone_named(name: str) -> ZoneInfo:
    """A name that was checked when it was saved can be withdrawn by an update of the machine's time zone data."""
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise Invalid(f"No time zone `{name}`.", hint="Use a name like `Europe/Berlin`.") from None


def ticks_after(expression: str, zone: str, start: datetime) -> Iterator[datetime]:
    """Every tick later than `start`. A time of day that a change of clocks skips or repeats fires once."""
    for local in CronSim(expanded(expression), start.astimezone(zone_named(zone))):
        # Started inside a repeated hour, cronsim first gives a time that has passed.
        if (tick := local.astimezone(UTC)) > start:
            start = tick
            yield tick


def next_tick(expression: str, zone: str, after: datetime) -> datetime | None:
    return next(ticks_after(expression, zone, after), None)


# Many jobs share a schedule.
@lru_cache(maxsize=1024)
def previous_tick(expression: str, zone: str, before: datetime) -> datetime | None:
    """The last tick earlier than `before`, as `ticks_after` gives them."""
    for local in CronSim(expanded(expression), before.astimezone(zone_named(zone)), reverse=True):
        latest = None
        # Going backwards, cronsim can differ around a change of clocks, so it only says where to look.
        for tick in ticks_after(expression, zone, local.astimezone(UTC) - timedelta(seconds=1)):
            if tick >= before:
                break
            latest = tick
        if latest:
            return latest
    return None


def describe(expression: str) -> str:
    return CronSim(expanded(expression), datetime.now(UTC)).explain()


def expanded(expression: str) -> str:
    """As cronsim takes it: with no shorthand, and no range that goes round the end of a day, week or year."""
    fields = _SHORTHANDS.get(expression.lower(), expression).upper().split()
    if len(fields) >= 5:
        for place, (cycle, names) in _CYCLES.items():
            fields[place] = ",".join(_unwound(term, cycle, names.split()) for term in fields[place].split(","))
    return " ".join(fields)


def _unwound(term: str, cycle: range, names: list[str]) -> str:
    """`FRI-MON` is `5-7,1`. Any other term is left for cronsim to read or refuse."""
    if not (found := _RANGE.fullmatch(term)):
        return term
    numbers = dict(zip(names, cycle, strict=False))
    first, last = (int(end) if end.isdigit() else numbers.get(end, -1) for end in found.group(1, 2))
    if first <= last or first not in cycle or last not in cycle:
        return term
    runs = [range(first, cycle.stop), range(cycle.start, last + 1)]
    # Sunday is both 0 and 7.
    if "SUN" in names:
        runs[1] = runs[1][1:]
    if found[3]:
        return ",".join(map(str, [value for run in runs for value in run][:: int(found[3])]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs if run)


# Every load of a stored document checks it again.
@lru_cache(maxsize=4096)
def _checked_expression(expression: str) -> str:
    expression = " ".join(expression.split())
    if len(expression) > 200:
        raise ValueError("A cron expression is at most 200 characters long.")
    try:
        fires = next_tick(expression, "UTC", datetime.now(UTC))
    except (CronSimError, ValueError) as error:
        raise ValueError(
            f"`{expression}` is not a schedule that can fire: {str(error).lower()}. "
            "Give minute, hour, day of month, month and day of week, as in `30 2 * * MON-FRI`."
        ) from error
    if fires is None:
        raise ValueError(f"`{expression}` never fires.")
    return expression


def _checked_zone(zone: str, info: ValidationInfo) -> str:
    # django-ninja gives the second key when it checks a reply.
    is_stored = {"stored", "response_status"} & set(info.context or ())
    if not is_stored and zone not in time_zones():
        hint = did_you_mean(zone[:64], time_zones()) or "Use a name such as `Europe/Berlin`."
        raise ValueError(f"There is no time zone `{zone[:64]}`. {hint}")
    return zone


def _checked_instant(time: datetime) -> datetime:
    if not 1900 <= time.year <= 9000:
        raise ValueError("The year must be from 1900 to 9000.")
    return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)


# Given without a zone, it is in UTC.
Instant = Annotated[datetime, AfterValidator(_checked_instant)]
CronExpression = Annotated[str, AfterValidator(_checked_expression)]
TimeZone = Annotated[str, AfterValidator(_checked_zone)]
