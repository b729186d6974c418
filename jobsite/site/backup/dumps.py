"""`pg_dump` and `pg_restore`, in the server's own major version, on the database that Django uses."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from django.conf import settings
from django.db import connection
from psycopg.conninfo import make_conninfo

from jobsite.core.launcher.linux import LINUX, die_with_parent
from jobsite.site.startup import CannotStart
from jobsite.site.startup.programs import postgres_programs

_PIECE_BYTES = 2**23
# These belong to the server that the database is on, and not to the site.
_LEFT_OUT = ["--no-owner", "--no-privileges", "--no-tablespaces", "--no-comments", "--no-publications"]


def server_major() -> int:
    return connection.connection.info.server_version // 10_000


def dump(snapshot: str) -> Iterator[bytes]:
    """In pieces, as a tar member's size must be known before its content."""
    with _running("pg_dump", ["--format=custom", "--compress=1", f"--snapshot={snapshot}"]) as output:
        while piece := output.read(_PIECE_BYTES):
            yield piece


def load(dumped: IO[bytes]) -> None:
    """All of it, or nothing."""
    dumped.seek(0)
    with _running("pg_restore", ["--single-transaction", "--no-subscriptions", *_LEFT_OUT], dumped) as output:
        output.read()


@contextmanager
def _running(program: str, options: list[str], source: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
    path = postgres_programs(server_major(), program) / program
    with (
        _login() as (address, environment),
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(
            [path, "--no-password", f"--dbname={address}", *options],
            stdin=source or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=environment,
            preexec_fn=die_with_parent if LINUX else None,
        ) as process,
    ):
        assert process.stdout is not None
        try:
            yield process.stdout
            if code := process.wait():
                errors.seek(0)
                raise CannotStart(f"`{program}` failed: {errors.read(500) or f'exit code {code}'}")
        finally:
            process.kill()


@contextmanager
def _login() -> Iterator[tuple[str, dict[str, str]]]:
    """An address for the command line, which every user can see, and an environment that supplies its secrets."""
    given = connection.get_connection_params()
    address = {key: value for key, value in given.items() if isinstance(value, str | int)}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("JOBSITE_")}
    if password := address.pop("password", None):
        environment["PGPASSWORD"] = str(password)
    # A client key's passphrase has no variable of its own.
    with tempfile.NamedTemporaryFile("w", dir=settings.HOME.path, prefix=".service-") as service:
        if passphrase := address.pop("sslpassword", None):
            print(f"[jobsite]\nsslpassword={passphrase}", file=service, flush=True)
            environment |= {"PGSERVICEFILE": service.name, "PGSERVICE": "jobsite"}
        yield make_conninfo("", **address), environment
