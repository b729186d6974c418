import uuid
from pathlib import Path
from typing import Any, ClassVar, Self

from django.conf import settings
from django.db import models
from django.db.models.signals import post_delete
from django.dispatch import receiver

from jobsite.core.access.models import PermittedQuerySet, Project, User
from jobsite.core.file_removal import remove_after_commit
from transformations.files.leftovers import LONGEST_PATH


def blob_path(version: uuid.UUID) -> Path:
    return settings.DATA_FOLDER / "files" / version.hex[:2] / version.hex


class ProjectFile(models.Model):
    """A file under a path in a project. Folders exist only as the starts of paths."""

    access_paths: ClassVar[tuple[str, str]] = ("project", "project")

    project = models.ForeignKey(Project, models.PROTECT, related_name="files", db_index=False)
    # Byte order, so that the unique index also finds everything in a folder.
    path = models.CharField(max_length=LONGEST_PATH, db_collation="C")
    size = models.PositiveBigIntegerField()
    sha256 = models.CharField(max_length=64)
    version = models.UUIDField(unique=True, help_text="New for each content, and the name of its blob.")
    updated_at = models.DateTimeField(auto_now=True)
    uploaded_by = models.ForeignKey(User, models.SET_NULL, null=True, blank=True, related_name="+")

    objects: ClassVar[PermittedQuerySet[Self]] = PermittedQuerySet.as_manager()  # type: ignore[assignment]

    class Meta:
        ordering = ["path"]
        constraints = [models.UniqueConstraint(fields=["project", "path"], name="path_unique_in_project")]

    def __str__(self) -> str:
        return self.path

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def blob(self) -> Path:
        return blob_path(self.version)


@receiver(post_delete, sender=ProjectFile)
def _remove_content(instance: ProjectFile, **_: Any) -> None:
    remove_after_commit(instance.blob)
