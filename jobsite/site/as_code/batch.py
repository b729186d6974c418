"""One apply: what its documents want, and all that is wrong with them."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, TypeVar

from pydantic import Field

from jobs.definitions.documents import JobDocument, Workflow
from jobs.definitions.wiring import wiring_of
from jobsite.core.access.models import Project, User
from jobsite.core.documents import MAIN, Document, Name, Part, same_json
from jobsite.core.faults import Fault, Invalid, Refusal, did_you_mean
from jobsite.core.teams.projects import ProjectDocument
from jobsite.site.as_code.repository import Repository, with_repository
from jobsite.site.as_code.sections import (
    CHANNELS,
    CONNECTIONS,
    FOUNDATIONS,
    JOBS,
    SCHEDULES,
    SECTIONS,
    STREAMS,
    Section,
    Stored,
    plain_settings,
)
from jobsite.site.as_code.yaml_text import plain
from transformations.connections.documents import SETTINGS_KEYS, ConnectionDocument
from transformations.connections.drivers.settings import KINDS
from transformations.connections.models import Connection

D = TypeVar("D", bound=Document)
T = TypeVar("T")
State = dict[Section, dict[str, Stored]]

_KEYS = ["project", "git", *(section.key for section in SECTIONS)]


class Options(Part):
    dry_run: bool = False
    prune: bool = Field(False, description="Delete what the body lacks, except for what holds data or secret values.")
    written_for: str = Field("", description="The project that the documents are of; by default `project.name`.")
    branch: Name = Field(MAIN, description="Save the jobs' workflows there, and change nothing that `main` has.")
    ref: str = Field("", max_length=250, description="The Git ref for the jobs of the project's repository.")
    overwrite: bool = Field(True, description="If false, it is refused if a change made on the site would be lost.")


class Batch:
    def __init__(self, user: User, project: str, body: Mapping[str, Any], options: Options) -> None:
        self.user, self.project_name, self.options, self.branch = user, project, options, options.branch
        named = options.written_for or (isinstance(body.get("project"), dict) and body["project"].get("name"))
        # The project that the files are of, if they are applied to another.
        self.original = str(named) if named and str(named) != project else None
        self.warnings: list[Fault] = []
        self._refusals: list[tuple[str, Refusal]] = []
        self.given: dict[Section, Mapping[str, Any]] = {}
        self.documents: dict[Section, dict[str, Any]] = {section: {} for section in SECTIONS}
        self.project_document: ProjectDocument | None = None
        for key in sorted(body.keys() - _KEYS):
            hint = did_you_mean(key, _KEYS) or f"Use `{'`, `'.join(_KEYS)}`."
            self._refusals.append((key, Invalid("There is no such section.", hint=hint)))
        entries, block = {section: body.get(section.key) or {} for section in SECTIONS}, body.get("git")
        if (own := body.get("project")) is not None:
            with self.noting("project"):
                if isinstance(own, dict) and "git" in own:
                    if block:
                        raise Invalid("The `git` block is given twice.", "git")
                    own, block = {key: value for key, value in own.items() if key != "git"}, own["git"]
                self.project_document = _checked(ProjectDocument, own)
        with self.noting("git" if "git" in body else "project.git" if block else "jobs"):
            repository = _checked(Repository, block) if block else None
            if isinstance(entries[JOBS], dict):
                entries[JOBS] = with_repository(entries[JOBS], repository, options.ref)
        for section in SECTIONS:
            self._read(section, entries[section])
        if options.ref and not self._refusals and all(not job.git for job in self.documents[JOBS].values()):
            self.warnings.append(Fault("No job comes from Git, so the ref changes nothing.", "jobs"))

    def _read(self, section: Section, entries: Any) -> None:
        if not isinstance(entries, dict):
            self._refusals.append((section.key, Invalid("This must map names to documents.")))
            entries = {}
        self.given[section] = entries
        for name, entry in entries.items():
            with self.noting(f"{section.key}.{name}"):
                self.documents[section][name] = _checked(section.document, {} if entry is None else entry)
                if self.original:
                    self._keep_off_the_original(section, name)

    def _keep_off_the_original(self, section: Section, name: str) -> None:
        """A copy must not write to the project that it is a copy of. Code knows a dataset by its name as written."""
        document, prefix = self.documents[section][name], f"{self.original}/"
        written: dict[str, list[str]] = {}
        if section is JOBS:
            written = {"stages" if document.stages else "outputs": self.outputs_of(name)}
        elif section is SCHEDULES:
            written = {"build.targets": document.build.targets, "build.jobs": document.build.jobs}
        elif section is STREAMS:
            for destination in document.destinations:
                destination.project = None if destination.project == self.original else destination.project
        for field, references in written.items():
            if found := next((each for each in references if each.startswith(prefix)), None):
                message = f"In `{self.project_name}`, this would still write to `{found}`."
                hint = f"Write `{found.removeprefix(prefix)}`, which means that of whichever project it is applied to."
                raise Invalid(message, field, hint=hint)

    @contextmanager
    def noting(self, place: str) -> Iterator[None]:
        """A refusal inside is kept for the end, and the work goes on. Actions undo themselves when they refuse."""
        try:
            yield
        except Refusal as refusal:
            self._refusals.append((place, refusal))

    def faulty_places(self) -> set[str]:
        return {place for place, _ in self._refusals}

    def refuse_if_faulty(self) -> None:
        if not self._refusals:
            return
        places = self.faulty_places()
        # What names a faulty object is not wrong for that.
        echoes = {
            f"There is no {section.label} `{reference}`."
            for section in SECTIONS
            for name in self.given[section]
            if f"{section.key}.{name}" in places
            for reference in (name, f"{self.project_name}/{name}")
        }
        faults = dict.fromkeys(placed(place, fault) for place, refusal in self._refusals for fault in refusal.faults)
        statuses = {refusal.status for _, refusal in self._refusals}
        joined = Refusal.of([fault for fault in faults if fault.message not in echoes] or faults)
        joined.status = statuses.pop() if len(statuses) == 1 else Invalid.status
        raise joined

    def state(self, project: Project | None) -> State:
        return {section: self._stored(section, project) if project else {} for section in SECTIONS}

    def _stored(self, section: Section, project: Project) -> dict[str, Stored]:
        stored = section.stored(self.user, project, self.branch)
        return {name: each for name, each in stored.items() if name in self.given[section] or not each.is_implied}

    def differing(self, section: Section, state: State) -> dict[str, Any]:
        """The documents that have to be saved. The others need no right but to see them."""
        stored = state[section]
        return {
            name: document
            for name, document in sorted(self.documents[section].items())
            if name not in stored or _may_differ(section, document, stored[name])
        }

    def confine_to_branch(self, state: State) -> None:
        """Leave out all that would change `main`. What is missing is created, as the jobs may need it."""
        for section in SECTIONS:
            for name, document in self.differing(section, state).items():
                stored, left = state[section].get(name), ""
                if section is JOBS:
                    self.documents[JOBS][name], left = _workflow_alone(document, stored)
                elif stored or section not in FOUNDATIONS:
                    del self.documents[section][name]
                    # Secret values are not compared, so nothing is known to differ.
                    left = "" if stored and any(stored.secrets.values()) else "It"
                elif section is CHANNELS and document.default_on_failure:
                    self.documents[section][name] = document.model_copy(update={"default_on_failure": False})
                    left = "Its `default_on_failure`"
                if left:
                    message = f"{left} belongs to no branch, so it waits for an apply to `main`."
                    self.warnings.append(Fault(message, f"{section.key}.{name}"))

    def put(self, section: Section, name: str, document: Document) -> None:
        with self.noting(f"{section.key}.{name}"):
            on_branch = {"branch": self.branch} if section is JOBS else {}
            section.put(self.user, self.project_name, name, document, **on_branch)

    def outputs_of(self, job: str) -> list[str]:
        """Even of a faulty document, so that those who read them are not blamed."""
        workflow, entry = self.documents[JOBS].get(job), self.given[JOBS][job]
        if workflow is None and isinstance(entry, dict):
            with suppress(Invalid):
                kept = {key: entry[key] for key in ("outputs", "stages", "params") if key in entry}
                workflow = Workflow.checked(kept | {"type": "spark" if "stages" in kept else "python"})
        if workflow is None or workflow.draft:
            return []
        return [write.name.removeprefix(f"{self.project_name}/") for write in wiring_of(workflow).writes]


def placed(place: str, fault: Fault) -> Fault:
    return replace(fault, field=f"{place}.{fault.field}" if fault.field else place)


def _workflow_alone(document: JobDocument, stored: Stored | None) -> tuple[JobDocument, str]:
    """With the settings that the job has, and the first of those that the files would change."""
    if stored is None:
        return document.model_copy(update={"active": None}), ""
    given, present = document.settings_json(), stored.row.settings.model_dump(mode="json")
    changed = [key for key in sorted({*given, *present}) if given.get(key) != present.get(key)]
    kept = document.model_copy(update={**dict(stored.row.settings), "active": None})
    return kept, f"The change of `{changed[0]}`" if changed else ""


def _checked(model: type[D], entry: Any) -> D:
    if not isinstance(entry, dict):
        raise Invalid("This must be a mapping of keys to values.")
    try:
        return model.checked(entry)
    except Invalid as refusal:
        raise Invalid.of(_with_hint(model, fault) for fault in refusal.faults) from None


def _with_hint(model: type[Document], fault: Fault) -> Fault:
    if fault.message.startswith("Unknown key"):
        return replace(fault, hint=did_you_mean(fault.field or "", model.model_fields))
    if fault.message == "Input should be a valid string":
        return Fault("This must be text.", fault.field, hint="Put it in quotes.")
    return fault


def _may_differ(section: Section, document: Any, stored: Stored) -> bool:
    """Secret values are never compared here, or someone who may not set them could try out guesses."""
    wanted = plain(document)
    if document.model_fields_set.intersection(section.secret_keys):
        return True
    if section is CONNECTIONS:
        wanted |= _plain_settings(document, stored.row)
    present = dict(stored.document)
    if wanted.pop(section.kept_key, None) not in (present.pop(section.kept_key, False), None):
        return True
    wanted.pop("version", None)
    return not same_json(wanted, present)


def _plain_settings(document: ConnectionDocument, row: Connection) -> dict[str, Any]:
    """Without their defaults, unless they are faulty or hold a secret."""
    kind, parts = KINDS[document.kind], {}
    for part in SETTINGS_KEYS:
        if (given := getattr(document, part)) and given.keys().isdisjoint(kind.secret_keys):
            with suppress(Invalid):
                parts[part] = plain_settings(
                    kind.replacing(getattr(row, part) if row.service == document.kind else None, given)
                )
    return parts


def untangled(needs: Mapping[T, set[T]]) -> tuple[list[T], list[list[T]]]:
    """An order in which each comes after what it needs, and the cycles that had to be cut for that."""
    needs = {key: set(needed) for key, needed in needs.items()}
    cycles: list[list[T]] = []
    while True:
        try:
            return list(TopologicalSorter(needs).static_order()), cycles
        except CycleError as error:
            cycles.append(cycle := error.args[1])
            needs[cycle[1]].remove(cycle[0])
