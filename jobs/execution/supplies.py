"""Gathers what a workflow names into an attempt's workspace, as its process has no database."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jobs.definitions.models import Port, Version
from jobs.execution.logstores import lay_out_logstores
from jobs.execution.workspace import Workspace, folder_name
from jobs.runs.models import DatasetAccess, Position, Run
from jobs.runs.positions import check_can_start_over, last_rollback, rolled_back_since
from jobs.types.base import Mention, Wiring, Write
from jobsite.core.access.models import Role, Secret
from jobsite.core.faults import Forbidden, Invalid
from transformations.connections.folders import folders_of
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset, Mode
from transformations.datasets.reading import View, changes_since, holdings_of, lay_out, newest, partitions_at, view_of
from transformations.pipelines.partitions import Keys
from transformations.pipelines.protocol import LogstoreSupply


@dataclass(frozen=True)
class PinnedInput:
    dataset: Dataset
    view: View
    folder: Path
    incremental: bool
    keys: Keys | None = None
    stamp: str = ""


@dataclass
class Supplies:
    inputs: dict[str, PinnedInput] = field(default_factory=dict)
    partitions: dict[str, PinnedInput] = field(default_factory=dict)
    """By stage, for those that read only some. `inputs` has their datasets too."""
    logstores: dict[str, LogstoreSupply] = field(default_factory=dict)
    outputs: dict[str, Dataset] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)
    connections: dict[str, dict[str, Any]] = field(default_factory=dict)
    masks: list[str] = field(default_factory=list)
    stage_positions: dict[str, Any] = field(default_factory=dict)
    replaced_positions: dict[str, Any] = field(default_factory=dict)
    rollbacks: dict[str, int] = field(default_factory=dict)
    folders: dict[Path, bool] = field(default_factory=dict)
    """The connected ones, and whether each may be written to."""
    starts_over: bool = False
    """Its incremental inputs give everything, so what it appends replaces what it appended before."""

    @property
    def restarted_inputs(self) -> list[str]:
        return [name for name, pinned in self.inputs.items() if pinned.incremental and self.starts_over]

    def reads(self) -> list[DatasetAccess]:
        pins = {(pin.dataset.pk, pin.keys): pin for pin in (*self.inputs.values(), *self.partitions.values())}
        return [
            DatasetAccess(
                dataset=pin.dataset,
                is_output=False,
                transaction=pin.view.transaction,
                rows=pin.view.row_count,
                keys=pin.keys and [*pin.keys],
                stamp=pin.stamp,
            )
            for pin in pins.values()
        ]

    def replaces(self, write: Write) -> bool:
        """Whether that append is to take the place of what the dataset holds."""
        return self.starts_over

    def new_position(self) -> dict[str, Any]:
        pins = [pin for pin in self.inputs.values() if pin.incremental]
        transactions = {str(pin.dataset.pk): pin.view.transaction and pin.view.transaction.pk for pin in pins}
        return {"transactions": transactions | self.rollbacks, "stages": self.stage_positions}


def gather(run: Run, wiring: Wiring, workspace: Workspace, *, afresh: str = "") -> Supplies:
    """`afresh` is a reason to give up the job's position."""
    supplies = Supplies()
    datasets = _datasets(run) if wiring.reads or wiring.writes else {}
    if not run.is_development:
        supplies.outputs = {write.name: _present(datasets, write) for write in wiring.writes}
    views = _views_of_changes(run, wiring, datasets, supplies, afresh) if wiring.incremental else {}
    _pin_inputs(run, wiring, datasets, views, workspace, supplies)
    supplies.logstores = lay_out_logstores(
        run, wiring.logstores, workspace, supplies.stage_positions, supplies.replaced_positions
    )
    for secret in _named(Secret, run, wiring.secrets):
        supplies.secrets[secret.name] = secret.value_for(production=run.is_production)
    for connection in _named(Connection, run, _connections_used(run, wiring)):
        supplies.connections[connection.name] = connection.settings_for(production=run.is_production)
        supplies.masks += connection.secret_values(production=run.is_production)
    supplies.folders = folders_of(supplies.connections.values())
    supplies.masks += supplies.secrets.values()
    return supplies


def _pin_inputs(
    run: Run, wiring: Wiring, datasets: dict[str, Dataset], views: dict[str, View], workspace: Workspace, to: Supplies
) -> None:
    """`views` has those of the incremental ones. All reads of one dataset see the same transaction."""
    for number, read in enumerate(sorted(wiring.reads, key=lambda read: bool(read.keys))):
        dataset, pinned = _present(datasets, read), to.inputs.get(read.name)
        folder = workspace.inputs / (f"_partitions-{number}" if pinned else folder_name(read.name))
        if read.keys:
            view, stamp = partitions_at(pinned.view.transaction if pinned else newest(dataset, run.branch), read.keys)
            if not stamp and read.keys.first == read.keys.last:
                raise _lacking(run, read, dataset, f"has no partition {read.keys}")
            pin = PinnedInput(dataset, view, folder, False, read.keys, stamp)
            to.partitions |= {read.stage: pin} if read.stage else {}
        elif pinned:
            continue
        else:
            pin = PinnedInput(dataset, views.get(read.name) or view_of(dataset, run.branch), folder, read.name in views)
        # Its job may have run and found nothing to write.
        if pin.view.transaction is None and not (read.incremental or holdings_of(dataset, run.branch).exists()):
            raise _lacking(run, read, dataset, "has not been written yet")
        lay_out(pin.view, folder)
        to.inputs.setdefault(read.name, pin)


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
            author, role = run.version.saved_by, Role.EDITOR if port.is_output else Role.VIEWER
            if not (author and author.is_active and Dataset.objects.permitted(author, role).filter(pk=port.dataset_id)):
                raise Forbidden(
                    f"Whoever last saved this job no longer has the {role.label.lower()} role on `{port.reference}`.",
                    hint="Someone who has it can save the job again.",
                )
    return {port.reference: port.dataset for port in ports}


def _present(datasets: dict[str, Dataset], mention: Mention) -> Dataset:
    if mention.name not in datasets:
        raise Invalid.of([mention.fault(f"The dataset `{mention.name}` has been deleted.")])
    return datasets[mention.name]


def _views_of_changes(
    run: Run, wiring: Wiring, datasets: dict[str, Dataset], supplies: Supplies, afresh: str
) -> dict[str, View]:
    """The incremental inputs' views. If one has to start over, all do, or the replaced output would lack rows."""
    incremental = {read.name: _present(datasets, read) for read in wiring.reads if read.incremental}
    position = None if run.is_development else run.job.positions.filter(branch=run.branch).first()
    growing = [supplies.outputs[w.name] for w in wiring.writes if w.mode != Mode.SNAPSHOT and not run.is_development]
    for output in growing:
        supplies.rollbacks |= last_rollback(output, run.branch)
    if position:
        views, reason = {}, afresh or _outdated(position, wiring, growing)
        for name, dataset in incremental.items():
            last = position.transactions.get(str(dataset.pk), 0)
            views[name], restarted = changes_since(dataset, run.branch, dataset.transactions.filter(pk=last).first())
            # An input that had no transaction at the last success has only gained rows since.
            if restarted and last is not None:
                reason = reason or f"The dataset `{name}` has not only gained rows since this job last read it."
        if not reason:
            supplies.stage_positions = position.stages
            return views
        check_can_start_over(run, wiring, reason)
        supplies.replaced_positions = position.stages if growing else {}
    supplies.starts_over = True
    return {name: view_of(dataset, run.branch) for name, dataset in incremental.items()}


def _outdated(position: Position, wiring: Wiring, growing: list[Dataset]) -> str:
    """Why the job cannot go on from there, whatever its inputs hold."""
    if added := [stage for stage in wiring.positioned_stages if stage not in position.stages]:
        return f"The stage `{added[0]}` has no position yet."
    if output := rolled_back_since(position, growing):
        return f"The dataset `{output.name}` was rolled back, and may lack rows that this job has already read."
    return ""


def _named(model: Any, run: Run, mentions: list[Mention]) -> list[Any]:
    if not mentions:
        return []
    found = {row.name: row for row in model.objects.filter(project=run.project_id, name__in={m.name for m in mentions})}
    if gone := [mention for mention in mentions if mention.name not in found]:
        raise Invalid.of(
            mention.fault(f"The {model._meta.verbose_name} `{mention.name}` was deleted.") for mention in gone
        )
    return list(found.values())
