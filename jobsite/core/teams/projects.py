"""Creating, changing and deleting projects."""

from django.db import transaction
from django.db.models import PROTECT

from jobsite.core.access.models import Grant, Project, Resource, Role, User
from jobsite.core.access.resources import load_project, name_some, save_changes
from jobsite.core.audit import entries as audit
from jobsite.core.documents import Description, DisplayName, Document, check_name
from jobsite.core.faults import Conflict, Forbidden, Invalid
from jobsite.core.teams.deletion import delete_resource
from jobsite.core.teams.grants import lock_access


class ProjectDocument(Document):
    read_only = Document.read_only | {"role"}

    display_name: DisplayName = ""
    description: Description = ""


def require_creator(user: User) -> None:
    if not user.may_create_projects:
        raise Forbidden("You may not create projects.", hint="A site admin can give you that right.")


@transaction.atomic
def put_project(user: User, name: str, document: ProjectDocument, *, new: bool = False) -> Project:
    """Whoever creates a project becomes its owner. With `new`, a name that is taken is a fault."""
    check_name(name)
    lock_access(user)
    if created := not Project.objects.filter(name=name).exists():
        require_creator(user)
        Grant.objects.create(resource=Project.objects.create(name=name), user=user, role=Role.OWNER)
    elif new:
        raise Invalid(f"There is already a project named `{name}`.", "name", hint="Choose another name.")
    project = load_project(user, name, Role.OWNER)
    before = None if created else audit.state_of(project)
    save_changes(project, document.model_dump())
    audit.saved(user, project, before)
    return project


@transaction.atomic
def delete_project(user: User, name: str) -> None:
    lock_access(user)
    project = load_project(user, name, Role.OWNER)
    Resource.objects.select_for_update().get(pk=project.pk)
    if held := name_some(user, Resource.objects.filter(project=project), project.pk) or _other_contents(project):
        raise Conflict(f"The project `{name}` still holds {held}.", hint="Delete those first.")
    delete_resource(user, project)


def _other_contents(project: Project) -> str:
    """The kinds of rows, such as files, that higher layers keep in it."""
    return ", ".join(
        str(relation.related_model._meta.verbose_name_plural)
        for relation in Project._meta.related_objects
        if relation.one_to_many
        and relation.model is Project
        and relation.on_delete is PROTECT
        and relation.related_model._default_manager.filter(**{relation.field.name: project}).exists()
    )
