"""A dataset's partitions and periods, as one user may see them."""

from collections.abc import Sequence
from datetime import date

from pydantic import BaseModel, Field

from jobs.runs.models import Run
from jobsite.core.access.models import User
from schedules.planning.graph import Graph, among
from schedules.planning.periodic import Slice, State, held_in, load_periodic
from schedules.planning.reasons import Names, Reason, Why
from schedules.planning.verdicts import Standing
from transformations.datasets.models import Dataset, WriteMode
from transformations.datasets.snapshots import holdings_of

# A build's words for it, "never fresh", would contradict the state beside them.
_FRESH_FOR_ALL_WE_KNOW = {
    Reason(Why.IMPURE): "Its inputs, logic and parameters have not changed, but it may depend on more than these."
}


class Partition(BaseModel):
    key: str = Field(description="For a dataset that is appended to, the period.")
    state: State
    row_count: int
    reason: str
    day: date = Field(description="The logical date of its run.")
    run: int | None = Field(description="The run that made it, or failed to.")


class Partitions:
    """Those of one dataset, on the graph's branch."""

    def __init__(self, dataset: Dataset, graph: Graph) -> None:
        self.dataset, standing = dataset, Standing(graph, [dataset.pk])
        self.slices = standing.slices_of(dataset.pk) if dataset.pk in standing.gaps else _keyed(dataset, standing)
        """In the order of their keys."""
        self.by_period = dataset.pk in standing.gaps
        """A job makes one for each period. Otherwise a key says nothing of a day."""

    def shown_to(self, user: User, slices: Sequence[Slice]) -> list[Partition]:
        names = Names(user, self.dataset.project_id, {each.reason.about for each in slices})
        runs = Run.objects.permitted(user).filter(pk__in=among(each.run for each in slices))
        visible = set(runs.values_list("pk", flat=True))
        words = {reason: names.explain(reason) for reason in {each.reason for each in slices}} | _FRESH_FOR_ALL_WE_KNOW
        return [
            Partition(
                key=each.key,
                state=each.state,
                row_count=each.rows,
                reason=words[each.reason],
                day=each.moment.period.day,
                run=each.run if each.run in visible else None,
            )
            for each in slices
        ]


def partitions_of(user: User, dataset: Dataset, graph: Graph) -> list[Partition]:
    """In the order of their keys."""
    found = Partitions(dataset, graph)
    return found.shown_to(user, found.slices)


def _keyed(dataset: Dataset, standing: Standing) -> list[Slice]:
    graph = standing.graph
    makers = load_periodic((graph.specs[job] for job in graph.producers[dataset.pk]), standing.judge.present)
    for maker in makers.values():
        for target in maker.parts.targets:
            if target.dataset == dataset and target.mode == WriteMode.PARTITION:
                return [standing.with_upstream(each) for each in maker.slices(target, [])]
    # No job writes such partitions any more.
    helds = held_in(holdings_of(dataset, graph.branch).filter(mode=WriteMode.PARTITION))
    reason = Reason(Why.LOGIC if graph.producers[dataset.pk] else Why.NO_PRODUCER)
    state: State = "stale" if graph.producers[dataset.pk] else "fresh"
    return sorted(Slice(each.key, each.moment, state, reason, each.run, each.rows) for each in helds)
