"""Django reads each time from PostgreSQL with a regular expression, which is up to a fifth of what a list costs."""

from datetime import UTC, datetime
from typing import Any

from psycopg.abc import Buffer
from psycopg.adapt import Loader


class _UtcLoader(Loader):
    # Django keeps a loader that has the connection's zone.
    timezone = UTC

    def load(self, data: Buffer) -> datetime:
        return datetime.fromisoformat(str(data, "ascii")).astimezone(UTC)


def read_times_quickly(connection: Any, **_: object) -> None:
    connection.connection.adapters.register_loader("timestamptz", _UtcLoader)
