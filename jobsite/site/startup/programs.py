"""Programs that Jobsite needs: the machine's own where it has them, else conda-forge's."""

import fcntl
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from jobsite.site.startup import OLDEST_POSTGRES, CannotStart

FETCHED_POSTGRES = 17
_POSTGRES_FOLDERS = ("usr/lib/postgresql/*/bin", "usr/pgsql-*/bin", "opt/homebrew/opt/postgresql@*/bin")


def postgres_programs(major: int | None, program: str = "initdb") -> Path:
    """The folder with that program and its fellows in that major version, or else in the default one."""
    installed = _installed(program)
    wanted = major or _newest(installed)
    return installed.get(wanted) or fetch("postgresql", wanted) / "bin"


def default_postgres() -> int:
    """The major version that a new home gets."""
    return _newest(_installed("initdb"))


def fetch(package: str, major: int) -> Path:
    """The prefix of a conda-forge package, which is installed on first use and shared by this user's homes."""
    prefix = _shared_folder() / f"{package}-{major}"
    complete = prefix / ".complete"
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            print(f"Fetching {package} {major} from conda-forge, once.", file=sys.stderr)
            shutil.rmtree(prefix, ignore_errors=True)
            # In a process of its own, because py-rattler leaves threads, which a process that forks must not have.
            command = [sys.executable, "-P", "-m", f"{__package__}.conda", f"{package} {major}.*", str(prefix)]
            done = subprocess.run(command, capture_output=True, text=True, umask=0o022)
            if done.returncode:
                cause = done.stderr.strip().rpartition("\n")[2]
                raise CannotStart(
                    f"This machine has no {package} {major}, and fetching it failed ({cause}). Install it."
                )
            complete.touch()
    return prefix


def _shared_folder() -> Path:
    if os.geteuid() == 0:
        # PostgreSQL runs as another user, who cannot enter root's own folder.
        return Path("/var/cache/jobsite")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "jobsite"


def _newest(majors: Iterable[int]) -> int:
    return max((major for major in majors if major >= OLDEST_POSTGRES), default=FETCHED_POSTGRES)


def _installed(program: str) -> dict[int, Path]:
    folders = [folder for pattern in _POSTGRES_FOLDERS for folder in Path("/").glob(pattern)]
    if on_path := shutil.which(program):
        folders.append(Path(on_path).resolve().parent)
    # A package of client programs may have `initdb` without the server that it needs.
    needed = (program, "postgres") if program == "initdb" else (program,)
    whole = (folder for folder in dict.fromkeys(folders) if all((folder / name).exists() for name in needed))
    return {_major_version(folder / program): folder for folder in whole}


def _major_version(program: Path) -> int:
    answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    number = re.search(r"\d+", answer.stdout)
    return int(number[0]) if number else 0
