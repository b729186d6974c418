"""The rules between jobs: one producer for each dataset, and no cycle, of data or of triggers.

Callers hold `lock_graph`, as two saves could otherwise close a cycle that neither sees.
"""

from collections import defaultdict, deque
from collections.abc import Iterable

from jobs.definitions.bindings import Bindings
from jobs.definitions.models import Job, JobTrigger, Port, Version
from jobsite.core.access.models import Resource, User
from jobsite.core.access.resources import lock_name
from jobsite.core.faults import Invalid


def lock_graph() -> None:
    lock_name("the graph of jobs")


def cycle_through(start: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """A shortest path from `start` back to itself, with both ends; empty if there is none."""
    following = defaultdict(list)
    for source, target in edges:
        following[source].append(target)
    came_from: dict[int, int] = {}
    frontier = deque([start])
    while frontier and start not in came_from:
        source = frontier.popleft()
        for target in following[source]:
            if target not in came_from:
                came_from[target] = source
                frontier.append(target)
    if start not in came_from:
        return []
    path = [start, came_from[start]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path[::-1]


def check_triggers(user: User, job: Job) -> None:
    """With the job's triggers saved."""
    keys = {each.upstream_id: each.key for each in job.triggers.all()}
    if keys and (cycle := cycle_through(job.pk, JobTrigger.objects.values_list("upstream", "job"))):
        field = f"trigger_by.{keys[cycle[-2]]}"
        path = " → ".join(_names(user, job, cycle))
        raise Invalid(f"These jobs would trigger each other for ever: {path}.", field)


def check_ports(job: Job, bindings: Bindings) -> None:
    """With the job's new version saved. An outside table may have several writers, and lie on a cycle."""
    if not bindings.outputs:
        return
    ports = Port.objects.filter(version__in=Version.objects.in_force(bindings.branch), dataset__table="")
    rivals = ports.filter(is_output=True, dataset__in=bindings.outputs.values()).exclude(version__job=job)
    producer_of = dict(rivals.values_list("dataset", "version__job"))
    for write in bindings.wiring.writes:
        if rival := producer_of.get(bindings.outputs[write.name].pk):
            message = f"The dataset `{write.name}` is already produced by {_names(bindings.user, job, [rival])[0]}."
            raise Invalid.of([write.fault(message, "One job produces a dataset. Write to another one.")])
    if not bindings.inputs:
        return
    rows = ports.values_list("version__job", "dataset", "is_output")
    edges = [(owner, dataset) if is_output else (dataset, owner) for owner, dataset, is_output in rows]
    if cycle := cycle_through(job.pk, edges):
        read = next(read for read in bindings.wiring.reads if bindings.inputs[read.name].pk == cycle[-2])
        path = " → ".join(_names(bindings.user, job, cycle))
        hint = "To read what it wrote before, name the input just as the output." if len(cycle) == 3 else None
        raise Invalid.of([read.fault(f"The job would depend on its own output: {path}.", hint)])


def _names(user: User, job: Job, ids: list[int]) -> list[str]:
    visible = Resource.objects.permitted(user).select_related("project").in_bulk(ids)
    return [
        f"`{visible[pk].reference_from(job.project_id)}`" if pk in visible else "an object that you cannot see"
        for pk in ids
    ]
