"""The private PostgreSQL: a child process with a random password and no TCP port."""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import psutil

from jobsite.core.home import Home, keep_secret, write_private
from jobsite.core.launcher.linux import LINUX, die_with_parent
from jobsite.core.storage import sync
from jobsite.site.startup import CannotStart
from jobsite.site.startup.programs import postgres_programs
from jobsite.site.startup.spare import require_room_to_start

NAME = "jobsite"
_SOCKET = ".s.PGSQL.5432"
_LONGEST_SOCKET_PATH = 100
_PAUSE_SECONDS = 0.01
_STOP_SECONDS = 60
# SIGINT is PostgreSQL's fast shutdown: it ends sessions, and leaves nothing to recover.
_SHUT_DOWN = signal.SIGINT
# That can hang for ever if it comes during recovery. The immediate shutdown then follows, which loses no commit either.
_QUIT, _PATIENCE_SECONDS = signal.SIGQUIT, 15.0


class Postgres:
    def __init__(self, home: Home, settings: Mapping[str, object], major: int | None = None) -> None:
        """`major` is the version for a new database. One that exists keeps its own."""
        self._major = major
        self._home = home
        self._folder = home.postgres
        self._data = self._folder / "data"
        self._log = self._folder / "log"
        self._settings = settings
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        """Create the database if need be and start its server. `wait_until_ready` waits for it."""
        require_room_to_start(self._home)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        self._hand_over(self._folder)
        password = keep_secret(self._home.database_password_file)
        with self._claimed() as folder, self._fresh_log() as log:
            if not self._data.exists():
                self._create(folder, password)
            sockets = self._prepare_sockets()
            address = f"postgresql://{NAME}:{password}@{quote(str(sockets), safe='')}:5432/{NAME}"
            write_private(self._home.database_url_file, address)
            settings = {
                "listen_addresses": "",
                "port": 5432,
                "unix_socket_directories": f'"{folder.path if sockets == self._folder else sockets}"',
                # Compiling costs more than any of our queries takes.
                "jit": "off",
                "log_checkpoints": "off",
                # Statements hold users' data.
                "log_min_error_statement": "panic",
                **self._settings,
            }
            options = [f"--{name}={value}" for name, value in settings.items()]
            self._process = subprocess.Popen(
                [self._programs / "postgres", "-D", f"{folder.path}/data", *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **self._options(folder),
            )

    def wait_until_ready(self) -> None:
        """There is no time limit, because recovery after a crash takes as long as it takes."""
        while "ready" not in self._pid_file()[-1:]:
            if not self.is_running():
                cause = _cause(self._log.read_text(errors="replace"))
                raise CannotStart(f"The database did not start: {cause} (see `{self._log}`).")
            time.sleep(_PAUSE_SECONDS)

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def stop(self) -> None:
        if self._process is not None:
            self._process.send_signal(_SHUT_DOWN)
            self._process.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_PATIENCE_SECONDS)
            self._process.send_signal(_QUIT)
            self._process.wait()
            self._process = None
            if self._sockets != self._folder:
                shutil.rmtree(self._sockets, ignore_errors=True)

    @cached_property
    def _programs(self) -> Path:
        version = self._data / "PG_VERSION"
        return postgres_programs(int(version.read_text()) if version.exists() else self._major)

    @cached_property
    def _account(self) -> pwd.struct_passwd | None:
        """Whom the server runs as when we are root, which it refuses to be."""
        if os.geteuid() != 0:
            return None
        with suppress(KeyError):
            if owner := self._folder.stat().st_uid:
                return pwd.getpwuid(owner)
        with suppress(KeyError):
            return pwd.getpwnam("postgres")
        return pwd.getpwnam("nobody")

    @cached_property
    def _sockets(self) -> Path:
        if len(bytes(self._folder / _SOCKET)) <= _LONGEST_SOCKET_PATH and not set(',"') & set(str(self._folder)):
            return self._folder
        return Path("/tmp", f"jobsite-{hashlib.sha256(bytes(self._folder)).hexdigest()[:16]}")

    def _fresh_log(self) -> BinaryIO:
        """The log of the start before is kept, as it tells why that server ended."""
        with suppress(FileNotFoundError):
            self._log.replace(self._log.with_suffix(".previous"))
        return self._log.open("ab")

    def _prepare_sockets(self) -> Path:
        self._sockets.mkdir(mode=0o700, exist_ok=True)
        found = self._sockets.lstat()
        if not stat.S_ISDIR(found.st_mode) or found.st_uid not in (os.geteuid(), self._folder.stat().st_uid):
            raise CannotStart(
                f"`{self._sockets}` is needed for the database's socket, but is someone else's. Remove it."
            )
        self._hand_over(self._sockets)
        # These name a process that is gone, though another may have its number by now.
        for stale in (self._data / "postmaster.pid", self._sockets / f"{_SOCKET}.lock"):
            stale.unlink(missing_ok=True)
        return self._sockets

    @contextmanager
    def _claimed(self) -> Iterator["_OpenFolder"]:
        """Every process of a server inherits this lock, so it is free only when nothing of an earlier one is left."""
        folder = _OpenFolder(self._folder, by_descriptor=LINUX and self._account is not None)
        try:
            self._end_earlier_server(folder)
            yield folder
        finally:
            os.close(folder.descriptor)

    def _end_earlier_server(self, folder: "_OpenFolder") -> None:
        began = time.monotonic()
        while (earlier := self._earlier_server()) or not folder.lock():
            if (waited := time.monotonic() - began) > _STOP_SECONDS:
                raise CannotStart(f"An earlier PostgreSQL still uses `{self._data}`. End its processes and try again.")
            with suppress(psutil.Error):
                if earlier:
                    earlier.send_signal(_SHUT_DOWN if waited < _PATIENCE_SECONDS else _QUIT)
                    earlier.resume()
            time.sleep(_PAUSE_SECONDS)

    def _earlier_server(self) -> psutil.Process | None:
        with suppress(psutil.Error, IndexError, ValueError):
            process = psutil.Process(int(self._pid_file()[0]))
            if process.name() == "postgres" and Path(process.cwd()) == self._data:
                return process
        return None

    def _pid_file(self) -> list[str]:
        try:
            return (self._data / "postmaster.pid").read_text().split()
        except FileNotFoundError:
            return []

    def _create(self, folder: "_OpenFolder", password: str) -> None:
        """Under another name until it is whole, so that an interrupted first start leaves no half of a database."""
        draft, password_file = self._folder / "draft", self._folder / "password"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        write_private(password_file, password)
        self._hand_over(draft, password_file)
        data = f"{folder.path}/{draft.name}"
        options = [f"--username={NAME}", f"--pwfile={folder.path}/{password_file.name}", "--auth=scram-sha-256"]
        options += ["--encoding=UTF8", "--locale=C", f"--lc-ctype={'en_US' if sys.platform == 'darwin' else 'C'}.UTF-8"]
        options += ["--data-checksums", *(["--no-sync"] if self._settings.get("fsync") == "off" else [])]
        try:
            self._run(folder, ["initdb", "-D", data, *options])
            self._run(folder, ["postgres", "--single", "-D", data, "postgres"], f"CREATE DATABASE {NAME}\n")
        finally:
            password_file.unlink()
        draft.rename(self._data)
        sync(self._folder)

    def _run(self, folder: "_OpenFolder", command: list[str], text: str = "") -> None:
        argv = [str(self._programs / command[0]), *command[1:]]
        done = subprocess.run(argv, input=text, capture_output=True, text=True, **self._options(folder))
        if done.returncode:
            raise CannotStart(f"The database could not be created: {_cause(done.stderr)}")

    def _options(self, folder: "_OpenFolder") -> dict[str, Any]:
        options: dict[str, Any] = {
            "cwd": "/",
            "env": {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"},
            "pass_fds": [folder.descriptor],
            # Ctrl-C is for us, who stop the database last.
            "start_new_session": True,
            "preexec_fn": partial(die_with_parent, _SHUT_DOWN) if LINUX else None,
        }
        if self._account:
            options |= {"user": self._account.pw_uid, "group": self._account.pw_gid, "extra_groups": []}
        return options

    def _hand_over(self, *paths: Path) -> None:
        if self._account:
            for path in paths:
                os.chown(path, self._account.pw_uid, self._account.pw_gid, follow_symlinks=False)


class _OpenFolder:
    """Through the descriptor, another user reaches this one folder although those above it are closed to them."""

    def __init__(self, path: Path, by_descriptor: bool) -> None:
        self.descriptor = os.open(path, os.O_RDONLY)
        self.path = f"/proc/self/fd/{self.descriptor}" if by_descriptor else str(path)

    def lock(self) -> bool:
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True


def _cause(output: str) -> str:
    lines = output.strip().splitlines() or ["it gave no reason"]
    return next((line for line in reversed(lines) if "FATAL" in line or "error" in line), lines[-1])
