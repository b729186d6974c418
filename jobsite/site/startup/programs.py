"""PostgreSQL's programs: the machine's own where it has them, else conda-forge's."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from jobsite.core.programs import Package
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


def fetch(name: str, major: int) -> Path:
    """The prefix of a conda-forge package, which is installed on first use."""
    package = Package(name, major)
    if not package.is_fetched:
        done = subprocess.run(package.fetch_command(), stdout=sys.__stderr__, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise CannotStart(f"This machine has no {name} {major}, and fetching it failed ({cause}). Install it.")
    return package.prefix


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
