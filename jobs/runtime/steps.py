"""What the launched steps that fill a project's cache have in common."""

import contextlib
import fcntl
from collections.abc import Iterable, Iterator
from pathlib import Path


@contextlib.contextmanager
def locked(folder: Path, waiting: str) -> Iterator[None]:
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(waiting)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def git_logins(logins: Iterable[tuple[str, str, str]], more: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """Variables that give Git a user and password for each `scheme://host`, and `more` settings.

    Other processes can read a command line but not these, and no redirect or submodule takes them to another host.
    """
    variables, settings = {}, list(more)
    for number, (host, user, password) in enumerate(logins):
        variables[f"JOBSITE_GIT_LOGIN_{number}"] = f"username={user}\npassword={password}"
        settings.append((f"credential.{host}.helper", f'!f() {{ printf "%s\\n" "$JOBSITE_GIT_LOGIN_{number}"; }}; f'))
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables | {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_TERMINAL_PROMPT": "0"}
