"""Reads as much of the requirements format as the cache and the secrets need. uv reads the rest."""

import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import quote

_INCLUDE = re.compile(r"\s*(?:-r|-c|--requirement|--constraint)[\s=]*(\S+)")
_COMMENT = re.compile(r"(^|\s)#.*")
_LOCAL = re.compile(
    r"""
    (^|[\s=])@?(\.|file:|[\w.-]+/|[\w.+-]+\.(whl|zip|tar\.gz)\b)  # a relative path
    | \w@(\.|file:) | \$\{PROJECT_ROOT\}
    | ^\s*(-e|--editable|-f|--find-links)[\s=]+[\w.-]+\s*$      # a folder by its bare name
    """,
    re.VERBOSE,
)
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_LOGIN = re.compile(r"://[^/\s]*@")


def with_included_lines(lines: Iterable[str], folder: Path = Path(), seen: set[Path] | None = None) -> list[str]:
    """The lines, each followed by those of the file that it names with `-r` or `-c`."""
    seen = set() if seen is None else seen
    found = []
    for line in lines:
        found.append(line)
        if (include := _INCLUDE.match(line)) and (file := (folder / include[1]).resolve()) not in seen:
            seen.add(file)
            if file.is_file():
                found += with_included_lines(file.read_text(errors="replace").splitlines(), file.parent, seen)
    return found


def install_from_checkout(lines: Iterable[str]) -> bool:
    return any(_LOCAL.search(_COMMENT.sub("", line)) for line in lines if not _INCLUDE.match(line))


def variables_in(lines: Iterable[str]) -> set[str]:
    return {name for line in lines for name in _VARIABLE.findall(_COMMENT.sub("", line))}


def logins_in(lines: Iterable[str]) -> list[str]:
    """The `://user:password@` parts of their URLs."""
    return [login for line in lines for login in _LOGIN.findall(line)]


def as_substituted(name: str, value: str, logins: list[str]) -> str:
    """A secret as uv must paste it: escaped where it is a URL's user or password."""
    if name not in variables_in(logins):
        return value
    return quote(value, safe=":" if f"://${{{name}}}@" in logins else "")
