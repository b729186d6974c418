"""A bucket of Amazon S3, or of a store that speaks its protocol."""

import os
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import botocore
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.httpsession import get_cert_path
from s3transfer.manager import TransferManager

from jobsite.core.faults import Invalid
from jobsite.core.network import joined_bundles
from transformations.connections.drivers import CONNECT_SECONDS, Unreachable
from transformations.connections.drivers.settings import S3Settings
from transformations.connections.drivers.stores import Entry, RemoteStore, fixed_start

# This machine's profiles never count.
_NO_PROFILES = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
}
_HINTS = {
    "virtual": "Set the connection to put the bucket in the endpoint's host name (`virtual_host`).",
    "certificate verify failed": "To trust a private authority, set `SSL_CERT_FILE` for Jobsite's processes.",
}


def new_session() -> botocore.session.Session:
    return botocore.session.Session(_NO_PROFILES)


def new_client(session: botocore.session.Session, service: str, settings: S3Settings, **options: Any) -> Any:
    """With the settings' keys, if they have any."""
    usual = os.environ.get("AWS_CA_BUNDLE") or os.environ.get("REQUESTS_CA_BUNDLE") or get_cert_path(True)
    authorities = tempfile.NamedTemporaryFile(suffix=".pem", buffering=0)  # noqa: SIM115
    authorities.write(joined_bundles(usual, os.environ.get("SSL_CERT_FILE")))
    config = Config(
        defaults_mode="legacy",
        connect_timeout=CONNECT_SECONDS / 2,
        retries={"mode": "standard", "total_max_attempts": 3},
        ignore_configured_endpoint_urls=True,
    )
    keys = ("access_key_id", "secret_access_key", "session_token") if settings.access_key_id else ()
    client = session.create_client(
        service,
        region_name=settings.region,
        endpoint_url=settings.endpoint or None,
        verify=authorities.name,
        config=config.merge(Config(**options)),
        **{f"aws_{key}": getattr(settings, key) for key in keys},
    )
    weakref.finalize(client, authorities.close)
    return client


class Bucket(RemoteStore):
    def __init__(self, settings: S3Settings) -> None:
        self.settings, self.prefix = settings, settings.prefix and f"{settings.prefix}/"
        self.client = new_client(
            new_session(),
            "s3",
            settings,
            # Unsigned, it looks for no keys on this machine.
            signature_version="s3v4" if settings.access_key_id else botocore.UNSIGNED,
            s3={"addressing_style": "virtual" if settings.virtual_host else "auto"},
            # Several other stores refuse the newer checksums.
            request_checksum_calculation="when_required",
        )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        if self.settings.role_arn:
            raise Unreachable("This machine could not take the connection's role.", "connection")
        try:
            yield
        except ClientError as error:
            found = error.response["Error"]
            if found.get("Code") == "PreconditionFailed":
                raise Invalid("A file changed while it was being read.", "path", hint="Run the job again.") from None
            cause = f"{str(found.get('Message')).rstrip('.')} ({found.get('Code')})"
            raise Invalid(f"`{self.settings.address}` says: {cause}.", "connection", hint=_hint(cause)) from None
        except BotoCoreError as error:
            message = f"Could not use `{self.settings.address}`: {error}"
            raise Unreachable(message, "connection", hint=_hint(str(error))) from None

    def probe(self) -> str:
        with self.explaining():
            self.client.list_objects_v2(Bucket=self.settings.bucket, Prefix=self.prefix, MaxKeys=1)
        return f"`{self.settings.address}` can be listed."

    def candidates(self, pattern: str) -> list[Entry]:
        start = fixed_start(pattern)
        is_flat = "**" not in pattern and "/" not in pattern.removeprefix(start)
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=self.settings.bucket, Prefix=self.prefix + start, **({"Delimiter": "/"} if is_flat else {})
        )
        with self.explaining():
            files = [found for page in pages for found in page.get("Contents", []) if not found["Key"].endswith("/")]
        return [
            Entry(found["Key"].removeprefix(self.prefix), found["ETag"], found["LastModified"].timestamp())
            for found in files
        ]

    @contextmanager
    def opened(self, entry: Entry, **options: str) -> Iterator[BinaryIO]:
        with self.explaining():
            place = {"Bucket": self.settings.bucket, "Key": self.prefix + entry.name, "IfMatch": entry.version}
            with closing(self.client.get_object(**place, **options)["Body"]) as content:
                yield content

    def tail(self, entry: Entry, count: int) -> bytes:
        with self.opened(entry, Range=f"bytes=-{count}") as content:
            return content.read()

    def check_target(self, path: str) -> None:
        if not (self.settings.access_key_id or self.settings.role_arn):
            raise Invalid("This connection has no access key, so it cannot write.", "connection")

    def put(self, file: Path, path: str) -> None:
        """An object appears when its last part has arrived, and the parts of a failed upload are given up."""
        with self.explaining(), TransferManager(self.client) as transfers:
            transfers.upload(str(file), self.settings.bucket, self.prefix + path).result()

    def create(self, file: Path, path: str) -> bool:
        """False if there is another such object already."""
        place, content = {"Bucket": self.settings.bucket, "Key": self.prefix + path}, file.read_bytes()
        with self.explaining():
            try:
                self.client.put_object(**place, Body=content, IfNoneMatch="*")
            except ClientError as error:
                if error.response["Error"].get("Code") not in ("PreconditionFailed", "ConditionalRequestConflict"):
                    raise
                # It may be our own, if an answer was lost and the request sent again.
                return self.client.get_object(**place)["Body"].read() == content
        return True


def _hint(cause: str) -> str | None:
    return next((hint for words, hint in _HINTS.items() if words in cause.lower()), None)
