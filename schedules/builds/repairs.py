"""Building some days through everything that is made of a dataset."""

from collections.abc import Collection, Iterable

from jobs.backfills.plans import BackfillDocument, schedule_of
from jobs.definitions.models import Job, Version
from jobs.runs.models import Backfill
from jobs.runs.parts import Parts
from jobsite.core.access.models import User
from jobsite.core.database import database_now
from jobsite.core.documents import MAIN
from jobsite.core.periods import Moment, midnight, period_at
from schedules.builds.models import Build
from schedules.builds.new_builds import start_build
from schedules.definitions.documents import BuildDocument
from schedules.planning.freshness import UNCHANGED
from schedules.planning.graph import Graph, load_graph
from schedules.planning.planner import Clash, in_order, reach
from schedules.planning.selections import refusal_of, require_right_to_run
from schedules.planning.verdicts import Standing
from schedules.planning.work import Work


def jobs_to_repair(graph: Graph, dataset: int) -> set[int]:
    """Its own job, all that is below that, and what is out of date above it."""
    verdicts = Standing(graph, [dataset]).verdicts

    def stale_parents(job: int) -> list[int]:
        stale = [read for read in graph.specs[job].inputs if read in verdicts and verdicts[read].why not in UNCHANGED]
        return [parent for read in stale for parent in graph.producers[read]]

    return reach(graph.producers[dataset], stale_parents) | _with_all_below(graph, graph.producers[dataset])


def follow_backfill(
    user: User, job: Job, triggered: Collection[int], document: BackfillDocument, backfill: Backfill | None
) -> set[int]:
    """The jobs below those that the backfill runs or triggers. Given the backfill, their build is started too."""
    graph, zone = load_graph(MAIN), schedule_of(job).timezone
    time = min(database_now(), midnight(document.end, zone))
    moment, own = Moment(time, period_at(time, zone), zone), {job.pk, *triggered} & graph.specs.keys()
    readers = set(_readers(graph, own))
    jobs = _with_all_below(graph, readers - own | _reading_other_periods(graph, readers & own, moment)) - {job.pk}
    require_right_to_run(user, job.project_id, jobs)
    if not jobs:
        return jobs
    try:
        work = Work(graph, in_order(graph, jobs), moment)
    except Clash as clash:
        raise refusal_of(user, job.project_id, clash) from None
    work.add_days(document.start, document.end, written_by=own - jobs)
    if backfill:
        build = Build(project_id=job.project_id, started_by=user, backfill=backfill)
        start_build(build, BuildDocument(parallel=document.parallel), work).tell_backfill()
    return jobs


def _reading_other_periods(graph: Graph, jobs: Iterable[int], moment: Moment) -> set[int]:
    """Trigger By runs a job for the same period, which is not enough for these."""
    found = set()
    for version in Version.objects.filter(pk__in=[graph.specs[job].version for job in jobs], by_period=True):
        keys = (key for source in Parts(version).sources for key in source.keys(moment, version.workflow.params))
        if any(not key.startswith(moment.period.key) for key in keys):
            found.add(version.job_id)
    return found


def _readers(graph: Graph, jobs: Iterable[int]) -> list[int]:
    return [reader for job in jobs for made in graph.specs[job].outputs for reader in graph.readers[made]]


def _with_all_below(graph: Graph, jobs: Iterable[int]) -> set[int]:
    return reach(jobs, lambda job: _readers(graph, [job]))
