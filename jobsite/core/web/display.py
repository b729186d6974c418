"""How values look on a page. Templates get these from `{% load ui %}`."""

import re
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from django.utils import timezone
from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import capfirst

NOTHING = "–"
ICONS = Path(__file__).resolve().parents[2] / "static/vendor/tabler-icons-3.57.0"

_STATES_BY_TONE = {
    "success": "succeeded active live delivered sent submitted fresh committed passed pass success",
    "danger": "failed error lost fail",
    "warning": "stale late paused stopping draft warned warn",
    "info": "queued pending waiting scheduled",
    "busy": "running starting restarting",
}
_TONES = {state: tone for tone, states in _STATES_BY_TONE.items() for state in states.split()}
_TIME_UNITS = (("d", 86_400), ("h", 3600), ("m", 60), ("s", 1))


def icon(name: str, css: str = "") -> SafeString:
    return format_html('<svg class="icon {}" viewBox="0 0 24 24" aria-hidden="true">{}</svg>', css, _strokes(name))


@cache
def _strokes(name: str) -> SafeString:
    return mark_safe("".join(re.findall(r"<path d=[^>]+>", (ICONS / f"{name}.svg").read_text())))


def status(state: str, label: str = "", tone: str = "") -> SafeString:
    tone = tone or _TONES.get(state, "neutral")
    return format_html('<span class="state tone-{}">{}</span>', tone, label or capfirst(state.replace("_", " ")))


def backticks(text: object) -> SafeString:
    return mark_safe(re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text)))


def exact_time(moment: datetime | None) -> str:
    return f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S %Z}" if moment else NOTHING


def when(moment: datetime | None) -> str:
    """The page's script words it relative to now and keeps it current, so that a poll sees no change."""
    if not moment:
        return NOTHING
    return format_html(
        '<time datetime="{0}" title="{1}" data-relative>{1}</time>', moment.isoformat(), exact_time(moment)
    )


def duration(length: timedelta | float | None) -> str:
    if not isinstance(length, timedelta | int | float):
        return NOTHING
    seconds = max(length.total_seconds() if isinstance(length, timedelta) else length, 0)
    if round(seconds, 3) < 1:
        return f"{seconds * 1000:.0f}ms"
    if round(seconds, 1) < 10:
        return f"{round(seconds, 1):g}s"
    left = round(seconds)
    parts: list[tuple[int, str]] = []
    for unit, size in _TIME_UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count}{unit}" for count, unit in parts[:2] if count)


def byte_size(size: float | None) -> str:
    if not isinstance(size, int | float):
        return NOTHING
    units = ["B", "KB", "MB", "GB", "TB"]
    while round(size, 1) >= 1024 and len(units) > 1:
        size /= 1024
        units.pop(0)
    return f"{round(size, 1):,g} {units[0]}"


def number(value: float | None) -> str:
    if not isinstance(value, int | float):
        return NOTHING
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}".removesuffix(".00")
