"""The macros `${logical_time(format, offset, zone)}`, `${logical_date(offset)}` and `${midnight(offset)}`."""

import calendar
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from jobsite.core.cron import zone_named
from jobsite.core.faults import Invalid
from transformations.date_patterns import Piece, pieces_of

DEFAULT_FORMAT = "yyyy-MM-dd'T'HH:mm:ssXXX"
LETTERS: dict[str, Callable[[datetime], object]] = {
    "yyyy": lambda time: f"{time.year:04}",
    "yy": lambda time: f"{time:%y}",
    "MM": lambda time: f"{time:%m}",
    "M": lambda time: time.month,
    "dd": lambda time: f"{time:%d}",
    "d": lambda time: time.day,
    "HH": lambda time: f"{time:%H}",
    "H": lambda time: time.hour,
    "mm": lambda time: f"{time:%M}",
    "ss": lambda time: f"{time:%S}",
    "SSS": lambda time: f"{time:%f}"[:3],
    "XXX": lambda time: time.isoformat()[-6:].replace("+00:00", "Z"),
}
STEP = re.compile(r"([+-][0-9]{1,6})(mo|[ywdhms])")
MONTHS = {"y": 12, "mo": 1}
DAYS = {"w": 7, "d": 1}
SECONDS = {"h": 3600, "m": 60, "s": 1}


def render(time: datetime, arguments: list[str], zone_of_run: str = "UTC") -> str:
    if len(arguments) > 3:
        raise Invalid("`logical_time` takes a format, an offset and a zone, and no more.")
    pattern, offset, zone = [*arguments, "", "", ""][:3]
    local = shifted(time.astimezone(zone_named(zone or "UTC")), offset)
    if "%" in pattern:
        raise Invalid(f"`{pattern}` is not a time format.", hint="Write it like `yyyy-MM-dd`.")
    text = "".join(spelled(piece, local) for piece in pieces_of(pattern or DEFAULT_FORMAT))
    if pattern and not zone and "XXX" not in pattern and zone_of_run != "UTC":
        raise Invalid(
            f"The job's days are those of {zone_of_run}, and `logical_time({pattern})` names no time zone.",
            hint=f"Write `${{logical_time({pattern}, {offset or 0}, {zone_of_run})}}`, or name `UTC` there.",
        )
    return text


def start_of_day(time: datetime, zone: str, arguments: list[str]) -> datetime:
    if len(arguments) > 1:
        raise Invalid("`logical_date` and `midnight` take only an offset.", hint="Write it like `${midnight(-1d)}`.")
    local = shifted(time.astimezone(zone_named(zone)), "".join(arguments))
    return local.replace(hour=0, minute=0, second=0, microsecond=0, fold=0)


def shifted(time: datetime, offset: str) -> datetime:
    """Days and longer units keep the local time of day; hours and shorter ones are time elapsed."""
    if STEP.sub("", offset) not in ("", "0"):
        raise Invalid(f"`{offset}` is not an offset.", hint="Write it with a sign, like `-1d` or `+1h+30m`.")
    zone = time.tzinfo
    try:
        for amount, unit in STEP.findall(offset):
            time = stepped(time, int(amount), unit).astimezone(UTC).astimezone(zone)
    except (OverflowError, ValueError):
        raise Invalid(f"The offset `{offset}` leads out of the calendar.") from None
    return time


def stepped(time: datetime, amount: int, unit: str) -> datetime:
    if unit in SECONDS:
        return time.astimezone(UTC) + timedelta(seconds=amount * SECONDS[unit])
    if unit in DAYS:
        return time + timedelta(days=amount * DAYS[unit])
    year, month = divmod(time.year * 12 + time.month - 1 + amount * MONTHS[unit], 12)
    return time.replace(year, month + 1, min(time.day, calendar.monthrange(year, month + 1)[1]))


def spelled(piece: Piece, time: datetime) -> str:
    if piece.text is not None:
        return piece.text
    if piece.written not in LETTERS:
        hint = f"Use {', '.join(LETTERS)}, or quote text."
        raise Invalid(f"`{piece.written}` means nothing in a time format.", hint=hint)
    return str(LETTERS[piece.written](time))
