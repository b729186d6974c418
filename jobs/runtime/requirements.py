"""Reads as much of the requirements format as the cache and the secrets need. uv reads the rest."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import quote, unquote

from jobs.runtime.steps import git_logins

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
_LOGIN = re.compile(r"://([^/\s]*)@")
_GIT_LOGIN = re.compile(r"git\+(https?)://([^/\s]*\$\{[^/\s]*)@([^/\s]+)")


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


def secret_names(lines: Iterable[str]) -> set[str]:
    names = {name for line in lines for name in _VARIABLE.findall(_COMMENT.sub("", line))}
    return names - {"PROJECT_ROOT"}  # uv's own name for the working directory


def names_in_logins(lines: list[str]) -> set[str]:
    return secret_names(_LOGIN.findall(" ".join(lines)))


def _names_in_git_logins(lines: list[str]) -> set[str]:
    return secret_names(login for _, login, _ in _GIT_LOGIN.findall(" ".join(lines)))


def substitutions(lines: list[str], secrets: Mapping[str, str]) -> dict[str, str]:
    """The variables through which uv, and the Git that it starts, get the secrets that the lines name."""
    text = " ".join(_COMMENT.sub("", line) for line in lines)
    values = {name: secrets[name] for name in secret_names([text])}
    for name in names_in_logins([text]):
        values[name] = quote(values[name], safe=":" if f"://${{{name}}}@" in text else "")
    # uv would put a repository's password on Git's command line. It gets a stand-in, which Git is told to drop.
    logins, rewrites = [], []
    for scheme, login, host in _GIT_LOGIN.findall(text):
        user, _, password = _VARIABLE.sub(lambda found: values[found[1]], login).partition(":")
        logins.append((f"{scheme}://{host}", unquote(user), unquote(password)))
        stand_in = _VARIABLE.sub(r"\1", login)
        rewrites.append((f"url.{scheme}://{host}/.insteadOf", f"{scheme}://{stand_in}@{host}/"))
    return values | {name: name for name in _names_in_git_logins([text])} | git_logins(logins, rewrites)


def shared_with_git(lines: list[str]) -> set[str]:
    """Secrets that are in a repository's address and in something else too, which `substitutions` cannot serve."""
    return _names_in_git_logins(lines) & secret_names(_GIT_LOGIN.sub("", line) for line in lines)
