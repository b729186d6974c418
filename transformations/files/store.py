"""Putting project files in, and getting them out. A content is on disk before the row that makes it visible."""

import hashlib
import re
import unicodedata
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TypeVar

from django.conf import settings
from django.db import transaction
from django.db.models import Q

from jobsite.core import file_removal
from jobsite.core.access.models import Project, User
from jobsite.core.access.resources import lock_name
from jobsite.core.audit import entries as audit
from jobsite.core.events.delivery import emit
from jobsite.core.events.models import Kind
from jobsite.core.faults import Conflict, Invalid, NotFound, TooLarge
from jobsite.core.storage import make_folder, sync
from transformations.files.leftovers import LONGEST_PATH, adopt, regular_files
from transformations.files.models import ProjectFile, blob_path
from transformations.pipelines.paths import check_inside, matches, shown

T = TypeVar("T")

LONGEST_NAME = 255


@dataclass(frozen=True)
class StagedFile:
    path: str
    size: int
    sha256: str
    version: uuid.UUID
    batch: uuid.UUID
    """Shared by the files that commit together."""


def clean_path(path: str) -> str:
    """The path as it is stored, with accents composed, since a Mac spells them apart."""
    path = unicodedata.normalize("NFC", path)
    check_inside(path, "path")
    if len(path.encode()) > LONGEST_PATH or any(len(name.encode()) > LONGEST_NAME for name in path.split("/")):
        hint = f"A name may have {LONGEST_NAME} bytes, and a path {LONGEST_PATH:,}."
        raise Invalid(f"The path `{shown(path)}…` is too long.", "path", hint=hint)
    return path


def check_size(size: int) -> None:
    if size > settings.MAX_UPLOAD_BYTES:
        raise TooLarge(
            f"A file may have at most {settings.MAX_UPLOAD_BYTES // 2**20:,} MB.",
            hint="Compress or split it, or ask a site admin to raise `JOBSITE_MAX_UPLOAD_MB`.",
        )


def save_file(
    project: Project, path: str, chunks: Iterable[bytes], user: User | None, may_replace: bool = True
) -> ProjectFile:
    """Create or replace a file. If `chunks` raises, the old version stays; so it does if the content is the same."""
    path = clean_path(path)
    _check_place(project, path)
    staged = _receive(path, chunks)
    try:
        with transaction.atomic():
            return _commit(project, staged, user, may_replace)
    finally:
        discard_files([staged])


def matching(project: Project, pattern: str) -> list[ProjectFile]:
    """The file with that path, or else those that match it as a folder or glob, in path order."""
    pattern = unicodedata.normalize("NFC", pattern)
    if exact := list(project.files.filter(path=pattern)):
        return exact
    start = re.split(r"[*?[]", pattern)[0].rstrip("/")
    return [file for file in project.files.filter(path__startswith=start) if matches(pattern, file.path)]


def lay_out(files: Iterable[ProjectFile], folder: Path) -> None:
    """Hard links under the files' paths. A file that was replaced since it was loaded is refreshed in place."""
    folder.mkdir(parents=True, exist_ok=True)
    for file in {file.path: file for file in files}.values():
        link = folder / file.path
        link.parent.mkdir(parents=True, exist_ok=True)
        with_blob(file, link.hardlink_to)


def with_blob(file: ProjectFile, use: Callable[[Path], T]) -> T:
    """Open or link a file's content, which a replacement may remove at any moment."""
    while True:
        version = file.version
        try:
            return use(file.blob)
        except FileNotFoundError:
            try:
                file.refresh_from_db()
            except ProjectFile.DoesNotExist:
                raise NotFound(f"The file `{file.path}` was deleted.") from None
            if file.version == version:
                raise


def stage_folder(folder: Path) -> list[StagedFile]:
    """Take what a run wrote into the data folder. Call it outside any database transaction."""
    paths = {clean_path(path): folder / path for path in regular_files(folder)}
    staged, batch = [], uuid.uuid4()
    try:
        for path, source in paths.items():
            with source.open("rb") as content:
                digest = hashlib.file_digest(content, "sha256")
            staged.append(StagedFile(path, source.stat().st_size, digest.hexdigest(), _keep(source), batch))
    except BaseException:
        for file in staged:
            blob_path(file.version).unlink(missing_ok=True)
        raise
    return staged


@transaction.atomic
def commit_files(project: Project, staged: Sequence[StagedFile]) -> None:
    for file in staged:
        _commit(project, file, None)


@transaction.atomic
def discard_files(staged: Sequence[StagedFile]) -> None:
    """Remove the contents that no row refers to. It is safe after any commit, even one whose reply was lost."""
    for batch in {file.batch for file in staged}:
        # A commit that is still under way holds this lock.
        lock_name(str(batch))
    versions = {file.version for file in staged}
    if unused := versions - set(ProjectFile.objects.filter(version__in=versions).values_list("version", flat=True)):
        file_removal.remove(map(blob_path, unused))


def lock_files(project: Project) -> None:
    lock_name(f"{project.name}/files")


def _receive(path: str, chunks: Iterable[bytes]) -> StagedFile:
    arriving = settings.DATA_FOLDER / "files" / "arriving" / uuid.uuid4().hex
    make_folder(arriving.parent)
    digest, size = hashlib.sha256(), 0
    try:
        with arriving.open("wb") as content:
            for chunk in chunks:
                size += len(chunk)
                check_size(size)
                digest.update(chunk)
                content.write(chunk)
        return StagedFile(path, size, digest.hexdigest(), _keep(arriving), uuid.uuid4())
    finally:
        arriving.unlink(missing_ok=True)


def _keep(source: Path) -> uuid.UUID:
    version = uuid.uuid4()
    blob = blob_path(version)
    make_folder(blob.parent)
    adopt(source, blob)
    sync(blob.parent)
    return version


def _commit(project: Project, staged: StagedFile, user: User | None, may_replace: bool = True) -> ProjectFile:
    lock_files(project)
    lock_name(str(staged.batch))
    _check_place(project, staged.path)
    file = project.files.filter(path=staged.path).first() or ProjectFile(project=project, path=staged.path)
    if file.sha256 != staged.sha256:
        before = audit.snapshot(file)
        if file.pk and not may_replace:
            raise Conflict(f"There is a file `{file.path}` already.", "path", hint="Upload it again to replace that.")
        if file.pk:
            file_removal.remove_after_commit(file.blob)
        file.size, file.sha256, file.version, file.uploaded_by = staged.size, staged.sha256, staged.version, user
        file.save()
        emit(Kind.FILE_ARRIVED, project.pk, path=file.path)
        if user:
            audit.saved(user, file, before, action=audit.Action.UPLOADED)
    elif file.version != staged.version:
        file_removal.remove_after_commit(blob_path(staged.version))
    return file


@audit.state_of.register
def _audited(file: ProjectFile) -> audit.State:
    return {"size": file.size, "sha256": file.sha256}


def _check_place(project: Project, path: str) -> None:
    folders = [str(folder) for folder in PurePosixPath(path).parents]
    if clash := project.files.filter(Q(path__in=folders) | Q(path__startswith=f"{path}/")).first():
        problem = f"`{clash.path}` is a file" if clash.path in folders else f"`{path}` is a folder"
        raise Conflict(f"{problem}, and a path cannot be both a file and a folder.", "path", hint="Use another name.")
