"""A dataset's profile, and how two of its views differ."""

from collections import Counter
from dataclasses import replace
from typing import Any

from django.core.cache import cache
from pydantic import BaseModel, Field

from jobsite.core.access.models import User
from jobsite.core.documents import MAIN
from jobsite.core.faults import Invalid, did_you_mean
from transformations.datasets.actions import require_columns
from transformations.datasets.api import Column
from transformations.datasets.grid import NUMBER
from transformations.datasets.models import Dataset, Transaction
from transformations.datasets.snapshots import View, transaction_at, view_after
from transformations.pipelines.merges import VALID_FROM
from transformations.workbench.calls import bench

KEPT_SECONDS = 3600
Row = dict[str, Any]


class ValueCount(BaseModel):
    value: Any
    count: int


class Bin(BaseModel):
    start: Any
    end: Any = Field(description="Not included, except in the last bin.")
    count: int


class ColumnProfile(Column):
    nulls: int
    distinct: int = Field(description="NULL is not counted.")
    min: Any
    max: Any
    mean: Any
    values: list[ValueCount] = Field(description="The most common. Empty if there are `bins`.")
    bins: list[Bin] = Field(description="For numbers and times with many values.")


def profile(user: User, dataset: Dataset, view: View, start: int, end: int) -> list[ColumnProfile]:
    """Of the columns from `start` until just before `end`."""
    require_columns(dataset, view)

    def work_out() -> list[ColumnProfile]:
        with bench(user) as at:
            found = at.call("profiling:profile", rows=at.put(view), columns=view.schema[start:end])
        return list(map(ColumnProfile.model_validate, found))

    # Files never change, so the same files give the same figures.
    key = f"profile-{dataset.uuid}-{hash((view.files, str(view.schema[start:end])))}"
    return cache.get_or_set(key, work_out, KEPT_SECONDS) or []


class Side(BaseModel):
    branch: str
    transaction: int
    row_count: int


class RetypedColumn(BaseModel):
    name: str
    old: str
    new: str


class ChangedRow(BaseModel):
    old: Row
    new: Row


class Comparison(BaseModel):
    """Rows are compared by the columns that both sides have."""

    old: Side | None = Field(description="Null if nothing has been written there.")
    new: Side
    added_columns: list[Column]
    removed_columns: list[Column]
    retyped_columns: list[RetypedColumn]
    shared_columns: list[Column]
    keys: list[str]
    added: int
    removed: int
    changed: int | None = Field(None, description="Without `keys` it is null, and such a row is removed and added.")
    changed_columns: dict[str, int] = Field({}, description="In how many rows each has changed.")
    added_rows: list[Row] = Field([], description="The first few, like `removed_rows` and `changed_rows`.")
    removed_rows: list[Row] = []
    changed_rows: list[ChangedRow] = []


def counterpart(
    dataset: Dataset, branch: str, later: Transaction | None, old_branch: str | None, position: int | None
) -> Transaction | None:
    """Unless it is named: for a branch what `main` holds, and on one branch the transaction before."""
    old_branch = old_branch or (MAIN if position is None else branch)
    if later and position is None and old_branch == branch:
        return transaction_at(dataset, branch, later.position - 1) if later.position > 1 else None
    return transaction_at(dataset, old_branch, position)


def compare(
    user: User, dataset: Dataset, earlier: Transaction | None, later: Transaction | None, keys: list[str] | None
) -> Comparison:
    """With None for `keys`, those that the dataset is known to have."""
    old, new = view_after(earlier), view_after(later)
    require_columns(dataset, new)
    before, after = ({column["name"]: column["type"] for column in view.schema} for view in (old, new))
    shared = [name for name in after if name in before]
    keys = _usual_keys(dataset, later, shared) if keys is None else keys
    for key in keys:
        if key not in shared:
            raise Invalid(f"`{key[:80]}` is not a column of both sides.", "keys", hint=did_you_mean(key, shared))
    retyped = [name for name in shared if before[name] != after[name]]
    found = {
        "old": earlier and _side(earlier),
        "new": later and _side(later),
        "added_columns": [column for column in new.schema if column["name"] not in before],
        "removed_columns": [column for column in old.schema if column["name"] not in after],
        "retyped_columns": [{"name": name, "old": before[name], "new": after[name]} for name in retyped],
        "shared_columns": [column for column in new.schema if column["name"] in before],
        "keys": keys,
        "added": new.row_count,
        "removed": old.row_count,
    }
    if shared:
        as_text = {name for name in retyped if not (NUMBER.fullmatch(before[name]) and NUMBER.fullmatch(after[name]))}
        with bench(user) as at:
            sides = {"old": at.put(_without(old, new)), "new": at.put(_without(new, old))}
            found |= at.call("comparing:compare", columns=[(c, c in as_text) for c in shared], keys=keys, **sides)
    return Comparison.model_validate(found)


def _side(at: Transaction) -> Side:
    return Side(branch=at.branch, transaction=at.position, row_count=at.row_count)


def _without(view: View, other: View) -> View:
    """Files that both have cannot differ, so comparing costs what has changed."""
    return replace(view, files=tuple((Counter(view.files) - Counter(other.files)).elements()))


def _usual_keys(dataset: Dataset, at: Transaction | None, shared: list[str]) -> list[str]:
    """Those of its merges, or else of a check that they are unique."""
    known = [check["unique"] for check in dataset.checks if check.get("unique")]
    if at and at.merging:
        known.insert(0, [*at.merging["keys"], *[VALID_FROM] * bool(at.merging["history"])])
    spelled = {name.lower(): name for name in shared}
    usable = (keys for keys in known if all(key.lower() in spelled for key in keys))
    return [spelled[key.lower()] for key in next(usable, [])]
