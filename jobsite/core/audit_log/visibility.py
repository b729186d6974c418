"""Which entries a user may see, and how much of each."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from django.db.models import Q, QuerySet

from jobsite.core.access.models import Grant, Project, Resource, Role, User
from jobsite.core.access.resources import require, require_admin
from jobsite.core.audit.models import Entry
from jobsite.core.faults import NotFound

BATCH = 500

# By kind: takes out of before and after what the user may not see. A subject adds its own.
screens: dict[str, Callable[[User, list[Entry]], None]] = {}


def on_site(user: User) -> QuerySet[Entry]:
    require_admin(user)
    return Entry.objects.all()


def in_project(user: User, project: Project) -> QuerySet[Entry]:
    """For a project from `load_project`. Someone who is no member gets those of the objects shared with them."""
    entries, role = Entry.objects.filter(project_id=project.pk), project.user_role or Role.GUEST
    if role == Role.OWNER:
        return entries
    shared = defaultdict(list)
    granted = Grant.objects.filter(Q(user=user) | Q(group__user=user), resource__project=project, role__gt=role)
    for resource_id, held in granted.values_list("resource", "role"):
        shared[held].append(resource_id)
    allowed = [Q(resource_id__in=ids, role__lte=held) for held, ids in shared.items()]
    allowed += [Q(role__lte=role)] if role else []
    return entries.filter(Q(*allowed, _connector=Q.OR)) if allowed else entries.none()


def of_resource(resource: Resource) -> QuerySet[Entry]:
    """For a resource that `permitted` loaded."""
    require(resource, Role.VIEWER)
    return Entry.objects.filter(resource_id=resource.pk, role__lte=resource.user_role)


def load_entry(user: User, entry_id: int) -> Entry:
    entries = Entry.objects.filter(pk=entry_id)
    if not user.is_superuser:
        project = Project.visible_to(user).filter(pk__in=entries.values("project_id")).first()
        entries = in_project(user, project).filter(pk=entry_id) if project else entries.none()
    if found := list(entries):
        return screen(user, found)[0]
    raise NotFound(f"There is no audit entry {entry_id}.")


def screen_origins(user: User, entries: Sequence[Entry]) -> Sequence[Entry]:
    """Addresses and tokens' names are for the person, the project's owners and site admins."""
    if user.is_superuser:
        return entries
    named = {entry.project_id for entry in entries if entry.project_id}
    projects = Project.objects.permitted(user, Role.OWNER).filter(pk__in=named)
    owned = set(projects.values_list("pk", flat=True))
    for entry in entries:
        if entry.user_id != user.pk and entry.project_id not in owned:
            entry.address = entry.token = ""
    return entries


def screen(user: User, entries: Sequence[Entry]) -> Sequence[Entry]:
    """Every entry passes through here before its before and after are shown."""
    if not user.is_superuser:
        for kind, take_out in screens.items():
            take_out(user, [entry for entry in entries if entry.kind == kind])
    return screen_origins(user, entries)


def in_batches(user: User, entries: QuerySet[Entry]) -> Iterator[Sequence[Entry]]:
    """Each batch goes on where the last one ended, so it needs no open transaction and skips over nothing."""
    rest = entries
    while batch := list(rest[:BATCH]):
        yield screen(user, batch)
        last = batch[-1]
        rest = entries.filter(at__lte=last.at).exclude(at=last.at, pk__gte=last.pk)
