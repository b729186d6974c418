"""Runs a command with the programs that the tests need. With `--all` first, also those that only the long ones need."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from jobsite.core import java
from jobsite.core.programs import Package
from jobsite.site.startup import CannotStart
from jobsite.site.startup.programs import fetch

MINIO = Package("minio-server", 2025)


@dataclass(frozen=True)
class Program:
    name: str
    is_there: Callable[[], object]
    debian_packages: str
    # Needs no root. Gives whether it worked.
    download: Callable[[], bool] | None = None

    def provide(self) -> bool:
        if self.is_there():
            return True
        with suppress(CannotStart):
            return self.download is not None and self.download()
        return False


def _offer_apt(missing: list[Program]) -> None:
    if not missing or os.geteuid() != 0 or not shutil.which("apt-get"):
        return
    packages = " ".join(program.debian_packages for program in missing)
    print(f"The tests need system packages, which apt is about to install: {packages}", flush=True)
    if sys.stdin.isatty() and input("Install them? [y/N] ").strip().lower() not in ("y", "yes"):
        return
    # One source that fails need not be the one that has our packages.
    _apt("update")
    for program in missing:
        _apt("install", "--yes", "--no-remove", "--no-install-recommends", *program.debian_packages.split())


def _apt(*arguments: str) -> None:
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    subprocess.call(["apt-get", "-qq", *arguments], env=environment, stdout=subprocess.DEVNULL)


def _has_chromium() -> bool:
    return any(map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))


def _download_chromium() -> bool:
    command = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
    return subprocess.run(command, capture_output=True).returncode == 0


def _has_java() -> bool:
    if home := java.find():
        # For the tests that start Spark without a worker.
        os.environ["JAVA_HOME"] = str(home)
    return home is not None


def _download_java() -> bool:
    fetch(java.FETCHED.name, java.FETCHED.major)
    return _has_java()


def _download_minio() -> bool:
    fetch(MINIO.name, MINIO.major)
    return MINIO.is_fetched


def _has_mariadb() -> bool:
    # The script that makes a data folder calls a program of the client's package.
    return all(map(shutil.which, ["mariadbd", "mariadb-install-db", "my_print_defaults"]))


def _has_syslog_ng() -> bool:
    if not shutil.which("syslog-ng"):
        return False
    return "http" in re.split(r"\W", subprocess.run(["syslog-ng", "--version"], capture_output=True, text=True).stdout)


PROGRAMS = [
    Program("Chromium", _has_chromium, "chromium", _download_chromium),
    Program("the MariaDB server", _has_mariadb, "mariadb-server-core mariadb-client-core"),
]
FOR_LONG_TESTS = [
    Program(f"Java ({', '.join(java.SUPPORTED)})", _has_java, "default-jre-headless", _download_java),
    Program("syslog-ng with its HTTP module", _has_syslog_ng, "syslog-ng-mod-http"),
    Program("curl", lambda: shutil.which("curl"), "curl"),
    Program("nginx", lambda: shutil.which("nginx"), "nginx"),
    Program("fcgiwrap", lambda: shutil.which("fcgiwrap"), "fcgiwrap"),
    Program("OpenSSH's server and client", lambda: shutil.which("sshd") and shutil.which("ssh"), "openssh-server"),
    Program("Caddy", lambda: shutil.which("caddy"), "caddy"),
    Program("MinIO (conda-forge's `minio-server`)", lambda: MINIO.is_fetched, "", _download_minio),
]


def main() -> None:
    # Debian keeps servers where an ordinary user's PATH does not look.
    os.environ["PATH"] += ":/usr/sbin"
    command, needed = (sys.argv[2:], PROGRAMS + FOR_LONG_TESTS) if sys.argv[1] == "--all" else (sys.argv[1:], PROGRAMS)
    _offer_apt([program for program in needed if program.debian_packages and not program.is_there()])
    missing = [program for program in needed if not program.provide()]
    for program in missing:
        cure = (
            f"Install it (on Debian: `{program.debian_packages}`)." if program.debian_packages else "Fetching failed."
        )
        print(f"Some tests need {program.name}. {cure}", file=sys.stderr)
    if missing and os.environ.get("CI"):
        sys.exit(1)
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
