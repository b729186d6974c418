"""What users do with a project's files, from a page or the API."""

from collections.abc import Iterable, Iterator
from unicodedata import normalize

from django.db import transaction
from django.db.models import QuerySet
from django.http import FileResponse

from jobsite.core import disk
from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import load_project, require
from jobsite.core.audit import entries as audit
from jobsite.core.faults import NotFound
from transformations.files import store
from transformations.files.audited_reads import note_read
from transformations.files.models import ProjectFile
from transformations.pipelines.paths import shown


def files_of(user: User, project: Project, folder: str = "") -> QuerySet[ProjectFile]:
    """Those in a folder at any depth."""
    files = ProjectFile.objects.permitted(user).filter(project=project).select_related("uploaded_by")
    folder = normalize("NFC", folder).strip("/")
    return files.filter(path__startswith=f"{folder}/") if folder else files


def load_file(user: User, project: Project, path: str) -> ProjectFile:
    if file := files_of(user, project).filter(path=normalize("NFC", path)).first():
        return file
    raise NotFound(f"There is no file `{shown(path)}`.")


def upload(
    user: User, project_name: str, path: str, chunks: Iterable[bytes], stated_size: int, may_replace: bool = True
) -> ProjectFile:
    project = load_project(user, project_name, Role.EDITOR)
    store.check_size(stated_size)
    disk.require_room(stated_size)
    return store.save_file(project, path, _while_there_is_room(chunks), user, may_replace)


def _while_there_is_room(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        disk.require_room()
        yield chunk


def download(user: User, project_name: str, path: str) -> FileResponse:
    """Always an attachment of no particular type, so that a browser never runs what someone uploaded."""
    file = load_file(user, load_project(user, project_name), path)
    content = store.with_blob(file, lambda blob: blob.open("rb"))
    note_read(user, file, "Downloaded")
    return FileResponse(content, as_attachment=True, filename=file.name, content_type="application/octet-stream")


@transaction.atomic
def delete_file(user: User, project_name: str, path: str) -> None:
    project = load_project(user, project_name)
    store.lock_files(project)
    file = load_file(user, project, path)
    require(project, Role.EDITOR)
    audit.record(user, audit.Action.DELETED, file, before=audit.state_of(file))
    file.delete()
