"""Where a dataset's column comes from, what uses it, and which jobs a change of it would break."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import BaseModel, Field

from jobs.definitions.documents import Workflow
from jobs.definitions.models import Job, Port, Version
from jobs.definitions.tables import DIALECTS
from jobs.definitions.wiring import wiring_of
from jobsite.core.access.models import User
from jobsite.core.faults import Fault
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import newest
from transformations.pipelines.column_lineage import HIDDEN, Frame, Trace, trace_pipeline
from transformations.pipelines.graph import Node
from transformations.pipelines.merges import VALID_FROM, VALID_TO

MOST_JOBS = 100


class ColumnOf(BaseModel):
    dataset: str | None = Field(description="As this project names it. Null for a source that is no dataset.")
    stage: str | None = Field(None, description="That source's.")
    column: str


class Making(BaseModel):
    job: str
    made_from: list[ColumnOf]
    is_hidden: bool = Field(description="Code makes it, or a part of it, so its sources are not known.")


class Use(BaseModel):
    job: str
    how: Literal["named", "passed_on", "code"] = Field(
        description="`code`: the job gets it, and may or may not use it."
    )
    makes: list[ColumnOf]


class ColumnLineage(BaseModel):
    made_by: list[Making]
    used_by: list[Use]


def columns_in(dataset: Dataset, branch: str) -> list[dict[str, str]]:
    if dataset.is_outside:
        return dataset.table_columns
    return head.schema if (head := newest(dataset, branch)) else []


@dataclass
class _Traced:
    """Of one version. A source's key is its dataset's id, or else its stage's name behind a colon."""

    version: Version
    branch: str
    about: int
    """The dataset that is asked about. A dbt project's other models need not be read."""

    @cached_property
    def ports(self) -> list[Port]:
        return list(self.version.ports.select_related("dataset__project"))

    @cached_property
    def trace(self) -> Trace:
        """Its `outputs` are by the dataset's id."""
        workflow = self.version.workflow
        if workflow.dbt:
            return self._of_models()
        inputs = [self._frame(port.dataset) for port in self.ports if not port.is_output]
        if not workflow.stages:
            found = Trace()
            hidden = found.hide(inputs, "code")
            found.outputs = {str(port.dataset_id): hidden for port in self.ports if port.is_output}
            return found
        found = trace_pipeline(workflow.stages, self._source)
        sinks = {write.name: [write.stage] for write in wiring_of(workflow).writes}
        found.outputs = {
            str(port.dataset_id): found.outputs[stage]
            for port in self.ports
            for stage in (sinks.get(port.reference, port.stages) if port.is_output else ())
            if stage in found.outputs
        }
        return found

    def _frame(self, dataset: Dataset) -> Frame:
        return Frame.of_source(str(dataset.pk), (column["name"] for column in columns_in(dataset, self.branch)))

    def _as_tables(self, datasets: list[Dataset]) -> dict[str, Frame]:
        """Also under the default schema's name."""
        spellings = [
            (each, prefix) for each in datasets for prefix in ("", "public.") if not (prefix and "." in each.table)
        ]
        return {prefix + each.table: self._frame(each) for each, prefix in spellings}

    def _source(self, node: Node, trace: Trace) -> Frame:
        assert node.stage is not None
        config, tables = node.stage.config, [port.dataset for port in self.ports if node.name in port.stages]
        if tables and getattr(config, "query", None):
            return trace.query(config.query, DIALECTS[node.stage.type_name], self._as_tables(tables), node.name)
        named = [port.dataset for port in self.ports if port.reference == getattr(config, "dataset", None)]
        if found := tables or named:
            return self._frame(found[0])
        return Frame.of_source(f":{node.name}", self.version.shown_types.get(node.name, {}).keys() - {"*"})

    def _of_models(self) -> Trace:
        found, datasets = Trace(), {port.dataset_id: port.dataset for port in self.ports}
        for port in self.ports:
            if port.is_output and (self.about in (port.dataset_id, *(port.made_from or ()))):
                parents = [datasets[pk] for pk in port.made_from or () if pk in datasets]
                found.outputs[str(port.dataset_id)] = found.query(
                    port.query, "postgres", self._as_tables(parents), "dbt"
                )
        return found


def _traced(user: User | None, dataset: Dataset, branch: str) -> Iterator[tuple[_Traced, bool]]:
    """The jobs that read or write it, and whether each writes it."""
    versions = Version.objects.in_force(branch).filter(ports__dataset=dataset)
    versions = versions.filter(job__in=Job.objects.permitted(user).values("pk")) if user else versions
    for version in versions.select_related("job__project").distinct().order_by("job__name")[:MOST_JOBS]:
        traced = _Traced(version, branch, dataset.pk)
        yield traced, any(port.is_output and port.dataset_id == dataset.pk for port in traced.ports)


def _uses(traced: _Traced, dataset: Dataset, column: str) -> tuple[str | None, list[tuple[int, str]]]:
    """How, if at all, and the columns that are made of it."""
    trace, own = traced.trace, (str(dataset.pk), column)
    outputs = {port.dataset_id: port.dataset for port in traced.ports if port.is_output and port.dataset != dataset}
    made = [
        (int(key), name)
        for key, frame in trace.outputs.items()
        if int(key) in outputs
        for name in dict.fromkeys(
            [*frame.columns, *(c["name"].lower() for c in columns_in(outputs[int(key)], traced.branch))]
        )
        if own in frame.of(name)
    ]
    return (
        "named" if own in trace.named else "code" if own in trace.given_to_code else "passed_on" if made else None,
        made,
    )


def lineage_of_column(user: User, dataset: Dataset, column: str, branch: str) -> ColumnLineage:
    """Through the jobs that the user may see, and naming only the datasets that they may."""
    found, column, home = ColumnLineage(made_by=[], used_by=[]), column.lower(), dataset.project_id

    def named(pairs: list[tuple[int, str]]) -> list[ColumnOf]:
        seen = Dataset.objects.permitted(user).select_related("project").in_bulk({pk for pk, _ in pairs})
        return [
            ColumnOf(dataset=seen[pk].reference_from(home), column=name) for pk, name in sorted(pairs) if pk in seen
        ]

    for traced, writes in _traced(user, dataset, branch):
        job = traced.version.job.reference_from(home)
        if writes:
            origins = sorted(traced.trace.outputs.get(str(dataset.pk), Frame.hidden_by("")).of(column))
            sources = named([(int(key), name) for key, name in origins if key.isdecimal()])
            sources += [ColumnOf(dataset=None, stage=key[1:], column=name) for key, name in origins if key[:1] == ":"]
            found.made_by.append(Making(job=job, made_from=sources, is_hidden=any(key == HIDDEN for key, _ in origins)))
        how, made = _uses(traced, dataset, column)
        if how and (made or not writes):
            found.used_by.append(Use.model_validate({"job": job, "how": how, "makes": named(made)}))
    return found


def broken_by(user: User, version: Version, workflow: Workflow) -> Iterator[Fault]:
    """For a pipeline that has just been checked and saved: the columns that it drops or retypes, and who needs them."""
    sinks = {write.name: write.stage for write in wiring_of(workflow).writes} if workflow.written_types else {}
    for port in version.ports.filter(is_output=True, reference__in=sinks).select_related("dataset") if sinks else ():
        if (types := workflow.written_types.get(stage := sinks[port.reference] or "")) is None:
            continue
        head = newest(port.dataset, version.branch)
        added = (VALID_FROM, VALID_TO) if head and head.merging and head.merging["history"] else ()
        for column in head.schema if head else ():
            name, before = column["name"], column["type"]
            if name in added or (after := types.get(name.lower())) == before:
                continue
            if words := _who_needs(user, port.dataset, name.lower(), version):
                change = f"makes `{name}` `{after}`, not `{before}`" if after else f"drops `{name}`"
                yield Fault(f"In `{port.reference}`, this {change}. {words}", "dataset", stage)


def _who_needs(user: User, dataset: Dataset, column: str, saved: Version) -> str:
    jobs: dict[str, dict[Job, None]] = {"named": {}, "code": {}}
    asked = [(dataset, column)]
    for source, name in asked:
        for traced, writes in _traced(None, source, saved.branch):
            how, made = (None, []) if writes else _uses(traced, source, name)
            if how in jobs:
                jobs[how][traced.version.job] = None
            elif len(asked) < MOST_JOBS:
                outputs = {port.dataset_id: port.dataset for port in traced.ports}
                asked += [(outputs[pk], each) for pk, each in made if (outputs[pk], each) not in asked]
    visible = set(Job.objects.permitted(user).filter(pk__in=[job.pk for some in jobs.values() for job in some]))

    def listed(some: dict[Job, None]) -> str:
        names = [f"`{job.reference_from(saved.job.project_id)}`" for job in some if job in visible]
        return ", ".join(names + [f"{len(some) - len(names)} that you cannot see"] * (len(some) > len(names)))

    sentences = {"named": "These jobs use it, and may break: {}.", "code": "The code of these may use it: {}."}
    return " ".join(sentences[how].format(listed(some)) for how, some in jobs.items() if some)
