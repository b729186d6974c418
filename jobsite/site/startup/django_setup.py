"""Setting up Django and reaching its database, with one clear line for whatever is wrong."""

import os
import re
from urllib.parse import urlsplit

from jobsite.site.startup import CannotStart
from jobsite.site.startup.postgres import Postgres

_CONNECT_SECONDS = 10


def load_django() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured

    _check_url("JOBSITE_URL", r"https?://[^/?#@\s]+/*", "https://jobs.example.com")
    _check_url("DATABASE_URL", r"postgres(ql)?://.*", "postgresql://user:password@host/name")
    _check_url("JOBSITE_HEARTBEAT_URL", r"https?://[^/?#@\s]+([/?][!-~]*)?", "https://monitor.example.com/ping/KEY")
    os.environ["DJANGO_SETTINGS_MODULE"] = "jobsite.settings"
    # libpq would wait minutes for a host that does not answer.
    os.environ.setdefault("PGCONNECT_TIMEOUT", str(_CONNECT_SECONDS))
    try:
        django.setup()
    except ImproperlyConfigured as error:
        raise CannotStart(error) from error


def connect(private: Postgres | None = None) -> None:
    from django.core.exceptions import ImproperlyConfigured
    from django.db import DatabaseError, connection

    if private:
        private.wait_until_ready()
    try:
        connection.ensure_connection()
    except (DatabaseError, ImproperlyConfigured) as error:
        cause = str(error).partition("\n")[0]
        if os.environ.get("DATABASE_URL"):
            raise CannotStart(f"Cannot use the database that DATABASE_URL names: {cause}") from error
        raise CannotStart(f"The home's database does not answer. Is `jobsite up` running? ({cause})") from error


def _check_url(variable: str, pattern: str, example: str) -> None:
    if not (value := os.environ.get(variable)):
        return
    try:
        valid = bool(re.fullmatch(pattern, value)) and urlsplit(value).port != 0
    except ValueError:
        valid = False
    if not valid:
        # The value is not repeated, as it may hold a password.
        raise CannotStart(f"{variable} must look like `{example}`.")
