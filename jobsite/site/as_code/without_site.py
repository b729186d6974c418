"""What can be found wrong in a project's files without its site."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from jobs.definitions.checks import own_faults
from jobs.definitions.documents import JobDocument
from jobs.definitions.wiring import wiring_of
from jobsite.core.access.models import User
from jobsite.core.documents import check_name
from jobsite.core.faults import Fault, Invalid, Refusal, did_you_mean
from jobsite.site.as_code.batch import Batch, Options, placed, untangled
from jobsite.site.as_code.sections import (
    CHANNELS,
    CONNECTIONS,
    DATASETS,
    JOBS,
    LOGSTORES,
    SCHEDULES,
    SECRETS,
    SECTIONS,
    STREAMS,
    Section,
)
from transformations.connections.documents import SETTINGS_KEYS
from transformations.connections.drivers.settings import KINDS
from transformations.pipelines.wiring import Mention, Wiring
from transformations.spl import compile_rule


def check(project: str, body: Mapping[str, Any]) -> tuple[list[Fault], list[Fault]]:
    """Errors, and warnings of names that the files lack and the site may have."""
    batch = Batch(User(), project, body, Options())
    wirings = {name: wiring_of(job) for name, job in batch.documents[JOBS].items() if not job.draft}
    for section in SECTIONS:
        for name, document in batch.documents[section].items():
            with batch.noting(f"{section.key}.{name}"):
                if section is not SECRETS:
                    check_name(name)
                if faults := list(_faults(section, document, wirings.get(name) if section is JOBS else None)):
                    raise Invalid.of(faults)
    _check_graph(batch, wirings)
    try:
        batch.refuse_if_faulty()
    except Refusal as refusal:
        return refusal.faults, list(_unknown_names(batch, wirings))
    return [], list(_unknown_names(batch, wirings))


def _faults(section: Section, document: Any, wiring: Wiring | None) -> Iterator[Fault]:
    if wiring:
        yield from (*wiring.faults, *wiring.flows.faults, *own_faults(document, wiring))
    elif section is SCHEDULES:
        document.build.require_complete()
    elif section is STREAMS:
        compile_rule(document.rule)
    elif section is CONNECTIONS:
        for part in SETTINGS_KEYS:
            try:
                if given := getattr(document, part):
                    KINDS[document.kind].replacing(None, given)
            except Invalid as refusal:
                yield from (placed(part, fault) for fault in refusal.faults)


def _check_graph(batch: Batch, wirings: dict[str, Wiring]) -> None:
    producers: dict[str, str] = {}
    tables = {name for name, dataset in batch.documents[DATASETS].items() if dataset.external}
    for name in wirings:
        for output in batch.outputs_of(name):
            if output not in tables and (first := producers.setdefault(output, name)) != name:
                with batch.noting(f"jobs.{name}"):
                    raise Invalid(f"The dataset `{output}` is already produced by `{first}`.")
    reads, triggers = defaultdict(set), defaultdict(set)
    for name, wiring in wirings.items():
        makers = (producers.get(_local(batch, read.name)) for read in wiring.reads)
        reads[name] = {maker for maker in makers if maker and maker != name}
    for name, job in batch.documents[JOBS].items():
        triggers[name] = {_local(batch, each) for _, named in job.trigger_by for each in named}
    for needs, words in ((reads, "depend on their own output"), (triggers, "trigger each other for ever")):
        for cycle in untangled(needs)[1]:
            with batch.noting(f"jobs.{cycle[0]}"):
                raise Invalid(f"These jobs would {words}: {' → '.join(f'`{each}`' for each in cycle)}.")


def _unknown_names(batch: Batch, wirings: dict[str, Wiring]) -> Iterator[Fault]:
    known = {section: set(batch.given[section]) for section in SECTIONS}
    known[DATASETS] |= {output for job in batch.given[JOBS] for output in batch.outputs_of(job)}
    named = [
        (f"jobs.{name}", section, mention)
        for name, wiring in wirings.items()
        for section, mentions in _named_by(batch.documents[JOBS][name], wiring).items()
        for mention in mentions
    ]
    for name, schedule in batch.documents[SCHEDULES].items():
        for section, key in ((DATASETS, "targets"), (JOBS, "jobs")):
            mentions = _mentions(f"build.{key}", getattr(schedule.build, key))
            named += [(f"schedules.{name}", section, mention) for mention in mentions]
    for place, section, mention in named:
        if "/" not in (name := _local(batch, mention.name)) and name not in known[section]:
            hint = did_you_mean(name, known[section]) or "The site must have it."
            yield placed(place, mention.fault(f"The files have no {section.label} `{name}`.", hint))


def _named_by(job: JobDocument, wiring: Wiring) -> dict[Section, list[Mention]]:
    jobs = [mention for key, named in job.trigger_by for mention in _mentions(f"trigger_by.{key}", named)]
    awaited = _mentions("wait_for.connection", [job.wait_for.connection] if job.wait_for else [])
    return {
        DATASETS: list(wiring.reads),
        LOGSTORES: list(wiring.logstores),
        SECRETS: wiring.secrets,
        CONNECTIONS: [*wiring.connections, *awaited],
        CHANNELS: _mentions("alerts", [*job.alerts.success, *job.alerts.failure]),
        JOBS: jobs + _mentions("for_each.items", [job.for_each.source] if job.for_each else []),
    }


def _mentions(field: str, names: list[Any]) -> list[Mention]:
    return [Mention(name=name, field=field) for name in names if name]


def _local(batch: Batch, reference: str) -> str:
    return reference.removeprefix(f"{batch.project_name}/")
