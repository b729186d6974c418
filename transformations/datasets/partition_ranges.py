"""Which partitions of a dataset a reader asks for."""

import re
from typing import Annotated, Self

from django.db.models import Max, Min
from pydantic import BaseModel, Field, model_validator

from jobsite.core.documents import Part
from jobsite.core.faults import Invalid
from jobsite.core.periods import DAY
from transformations.datasets.models import Transaction, WriteMode
from transformations.datasets.snapshots import View, held_at, partitions_at, view_after
from transformations.pipelines.partitions import Keys

Key = Annotated[str, Field(min_length=1, max_length=1000)]
ONE = "Read only the partition of this key. A day includes the keys of its hours."
_STARTS_AS_A_DAY = re.compile(rf"\d{{4}}(-\d\d)?|{DAY.pattern}.*")


class PartitionRange(Part):
    first: Key = Field(alias="from")
    last: Key = Field(alias="to", description="It is included.")


class PartitionsInBody(BaseModel):
    partition: Key | None = Field(None, description=ONE)
    partitions: PartitionRange | None = Field(None, description="Read only these.")

    @model_validator(mode="after")
    def _names_them_once(self) -> Self:
        if self.partition and self.partitions:
            raise ValueError("Give `partition` or `partitions`, but not both.")
        return self

    @property
    def keys(self) -> Keys | None:
        return Keys.chosen(self.partition, self.partitions)


def keys_in_address(partition: str | None, first: str | None, last: str | None) -> Keys | None:
    """From the parameters `partition`, `from` and `to`."""
    if partition and not (first or last):
        return Keys(partition, partition)
    if partition or bool(first) != bool(last):
        raise Invalid("Give either `partition`, or both `from` and `to`.", "partition")
    return Keys(first, last) if first and last else None


def has_partitions(at: Transaction) -> bool:
    return held_at(at).filter(mode=WriteMode.PARTITION).exists()


def view_within(at: Transaction | None, keys: Keys | None) -> View:
    """A choice that matches no partition is refused, as no rows would look like an answer."""
    if at is None or keys is None:
        return view_after(at)
    if keys.end < keys.first:
        raise Invalid("The last key comes before the first.", "partitions")
    view, stamp = partitions_at(at.dataset, at, keys)
    is_found = bool(stamp or view.files)
    if is_found and (keys.first == keys.last or all(map(_STARTS_AS_A_DAY.fullmatch, keys))):
        return view
    ends = held_at(at).filter(mode=WriteMode.PARTITION).aggregate(first=Min("key"), last=Max("key"))
    hint = f"Its keys go from `{ends['first']}` to `{ends['last']}`."
    if not is_found and ends["first"] is None:
        raise Invalid(f"`{at.dataset.name}` has no partitions.", "partition", hint="Read it whole.")
    if not is_found:
        raise Invalid(f"`{at.dataset.name}` has no partition {keys}.", "partition", hint=hint)
    # By the order of characters, `01.12.2026` to `31.12.2026` would hold every day.
    if all(key and DAY.match(key) for key in ends.values()):
        raise Invalid("Write both ends of the range as its keys are written.", "partitions", hint=hint)
    return view
