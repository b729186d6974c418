from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import UUID

from django.http import FileResponse
from ninja import Query, Router, Status
from pydantic import BaseModel

from jobsite.core.access.models import Role
from jobsite.core.access.resources import load_project
from jobsite.core.faults import Invalid
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.requests import Request
from transformations.files import actions, store
from transformations.files.models import ProjectFile

router = Router(tags=["Files"])
_ONE = "/projects/{project}/files/{path:path}"
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}
CHUNK_BYTES = 2**18


class FileReply(BaseModel):
    path: str
    size: int
    sha256: str
    version: UUID
    updated_at: datetime
    uploaded_by: str | None


def _file(file: ProjectFile) -> dict[str, Any]:
    facts = {key: getattr(file, key) for key in FileReply.model_fields}
    return facts | {"uploaded_by": file.uploaded_by and file.uploaded_by.username}


def _body(request: Request) -> Iterator[bytes]:
    length = int(request.META.get("CONTENT_LENGTH") or 0)
    store.check_size(length)
    # Django takes a chunked body for an empty one.
    stream = request.META["wsgi.input"] if "Transfer-Encoding" in request.headers else request
    interrupted = Invalid("The upload was interrupted, and nothing was changed.", hint="Send the file again.")
    try:
        while chunk := stream.read(CHUNK_BYTES):
            length -= len(chunk)
            yield chunk
    except OSError:
        raise interrupted from None
    if length > 0:
        raise interrupted


@router.get("/projects/{project}/files", response=Listing[FileReply])
def list_files(request: Request, project: str, window: Query[Window], prefix: str = "") -> dict[str, Any]:
    """The project's files in all folders, by path."""
    found = actions.files_of(request.user, load_project(request.user, project))
    return listing(found.filter(path__startswith=prefix), window, _file)


@router.get(_ONE, url_name="file")
def download_file(request: Request, project: str, path: str) -> FileResponse:
    """The file's bytes."""
    file = actions.load_file(request.user, load_project(request.user, project), path)
    content = store.with_blob(file, lambda blob: blob.open("rb"))
    return FileResponse(content, as_attachment=True, filename=file.name, content_type="application/octet-stream")


@router.put(_ONE, url_name="file", response=FileReply, openapi_extra={"requestBody": _BYTES})
def put_file(request: Request, project: str, path: str) -> dict[str, Any]:
    """Create or replace a file with the request's body, whatever its Content-Type (editors)."""
    return _file(store.save_file(load_project(request.user, project, Role.EDITOR), path, _body(request), request.user))


@router.delete(_ONE, url_name="file", response={204: None})
def delete_file(request: Request, project: str, path: str) -> Status[None]:
    """Delete a file (editors)."""
    actions.delete_file(request.user, project, path)
    return Status(204, None)
