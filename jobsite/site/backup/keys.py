"""Which secret keys the database's values need, and which of them each process writes with."""

import os

from django.conf import settings
from django.db import connection
from django.utils.crypto import salted_hmac

from jobsite.core.access.encryption import held_keys
from jobsite.site.backup.models import KeyInUse
from jobsite.site.startup import CannotStart

_NAME = "jobsite key "
_OTHER_WRITERS = """
    SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND starts_with(application_name, %s) AND NOT starts_with(application_name, %s)
"""


def fingerprint(key: str) -> str:
    return salted_hmac("jobsite.fingerprint", "", key, algorithm="sha256").hexdigest()[:16]


def name_connections() -> None:
    """After the key that this process writes with, so that a rotation can tell who would still use the old one."""
    options = connection.settings_dict["OPTIONS"]
    options["application_name"] = f"{_NAME}{fingerprint(settings.SECRET_KEY)} {options.get('application_name', '')}"


def others_write_without(key: str) -> bool:
    with connection.cursor() as cursor:
        cursor.execute(_OTHER_WRITERS, [_NAME, _NAME + fingerprint(key)])
        return cursor.fetchone()[0] > 0


def note_key_in_use() -> None:
    """Before anything is written with this process's key."""
    KeyInUse.objects.get_or_create(fingerprint=fingerprint(settings.SECRET_KEY))


def refuse_wrong_key() -> None:
    needed = set(KeyInUse.objects.values_list("fingerprint", flat=True))
    held = set(map(fingerprint, held_keys()))
    if needed <= held:
        return
    if needed & held:
        raise CannotStart(
            "The site is changing its secret key, and this machine has only one of the keys. Set JOBSITE_SECRET_KEY "
            "to the new one and JOBSITE_OLD_SECRET_KEYS to the old one, until `jobsite rotate-key` has run."
        )
    source = "JOBSITE_SECRET_KEY" if os.environ.get("JOBSITE_SECRET_KEY") else f"`{settings.HOME.secret_key_file}`"
    raise CannotStart(
        f"The secret key in {source} is not this site's, so its secrets and queued work could not be read. "
        "Give every machine the site's key, in JOBSITE_SECRET_KEY or in that home's `secret_key` file."
    )
