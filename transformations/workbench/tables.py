"""The tables that a user's query may name, and laying out those that it does."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, When
from django.db.models.functions import Coalesce

from jobsite.core.access.models import Project, Resource, User
from jobsite.core.documents import MAIN, NAME_PATTERN
from jobsite.core.faults import Invalid, did_you_mean
from transformations.datasets.models import Dataset, Transaction
from transformations.datasets.snapshots import View, view_after
from transformations.logstores.models import Logstore, Segment
from transformations.workbench.calls import Bench

# A table's name in SQL, after its schema's if it has one.
Name = tuple[str, ...]
LOGSTORES = "logstores"
_WORD = re.compile(r"\w+")
_IN_QUOTES = re.compile(rf"""(?<=["'])(?:{NAME_PATTERN}/)?{NAME_PATTERN}(?=["'])""")
_MISSING = re.compile(r'Catalog Error: Table with name "?(?:logstores\.)?(.+?)"? does not exist')


@dataclass(frozen=True)
class Table:
    names: list[Name]
    resource: Dataset | Logstore
    view: View | None = None
    """Of a dataset."""

    def put_on(self, bench: Bench) -> tuple[list[Name], Path, bool]:
        if self.view:
            return self.names, bench.put(self.view), False
        folder = bench.new_folder()
        # One statement, so that a compaction meanwhile neither doubles nor drops events.
        segments = Segment.objects.filter(shard__logstore=self.resource.pk).order_by(
            "first_received_at", "shard", "end"
        )
        for number, (file, data) in enumerate(segments.values_list("file", "data").iterator(200)):
            if data is None:
                (folder / f"{number:08}.parquet").hardlink_to(self.resource.folder / file)
            else:
                (folder / f"{number:08}.arrows").write_bytes(data)
        return self.names, folder, True


def named_in(query: str, user: User, project: Project, branch: str) -> list[Table]:
    """Each that the user may see and whose name occurs in the text, which only the confined process parses."""
    words = {*_WORD.findall(query.lower()), *_IN_QUOTES.findall(query.lower())}
    spellings = [*{spelling for word in words for spelling in (word, word.replace("_", "-"))}]
    named = Q(project=project, name__in=spellings)
    if elsewhere := [word.split("/") for word in words if "/" in word]:
        named |= Q(project__name__in={each[0] for each in elsewhere}, name__in={each[1] for each in elsewhere})
    found = Resource.objects.permitted(user).filter(named, kind__in=["dataset", "logstore"]).select_related("project")
    names = _names(list(found), words, project)
    tables = [Table(names[head.dataset_id], head.dataset, view_after(head)) for head in _heads(names, branch)]
    if logstores := [each.pk for each in found if each.kind == "logstore" and each.pk in names]:
        tables += [Table(names[each.pk], each) for each in Logstore.objects.filter(pk__in=logstores)]
    return tables


def _names(resources: list[Resource], words: set[str], project: Project) -> dict[int, list[Name]]:
    """A name goes to a dataset before a Logstore, and to its own before one that has `-` for `_`."""
    owners: dict[Name, int] = {}
    for is_alias in (False, True):
        for each in sorted(resources, key=lambda each: each.kind):
            reference = each.reference_from(project.pk)
            for word in {reference.replace("-", "_")} if is_alias else {reference, each.reference_from(None)}:
                if word in words and not (is_alias and "_" in reference):
                    owners.setdefault((word,), each.pk)
                    if each.kind == "logstore":
                        owners.setdefault((LOGSTORES, word), each.pk)
    names: dict[int, list[Name]] = {}
    for name, pk in owners.items():
        names.setdefault(pk, []).append(name)
    return names


def _heads(datasets: Iterable[int], branch: str) -> QuerySet[Transaction]:
    """As of one instant, so that a run's outputs are all seen before it or all after it."""
    chosen = Dataset.objects.filter(pk__in=list(datasets), table="")
    own = Transaction.objects.filter(dataset=OuterRef("pk"), branch=branch).order_by("-position").values("pk")[:1]
    head = F("head") if branch == MAIN else Coalesce(Subquery(own), F("head"))
    return Transaction.objects.filter(pk__in=chosen.annotate(at=head).values("at")).select_related("dataset")


def explained(refusal: Invalid, user: User, project: Project) -> Invalid:
    """DuckDB knows only the tables that it was given, so it cannot say why another is missing."""
    if not (missing := _MISSING.match(refusal.faults[0].message)):
        return refusal
    name = missing[1].lower()
    visible = {each.reference_from(project.pk): each for each in visible_to(user, project)[:5000]}
    if not (known := visible.get(name) or visible.get(name.replace("_", "-"))) or known.kind != "dataset":
        hint = did_you_mean(name, visible) or "Put a name in double quotes if it has `-` or `/`."
        return Invalid(f"There is no table `{name}`, or you may not see it.", "query", hint=hint)
    if Dataset.objects.get(pk=known.pk).is_outside:
        return Invalid(f"`{name}` is a table in another database, so it cannot be queried here.", "query")
    return Invalid(f"Nothing has been written to `{name}` yet.", "query", hint="Run the job that produces it.")


def visible_to(user: User, project: Project) -> QuerySet[Resource]:
    """Those of the project first."""
    found = Resource.objects.permitted(user).filter(kind__in=["dataset", "logstore"]).select_related("project")
    return found.order_by(Case(When(project=project, then=0)), "project__name", "kind", "name")


def described(resources: list[Resource], project: Project, branch: str) -> Iterator[dict[str, Any]]:
    """Those that can be queried, each with its name in SQL and its columns."""
    schemas = dict(_heads([each.pk for each in resources], branch).values_list("dataset", "schema"))
    taken = {(each.project_id, each.name) for each in resources if each.kind == "dataset"}
    for each in resources:
        reference = each.reference_from(project.pk)
        table = {"name": reference, "kind": each.kind, "sql": f'"{reference}"'}
        if each.kind == "logstore":
            schema = f"{LOGSTORES}." * ((each.project_id, each.name) in taken)
            yield table | {"sql": f"{schema}{table['sql']}", "columns": _recent_fields(each.pk)}
        elif each.pk in schemas:
            yield table | {"columns": schemas[each.pk]}


def _recent_fields(logstore_id: int) -> list[dict[str, str]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    segments = Segment.objects.filter(shard__logstore=logstore_id, shard__next_position=F("end"))
    if not (last := segments.select_related("shard__logstore").order_by("-last_received_at").first()):
        return []
    folder = last.shard.logstore.folder
    schema = pq.read_schema(folder / last.file) if last.data is None else pa.ipc.open_stream(last.data).schema
    return [
        {"name": field.name, "type": "bigint" if field.type == pa.int64() else "string"}
        for field in schema
        if not pa.types.is_map(field.type)
    ]
