"""A cron expression and its zone, chosen in plain terms. Shown by core/forms/schedule_picker.html."""

import calendar
import re
from collections.abc import Mapping
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim
from django import forms
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.utils import timezone

from jobsite.core.cron import CronExpression, TimeZone, expanded, ticks_after, time_zones
from jobsite.core.documents import Part
from jobsite.core.web.forms import Form, SearchSelect

TIMES_SHOWN = 5
# Cron counts from each full hour, so only these give even gaps.
_EVEN_STEPS = [str(step) for step in range(1, 31) if 60 % step == 0]
_REPEATS = {
    "minutes": "Every N minutes",
    "hourly": "Hourly",
    "daily": "Daily",
    "weekly": "Weekly",
    "monthly": "Monthly",
    "cron": "Cron expression",
}
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):[0-5]\d")
_DEFAULTS = {"repeat": "daily", "every": "15", "minute": "0", "time": "09:00", "weekdays": ["1"], "day": "1"}


class Timing(Part):
    cron: CronExpression
    timezone: TimeZone


def _choice(label: str, choices: Any, **options: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=choices, required=False, **options)


class SchedulePicker(Form):
    """`saved` has `cron` and `timezone`. Unless it is `needed`, what was typed is kept but not checked."""

    repeat = _choice("Scheduler Time", _REPEATS)
    every = _choice(
        "Minutes between runs",
        [(step, step) for step in _EVEN_STEPS],
        help_text="Only these divide the hour evenly.",
    )
    minute = _choice("At minute", [(str(minute), f":{minute:02}") for minute in range(60)])
    time = forms.CharField(label="At", required=False, widget=forms.TimeInput({"type": "time"}))
    weekdays = forms.MultipleChoiceField(
        label="On",
        required=False,
        choices=[(str((day + 1) % 7), calendar.day_abbr[day]) for day in range(7)],
        widget=forms.CheckboxSelectMultiple,
    )
    day = _choice(
        "On day",
        [*((str(day), str(day)) for day in range(1, 32)), ("L", "The last of the month")],
        help_text="A month without that day is left out.",
    )
    cron = forms.CharField(
        label="Expression",
        required=False,
        widget=forms.TextInput({"class": "font-monospace", "placeholder": "30 2 * * MON-FRI", "spellcheck": "false"}),
        help_text="Minute, hour, day, month and weekday. With six fields, seconds come first.",
    )
    timezone = _choice("Time Zone", lambda: [(zone, zone) for zone in time_zones()], widget=SearchSelect)

    def __init__(
        self,
        data: QueryDict | None = None,
        *,
        saved: dict[str, Any] | None = None,
        needed: bool = True,
        prefix: str = "schedule",
    ) -> None:
        self.saved, self.needed = saved, needed
        shown = simplest(saved["cron"]) | {"cron": saved["cron"], "timezone": saved["timezone"]} if saved else {}
        super().__init__(data, initial=_DEFAULTS | {"timezone": "UTC"} | shown, prefix=prefix)

    def clean(self) -> None:
        if self.errors or not self.needed:
            return
        chosen = self.cleaned_data
        if chosen["repeat"] in ("daily", "weekly", "monthly") and not _TIME_OF_DAY.fullmatch(chosen["time"]):
            self.add_error("time", "Give a time of day, such as `06:30`.")
        elif chosen["repeat"] == "weekly" and not chosen["weekdays"]:
            self.add_error("weekdays", "Choose at least one day.")
        else:
            with self.catching():
                Timing.checked(self.document())

    def document(self) -> dict[str, str]:
        """`cron` and `timezone`, once the form is valid. A schedule that was left alone keeps its spelling."""
        cron = _expression(self.cleaned_data)
        if self.saved and cron == _expression(self.initial):
            cron = self.saved["cron"]
        return {"cron": cron, "timezone": self.cleaned_data["timezone"]}


def _expression(chosen: Mapping[str, Any]) -> str:
    match chosen["repeat"]:
        case "minutes":
            return "* * * * *" if chosen["every"] == "1" else f"*/{chosen['every']} * * * *"
        case "hourly":
            return f"{chosen['minute']} * * * *"
        case "daily" | "weekly" | "monthly" as repeat:
            hour, minute = map(int, chosen["time"].split(":"))
            day = chosen["day"] if repeat == "monthly" else "*"
            weekdays = ",".join(sorted(chosen["weekdays"])) if repeat == "weekly" else "*"
            return f"{minute} {hour} {day} * {weekdays.replace('1,2,3,4,5', '1-5')}"
    return str(chosen["cron"])


def simplest(cron: str) -> dict[str, Any]:
    """The plainest choices that mean this expression."""
    match expanded(cron).split():
        case [minute, "*", "*", "*", "*"] if (step := _step(minute)) in _EVEN_STEPS:
            return {"repeat": "minutes", "every": step}
        case [minute, "*", "*", "*", "*"] if minute.isdecimal():
            return {"repeat": "hourly", "minute": str(int(minute))}
        case [minute, hour, day, "*", weekday] if minute.isdecimal() and hour.isdecimal():
            at = {"time": f"{int(hour):02}:{int(minute):02}"}
            if day == weekday == "*":
                return at | {"repeat": "daily"}
            if weekday == "*" and (day == "L" or day.isdecimal()):
                return at | {"repeat": "monthly", "day": day.lstrip("0")}
            if day == "*" and not {"L", "#"} & set(weekday):
                days = CronSim(expanded(cron), timezone.now()).weekdays
                return at | {"repeat": "weekly", "weekdays": sorted({str(int(str(day)) % 7) for day in days})}
    return {"repeat": "cron"}


def _step(minutes: str) -> str:
    """The N of `*/N`."""
    return "1" if minutes == "*" else minutes[2:] if minutes.startswith("*/") else ""


def preview(request: HttpRequest) -> HttpResponse:
    """The schedule in words, and its next times."""
    picker = SchedulePicker(request.GET, prefix=request.GET.get("picker", "schedule"))
    context: dict[str, Any] = {"picker": picker}
    if picker.is_valid():
        timing = Timing.checked(picker.document())
        ticks = islice(ticks_after(timing.cron, timing.timezone, timezone.now()), TIMES_SHOWN)
        layout = "%a %Y-%m-%d %H:%M" + ":%S" * (len(timing.cron.split()) == 6)
        step = int(_step(expanded(timing.cron).split()[-5]) or 1)
        context |= {
            "timing": timing,
            "times": [(f"{tick.astimezone(ZoneInfo(timing.timezone)):{layout}}", f"{tick:{layout}}") for tick in ticks],
            "last_gap": 60 % step,
        }
    return render(request, "core/forms/schedule_preview.html", context)
