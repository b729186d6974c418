"""Values that are encrypted at rest, under a key derived from the site's secret key."""

import base64
import json
from functools import cache
from typing import Any

from cryptography.fernet import Fernet, MultiFernet
from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac


def held_keys() -> list[str]:
    """The key that this process writes with, and then those that it only reads with."""
    return [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]


def cipher() -> MultiFernet:
    return _cipher_of(*held_keys())


@cache
def _cipher_of(*keys: str) -> MultiFernet:
    derived = (salted_hmac("jobsite.secrets", "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet(Fernet(base64.urlsafe_b64encode(key)) for key in derived)


class EncryptedField(models.Field):
    """Holds any JSON value. It is never editable, so no generated form or admin page shows it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "editable": False})

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else cipher().encrypt(json.dumps(value).encode()).decode()

    def from_db_value(self, stored: str | None, *_: object) -> Any:
        return None if stored is None else json.loads(cipher().decrypt(stored))
