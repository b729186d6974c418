"""Outside its project, and where its code cannot be confined, a job relies on the rights of one user."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from django.db.models import F, Q, QuerySet

from jobs.definitions.models import Job, JobTrigger, Port, Version
from jobs.runs.models import Run
from jobsite.core.access.models import Role, User
from jobsite.core.documents import MAIN
from jobsite.core.faults import Forbidden
from jobsite.core.teams.handover import Reliance, finder, merged, note_passing
from jobsite.core.workers.models import NodePool


@finder
def jobs_acting_as(user: User) -> Iterator[Reliance]:
    unfinished = Run.objects.filter(finished_at=None).values("version")
    in_use = Version.objects.filter(Q(is_head=True) | Q(pk__in=unfinished), runs_as=user)
    # Code that may not run unconfined now must not come to do so by being handed to an admin.
    return (each for each in _reliances(in_use) if user.is_superuser or not each.needs_admin)


def take_over(user: User, head: Version) -> None:
    """For a save that changes nothing. Someone who lacks the rights that the job needs leaves a working job alone."""
    if head.runs_as_id == user.pk:
        return
    [reliance] = _reliances(Version.objects.filter(pk=head.pk))
    if not reliance.has_needs:
        return
    if reliance.is_met_by(user):
        note_passing(user, head.job, head.runs_as, user)
        reliance.pass_to(user)
    elif not reliance.needs_admin and not reliance.is_met_by(head.runs_as):
        raise Forbidden(
            "Neither you nor whoever last saved this job has the roles that it needs in other projects.",
            hint="Someone who has them can save it, or you can take out what it names there.",
        )


def _reliances(versions: QuerySet[Version]) -> Iterator[Reliance]:
    """One for each job, of which those versions pass together."""
    keys = defaultdict(list)
    for key, job_id in versions.values_list("pk", "job"):
        keys[job_id].append(key)
    needs, unconfined = _needs(versions), _unconfined(versions)
    for job in Job.objects.filter(pk__in=versions.values("job")).select_related("project"):
        yield Reliance(job, partial(_pass, keys[job.pk]), merged(needs[job.pk]), job.pk in unconfined)


def _needs(versions: QuerySet[Version]) -> dict[int, list[tuple[int, Role]]]:
    home = F("version__job__project")
    named = Version.named.through.objects.filter(version__in=versions).exclude(resource__project=home)
    written = Port.objects.filter(version__in=versions, is_output=True).exclude(dataset__project=home)
    triggers = JobTrigger.objects.filter(job__in=versions.filter(branch=MAIN).values("job"))
    needs = defaultdict(list)
    for pairs, role in (
        (named.values_list("version__job", "resource"), Role.VIEWER),
        (written.values_list("version__job", "dataset"), Role.EDITOR),
        (triggers.exclude(upstream__project=F("job__project")).values_list("job", "upstream"), Role.VIEWER),
    ):
        for job_id, resource_id in pairs:
            needs[job_id].append((resource_id, role))
    return needs


def _unconfined(versions: QuerySet[Version]) -> set[int]:
    """The jobs whose code would run on a cluster, or on a machine that cannot confine it."""
    untrusted = NodePool.objects.filter(trusted=False)
    on_cluster = Q(job__pool__in=untrusted.exclude(spark_master=""), workflow_json__engine="spark")
    in_the_open = Q(job__pool__in=untrusted.filter(workers__confined=False))
    return set(versions.filter(on_cluster | in_the_open).values_list("job", flat=True))


def _pass(keys: list[int], successor: User) -> None:
    Version.objects.filter(pk__in=keys).update(runs_as=successor)
