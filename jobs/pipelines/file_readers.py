"""Which jobs read a project file, for whoever is about to replace or delete it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from unicodedata import normalize

from pydantic import BaseModel, Field

from jobs.definitions.models import JobType, Version
from jobs.definitions.wiring import wiring_of
from jobsite.core.access.models import Project, User
from jobsite.core.documents import Document
from jobsite.core.faults import Invalid
from transformations.files.actions import files_of
from transformations.pipelines import fields, macros
from transformations.pipelines.paths import matches

# Stand for a number and a word of a time, as a macro's value cannot hold a pattern.
NUMBER, WORD = "\ue000", "\ue001"


class PathsDocument(Document):
    paths: list[str] = Field(max_length=10_000)


class Reader(BaseModel):
    job: str
    branch: str


class FileReaders(BaseModel):
    path: str = Field(description="As it was asked for.")
    readers: list[Reader]


def file_readers(user: User, project: Project, paths: list[str]) -> list[FileReaders]:
    """For those of the paths that are files."""
    stored = {path: normalize("NFC", path) for path in paths}
    present = set(files_of(user, project).filter(path__in=stored.values()).values_list("path", flat=True))
    if not present:
        return []
    heads = Version.objects.permitted(user).filter(job__project=project, is_head=True)
    heads = heads.filter(workflow_json__type=JobType.SPARK).select_related("job").order_by("job__name", "branch")
    patterns = [(Reader(job=head.job.name, branch=head.branch), list(_patterns(head))) for head in heads]
    return [
        FileReaders(path=asked, readers=[who for who, some in patterns if any(matches(each, path) for each in some)])
        for asked, path in stored.items()
        if path in present
    ]


def _patterns(version: Version) -> Iterator[str]:
    """With the parameters' defaults, and for any logical time."""
    values = macros.Values(version.workflow.params)

    def lookup(macro: str) -> str:
        value = values.lookup(macro)
        if macros.parse(macro)[0] not in macros.TIME_FUNCTIONS:
            return value or WORD
        return re.sub(r"\d+", NUMBER, re.sub(r"[^\W\d_]+", WORD, value))

    for read in wiring_of(version.workflow).files_read:
        # A draft may have a broken macro.
        with suppress(Invalid):
            path = normalize("NFC", macros.fill(fields.Setting((), fields.FILES_READ, read.name), lookup))
            yield (pattern := path.replace(NUMBER, "[0-9]*").replace(WORD, "*"))
            if pattern != path and "*" not in path.rpartition("/")[2]:
                yield f"{pattern}/**"
