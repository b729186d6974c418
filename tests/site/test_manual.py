"""The references agree with the code, and the manual's links lead somewhere."""

import re
from pathlib import Path

import pytest
from django.core.exceptions import ImproperlyConfigured

from jobsite.core import variables
from jobsite.core.web import navigation
from jobsite.site import references

CHECKOUT = Path(__file__).parents[2]
DOCS = CHECKOUT / "docs"
REFERENCE = DOCS / "reference"
PAGES = sorted([*CHECKOUT.glob("*.md"), *DOCS.rglob("*.md")])
DECLARED = {each.prefix + each.name for section in variables.SECTIONS.values() for each in section}


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target in re.findall(r"\]\((?!https?://)([^)]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("name", ["commands.md", "settings.md", "spl.md", "stages.md"])
def test_a_reference_is_what_the_code_gives(name):
    assert (REFERENCE / name).read_text() == references.pages(REFERENCE)[REFERENCE / name], "Run `make docs`."


def test_every_argument_of_a_command_is_explained():
    assert "| None |" not in references.pages(REFERENCE)[REFERENCE / "commands.md"]


def test_exactly_the_variables_that_are_read_are_declared():
    settings = (CHECKOUT / "jobsite/settings.py").read_text()
    read = {variables.PREFIX + name for name in re.findall(r'\b(?:text|items|number|choice)\("([A-Z_]+)"', settings)}
    for file in CHECKOUT.glob("jobsite/**/*.py"):
        read.update(re.findall(r'"(JOBSITE_[A-Z_]+|DATABASE_URL)"', file.read_text()))
    assert read == DECLARED


@pytest.mark.parametrize(("given", "expected"), [("", 600), ("0", 0), ("7", 7)])
def test_a_worker_has_its_own_drain_time_unless_one_is_given(given, expected, monkeypatch):
    monkeypatch.setenv("JOBSITE_DRAIN_SECONDS", given)
    variables.use_drain_time_of("worker")
    assert variables.number("DRAIN_SECONDS") == expected


def test_a_choice_that_is_misspelt_is_refused(monkeypatch):
    monkeypatch.setenv("JOBSITE_PROJECT_CREATORS", "admin")
    with pytest.raises(ImproperlyConfigured, match="must be `everyone` or `admins`, not 'admin'"):
        variables.choice("PROJECT_CREATORS", ["everyone", "admins"])


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_index_lists_every_page_and_no_link_leaves_the_manual():
    index, pages = DOCS / "README.md", set(DOCS.rglob("*.md"))
    assert pages - {target for target, _ in links(index)} == {index}
    assert [target for page in pages for target, _ in links(page) if not target.is_relative_to(DOCS)] == []


def test_the_site_serves_every_link_of_the_manual_and_of_its_screens(logged_in, outsider):
    client = logged_in(outsider)
    wanted = {link for page in DOCS.rglob("*.md") for link in links(page)}
    sidebar = [*navigation._SITE_PAGES, *(page for pages in navigation._PROJECT_PAGES.values() for page in pages)]
    own = re.findall(r"block help %}([\w/.-]+)", "".join(map(Path.read_text, CHECKOUT.glob("templates/**/*.html"))))
    wanted |= {
        (DOCS / link.partition("#")[0], link.partition("#")[2]) for link in [*(page[3] for page in sidebar), *own]
    }
    replies = {file: client.get(f"/manual/{file.relative_to(DOCS)}") for file in {file for file, _ in wanted}}
    assert [file for file, reply in replies.items() if reply.status_code != 200] == []
    assert [(file, anchor) for file, anchor in wanted if anchor and f'id="{anchor}"' not in replies[file].text] == []


@pytest.mark.parametrize("path", ["../pyproject.toml", "%2e%2e/README.md", "/etc/passwd", "how-to", "nothing.md"])
def test_nothing_else_is_served_as_the_manual(logged_in, outsider, path):
    assert logged_in(outsider).get(f"/manual/{path}").status_code == 404


def test_a_default_that_a_page_quotes_is_the_real_one():
    """Such as "`JOBSITE_HEARTBEAT_SECONDS` (60)"."""
    defaults = {each.name: each.default for section in variables.SECTIONS.values() for each in section}
    quoted = [pair for page in PAGES for pair in re.findall(r"`(?:JOBSITE_)?([A-Z_]+)` \(([\d,]+)\)", prose(page))]
    assert quoted
    assert quoted == [(name, f"{defaults[name]:,}") for name, _ in quoted]
