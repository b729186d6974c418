"""Which shard of which Logstore each row of a rule's result goes to.

This loads Arrow, so import it where it is used.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

from jobsite.core.access.models import Role
from jobsite.core.faults import Forbidden, Invalid
from jobsite.core.teams.handover import whose_rights
from transformations import spl
from transformations.logstores.models import Logstore
from transformations.spl.batches import REST
from transformations.spl.errors import shorten
from transformations.spl.rule import Result, Rule
from transformations.streams.documents import Settings
from transformations.streams.links import add_tagged_link
from transformations.streams.models import Checkpoint, FailedBatch, Link, Stream

TAGS = {part: f"__tag__:__sls_etl_output_{part}__" for part in ("project", "logstore", "hash_key")}
_HASH_DIGITS = 12

# A project's name and a Logstore's.
Address = tuple[str, str]


@dataclass(frozen=True)
class Parcel:
    """Rows of one result set for one shard. `origins` has the source row of each."""

    logstore: Logstore
    shard_number: int
    result_set: str
    rows: pa.Table
    origins: np.ndarray

    def take(self, rows: np.ndarray) -> "Parcel":
        return replace(self, rows=self.rows.take(rows), origins=self.origins[rows])


def takers(stream: Stream, settings: Settings, logstores: Iterable[Logstore]) -> dict[str, list[Logstore]]:
    """For each result set that a destination takes, those of these Logstores that the settings name for it."""
    by_reference = {logstore.reference_from(stream.project_id): logstore for logstore in logstores}
    found: dict[str, dict[Logstore, None]] = {}
    for destination in settings.destinations:
        for name in destination.result_sets:
            found.setdefault(name, {})[by_reference[destination.reference]] = None
    return {name: list(each) for name, each in found.items()}


class Router:
    """For one batch. It raises a Refusal if the job's author may not do what the batch needs."""

    def __init__(self, work: Checkpoint | FailedBatch, settings: Settings) -> None:
        self._work, self._stream, self._settings = work, work.stream, settings
        links = list(self._stream.links.exclude(kind=Link.Kind.SAVED).select_related("destination__project"))
        self._linked = {link.destination_id for link in links}
        named = [link.destination for link in links if link.kind == Link.Kind.APPLIED]
        self._named = {_address(logstore): logstore for logstore in named}
        self.takers = takers(self._stream, settings, named)
        # Inside its own project, a job outlasts its author's membership.
        for logstore, role in [(self._stream.source, Role.VIEWER), *((logstore, Role.EDITOR) for logstore in named)]:
            if logstore.project_id != self._stream.project_id:
                self._require(logstore, role)
        # Failed events may be of an earlier source, which the present author was never asked about.
        if work.shard.logstore_id != self._stream.source_id:
            self._require(work.shard.logstore, Role.VIEWER)

    def route(self, result: Result) -> list[Parcel]:
        parcels = []
        for name, batch in result.sets.items():
            if not batch.num_rows or not (logstores := self.takers.get(name)):
                continue
            origins = result.origins[name]
            if (tags := _tags_of(batch)) is None:
                parcels += [Parcel(each, self._usual_shard(each), name, batch, origins) for each in logstores]
                continue
            batch = next(iter(_tag_remover().apply(batch).sets.values()))
            for (logstore, number), rows in self._steer(tags, set(map(_address, logstores))):
                parcels.append(Parcel(logstore, number, name, batch, origins).take(rows))
        return parcels

    def _usual_shard(self, logstore: Logstore) -> int:
        """Always the same, which keeps the order of a source shard's events."""
        return self._work.shard.number % logstore.shard_count

    def _steer(self, tags: pl.DataFrame, addresses: set[Address]) -> Iterator[tuple[tuple[Logstore, int], np.ndarray]]:
        steered = pl.concat(
            tags.with_columns(pl.col("project").fill_null(project), pl.col("logstore").fill_null(logstore))
            for project, logstore in addresses
        )
        wanted = steered.select("project", "logstore").unique(maintain_order=True).rows()
        for (project, name), logstore in self._find(wanted).items():
            rows = steered.filter(project=project, logstore=name).unique("row").sort("row")
            shard = (pl.col("hash") * logstore.shard_count // 16**_HASH_DIGITS).fill_null(self._usual_shard(logstore))
            for (number,), part in rows.group_by(shard):
                yield (logstore, number), part["row"].to_numpy()

    def _find(self, addresses: list[Address]) -> dict[Address, Logstore]:
        """One that the job's author cannot see does not exist."""
        picked = [address for address in addresses if address not in self._named]
        known = dict(self._named)
        if picked and (user := self._stream.runs_as):
            projects, names = ({part for part in parts if "\0" not in part} for parts in zip(*picked, strict=True))
            visible = Logstore.objects.permitted(user).filter(project__name__in=projects, name__in=names)
            known |= {_address(logstore): logstore for logstore in visible.select_related("project")}
        for logstore in filter(None, map(known.get, picked)):
            self._require(logstore, Role.EDITOR)
            if logstore.pk not in self._linked:
                add_tagged_link(self._work, logstore)
        if missing := [address for address in picked if address not in known]:
            self._skip(missing)
        return {address: known[address] for address in addresses if address in known}

    def _skip(self, missing: list[Address]) -> None:
        """A right that was lost must not pass for a missing Logstore, whose rows may be dropped without a word."""
        written_before = Logstore.objects.filter(pk__in=self._stream.tallies.values("destination"))
        for logstore in written_before.select_related("project"):
            if _address(logstore) in missing:
                self._require(logstore, Role.EDITOR)
        user = self._stream.runs_as
        if not (user and Stream.objects.permitted(user).filter(pk=self._stream.pk).exists()):
            raise self._lost("no longer has a role on it, so its tags cannot pick Logstores")
        if not self._settings.drops_when_missing:
            raise Invalid(
                f"A row's tags send it to the Logstore `{shorten('/'.join(missing[0]))}`, which does not exist.",
                hint="Create it, change the rule, or let the job skip such rows.",
            )

    def _require(self, logstore: Logstore, role: Role) -> None:
        user = self._stream.runs_as
        if not (user and Logstore.objects.permitted(user, role).filter(pk=logstore.pk).exists()):
            reference = logstore.reference_from(self._stream.project_id)
            raise self._lost(f"does not have the {role.word} role on the Logstore `{reference}`")

    def _lost(self, loss: str) -> Forbidden:
        user = self._stream.runs_as
        hint = "Someone who has that right can choose Edit Rule, then Save and apply."
        if user and user.is_active:
            hint += " Or grant it, and start the job."
        return Forbidden(f"This job has the rights of {whose_rights(user)}, who {loss}.", hint=hint)


def _address(logstore: Logstore) -> Address:
    return logstore.project.name, logstore.name  # type: ignore[union-attr]


def _tags_of(batch: pa.Table) -> pl.DataFrame | None:
    """Each row's index, project, Logstore and hash; None if no row has any of the tags."""
    if not (holders := [name for name in (*TAGS.values(), REST) if name in batch.column_names]):
        return None
    found = spl.to_columns(batch.select(holders), list(TAGS.values())).rename_columns(list(TAGS))
    if all(column.null_count == found.num_rows for column in found.columns):
        return None
    digits = pl.col("hash_key").str.extract(r"^([0-9a-fA-F]+)$").str.head(_HASH_DIGITS).str.pad_end(_HASH_DIGITS, "0")
    places = pl.col("project", "logstore").replace("", None)
    return pl.DataFrame(found).select(places, hash=digits.str.to_integer(base=16)).with_row_index("row")


@cache
def _tag_remover() -> Rule:
    return spl.compile_rule("* | project-away " + ", ".join(f'"{tag}"' for tag in TAGS.values()))
