"""The components of Jobsite's pages: `{% load ui %}`."""

from pathlib import Path
from typing import Any

from django import template
from django.conf import settings
from django.forms import BaseForm
from django.template import Context, RequestContext
from django.template.loader import render_to_string
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from jobsite.core.access.models import Resource
from jobsite.core.web import display
from jobsite.core.web.navigation import Navigation
from jobsite.core.web.tables import PagedList

register = template.Library()

for formatter in (
    display.backticks,
    display.byte_size,
    display.duration,
    display.exact_time,
    display.number,
    display.when,
):
    register.filter(formatter)
register.simple_tag(display.icon)
register.simple_tag(display.status)


def _part(name: str, **context: Any) -> SafeString:
    return render_to_string(f"core/parts/{name}.html", context)


@register.simple_block_tag
def capture(content: str) -> SafeString:
    """`{% capture as name %}…{% endcapture %}`, for what a page shows twice, or only when it is not empty."""
    return mark_safe(content.strip())


@register.simple_tag(takes_context=True)
def navigation(context: RequestContext) -> Navigation:
    return Navigation(context["request"], context.get("project"), context.get("section"))


@register.simple_tag
def hold_file() -> Path | None:
    """What keeps this copy of a site on hold, if it is."""
    return settings.HOME.on_hold_file if settings.HOME.is_on_hold else None


@register.simple_tag
def crumb(label: object, url: str) -> SafeString:
    return format_html('<li><a href="{}">{}</a></li>', url, label)


@register.simple_tag(takes_context=True)
def tab(context: RequestContext, label: str, url: str, count: int | None = None, active: Any = None) -> SafeString:
    return _part(
        "tab", label=label, url=url, count=count, active=url == context.request.path if active is None else active
    )


@register.simple_block_tag
def empty_state(content: str, icon: str, title: str, text: str = "") -> SafeString:
    return _part("empty_state", actions=capture(content), icon=icon, title=title, text=text)


@register.simple_block_tag
def section(content: str, title: str, text: str = "") -> SafeString:
    return _part("section", content=content, title=title, text=text)


@register.simple_block_tag
def menu(content: str, small: bool = False) -> SafeString:
    return _part("menu", items=capture(content), small=small)


@register.simple_tag
def post_button(url: str, label: str, icon: str = "", confirm: str = "", css: str = "btn") -> SafeString:
    """It submits the page's one empty form, so it can stand inside another form or a polled table."""
    return _part("post_button", url=url, label=label, icon=icon, confirm=confirm, css=css)


@register.simple_tag
def dialog_button(url: str, label: str, icon: str, css: str = "btn", method: str = "post") -> SafeString:
    """For an action that may answer with a dialog."""
    return _part("dialog_button", url=url, label=label, icon=icon, css=css, method=method)


@register.simple_tag
def copy_button(text: str) -> SafeString:
    return _part("copy_button", text=text)


@register.simple_tag
def copyable(text: str) -> SafeString:
    return format_html('<span class="copyable"><code>{}</code>{}</span>', text, copy_button(text))


@register.simple_tag
def code(text: str, mode: str = "text") -> SafeString:
    # Browsers drop a line end that directly follows the tag.
    return format_html('<textarea class="form-control" data-code="{}" readonly>\n{}</textarea>', mode, text)


@register.simple_tag
def share_button(resource: Resource) -> SafeString:
    return _part("share_button", resource=resource)


@register.simple_tag
def form_errors(form: BaseForm) -> SafeString:
    return render_to_string("core/forms/errors.html", {"form": form})


@register.simple_block_tag(takes_context=True)
def paged_list(context: Context, content: str, rows: PagedList) -> SafeString:
    """The content is what shows while there is nothing to list."""
    with context.push(rows=rows, blank_state=capture(content)):
        assert context.template is not None
        return context.template.engine.get_template("core/parts/list.html").render(context)
