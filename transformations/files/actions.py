from django.db import transaction
from django.db.models import QuerySet

from jobsite.core.access.models import Project, Role, User
from jobsite.core.access.resources import load_project, require
from jobsite.core.faults import NotFound
from transformations.files.models import ProjectFile
from transformations.files.store import clean_path, lock_files


def files_of(user: User, project: Project) -> QuerySet[ProjectFile]:
    return ProjectFile.objects.permitted(user).filter(project=project).select_related("uploaded_by")


def load_file(user: User, project: Project, path: str) -> ProjectFile:
    if found := files_of(user, project).filter(path=clean_path(path)).first():
        return found
    raise NotFound(f"There is no file `{path}`.")


@transaction.atomic
def delete_file(user: User, project: str, path: str) -> None:
    parent = load_project(user, project)
    lock_files(parent)
    file = load_file(user, parent, path)
    require(parent, Role.EDITOR)
    file.delete()
