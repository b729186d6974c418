"""Which sinks of an incremental run go on from the job's position, which get everything, and what that would cost."""

from functools import cached_property
from typing import Any

from jobs.definitions.models import Job
from jobs.definitions.wiring import wiring_of
from jobs.runs.fed_sinks import FedSink, Places, Record, digest, earlier_names
from jobs.runs.models import Run
from jobs.runs.upstream import successes
from transformations.datasets.models import Dataset, Transaction, WriteMode
from transformations.datasets.snapshots import newest
from transformations.pipelines.flows import Flows, Inflow, Outflow

MOST_TARGETS = 1000
# The dataset needs the rows of all earlier runs.
_BUILT_UP = ("append", "upsert")
DROPS = "Starting over replaces the rows of {}, and drops those that the source no longer has."
DOUBLES = "Starting over appends everything to {} a second time, unless you first remove it there."


class Resumption:
    """It changes nothing, and the run need not be saved. `afresh` has what stages said when they could not go on."""

    def __init__(self, run: Run, flows: Flows, afresh: str = "") -> None:
        self.run, self.flows, self.afresh = run, flows, afresh.splitlines()
        self.places = Places(run, flows)
        self.position = run.job.positions.filter(branch=run.branch).first()
        self.before, self.after = self._record_before(), self.places.record()
        self.earlier = earlier_names(self.after.sources, self.before.sources)
        sources, sinks = flows.sources.values(), self.places.sinks
        self.heads = {each.name: self._head(each) for each in sinks}
        self.rollbacks = {each.name: self._last_rollback(each) for each in sinks}
        self.stuck = {each.name: reason for each in sources if (reason := self._why_stuck(each))}
        self.beginning = {each.name: reason for each in sinks if (reason := self._why_beginning(each))}
        """The sinks that get everything, and why."""
        if not flows.are_separable and (reasons := [*self.stuck.values(), *self.beginning.values()]):
            self.stuck = dict.fromkeys(flows.sources, reasons[0])
            self.beginning = {each.name: reasons[0] for each in sinks} | self.beginning
        in_full = {name for each in sinks if each.name in self.beginning for name in each.sources}
        in_part = {name for each in sinks if each.name not in self.beginning for name in each.sources}
        self.going_on = flows.sources.keys() - self.stuck.keys() - (in_full - in_part)
        """The sources that give what is new."""
        self.read_twice = in_full & in_part
        """Those of them that also give everything, to other sinks."""

    def stage_positions(self, names: set[str]) -> dict[str, Any]:
        saved = self.position.stages if self.position else {}
        return {name: saved[self.earlier[name]] for name in names if self.earlier.get(name) in saved}

    def last_read(self, dataset: Dataset) -> Transaction | None:
        last = self.position and self.position.transactions.get(str(dataset.pk))
        return dataset.transactions.filter(pk=last).first() if last else None

    @property
    def losses(self) -> str:
        """What only a person may let happen, or nothing."""
        reasons, costs = [], []
        for sink in self.places.sinks:
            if cost := self._cost(sink):
                reasons.append(self.beginning.get(sink.name, ""))
                costs.append(cost)
        return " ".join(filter(None, dict.fromkeys([*reasons, *costs])))

    @property
    def to_verify(self) -> dict[str, Any]:
        """The positions of the sources that have to show, as they are read, that no row is lost."""
        replaced = [sink for sink in self.places.sinks if self._drops_rows(sink) and not self.run.confirmed]
        return self.stage_positions({name for sink in replaced for name in sink.sources})

    @property
    def newcomers(self) -> list[str]:
        """The outside sinks that may already hold what they are about to get, as when a server has moved."""
        unknown = [sink.name for sink in self.places.sinks if self._appends_anew(sink) and not self._fed(sink)]
        return unknown if unknown and not self.run.confirmed and self.last_success and not self._was_reset else []

    @property
    def continued(self) -> list[str]:
        """The outside sinks whose tables have to hold the rows of earlier runs."""
        sinks = [sink for sink in self.places.sinks if sink.is_outside and sink.effect in _BUILT_UP]
        return [sink.name for sink in sinks if sink.name not in self.beginning and not sink.is_series]

    def left_behind(self) -> tuple[dict[str, int], dict[str, Any]]:
        """For the position after a success: the outputs' last rollbacks, and its `sinks`."""
        rollbacks: dict[str, int] = {}
        for sink in self.places.sinks:
            rollbacks |= self.rollbacks[sink.name]
            fed, head = self.after.sinks[self.places.identity(sink.place)], self.heads[sink.name]
            fed.head = None if sink.is_outside else head.position if head else 0
            if sink.name not in self.beginning and (before := self._fed(sink)):
                fed.has_other_rows, fed.targets = self._has_other_rows(sink, before), before.targets
            if sink.dated_target:
                fed.targets = [*fed.targets[1 - MOST_TARGETS :], digest(sink.dated_target)]
        return rollbacks, self.after.model_dump(mode="json")

    @cached_property
    def last_success(self) -> Run | None:
        return last_success(self.run.job, self.run.branch)

    @property
    def _was_reset(self) -> bool:
        last = None if self.position else self.last_success
        return bool(last and last.version and last.version.incremental)

    def _record_before(self) -> Record:
        if not self.position:
            return Record()
        if self.position.sinks:
            return Record.model_validate(self.position.sinks)
        # A position without a record is that of the workflow which last succeeded.
        last = self.last_success
        if not (last and last.version and last.version.incremental):
            return Record()
        return Places(last, wiring_of(last.version.workflow, last.values).flows).record()

    def _fed(self, sink: Outflow) -> FedSink | None:
        return self.before.sinks.get(self.places.identity(sink.place))

    def _head(self, sink: Outflow) -> Transaction | None:
        """On the run's own branch, as what it does there takes nothing from main."""
        dataset = self.places.dataset(sink.place)
        head = dataset and newest(dataset, self.run.branch)
        return head if head and head.branch == self.run.branch else None

    def _last_rollback(self, sink: Outflow) -> dict[str, int]:
        """As a position keeps it, beside the transactions read. Empty if there has been none."""
        if sink.effect not in _BUILT_UP or not (head := self.heads[sink.name]):
            return {}
        rollbacks = head.dataset.transactions.filter(branch=head.branch, mode=WriteMode.ROLLBACK).order_by("-position")
        return {f"rollback:{head.dataset_id}": pk for pk in rollbacks.values_list("pk", flat=True)[:1]}

    def _why_stuck(self, source: Inflow) -> str:
        if not self.position:
            return "The job has not read incrementally before."
        if dataset := self.places.dataset(source.place):
            if source.name not in self.earlier:
                return f"The job has not read `{source.place.subject[0]}` before."
            head, last = newest(dataset, self.run.branch), self.last_read(dataset)
            if last and not (head and head.branch == last.branch and last.position >= head.appends_since):
                return f"The dataset `{source.place.subject[0]}` has not only gained rows since the job last read it."
        elif self.earlier.get(source.name) not in self.position.stages:
            return f"`{source.name}` is new, or reads another server, table, query or column than before."
        return self._said_by(source.name)

    def _said_by(self, stage: str) -> str:
        stages = self.flows.sources.keys() | {sink.name for sink in self.flows.sinks}
        for line in self.afresh:
            # The name may have been masked as a secret.
            if (name := line[1:].partition("`")[0]) == stage or name not in stages:
                return line
        return ""

    def _why_beginning(self, sink: Outflow) -> str:
        if reason := next((self.stuck[name] for name in sorted(sink.sources) if name in self.stuck), ""):
            return reason
        if not (fed := self._fed(sink)):
            return f"The job's last success did not write {sink.label}."
        if added := sorted(name for name in sink.sources if self.earlier[name] not in fed.sources):
            return f"`{added[0]}` has not fed {sink.label} before."
        if fed.latest_only and sink.effect != "replace":
            return f"{sink.label} holds only the last run's rows."
        return self._said_by(sink.name) or self._why_altered(sink, fed)

    def _why_altered(self, sink: Outflow, fed: FedSink) -> str:
        assert self.position is not None
        for name, value in sorted(sink.params.items()):
            if fed.params.get(name) not in (None, digest(value)):
                return f"The parameter `{name}` chooses the rows for {sink.label}, and had another value last time."
        if sink.effect not in _BUILT_UP or not (head := self.heads[sink.name]):
            return ""
        if not self.rollbacks[sink.name].items() <= self.position.transactions.items():
            return f"The dataset {sink.label} was rolled back, and may lack rows that the job has already read."
        if fed.head is not None and head.position > fed.head + 1:
            return f"The dataset {sink.label} has been written in another way since the job last added to it."
        return ""

    def _appends_anew(self, sink: Outflow) -> bool:
        return sink.is_outside and sink.effect == "append" and sink.name in self.beginning

    def _drops_rows(self, sink: Outflow) -> bool:
        head = self.heads[sink.name]
        return sink.effect == "append" and sink.name in self.beginning and bool(head and head.row_count)

    def _cost(self, sink: Outflow) -> str:
        fed = self._fed(sink)
        if self._drops_rows(sink) and not (self._can_refill(sink, fed) if fed else self._reset_covers(sink)):
            return DROPS.format(sink.label)
        if fed and self._appends_anew(sink):
            return DOUBLES.format(sink.label)
        is_rewritten = fed and digest(sink.dated_target) in fed.targets
        if is_rewritten and not sink.latest_only and sink.name not in self.beginning:
            return f"This run's new rows would replace those that an earlier run wrote to {sink.label} for that time."
        return ""

    def _reset_covers(self, sink: Outflow) -> bool:
        """Whoever reset the position was asked about the datasets that it fed."""
        version = self.last_success.version if self._was_reset and self.last_success else None
        return bool(version and version.ports.filter(is_output=True, dataset=self.places.dataset(sink.place)).exists())

    def _has_other_rows(self, sink: Outflow, fed: FedSink) -> bool:
        return fed.has_other_rows or not fed.sources <= {self.earlier.get(name) for name in sink.sources}

    def _can_refill(self, sink: Outflow, fed: FedSink) -> bool:
        """Whether every row that it holds can be read again, or the user has said that it may go."""
        if fed.latest_only or self._has_other_rows(sink, fed) or self._why_altered(sink, fed):
            return False
        for source in (self.flows.sources[name] for name in sink.sources if self.earlier.get(name) in fed.sources):
            dataset = self.places.dataset(source.place)
            last = None if dataset is None or source.follows_changes else self.last_read(dataset)
            if not source.knows_its_losses or (last and not _is_still_held(last)):
                return False
        return True


def last_success(job: Job, branch: str) -> Run | None:
    return successes(job.pk, branch).select_related("version").first()


def _is_still_held(read: Transaction) -> bool:
    """Whether its rows are all in its dataset, as after a rollback of only later ones."""
    history = read.dataset.transactions.filter(branch=read.branch)
    view = history.order_by("-position").first()
    while view and view.appends_since > read.position:
        cut = history.filter(position=view.appends_since, mode=WriteMode.ROLLBACK).first()
        view = cut and history.filter(position=cut.restored_position or 0).first()
    return not read.row_count or bool(view and view.position >= read.position)
