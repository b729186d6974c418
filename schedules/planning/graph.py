"""The job specs of a branch, as plain values. Jobs and datasets are both resources, so their ids never collide."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.db.models.fields.json import KT

from jobs.definitions.models import Port, Version

_OF_A_PORT = ("version", "dataset", "is_output", "dataset__table", "made_from")


class Spec(NamedTuple):
    job: int
    inputs: list[int]
    outputs: list[int]
    version: int
    branch: str
    is_draft: bool
    logic: str
    params: dict[str, Any]
    pure: bool
    uses_logical_time: bool
    by_period: bool = False
    git_ref: str | None = None
    tables: Collection[int] = ()
    """Those of its inputs and outputs that are outside tables."""
    parents: Mapping[int, list[int]] = {}
    """By output, for a job that can make each by itself."""

    def sources_of(self, output: int) -> list[int]:
        return self.parents.get(output, self.inputs)

    @property
    def stored_outputs(self) -> list[int]:
        return [dataset for dataset in self.outputs if dataset not in self.tables]

    @property
    def follows_git(self) -> bool:
        """Its code may change without a save."""
        return self.git_ref is not None and not re.fullmatch("[0-9a-fA-F]{40}", self.git_ref)


class Graph:
    def __init__(self, branch: str, specs: Iterable[Spec]) -> None:
        self.branch = branch
        self.specs = {spec.job: spec for spec in specs if not spec.is_draft}
        self.producers: dict[int, list[int]] = defaultdict(list)
        self.readers: dict[int, list[int]] = defaultdict(list)
        for spec in self.specs.values():
            for dataset in spec.outputs:
                self.producers[dataset].append(spec.job)
            for dataset in spec.inputs:
                self.readers[dataset].append(spec.job)


def load_graph(branch: str) -> Graph:
    """Of the whole site, whoever asks."""
    return Graph(branch, load_specs(Version.objects.in_force(branch)))


def load_specs(versions: QuerySet[Version]) -> list[Spec]:
    facts = ("branch", "is_draft", "logic", "workflow_json__params", "pure", "uses_logical_time", "by_period")
    rows = versions.values_list("pk", "job", *facts, KT("workflow_json__git__ref"))
    tables: dict[int, set[int]] = defaultdict(set)
    parents: dict[int, dict[int, list[int]]] = defaultdict(dict)
    specs = {pk: Spec(job, [], [], pk, *rest, tables[pk], parents[pk]) for pk, job, *rest in rows}  # type: ignore[call-arg]
    # By id, as other versions may be in force by now.
    ports = Port.objects.filter(version__in=among(specs)).order_by("dataset_id")
    for version, dataset, is_output, table, made_from in ports.values_list(*_OF_A_PORT):
        (specs[version].outputs if is_output else specs[version].inputs).append(dataset)
        if table:
            tables[version].add(dataset)
        if made_from is not None:
            parents[version][dataset] = made_from
    return list(specs.values())


def among(ids: Iterable[int | None]) -> RawSQL:
    """For `__in`, which is slow to prepare thousands of values one by one."""
    return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, filter(None, ids))) + "}"])
