"""A project's datasets, and all that is connected with them through what the user may see."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime
from itertools import product
from typing import Any, Literal, NamedTuple
from uuid import UUID, uuid5

from django.db.models import Case, JSONField, OuterRef, Subquery, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Coalesce, Concat, Left
from pydantic import BaseModel, Field

from jobs.definitions.models import Job, JobTrigger, Version
from jobs.runs.models import Mode, Run, Status
from jobsite.core.access.models import Project, Resource, Role, Use, User
from jobsite.core.documents import MAIN
from schedules.definitions.models import Schedule
from schedules.planning.graph import Graph, among, load_graph
from schedules.planning.outlook import Staleness, staleness
from schedules.planning.planner import reach
from schedules.scheduler.summaries import schedules_building, schedules_waiting
from transformations.datasets import check_results
from transformations.datasets.models import Dataset, Transaction
from transformations.streams.models import Link


class Flow(NamedTuple):
    worker: int
    reads: list[int]
    writes: list[int]


def flows_of(graph: Graph) -> list[Flow]:
    links = Link.objects.values_list("stream", "source", "destination")
    return [*_of_jobs(graph), *(Flow(stream, [source], [destination]) for stream, source, destination in links)]


def _of_jobs(graph: Graph) -> list[Flow]:
    versions = among(spec.version for spec in graph.specs.values())
    named = Version.named.through.objects.filter(version__in=versions, resource__kind="logstore")
    logstores = defaultdict(list)
    for version, logstore in named.values_list("version", "resource"):
        logstores[version].append(logstore)
    flows = [
        Flow(each.job, each.inputs + logstores[each.version], each.outputs)
        for each in graph.specs.values()
        if not each.parents
    ]
    return flows + [
        Flow(each.job, each.sources_of(made), [made])
        for each in graph.specs.values()
        if each.parents
        for made in each.outputs
    ]


KINDS = ("dataset", "job", "logstore", "stream")
Edge = tuple[int, int]
_FILE_SOURCES = """jsonb_path_query_array(workflow_json, '$.stages[*] ? (@.type == "read_file").config')"""


class LastRun(BaseModel):
    id: int
    status: Status
    finished_at: datetime | None


class Maker(BaseModel):
    name: str
    can_run: bool
    last_run: LastRun | None


class LineageNode(BaseModel):
    id: int
    uuid: UUID = Field(description="The last part of its RID.")
    kind: Literal["dataset", "job", "logstore", "stream"] = Field(description="A job shows if it writes no dataset.")
    table: str | None = Field(None, description="An outside table's name in its database.")
    failing_checks: int = 0
    name: str = Field(description="As a document in this project names it.")
    description: str
    job: Maker | None = Field(description="The job that builds the dataset, or the job itself.")
    freshness: Staleness | None
    rows: int | None = None
    updated_at: datetime | None = Field(None, description="Of a dataset's newest transaction.")
    schedules: list[int] = Field(description="Those on the branch that build it.")
    waiting_schedules: list[int] = Field(description="Those on the branch whose triggers wait for it.")


class FileNode(BaseModel):
    id: int = Field(description="Below zero.")
    uuid: UUID
    name: str = Field(description="A path or pattern, behind its connection's name if it has one.")
    readers: list[int] = Field(description="The nodes that are made of it.")


class Lineage(BaseModel):
    nodes: list[LineageNode]
    edges: list[Edge] = Field(description="Pairs of ids: from what is read to what is made of it.")
    triggers: list[Edge] = Field(description="Pairs of ids: from a job's node to that of one which it triggers.")
    files: list[FileNode] = Field(description="What the project's pipelines read.")
    schedules: dict[int, str] = Field(description="Their names, by id.")
    branches: list[str]


class _Seen(NamedTuple):
    """A site has thousands of resources, and whole ones would take most of the time."""

    pk: int
    uuid: UUID
    kind: str
    project_id: int
    role: int
    reference: str
    description: str


def _visible_resources(user: User, project: Project) -> dict[int, _Seen]:
    found = Resource.objects.permitted(user).filter(kind__in=(*KINDS, "schedule")).order_by("name", "pk")
    reference = Case(When(project=project, then="name"), default=Concat("project__name", Value("/"), "name"))
    rows = found.values_list("pk", "uuid", "kind", "project", "user_role", reference, Left("description", 300))
    return {row[0]: _Seen._make(row) for row in rows}


def lineage_of(user: User, project: Project, branch: str) -> Lineage:
    graph = load_graph(branch)
    visible = _visible_resources(user, project)
    edges, makers = _connect(flows_of(graph), visible)
    candidates = {pk for pk, each in visible.items() if each.kind in ("dataset", "logstore", "stream") or pk in makers}
    own = {pk for pk in candidates if visible[pk].project_id == project.pk}
    scheduled = Use.objects.filter(dependant__project=project, dependant__kind="schedule")
    nodes_of = defaultdict(list)
    for node, job in makers.items():
        nodes_of[job].append(node)
    triggers = _triggers(nodes_of, edges)
    shown = _connected(own | candidates & set(scheduled.values_list("resource", flat=True)), edges | triggers)
    failing = Counter(check_results.failing(user, branch).values_list("dataset", flat=True))

    last_runs = _last_runs({makers[pk] for pk in shown if pk in makers}, branch)
    states, contents = staleness(user, project.pk, graph, shown), _contents(shown, branch)
    schedules, waiting = schedules_building(user, graph), schedules_waiting(user, branch)

    def maker(job: _Seen) -> Maker:
        return Maker(name=job.reference, can_run=job.role >= Role.OPERATOR, last_run=last_runs.get(job.pk))

    nodes = [
        LineageNode(
            id=pk,
            uuid=resource.uuid,
            kind=resource.kind,
            name=resource.reference,
            description=resource.description,
            job=maker(visible[makers[pk]]) if pk in makers else None,
            freshness=states.get(pk),
            schedules=schedules[pk],
            waiting_schedules=waiting[pk],
            failing_checks=failing[pk],
            **contents.get(pk, {}),
        )
        for pk, resource in visible.items()
        if pk in shown
    ]
    return Lineage(
        nodes=nodes,
        edges=sorted(edge for edge in edges if edge[0] in shown),
        triggers=sorted(edge for edge in triggers if edge[0] in shown),
        files=_files(project, graph, nodes_of),
        schedules={pk: visible[pk].reference for node in nodes for pk in (*node.schedules, *node.waiting_schedules)},
        branches=_branches(user, project, branch, shown | {makers[pk] for pk in shown if pk in makers}),
    )


def _connect(flows: Iterable[Flow], visible: dict[int, _Seen]) -> tuple[set[Edge], dict[int, int]]:
    """The edges, and by node the job that builds it. A worker that the user may not see connects nothing."""
    edges: set[Edge] = set()
    makers: dict[int, int] = {}
    for worker, reads, writes in flows:
        if worker not in visible:
            continue
        sources, made = ([pk for pk in ends if pk in visible] for ends in (reads, writes))
        datasets = [pk for pk in made if visible[pk].kind == "dataset"]
        edges.update(product(sources, made if datasets else [worker]), product([] if datasets else [worker], made))
        if visible[worker].kind == "job":
            makers |= dict.fromkeys(datasets or [worker], worker)
    return {(source, target) for source, target in edges if source != target}, makers


def _triggers(nodes_of: dict[int, list[int]], edges: set[Edge]) -> set[Edge]:
    """One arrow for each, unless the data already ties the two jobs."""
    found = set()
    for upstream, job in JobTrigger.objects.values_list("upstream", "job"):
        if upstream in nodes_of and job in nodes_of and edges.isdisjoint(product(nodes_of[upstream], nodes_of[job])):
            found.add((nodes_of[upstream][-1], nodes_of[job][0]))
    return found


def _files(project: Project, graph: Graph, nodes_of: dict[int, list[int]]) -> list[FileNode]:
    versions = Version.objects.filter(pk__in=among(graph.specs[job].version for job in nodes_of), job__project=project)
    readers: dict[str, list[int]] = defaultdict(list)
    for job, configs in versions.filter(job__type="spark").values_list("job", RawSQL(_FILE_SOURCES, [], JSONField())):
        for config in configs:
            # A URL may hold a password.
            path = config.get("path") or str(config.get("url") or "").partition("?")[0].rpartition("@")[2]
            readers[": ".join(map(str, filter(None, [config.get("connection"), path])))] += nodes_of[job]
    uuids = {name: uuid5(project.uuid, name) for name in readers}
    return [
        FileNode(id=-(uuids[name].int >> 80), uuid=uuids[name], name=name, readers=sorted(set(nodes)))
        for name, nodes in sorted(readers.items())
    ]


def _connected(starts: set[int], edges: set[Edge]) -> set[int]:
    neighbours = defaultdict(list)
    for source, target in edges:
        neighbours[source].append(target)
        neighbours[target].append(source)
    return reach(starts, neighbours.__getitem__)


def _last_runs(jobs: Collection[int], branch: str) -> dict[int, LastRun]:
    runs = Run.objects.filter(job=OuterRef("pk"), branch=branch, mode=Mode.PRODUCTION)
    runs = runs.exclude(status__in=[Status.SKIPPED, Status.REPLACED]).order_by("-id")
    newest = Job.objects.filter(pk__in=among(jobs)).values(run=Subquery(runs.values("pk")[:1]))
    rows = Run.objects.filter(pk__in=newest).values_list("job", "pk", "status", "finished_at")
    return {job: LastRun(id=pk, status=status, finished_at=end) for job, pk, status, end in rows}


def _contents(datasets: Collection[int], branch: str) -> dict[int, dict[str, Any]]:
    own = Transaction.objects.filter(dataset=OuterRef("pk"), branch=branch).order_by("-position").values("pk")[:1]
    heads = Dataset.objects.filter(pk__in=among(datasets)).values(newest=Coalesce(Subquery(own), "head"))
    rows = Transaction.objects.filter(pk__in=heads).values_list("dataset", "row_count", "created_at")
    found = {dataset: {"rows": count, "updated_at": moment} for dataset, count, moment in rows}
    for dataset, table in Dataset.objects.filter(pk__in=among(datasets)).exclude(table="").values_list("pk", "table"):
        found[dataset] = found.get(dataset, {}) | {"table": table, "rows": None}
    return found


def _branches(user: User, project: Project, asked: str, shown: Collection[int]) -> list[str]:
    """Those of the project's jobs, and the one asked for if anything that is shown is on it."""
    heads = Version.objects.permitted(user).filter(job__project=project, is_head=True).exclude(branch=MAIN)
    names = [MAIN, *heads.order_by("branch").values_list("branch", flat=True).distinct()]
    on_it = (
        Version.objects.filter(job__in=among(shown), is_head=True, branch=asked),
        Transaction.objects.filter(dataset__in=among(shown), branch=asked),
        Schedule.objects.permitted(user).filter(project=project, branch=asked),
    )
    return [*names, asked] if asked not in names and any(rows.exists() for rows in on_it) else names
