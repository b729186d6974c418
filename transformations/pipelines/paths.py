"""Paths inside a folder, and the globs that select them."""

import glob
import re
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from jobsite.core.faults import Invalid
from transformations.pipelines.sql_text import MACRO, Lookup, expand

if TYPE_CHECKING:
    from transformations.connections.drivers.stores import Entry, Store

# Backslashes, control characters, marks that reverse text, and bytes that are not text.
FORBIDDEN = re.compile(r"[\\\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MONTH = (
    "jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|märz|apr(?:il)?|ma[iy]|jun[ei]?|jul[iy]?|aug(?:ust)?|sep(?:t|tember)?"
    "|o[ck]t(?:ober)?|nov(?:ember)?|de[cz](?:ember)?"
)
_PART = rf"(?:(?<![^\W\d_])(?:{_MONTH}|q[1-4])(?![^\W\d_])|\d{{2,}})"
_LOGIN = re.compile(r"^(\w+://)(?:(?:\$\{[^}]*\}|(?!\$\{)[^/?#@])*+@)+")
_DATE = re.compile(rf"{_PART}(?:[-_. ]?(?:{_PART}|\d))*", re.IGNORECASE)
DELTA_LOG = "_delta_log"
# Hidden names, Spark's `_SUCCESS` and `_temporary`, and what Office, Windows and Hadoop on S3 leave in a folder.
_NO_DATA = re.compile(rf"\..*|(?!{DELTA_LOG})_[^.=]*|~\$.*|Thumbs\.db|desktop\.ini|.*_\$folder\$")
PARQUET = re.compile(r".*\.parquet", re.IGNORECASE | re.DOTALL)
_CSV = re.compile(r".*\.[ct]sv(\.(gz|bz2|xz|zst))?", re.IGNORECASE | re.DOTALL)


def check_inside(path: str, field: str | None = None) -> None:
    if FORBIDDEN.search(path) or {"", ".", ".."} & set(path.split("/")):
        raise Invalid(
            f"`{shown(path)}` is not a valid path.",
            field,
            hint="Write it like `raw/flights.csv`, with no `..`, backslash, control character or `/` at either end.",
        )


def shown(path: str) -> str:
    """A name of any bytes, as text that a message can hold."""
    return path.encode(errors="backslashreplace").decode()[:200]


def fill_url(url: str, lookup: Lookup) -> str:
    """A macro's value stays within one name of the path, or one value of the query or the login."""
    place = _LOGIN.sub(r"\1", url)
    if re.match(r"\w+://[^/?]*\$\{", place):
        raise Invalid("A macro cannot choose the server.", hint="Put it in the URL's path or query.")
    if re.search(r"\$\{\s*secret\s*\(", place.partition("?")[0]):
        raise Invalid("A secret cannot be in a URL's path, which names the file.", hint="Use an HTTP connection.")
    url = re.sub(MACRO, lambda found: quote(expand(found, lookup), safe=""), url)
    if {".", ".."} & set(re.split(r"[/\\]", unquote(url.partition("?")[0]))):
        raise Invalid("A URL cannot have `.` or `..` in its path.")
    return url


def series_of(path: str) -> str | None:
    """A pattern for this file and those that differ only by date or number: `Sales May 2027.xlsx`, `Sales *.xlsx`."""
    parts = _DATE.split(path)
    return "*".join(map(glob.escape, parts)) if len(parts) > 1 else None


def partitioned_folder_of(path: str) -> str | None:
    """`lake`, of `lake/day=2027-01-01/part.parquet`."""
    found = re.match(r"([^=]+)/[^/=]+=[^/]*/", path)
    return glob.escape(found[1]) if found else None


def matches(pattern: str, path: str) -> bool:
    """`*`, `?` and `[a-z]` match within one name, and `**` any number of folders.

    A path also matches itself, and a folder the files in it at any depth, but for what programs keep beside data.
    """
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
    if len(names) in reached:
        return True
    return _may_be_folder(pattern) and any(not any(map(_NO_DATA.fullmatch, names[count:])) for count in reached)


def _may_be_folder(pattern: str) -> bool:
    """`in/*` is only the files of `in`, and not its archive too. `lake/day=*` can only mean folders."""
    name = re.sub(r"\[[*?[]\]", "", pattern.rpartition("/")[2])
    return "=" in name or not glob.has_magic(name)


def entries_in(store: "Store", pattern: str, with_hidden: bool = False) -> list["Entry"]:
    """The file with that path, or else those that match it, in path order."""
    found = store.candidates(pattern)
    if named := [entry for entry in found if entry.name == pattern]:
        return named
    if _may_be_folder(pattern):
        found = [*found, *store.candidates(f"{pattern}/**")]
    # Other programs keep unfinished and private files under such names.
    if not with_hidden and "/." not in f"/{pattern}":
        found = [entry for entry in found if "/." not in f"/{entry.name}"]
    matching = {entry.name: entry for entry in found if matches(pattern, entry.name)}
    return [matching[name] for name in sorted(matching)]


def table_files(names: list[str]) -> list[str]:
    """Those of a code job's output that hold its rows."""
    return list(filter(PARQUET.fullmatch, names)) or list(filter(_CSV.fullmatch, names))
