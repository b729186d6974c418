"""`{% load runs %}`"""

import json
import re
from collections import Counter
from typing import Any

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.text import Truncator

from jobs.runs import terminal
from jobs.runs.models import UNFINISHED, Run, Status
from jobsite.core.access.models import Project
from jobsite.core.web import display

SHOWN_CHARACTERS = 20_000
register = template.Library()
register.filter("terminal_text", terminal.plain)


@register.simple_tag
def run_status(run: Run) -> SafeString:
    return display.status("stopping" if run.stop_as and not run.is_finished else run.status)


@register.filter
def with_run_links(reason: str) -> SafeString:
    def link(mention: re.Match[str]) -> str:
        return format_html('<a href="{}">{}</a>', reverse("run", args=[mention[1]]), mention[0])

    return mark_safe(re.sub(r"\b[Rr]un #([0-9]{1,18})\b", link, display.backticks(reason)))


@register.filter
def value_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@register.filter
def indented(value: object) -> str:
    """The start of it, which is all that a page can take in."""
    return Truncator(json.dumps(value, ensure_ascii=False, indent=2)).chars(SHOWN_CHARACTERS)


@register.filter
def by_status(counts: Counter[str]) -> list[tuple[str, int]]:
    """Those that occur. Ended runs come first."""
    order = [*(status for status in Status if status not in UNFINISHED), *reversed(UNFINISHED)]
    return [(status.value, counts[status]) for status in order if counts[status]]


@register.inclusion_tag("jobs/pages/runs/progress_bar.html")
def progress_bar(counts: Counter[str]) -> dict[str, Any]:
    segments, start = [], 0
    for status, count in by_status(counts):
        segments.append((status, start, count))
        start += count
    return {"segments": segments, "total": start, "ended": start - sum(counts[status] for status in UNFINISHED)}


@register.simple_tag
def page_of(route: str, project: Project, reference: str) -> str:
    """Of what a document in that project names so."""
    home, _, name = reference.rpartition("/")
    return reverse(route, args=[home or project.name, name])
