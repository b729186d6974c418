"""The manual, served from the same files that a clone has under `docs`."""

import re
from itertools import pairwise
from pathlib import Path

from django.conf import settings
from django.http import FileResponse, Http404, HttpResponseBase
from django.shortcuts import render
from django.utils.safestring import mark_safe
from markdown_it import MarkdownIt

from jobsite.core.web.http import Request


def manual_page(request: Request, page: str) -> HttpResponseBase:
    files = {file.relative_to(settings.MANUAL).as_posix(): file for file in settings.MANUAL.rglob("*")}
    if page not in files or files[page].is_dir():
        raise Http404("The manual has no such page.")
    file = files[page]
    if file.suffix == ".md":
        return render(request, "site/manual.html", _rendered(file) | {"section": "manual"})
    return FileResponse(file.open("rb"), content_type="image/png" if file.suffix == ".png" else "text/plain")


def anchor(heading: str) -> str:
    """As GitHub makes them, so that one link works in both places."""
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def _rendered(file: Path) -> dict[str, object]:
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    title, _, text = file.read_text("utf-8").partition("\n")
    tokens, sections = markdown.parse(text), []
    for token, content in pairwise(tokens):
        if token.type == "heading_open":
            token.attrs["id"] = anchor(content.content)
            if token.tag == "h2":
                sections.append((token.attrs["id"], content.content))
    html = markdown.renderer.render(tokens, markdown.options, {})
    return {"title": title.removeprefix("# "), "sections": sections, "text": mark_safe(html)}
