"""Decides whether a Git source may be fetched, and launches the step that does it."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from jobs.runtime.run import CodeRun, Execute, GitSource, StepFailed, prepare
from jobsite.core.environments.cache import use
from jobsite.core.faults import Fault

_HOST = r"(?:\w[\w.-]*|\[[0-9a-fA-F:.]+\])"
_USER = r"(?:\w[\w.%+~-]*@)?"
_REMOTE = re.compile(
    rf"(?:https?|ssh|git)://{_USER}{_HOST}(?::\d+)?/[^\s\0]*|{_USER}{_HOST}:(?![:-]|//)[^\s\0]+", re.ASCII
)
_PASSWORD = re.compile(r"\w+://[^/]*:[^/]*@")
_NOT_A_REF = re.compile(r"^[-+/]|[\0-\x20\x7f~^:?*\[\\]|\.\.|@\{")


@dataclass(frozen=True)
class Checkout:
    commit: str
    mirror: Path
    """The checkout borrows its objects from here."""
    requirement_lines: list[str]
    """The job's requirements, with the lines of the files that they name."""


def faults(source: GitSource, local_folders: Sequence[Path] = ()) -> list[Fault]:
    """What is wrong with a source, as far as that can be told without fetching it."""
    found = []
    if _PASSWORD.match(source.url):
        found.append(Fault("The Git URL holds a password.", "git.url", hint="Put `user:password` in a secret."))
    elif not _REMOTE.fullmatch(source.url) and not _local_repository(source.url, local_folders):
        hint = "Use an https, http, ssh or git URL, or a repository in a folder that this site allows."
        found.append(Fault(f"The Git URL `{source.url}` is not allowed.", "git.url", hint=hint))
    if _NOT_A_REF.search(source.ref):
        found.append(Fault(f"`{source.ref}` is not the name of a branch, tag or commit.", "git.ref"))
    path = PurePosixPath(source.path)
    if (source.path and not path.parts) or path.is_absolute() or ".." in path.parts or "\0" in source.path:
        hint = "Give it from the repository's root, like `jobs/load.py`."
        found.append(Fault(f"`{source.path}` is not a path inside the repository.", "git.path", hint=hint))
    return found


def masks(source: GitSource | None) -> list[str]:
    return [source.credential, source.credential.partition(":")[2]] if source else []


def mirror_of(url: str, cache: Path) -> Path:
    return cache / "git" / hashlib.sha256(url.encode()).hexdigest()[:24]


def check_out(run: CodeRun, source: GitSource, execute: Execute) -> Checkout:
    if found := faults(source, run.local_git_folders):
        raise StepFailed(" ".join(map(str, found)))
    local = _local_repository(source.url, run.local_git_folders)
    cache = mirror_of(source.url, run.cache)
    use(cache)
    payload = {
        "url": str(local or source.url),
        "ref": source.ref,
        "path": source.path,
        "credential": source.credential.strip(),
        "cache": cache,
        "requirements": list(run.requirements),
    }
    result = prepare(
        run,
        execute,
        f"get the code from `{source.url}`",
        entry="jobs.runtime.git_step:check_out",
        payload=payload,
        env={},
        read=[local] if local else [],
        write=[cache, run.folder],
    )
    return Checkout(bytes(result["commit"]).hex(), cache, result["lines"])


def _local_repository(url: str, folders: Sequence[Path]) -> Path | None:
    name = unquote(url.removeprefix("file://")) if url.startswith("file://") else url
    if not name.startswith("/") or "\0" in name:
        return None
    path = Path(name).resolve()
    return path if any(path.is_relative_to(folder.resolve()) for folder in folders) else None
