from collections.abc import Iterator
from datetime import datetime
from typing import Any

from django.http import FileResponse, UnreadablePostError
from ninja import Query, Router, Status
from pydantic import BaseModel

from jobsite.core.access.resources import load_project
from jobsite.core.faults import Refusal
from jobsite.core.web.api import Listing, Window, listing
from jobsite.core.web.http import Request
from transformations.files import actions
from transformations.files.models import ProjectFile

router = Router(tags=["Files"])

CHUNK_BYTES = 2**20
BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


class FileReply(BaseModel):
    path: str
    size: int
    sha256: str
    updated_at: datetime
    uploaded_by: str | None


def _reply(file: ProjectFile) -> dict[str, Any]:
    facts = {key: getattr(file, key) for key in FileReply.model_fields}
    return facts | {"uploaded_by": file.uploaded_by and file.uploaded_by.username}


def _chunks(request: Request) -> Iterator[bytes]:
    try:
        while chunk := request.read(CHUNK_BYTES):
            yield chunk
    except UnreadablePostError:
        raise Refusal("The upload broke off, so nothing was saved.", hint="Send the file again.") from None


@router.get("/projects/{project}/files", response=Listing[FileReply])
def list_files(request: Request, project: str, window: Query[Window], folder: str = "") -> dict[str, Any]:
    """The project's files by path; with `folder`, only those below it."""
    return listing(actions.files_of(request.user, load_project(request.user, project), folder), window, _reply)


@router.put("/projects/{project}/files/{path:path}", response=FileReply, openapi_extra={"requestBody": BYTES})
def put_file(request: Request, project: str, path: str) -> dict[str, Any]:
    """Create or replace a file with the body's bytes, whatever the Content-Type (editors).

    With `If-None-Match: *`, a file that exists is not replaced, and the reply is 409.
    """
    stated_size = int(request.META.get("CONTENT_LENGTH") or 0)
    may_replace = request.headers.get("If-None-Match") != "*"
    return _reply(actions.upload(request.user, project, path, _chunks(request), stated_size, may_replace))


@router.get("/projects/{project}/files/{path:path}", openapi_extra={"responses": {200: BYTES}})
def download_file(request: Request, project: str, path: str) -> FileResponse:
    """A file's bytes."""
    return actions.download(request.user, project, path)


@router.delete("/projects/{project}/files/{path:path}", response={204: None})
def delete_file(request: Request, project: str, path: str) -> Status[None]:
    """Delete a file (editors)."""
    actions.delete_file(request.user, project, path)
    return Status(204, None)
