"""Gathers what a workflow names into an attempt's workspace, as its process has no database."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jobs.definitions.models import Port, Version
from jobs.execution.logstores import at_one_instant, lay_out_logstores
from jobs.runs.models import DatasetAccess, Run
from jobs.runs.resumptions import Resumption
from jobs.workspaces.folders import Workspace, folder_name
from jobsite.core.access.models import Role, Secret
from jobsite.core.documents import MAIN
from jobsite.core.faults import Conflict, Invalid
from jobsite.core.teams.handover import lost_right
from transformations.connections.folders import folders_of
from transformations.connections.models import Connection, secrets_in
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import (
    View,
    changes_since,
    holdings_of,
    lay_out,
    newest,
    partitions_at,
    view_after,
    view_of,
)
from transformations.pipelines.partitions import Keys
from transformations.pipelines.protocol import CONFIRM, LogstoreSupply
from transformations.pipelines.wiring import Mention, Wiring, Write


@dataclass(frozen=True)
class PinnedInput:
    dataset: Dataset
    view: View
    folder: Path
    incremental: bool
    keys: Keys | None = None
    stamp: str = ""


@dataclass
class Provisions:
    inputs: dict[str, PinnedInput] = field(default_factory=dict)
    partitions: dict[str, PinnedInput] = field(default_factory=dict)
    """By stage, for those that read another part than `inputs` has of their dataset."""
    logstores: dict[str, LogstoreSupply] = field(default_factory=dict)
    outputs: dict[str, Dataset] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    connections: dict[str, dict[str, Any]] = field(default_factory=dict)
    masks: list[str] = field(default_factory=list)
    stage_positions: dict[str, Any] = field(default_factory=dict)
    replaced_positions: dict[str, Any] = field(default_factory=dict)
    folders: dict[Path, bool] = field(default_factory=dict)
    """The connected ones, and whether each may be written to."""
    resumption: Resumption | None = None
    """None unless the run keeps a position."""
    whole_inputs: dict[str, PinnedInput] = field(default_factory=dict)
    whole_logstores: dict[str, LogstoreSupply] = field(default_factory=dict)
    """Incremental inputs once more, in full, for what needs both."""

    tables_read: list[DatasetAccess] = field(default_factory=list)

    @property
    def restarted_inputs(self) -> list[str]:
        has_restarted = not (self.resumption and self.resumption.going_on)
        return [name for name, pinned in self.inputs.items() if pinned.incremental and has_restarted]

    def reads(self) -> list[DatasetAccess]:
        pins = {(pin.dataset.pk, pin.keys): pin for pin in (*self.inputs.values(), *self.partitions.values())}
        return self.tables_read + [
            DatasetAccess(
                dataset=pin.dataset,
                is_output=False,
                transaction=pin.view.transaction,
                rows=pin.view.row_count,
                keys=pin.keys and [*pin.keys],
                stamp=pin.stamp,
            )
            for pin in pins.values()
            if pin.dataset.pk and pin.dataset not in self.outputs.values()
        ]

    def replaces(self, write: Write) -> bool:
        """Whether that append is to take the place of what the dataset holds."""
        return self.resumption is not None and (write.stage or write.name) in self.resumption.beginning

    def new_position(self, stage_positions: dict[str, Any]) -> dict[str, Any]:
        assert self.resumption is not None
        rollbacks, sinks = self.resumption.left_behind()
        pins = [pin for pin in self.inputs.values() if pin.incremental]
        transactions = {str(pin.dataset.pk): pin.view.transaction and pin.view.transaction.pk for pin in pins}
        return {"transactions": transactions | rollbacks, "stages": stage_positions, "sinks": sinks}


def gather(run: Run, wiring: Wiring, workspace: Workspace, *, afresh: str = "") -> Provisions:
    """`afresh` has a line from each stage that could not go on from its position."""
    supplies = Provisions()
    datasets = _datasets(run) if wiring.reads or wiring.writes else {}
    # Unsaved work may read an output that does not exist yet.
    datasets |= {name: Dataset(name=name) for name in wiring.own_inputs if run.is_development and name not in datasets}
    if not run.is_development:
        supplies.outputs = {write.name: _present(datasets, write) for write in wiring.writes}
    if wiring.incremental and not run.is_development:
        _resume(run, wiring, afresh, supplies)
    views = _views_of_changes(run, wiring, datasets, supplies.resumption)
    _pin_inputs(run, wiring, datasets, views, workspace, supplies)
    _pin_whole_inputs(wiring, workspace, supplies)
    _pin_logstores(run, wiring, workspace, supplies)
    for secret in _named(Secret, run, wiring.secrets):
        is_trusted = run.is_production or (run.is_survey and run.branch == MAIN)
        supplies.secrets[secret.name] = secret.value_for(production=is_trusted)
    for connection in _named(Connection, run, [] if run.is_survey else _connections_used(run, wiring)):
        supplies.connections[connection.name] = connection.supply(production=run.is_production)
        supplies.masks += secrets_in(supplies.connections[connection.name])
    supplies.folders = folders_of(supplies.connections.values())
    supplies.masks += supplies.secrets.values()
    return supplies


def _pin_inputs(
    run: Run, wiring: Wiring, datasets: dict[str, Dataset], views: dict[str, View], workspace: Workspace, to: Provisions
) -> None:
    """`views` has those of the incremental ones. All reads of one dataset see the same transaction."""
    for number, read in enumerate(sorted(wiring.reads, key=lambda read: bool(read.keys))):
        dataset, pinned = _present(datasets, read), to.inputs.get(read.name)
        folder = workspace.inputs / (f"_partitions-{number}" if pinned else folder_name(read.name))
        is_own = read.name in wiring.own_inputs
        if not dataset.pk:
            pin = PinnedInput(dataset, view_after(None), folder, False)
        elif read.keys:
            head = pinned.view.transaction if pinned else newest(dataset, run.branch)
            view, stamp = partitions_at(dataset, head, read.keys)
            if not stamp and read.keys.first == read.keys.last and not is_own:
                raise _lacking(run, read, dataset, f"has no partition {read.keys}")
            pin = PinnedInput(dataset, view, folder, False, read.keys, stamp)
            to.partitions |= {read.stage: pin} if read.stage else {}
        elif pinned:
            continue
        else:
            pin = PinnedInput(dataset, views.get(read.name) or view_of(dataset, run.branch), folder, read.name in views)
        # Its job may have run and found nothing to write.
        if pin.view.transaction is None and not (
            is_own or read.incremental or holdings_of(dataset, run.branch).exists()
        ):
            raise _lacking(run, read, dataset, "has not been written yet")
        lay_out(pin.view, folder)
        to.inputs.setdefault(read.name, pin)


def _pin_whole_inputs(wiring: Wiring, workspace: Workspace, to: Provisions) -> None:
    """For the sinks that catch up, and for a stage that reads all of what another reads incrementally."""
    wanted = wiring.flows.datasets_among(to.resumption.read_twice if to.resumption else set())
    plain = [read for read in wiring.reads if to.inputs[read.name].incremental and not (read.incremental or read.keys)]
    for number, name in enumerate(wanted | {read.name for read in plain}):
        pin, folder = to.inputs[name], workspace.inputs / f"_whole-{number}"
        to.whole_inputs[name] = whole = PinnedInput(pin.dataset, view_after(pin.view.transaction), folder, False)
        lay_out(whole.view, folder)
    to.partitions |= {read.stage: to.whole_inputs[read.name] for read in plain if read.stage}


def _pin_logstores(run: Run, wiring: Wiring, workspace: Workspace, to: Provisions) -> None:
    twice = [read for read in wiring.logstores if to.resumption and read.key in to.resumption.read_twice]
    with at_one_instant() if twice else nullcontext():
        folder = workspace.inputs / "_segments"
        to.logstores = lay_out_logstores(run, wiring.logstores, folder, to.stage_positions, to.replaced_positions)
        to.whole_logstores = lay_out_logstores(run, twice, folder / "whole", {}, {})


def _lacking(run: Run, read: Mention, dataset: Dataset, complaint: str) -> Invalid:
    writing = Port.objects.filter(dataset=dataset, is_output=True, version__in=Version.objects.in_force(run.branch))
    hint = "No job writes it."
    if writer := writing.values_list("version__job__project", "version__job__name").first():
        job = f"the job `{writer[1]}`" if writer[0] == run.project_id else "the job of another project"
        hint = f"First run {job}, which writes it."
    return Invalid.of([read.fault(f"The input `{read.name}` {complaint}.", hint)])


def _connections_used(run: Run, wiring: Wiring) -> list[Mention]:
    """A sink that the run skips needs no development settings."""
    return [each for each in wiring.connections if run.is_production or each.stage not in wiring.outside_sinks]


def _datasets(run: Run) -> dict[str, Dataset]:
    """By reference. Rights across projects are those of whoever last saved the job, as they are now."""
    assert run.version is not None
    ports = list(run.version.ports.select_related("dataset"))
    for port in ports:
        if port.dataset.project_id != run.project_id:
            author, role = run.version.runs_as, Role.EDITOR if port.is_output else Role.VIEWER
            if not (author and author.is_active and Dataset.objects.permitted(author, role).filter(pk=port.dataset_id)):
                raise lost_right("job", author, f"no longer has the {role.word} role on `{port.reference}`")
    return {port.reference: port.dataset for port in ports}


def _present(datasets: dict[str, Dataset], mention: Mention) -> Dataset:
    if mention.name not in datasets:
        raise Invalid.of([mention.fault(f"The dataset `{mention.name}` has been deleted.")])
    if datasets[mention.name].is_outside:
        raise Invalid.of([mention.fault(f"`{mention.name}` is a table in another database.", "Use a database stage.")])
    return datasets[mention.name]


def _resume(run: Run, wiring: Wiring, afresh: str, to: Provisions) -> None:
    to.resumption = resumption = Resumption(run, wiring.flows, afresh)
    if not run.confirmed and (losses := resumption.losses):
        raise Conflict(losses, hint=CONFIRM)
    to.stage_positions, to.replaced_positions = resumption.stage_positions(resumption.going_on), resumption.to_verify


def _views_of_changes(
    run: Run, wiring: Wiring, datasets: dict[str, Dataset], resumption: Resumption | None
) -> dict[str, View]:
    going_on = wiring.flows.datasets_among(resumption.going_on if resumption else set())
    views = {}
    for read in filter(lambda read: read.incremental, wiring.reads):
        dataset = _present(datasets, read)
        last = resumption.last_read(dataset) if resumption and read.name in going_on else None
        views[read.name], restarted = changes_since(dataset, run.branch, last)
        if last and restarted:
            raise Conflict(f"The dataset `{read.name}` was replaced just as the run began.", hint="Run it again.")
    return views


def _named(model: Any, run: Run, mentions: list[Mention]) -> list[Any]:
    if not mentions:
        return []
    found = {row.name: row for row in model.objects.filter(project=run.project_id, name__in={m.name for m in mentions})}
    if gone := [mention for mention in mentions if mention.name not in found]:
        raise Invalid.of(
            mention.fault(f"The {model._meta.verbose_name} `{mention.name}` was deleted.") for mention in gone
        )
    return list(found.values())
