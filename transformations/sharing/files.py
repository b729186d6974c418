"""A table's files, and the signed addresses at which clients fetch them, since those send no token."""

import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from django.conf import settings
from django.core import signing
from django.http import FileResponse, HttpRequest, HttpResponse, HttpResponseBase
from django.urls import reverse

from jobsite.core.access.models import ApiToken
from jobsite.core.faults import Forbidden, NotFound
from transformations.datasets.downloads import PARQUET
from transformations.datasets.models import Dataset
from transformations.datasets.parts import Part

MOST_SECONDS = 3600
_CHUNK_BYTES = 256 * 1024
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})")


class Shared(NamedTuple):
    path: Path
    rows: int


def site_address(request: HttpRequest) -> str:
    """As the caller reaches it. Behind a proxy, only the setting may know that it is HTTPS."""
    is_own = settings.SITE_URL.partition("://")[2] == request.get_host()
    return settings.SITE_URL if is_own else request.build_absolute_uri("/").rstrip("/")


def whole_files(dataset: Dataset, parts: Sequence[Part], schema: Any) -> list[Shared]:
    """Each holds just those rows, in just those columns. With no rows there is an empty one, as tools need one."""
    from transformations.datasets import columns, parquet

    if not parts and not (empty := dataset.folder / f"empty.{columns.digest(schema)}.parquet").exists():
        parquet.write(empty, schema, [])
    paths = list(parquet.uniform(dataset.folder, parts, schema)) if parts else [empty]
    for path in paths:
        # That starts its grace anew, so that no sweep takes it while its address holds.
        path.chmod(0o444)
    return list(map(Shared, paths, [part.rows for part in parts] or [0]))


def described(request: HttpRequest, token_id: int, dataset: Dataset, files: list[Shared]) -> list[dict[str, Any]]:
    until = int(time.time()) + min(MOST_SECONDS, settings.SWEEP_GRACE_SECONDS)
    signer, base = _signer(), site_address(request) + reverse("sharing:file", args=["-"]).removesuffix("-.parquet")
    return [
        {
            "url": f"{base}{signer.sign_object([token_id, dataset.pk, path.name, until])}.parquet",
            "id": path.stem,
            "partitionValues": {},
            "size": path.stat().st_size,
            "stats": f'{{"numRecords": {rows}}}',
            "expirationTimestamp": until * 1000,
        }
        for path, rows in files
    ]


def _signer() -> signing.Signer:
    # Some clients escape a colon in an address.
    return signing.Signer(salt=__name__, sep=".")


def serve(request: HttpRequest, signed: str) -> HttpResponseBase:
    """The token and the grant are looked at again, so that taking either away ends the address too."""
    try:
        token_id, dataset_id, name, until = _signer().unsign_object(signed)
    except signing.BadSignature:
        raise Forbidden("This address was not given out by this site.") from None
    token = ApiToken.objects.select_related("user").filter(pk=token_id).first()
    if until < time.time() or not token or token.expired:
        raise Forbidden("This address has expired.", hint="Ask for the table again.")
    if not (dataset := Dataset.objects.permitted(token.user).filter(pk=dataset_id).first()):
        raise Forbidden("The table is no longer shared with you.")
    try:
        return _respond(request, dataset.folder / name)
    except FileNotFoundError:
        raise NotFound("This file has been removed.", hint="Ask for the table again.") from None


def _respond(request: HttpRequest, path: Path) -> HttpResponseBase:
    size = path.stat().st_size
    if (wanted := range_of(request.headers.get("Range", ""), size)) is not None and not wanted:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{size}"})
    headers = {"Content-Length": str(len(wanted) if wanted else size), "Accept-Ranges": "bytes"}
    headers |= {"Content-Range": f"bytes {wanted[0]}-{wanted[-1]}/{size}"} if wanted else {}
    if request.method == "HEAD":
        return HttpResponse(content_type=PARQUET, status=206 if wanted else 200, headers=headers)
    file = _Stretch(path, wanted) if wanted else path.open("rb")
    response = FileResponse(file, content_type=PARQUET, status=206 if wanted else 200, headers=headers)
    response.block_size = _CHUNK_BYTES
    return response


def range_of(header: str, size: int) -> range | None:
    """Empty if it lies beyond the file. None for anything but one valid range, which HTTP lets a server ignore."""
    if not (found := _RANGE.fullmatch(header)) or not any(found.groups()):
        return None
    first, last = found.groups()
    if not first:
        return range(max(size - int(last), 0), size)
    return None if last and int(last) < int(first) else range(int(first), min(int(last or size) + 1, size))


class _Stretch:
    """A part of a file, to be read as if it were all of it."""

    def __init__(self, path: Path, wanted: range) -> None:
        self._file, self._left = path.open("rb"), len(wanted)
        self._file.seek(wanted.start)

    def read(self, size: int) -> bytes:
        data = self._file.read(min(size, self._left))
        self._left -= len(data)
        return data

    def close(self) -> None:
        self._file.close()
