"""Updates a mirror and checks a commit out into the working directory. This runs confined."""

import os
import re
import shlex
import subprocess
import textwrap
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from jobs.runtime.requirements import with_included_lines
from jobs.runtime.steps import git_logins
from jobsite.core.environments.cache import locked

_COMMIT = re.compile(r"[0-9a-fA-F]{40}")
_SHORT_COMMIT = re.compile(r"[0-9a-fA-F]{4,40}")
_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(.*?)(-----END [A-Z ]*PRIVATE KEY-----)", re.DOTALL)
# What Git or SSH says, and what to do about it.
_ADVICE = {
    r"Authentication failed|could not read (?:Username|Password)|Permission denied \(|error: 403": (
        "Access was denied. Give the job a secret with a token, `user:password` or an SSH private key."
    ),
    r"certificate verification failed|SSL certificate|certificate subject name": (
        "The server's TLS certificate is not trusted, has expired, or is for another name. "
        "To trust a private authority, set `SSL_CERT_FILE` for the workers."
    ),
    r"Offending \w+ key in (.+):\d+": (
        "The server's SSH key has changed, so it may not be the same server. "
        r"If the change is known, remove the old key from `\1` on the node pool's machines."
    ),
}
_ASKED = "refs/jobsite/asked"


class _Failed(Exception):
    pass


def check_out(order: dict[str, Any]) -> dict[str, Any]:
    url, ref, cache = order["url"], order["ref"], order["cache"]
    mirror = cache / "mirror"
    try:
        _configure(url, order["credential"], cache)
        with locked(cache, "Waiting for another run to fetch the repository"):
            commit = _fetch(mirror, url, ref)
            _git("clone", "--quiet", "--shared", "--no-checkout", "--", mirror, ".")
        _git("remote", "set-url", "--", "origin", url)
        _git("checkout", "--quiet", "--detach", commit)
        if Path(".gitmodules").exists():
            _git("submodule", "--quiet", "update", "--init", "--recursive")
        print(f"Checked out {commit}")
        if order["path"] and not Path(order["path"]).is_file():
            raise _Failed(f"Commit `{commit[:12]}` has no file `{order['path']}`. Check the job's path.")
    except _Failed as failure:
        return {"error": str(failure)}
    # As numbers, because a short secret that occurs in the text would be masked there.
    return {"commit": list(bytes.fromhex(commit)), "lines": with_included_lines(order["requirements"])}


def _configure(url: str, credential: str, cache: Path) -> None:
    home = Path.home()
    # A local repository may belong to another user, and Git takes this setting only from a file.
    (home / ".gitconfig").write_text("[safe]\ndirectory = *\n[gc]\nautoDetach = false\n[core]\nfsync = committed\n")
    ssh = ["ssh", "-F", "/dev/null", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=accept-new"]
    ssh += ["-o", f'UserKnownHostsFile="{cache}/known_hosts"', "-o", "ConnectTimeout=30"]
    logins = []
    if "PRIVATE KEY-----" in credential:
        _write_key(home / "key", credential)
        ssh += ["-o", "IdentitiesOnly=yes", "-i", str(home / "key")]
    elif credential and url.startswith(("http://", "https://")):
        parts = urlsplit(url)
        user, colon, password = credential.partition(":")
        if not colon:
            user, password = unquote(parts.username or "x-access-token"), credential
        logins.append((f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}", user, password))
    os.environ.update(
        git_logins(logins),
        GIT_ALLOW_PROTOCOL="https:http:ssh:git:file",
        GIT_SSH_COMMAND=shlex.join(ssh),
        GIT_HTTP_LOW_SPEED_LIMIT="1",
        GIT_HTTP_LOW_SPEED_TIME="120",
    )


def _write_key(path: Path, credential: str) -> None:
    """With its lines made anew, as a form or a variable may have changed or dropped their ends."""
    path.touch(0o600)
    if found := _PRIVATE_KEY.search(credential):
        path.write_text("\n".join([found[1], *textwrap.wrap("".join(found[2].split()), 64), found[3], ""]))
    if _run("ssh-keygen", "-y", "-P", "", "-f", path).returncode:
        raise _Failed("The secret's SSH key has a passphrase or is damaged. Give the whole of a key that has none.")


def _fetch(mirror: Path, url: str, ref: str) -> str:
    # We hold the mirror, so any lock of Git's own was left by a run that was killed.
    for stale in [*mirror.glob("*.lock"), *mirror.glob("refs/**/*.lock")]:
        stale.unlink()
    _git("init", "--quiet", "--bare", "--template=", mirror)
    if _COMMIT.fullmatch(ref) and (commit := _resolve(mirror, ref)):
        return commit
    print(f"Fetching {ref or 'the default branch'} from {url}")
    fetch = ("-C", mirror, "fetch", "--quiet", "--prune", "--no-write-fetch-head", "--", url)
    by_name = not ref or ref == "HEAD" or ref.startswith("refs/")
    asked = [f"+{ref or 'HEAD'}:{_ASKED}"] if by_name else []
    _git(*fetch, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", *asked)
    names = [_ASKED] if by_name else [f"refs/heads/{ref}", f"refs/tags/{ref}", *filter(_SHORT_COMMIT.fullmatch, [ref])]
    for name in names:
        if commit := _resolve(mirror, name):
            return commit
    # A commit on no branch, such as that of a pull request.
    if _COMMIT.fullmatch(ref) and _run("git", *fetch, f"+{ref}:{_ASKED}").returncode == 0:
        return _git("-C", mirror, "rev-parse", f"{_ASKED}^{{commit}}")
    raise _Failed(f"The repository has no branch, tag or commit `{ref}`. Check the job's ref.")


def _resolve(mirror: Path, name: str) -> str | None:
    commit = _run("git", "-C", mirror, "rev-parse", "--verify", "--quiet", f"{name}^{{commit}}").stdout.strip()
    # An interrupted fetch may have left a commit without its files.
    whole = (
        commit
        and _run("git", "-C", mirror, "rev-list", "--quiet", "--objects", commit, "--not", "--all").returncode == 0
    )
    return commit if whole else None


def _run(program: str, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run([program, *arguments], capture_output=True, text=True, errors="replace", check=False)
    except FileNotFoundError as error:
        raise _Failed(f"`{program}` is not installed. Install it on the node pool's machines.") from error


def _git(*arguments: str | Path) -> str:
    done = _run("git", *arguments)
    if done.returncode == 0:
        return done.stdout.strip()
    print(done.stderr.strip())
    for words, advice in _ADVICE.items():
        if found := re.search(words, done.stderr):
            raise _Failed(found.expand(advice))
    raise _Failed("Git says: " + " ".join(done.stderr.strip().splitlines()[:3]))
