"""`{% load runs %}`"""

import json
import re

from django import template
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from jobs.runs import terminal
from jobs.runs.models import Run
from jobsite.core.web import display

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
