"""The Java for Apache Spark: the machine's own if Spark supports it, else conda-forge's."""

import os
import re
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jobsite.core.launcher import Exit, Launch, LaunchError
from jobsite.core.programs import Package

SUPPORTED = ("17", "21", "25")
FETCHED = Package("openjdk", 25)


class NoJava(Exception):
    """Its text gives the cause and the cure."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"This machine has no Java 17, 21 or 25, and fetching one from conda-forge failed ({cause}). Install one "
            "and start Jobsite with it on the `PATH` or in `JAVA_HOME`, or let the machine reach conda-forge."
        )


def find() -> Path | None:
    """Its home, if there is one without fetching."""
    for search in (f"{os.environ.get('JAVA_HOME') or os.devnull}/bin", None):
        if (program := shutil.which("java", path=search)) and _is_supported(home := Path(program).resolve().parents[1]):
            return home
    return FETCHED.prefix / "lib/jvm" if FETCHED.is_fetched else None


def fetch(execute: Callable[[Launch], Exit]) -> Path:
    try:
        command, folder = FETCHED.fetch_command(), FETCHED.prefix.parent
    except OSError as error:
        raise NoJava(str(error)) from error
    ended = execute(Launch(cwd=folder, argv=command, write=[folder]))
    if not (home := find()):
        raise NoJava(ended.tail.rpartition("\n")[2] if ended.code else ended.describe())
    return home


def given_to(launch: Launch, home: Path) -> Launch:
    # conda keeps the libraries that its Java links to one folder up.
    folder = home.parent if (home.parent.parent / "conda-meta").is_dir() else home
    return replace(launch, read=[*launch.read, folder], env={**launch.env, "JAVA_HOME": str(home)})


class BackgroundFetch:
    """For a caller that cannot wait."""

    def __init__(self) -> None:
        self._busy = threading.Lock()
        self._failure = ""

    def start(self, execute: Callable[[Launch], Exit]) -> str:
        """Unless it is under way. Gives a sentence on how it is going."""
        failure = self._failure
        if self._busy.acquire(blocking=False):
            threading.Thread(target=self._fetch, args=[execute], name="java", daemon=True).start()
        return failure or "Java is being fetched for that."

    def _fetch(self, execute: Callable[[Launch], Exit]) -> None:
        try:
            fetch(execute)
        except NoJava as failure:
            self._failure = str(failure)
        except (LaunchError, TimeoutError) as error:
            self._failure = str(NoJava(str(error)))
        finally:
            self._busy.release()


def _is_supported(home: Path) -> bool:
    with suppress(OSError):
        version = re.search(r'^JAVA_VERSION="(\d+)', (home / "release").read_text(errors="replace"), re.MULTILINE)
        return version is not None and version[1] in SUPPORTED
    return False
