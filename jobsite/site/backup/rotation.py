"""Moving all that depends on the secret key to a new one. At every step, each value opens with a key that is kept."""

import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from cryptography.fernet import InvalidToken
from django.apps import apps
from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.signing import BadSignature, Signer
from django.db import connection, transaction
from django.db.models import Field, TextField, Value
from django.db.models.functions import Cast
from django_q.conf import Conf
from django_q.models import OrmQ

from jobsite.core.access.encryption import EncryptedField, cipher, held_keys
from jobsite.core.access.models import Resource
from jobsite.core.audit import entries as audit
from jobsite.core.home import write_private
from jobsite.site.backup.keys import fingerprint, note_key_in_use, others_write_without, refuse_wrong_key
from jobsite.site.backup.models import KeyInUse
from jobsite.site.backup.upgrades import hold_set_up, is_behind, wait_for_backups
from jobsite.site.startup import CannotStart
from transformations.connections.drivers.settings import KINDS
from transformations.connections.models import Connection

# A connection must have valid settings. No host has a name that ends in `.invalid`.
_NOWHERE = {
    **dict.fromkeys(["host", "database", "user", "bucket"], "erased.invalid"),
    **dict.fromkeys(["endpoint", "base_url"], "https://erased.invalid"),
    "path": "/erased.invalid",
}


@dataclass
class Rotation:
    old_key_lost: bool
    values: int = 0
    tasks: int = 0
    erased: list[str] = field(default_factory=list)

    def run(self) -> None:
        hold_set_up()
        wait_for_backups()
        if is_behind():
            raise CannotStart("The database is from an earlier version of Jobsite. Start the site once, to upgrade it.")
        if not self.old_key_lost:
            refuse_wrong_key()
        self._take_new_key()
        note_key_in_use()
        with connection.cursor() as cursor:
            # Each row is a commit of its own, which locks nobody out. The last commit waits for the disk for them all.
            cursor.execute("SET synchronous_commit = off")
            for encrypted in encrypted_fields():
                self.values += _rewrite(encrypted, partial(self._encrypt, encrypted))
            self.tasks = _rewrite(OrmQ._meta.get_field("payload"), self._sign)
            cursor.execute("RESET synchronous_commit")
        with transaction.atomic():
            Session.objects.all().delete()
            KeyInUse.objects.exclude(fingerprint=fingerprint(settings.SECRET_KEY)).delete()
            note = f"Every secret was encrypted with this key; {len(self.erased)} that no key opened were erased."
            audit.record(None, audit.Action.CHANGED, KeyInUse.objects.get(), note)
        settings.HOME.old_secret_keys_file.unlink(missing_ok=True)

    def _take_new_key(self) -> None:
        if os.environ.get("JOBSITE_SECRET_KEY"):
            if not (settings.SECRET_KEY_FALLBACKS or self.old_key_lost):
                raise CannotStart(
                    "The key is in JOBSITE_SECRET_KEY, so you choose the new one. On every machine, put it there, "
                    "put the old one in JOBSITE_OLD_SECRET_KEYS and restart. Then run this again."
                )
            if others_write_without(settings.SECRET_KEY):
                raise CannotStart("Parts of the site still run with another JOBSITE_SECRET_KEY. Restart them first.")
            return
        old, new = held_keys(), secrets.token_urlsafe(48)
        if others_write_without(new):
            raise CannotStart("The site is running, and would go on using the old key. Stop it first.")
        write_private(settings.HOME.old_secret_keys_file, "\n".join(old))
        write_private(settings.HOME.secret_key_file, new)
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = new, old

    def _encrypt(self, encrypted: Field, pk: int, stored: str) -> str | None:
        try:
            return cipher().rotate(stored).decode()
        except InvalidToken as error:
            what = _describe(encrypted, pk)
            if not self.old_key_lost:
                raise CannotStart(
                    f"No key here opens {what}. Add its key to JOBSITE_OLD_SECRET_KEYS and run this again, "
                    "or erase it with --old-key-lost."
                ) from error
            self.erased.append(what)
            return encrypted.get_prep_value(_blank(encrypted, pk))

    def _sign(self, _pk: int, stored: str) -> str:
        signer = Signer(salt=Conf.PREFIX)
        try:
            return signer.sign(signer.unsign(stored))
        except BadSignature:
            # A signature makes a worker unpickle the task, so only the operator can vouch for one that has none.
            return signer.sign(stored.rpartition(signer.sep)[0]) if self.old_key_lost else stored


def encrypted_fields() -> list[Field]:
    fields = (each for model in apps.get_models() if not model._meta.proxy for each in model._meta.local_fields)
    return [each for each in fields if isinstance(each, EncryptedField)]


def _rewrite(column: Field, change: Callable[[int, str], str | None]) -> int:
    """A row that the running site changes meanwhile has the new key already, and is left alone."""
    rows = column.model._base_manager.annotate(stored=Cast(column.name, TextField())).exclude(stored=None)
    return sum(
        rows.filter(pk=pk, stored=stored).update(**{column.name: Value(change(pk, stored), TextField())})
        for pk, stored in rows.values_list("pk", "stored").iterator()
    )


def _describe(encrypted: Field, pk: int) -> str:
    if not issubclass(encrypted.model, Resource):
        return f"the {encrypted.verbose_name} of the {encrypted.model._meta.verbose_name} {pk}"
    project, name = encrypted.model._base_manager.values_list("project__name", "name").get(pk=pk)
    reference = f"{project}/{name}" if project else name
    return f"the {encrypted.verbose_name} of the {encrypted.model._meta.verbose_name} `{reference}`"


def _blank(encrypted: Field, pk: int) -> Any:
    if encrypted.model is not Connection or encrypted.null:
        return encrypted.get_default()
    kind = Connection.objects.values_list("service", flat=True).get(pk=pk)
    nowhere = {key: value for key, value in _NOWHERE.items() if key in KINDS[kind].model_fields}
    return KINDS[kind].model_validate(nowhere).model_dump() | {"kind": kind}
