"""A bucket of Amazon S3, or of a store that speaks its protocol."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

import botocore
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from s3transfer.manager import TransferManager

from jobsite.core.faults import Invalid
from transformations.connections.drivers import CONNECT_SECONDS, Unreachable
from transformations.connections.drivers.settings import S3Settings
from transformations.connections.drivers.stores import Entry, RemoteStore, fixed_start

# Only the connection's own settings count, never this machine's profiles or its cloud's role.
_NO_PROFILES = {
    "profile": (None, None, None, None),
    "config_file": (None, None, os.devnull, None),
    "credentials_file": (None, None, os.devnull, None),
}


class Bucket(RemoteStore):
    def __init__(self, settings: S3Settings) -> None:
        self.settings, self.prefix = settings, settings.prefix and f"{settings.prefix}/"
        config = Config(
            signature_version="s3v4" if settings.access_key_id else botocore.UNSIGNED,
            defaults_mode="legacy",
            connect_timeout=CONNECT_SECONDS / 2,
            retries={"mode": "standard", "total_max_attempts": 3},
            ignore_configured_endpoint_urls=True,
            # Several other stores refuse the newer checksums.
            request_checksum_calculation="when_required",
        )
        self.client = botocore.session.Session(_NO_PROFILES).create_client(
            "s3",
            region_name=settings.region,
            endpoint_url=settings.endpoint or None,
            aws_access_key_id=settings.access_key_id,
            aws_secret_access_key=settings.secret_access_key,
            aws_session_token=settings.session_token or None,
            config=config,
        )

    @contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except ClientError as error:
            found = error.response["Error"]
            if found.get("Code") == "PreconditionFailed":
                raise Invalid("A file changed while it was being read.", "path", hint="Run the job again.") from None
            cause = f"{str(found.get('Message')).rstrip('.')} ({found.get('Code')})"
            raise Invalid(f"`{self.settings.address}` says: {cause}.", "connection") from None
        except BotoCoreError as error:
            raise Unreachable(f"Could not use `{self.settings.address}`: {error}", "connection") from None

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
        if not self.settings.access_key_id:
            raise Invalid("This connection has no access key, so it cannot write.", "connection")

    def put(self, file: Path, path: str) -> None:
        """An object appears when its last part has arrived, and the parts of a failed upload are given up."""
        with self.explaining(), TransferManager(self.client) as transfers:
            transfers.upload(str(file), self.settings.bucket, self.prefix + path).result()
