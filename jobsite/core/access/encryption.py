"""Values that are encrypted at rest, under a key derived from the site's secret key."""

import base64
import json
from typing import Any

from cryptography.fernet import Fernet
from django.db import models
from django.utils.crypto import salted_hmac


def _cipher() -> Fernet:
    return Fernet(base64.urlsafe_b64encode(salted_hmac("jobsite.secrets", "", algorithm="sha256").digest()))


class EncryptedField(models.Field):
    """Holds any JSON value. It is never editable, so no generated form or admin page shows it."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **{**kwargs, "editable": False})

    def get_internal_type(self) -> str:
        return "TextField"

    def get_prep_value(self, value: Any) -> str | None:
        return None if value is None else _cipher().encrypt(json.dumps(value).encode()).decode()

    def from_db_value(self, stored: str | None, *_: object) -> Any:
        return None if stored is None else json.loads(_cipher().decrypt(stored))
