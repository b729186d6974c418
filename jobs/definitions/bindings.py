"""From the names in a workflow to the resources that they stand for. Nobody gains through a job what they lack."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from jobs.definitions.models import Version
from jobsite.core.access.models import Project, Resource, Role, Secret, User
from jobsite.core.access.resources import load_for_put, load_project, resolve
from jobsite.core.faults import Fault, Forbidden, Invalid, NotFound
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset
from transformations.logstores.models import Logstore
from transformations.pipelines.wiring import Mention, Wiring

R = TypeVar("R", bound=Resource)


@dataclass
class Bindings:
    user: User
    project: Project
    branch: str
    wiring: Wiring
    inputs: dict[str, Dataset] = field(default_factory=dict)
    outputs: dict[str, Dataset] = field(default_factory=dict)
    """Those that do not exist yet are unsaved."""
    logstores: dict[str, Logstore] = field(default_factory=dict)
    secrets: dict[str, Secret] = field(default_factory=dict)
    connections: dict[str, Connection] = field(default_factory=dict)
    missing: list[Fault] = field(default_factory=list)
    changing_inputs: set[str] = field(default_factory=set)
    """Their producers change along with this workflow, so their present columns tell nothing."""
    sources_may_follow: bool = False
    awaited_tables: list[Fault] = field(default_factory=list)
    """Those that its check has then done without."""
    saved: Version | None = None
    """The version that this workflow would replace."""

    @property
    def others_inputs(self) -> dict[str, Dataset]:
        """Its own previous output is no part of the graph, or the job would never be fresh."""
        return {name: dataset for name, dataset in self.inputs.items() if name not in self.outputs}

    @property
    def resources(self) -> list[Resource]:
        kinds = (self.inputs, self.outputs, self.logstores, self.secrets, self.connections)
        return [resource for named in kinds for resource in named.values()]


def bind(user: User, project: Project, branch: str, wiring: Wiring, saved: Version | None = None) -> Bindings:
    """What is not there, or not visible, is listed in `missing`. What the user may see but not use is Forbidden."""
    bindings, own = Bindings(user, project, branch, wiring, saved=saved), wiring.own_inputs
    bindings.inputs = _resolve_all(
        bindings, Dataset, [read for read in wiring.reads if read.name not in own], Role.VIEWER
    )
    bindings.logstores = _resolve_all(bindings, Logstore, wiring.logstores, Role.VIEWER)
    bindings.secrets = _resolve_all(bindings, Secret, wiring.secrets, Role.EDITOR)
    bindings.connections = _resolve_all(bindings, Connection, wiring.connections, Role.EDITOR)
    for write in wiring.writes:
        project_name, _, name = write.name.rpartition("/")
        try:
            bindings.outputs[write.name] = load_for_put(Dataset, user, project_name or project.name, name)
        except NotFound as refusal:
            bindings.missing.append(write.fault(str(refusal)))
        except Forbidden:
            raise Forbidden.of([write.fault(f"Writing `{write.name}` needs the editor role on it.")]) from None
    bindings.inputs |= {name: dataset for name, dataset in bindings.outputs.items() if name in own}
    bindings.missing += _misused_tables(bindings)
    bindings.missing += _second_spellings("read", wiring.reads, bindings.inputs)
    bindings.missing += _second_spellings("written", wiring.writes, bindings.outputs)
    for mentions, role in ((wiring.files_read, Role.VIEWER), (wiring.files_written, Role.EDITOR)):
        if mentions and (load_project(user, project.name).user_role or Role.GUEST) < role:
            message = f"Using the project's files here needs the {role.label.lower()} role in the project."
            raise Forbidden.of([mentions[0].fault(message)])
    return bindings


def _resolve_all(bindings: Bindings, model: type[R], mentions: Sequence[Mention], role: Role) -> dict[str, R]:
    found: dict[str, R] = {}
    for mention in mentions:
        if "/" in mention.name and model not in (Dataset, Logstore):
            bindings.missing.append(mention.fault(f"`{mention.name}` must belong to this project."))
            continue
        try:
            found[mention.name] = resolve(model, bindings.user, bindings.project, mention.name, role, mention.field)
        except Invalid as refusal:
            bindings.missing += [mention.fault(fault.message, fault.hint) for fault in refusal.faults]
        except Forbidden as refusal:
            raise Forbidden.of(mention.fault(fault.message, fault.hint) for fault in refusal.faults) from None
    return found


def _misused_tables(bindings: Bindings) -> Iterator[Fault]:
    """Code reads and writes an outside table itself, so Jobsite has no rows to hand over or to take."""
    wiring = bindings.wiring
    ways: list[tuple[Mention, Dataset | None, bool]] = [
        *((read, bindings.inputs.get(read.name), bool(read.incremental or read.keys)) for read in wiring.reads),
        *((write, bindings.outputs.get(write.name), write.mode != "snapshot") for write in wiring.writes),
    ]
    for mention, dataset, has_options in ways:
        if dataset and dataset.is_outside and (mention.stage or has_options):
            hint = "Use a database stage." if mention.stage else "Give only its name."
            yield mention.fault(f"`{mention.name}` is a table in another database.", hint)


def _second_spellings(kind: str, mentions: Sequence[Mention], datasets: dict[str, Dataset]) -> list[Fault]:
    """`flights` and `this-project/flights` are one dataset."""
    first: dict[tuple[int | None, str], str] = {}
    return [
        mention.fault(f"`{mention.name}` is already {kind} as `{other}`.")
        for mention in mentions
        if (dataset := datasets.get(mention.name))
        and (other := first.setdefault((dataset.project_id, dataset.name), mention.name)) != mention.name
    ]
