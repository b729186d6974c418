"""Paths inside a folder, and the globs that select them."""

import re
from fnmatch import fnmatchcase
from urllib.parse import quote, unquote

from jobsite.core.faults import Invalid
from transformations.pipelines.sql_text import MACRO, Lookup, expand


def check_inside(path: str) -> None:
    if "\\" in path or not path.isprintable() or any(part in ("", ".", "..") for part in path.split("/")):
        raise Invalid(
            f"`{path}` is not a path inside the folder.",
            hint="Write it like `reports/late.csv`, with no `..`, no backslash and no `/` at either end.",
        )


def fill_url(url: str, lookup: Lookup) -> str:
    """A macro's value stays within one name of the path, or one value of the query."""
    if re.match(r"\w+://[^/?]*\$\{", url):
        raise Invalid("A macro cannot choose the server.", hint="Put it in the URL's path or query.")
    if re.search(r"\$\{\s*secret\s*\(", url.partition("?")[0]):
        raise Invalid("A secret cannot be in a URL's path, which names the file.", hint="Use an HTTP connection.")
    url = re.sub(MACRO, lambda found: quote(expand(found, lookup), safe=""), url)
    if {".", ".."} & set(re.split(r"[/\\]", unquote(url.partition("?")[0]))):
        raise Invalid("A URL cannot have `.` or `..` in its path.")
    return url


def matches(pattern: str, path: str) -> bool:
    """`*`, `?` and `[a-z]` match within one name, and `**` any number of folders. A path also matches itself."""
    if path == pattern:
        return True
    names = path.split("/")
    reached = {0}  # how many names the pattern so far can account for
    for part in pattern.split("/"):
        if part == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {count + 1 for count in reached if count < len(names) and fnmatchcase(names[count], part)}
        if not reached:
            return False
    return len(names) in reached
