from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import urlencode

from django.db.models import Case, Q, When
from django.urls import reverse

from jobs.runs.models import Run
from jobsite.core.access.models import Resource, Role, User
from jobsite.core.access.resources import load_by_rid
from jobsite.core.faults import NotFound
from schedules.builds.models import Build
from transformations.files.models import ProjectFile

LONGEST_QUERY, MOST_WORDS = 200, 8
_LONGEST_NUMBER = 18


@dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    project: str | None
    url: str


def find(user: User, query: str, limit: int, near: str = "") -> list[Finding]:
    """Best first. Among equals, those of the project `near` lead."""
    words = query[:LONGEST_QUERY].replace("\0", "").split()[:MOST_WORDS]
    if not words:
        return []
    hits = [*_by_number(user, words), *_by_rid(user, words[0]), *_resources(user, words, near.replace("\0", ""), limit)]
    return [*hits, *_files(user, words, limit), *_users(user, words, limit)][:limit]


def _by_number(user: User, words: list[str]) -> Iterator[Finding]:
    """`42`, `#42`, `run 42` or `build 42`."""
    *kinds, number = (word.casefold().removeprefix("#") for word in words)
    if not number.isdecimal() or len(number) > _LONGEST_NUMBER:
        return
    if kinds in ([], ["run"]):
        for run in Run.objects.permitted(user).filter(pk=int(number)).select_related("job", "project"):
            yield Finding("run", f"{run} of {run.job}", run.project.name, run.get_absolute_url())
    if kinds in ([], ["build"]):
        for build in Build.objects.permitted(user).filter(pk=int(number)).select_related("project"):
            yield Finding("build", str(build), build.project.name, build.get_absolute_url())


def _by_rid(user: User, word: str) -> list[Finding]:
    try:
        return [_hit(load_by_rid(user, word, Role.GUEST))] if word.startswith("ri.") else []
    except NotFound:
        return []


def _resources(user: User, words: list[str], near: str, limit: int) -> Iterator[Finding]:
    found = Resource.objects.permitted(user, Role.GUEST).select_related("project")
    for word in words:
        project, _, name = word.rpartition("/")
        in_text = Q(name__icontains=word) | Q(display_name__icontains=word) | Q(description__icontains=word)
        found = found.filter(in_text | Q(project__name=project, name__icontains=name))
    text = " ".join(words)
    fit = Case(
        *(
            When(Q(**{f"name__{test}": text}) | Q(**{f"display_name__{test}": text}), then=rank)
            for rank, test in enumerate(["iexact", "istartswith", "icontains"])
        )
    )
    return map(_hit, found.order_by(fit, Case(When(project__name=near, then=0)), "name", "pk")[:limit])


def _hit(resource: Resource) -> Finding:
    project = resource.project.name if resource.project else None
    return Finding(resource.kind_label, str(resource), project, resource.page_url)


def _files(user: User, words: list[str], limit: int) -> Iterator[Finding]:
    found = ProjectFile.objects.permitted(user).filter(*(Q(path__icontains=word) for word in words))
    for project, path in found.values_list("project__name", "path")[:limit]:
        folder = urlencode({"folder": path.rpartition("/")[0]})
        yield Finding("file", path, project, f"{reverse('files', args=[project])}?{folder}")


def _users(user: User, words: list[str], limit: int) -> Iterator[Finding]:
    if user.is_superuser:
        found = User.objects.filter(*(Q(username__icontains=word) | Q(email__icontains=word) for word in words))
        for name in found.order_by("username").values_list("username", flat=True)[:limit]:
            yield Finding("user", name, None, f"{reverse('users')}?{urlencode({'q': name})}")
