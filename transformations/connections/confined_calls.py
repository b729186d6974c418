"""Short work with a connection, in a confined process on this machine."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jobsite.core.faults import Invalid
from jobsite.core.launcher import Launch, LaunchError
from jobsite.core.workers import short_work
from jobsite.core.workers.site_launcher import launcher
from transformations.connections.drivers import Unreachable
from transformations.connections.drivers.libraries import Libraries
from transformations.connections.folders import folders_of
from transformations.connections.installs import Need, need_of, provide_soon
from transformations.connections.models import Connection, secrets_in

MEMORY_MB = 1024


def call_with(
    connection: Connection,
    entry: str,
    seconds: float,
    *,
    production: bool,
    what: str,
    libraries: Iterable[Libraries] = (),
    **asked: Any,
) -> Any:
    """`entry` gets `asked` and the connection's `settings`. If it gives no result, the refusal names `what` failed."""
    stored = connection.supply(production=production)
    provided = provide_soon([need_of(stored, connection.project_id), *map(Need, libraries)], insist=True)
    if provided.lack:
        raise Unreachable(provided.lack)
    with short_work.place(), tempfile.TemporaryDirectory() as scratch:
        launch = Launch(
            cwd=Path(scratch),
            entry=entry,
            payload={"settings": stored, **asked},
            read=list(folders_of([stored])),
            write=[Path(scratch)],
            masks=secrets_in(stored),
            memory_mb=MEMORY_MB,
        )
        try:
            ended = launcher().call(provided.given_to(launch), seconds)
        except TimeoutError:
            raise Invalid(f"There was no answer within {seconds} s.") from None
        except LaunchError as error:
            raise Invalid(f"The {what} failed. {error}") from error
    if not ended.ok:
        last_line = ended.tail.strip().rpartition("\n")[2]
        raise Invalid(f"The {what} failed. {ended.describe()}. {last_line}")
    return ended.result
