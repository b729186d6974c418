"""Asking a dataset's checks: of what a run is about to publish, or of what the dataset holds."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from transformations.checks import Count, Examination, Finding
from transformations.datasets import columns, parquet
from transformations.datasets.check_results import referred_to
from transformations.datasets.commits import StagedOutput, schema_after
from transformations.datasets.models import Dataset, WriteMode
from transformations.datasets.parts import Part
from transformations.datasets.snapshots import View, view_of
from transformations.datasets.workshop import Workshop

EXAMINE = "transformations.datasets.check_process:examine"


class Rows(NamedTuple):
    """A view that need not have been published."""

    dataset: Dataset
    files: tuple[Part, ...]
    schema: Any
    counts: tuple[Count, ...] = ()

    @classmethod
    def of(cls, dataset: Dataset, view: View) -> "Rows | None":
        head = view.transaction
        return cls(dataset, view.files, parquet.load_schema(head.arrow_schema)) if head else None

    @classmethod
    def after(cls, staged: StagedOutput, view: View, mode: str, key: str, earlier: "Rows | None" = None) -> "Rows":
        """`earlier` has the other partitions of the same commit."""
        if mode == WriteMode.PARTITION:
            return cls._with_partition(staged, view, key, earlier)
        is_append, leaving = mode == WriteMode.APPEND, staged.merged.leaving if staged.merged else ()
        staying = () if mode == WriteMode.SNAPSHOT else tuple(part for part in view.files if part.blob not in leaving)
        files, schema = staying + staged.files, schema_after(staged, view.transaction if is_append else None)
        count = Count(before=view.row_count, after=sum(part.rows for part in files))
        return cls(staged.dataset, files, schema, (count,))

    @classmethod
    def _with_partition(cls, staged: StagedOutput, view: View, key: str, earlier: "Rows | None") -> "Rows":
        staying = tuple(part for part in (earlier or view).files if part.partition_key != key)
        schema = schema_after(staged, view.transaction)
        if earlier:
            schema = columns.merged(earlier.schema, schema, "one partition", "another")
        count = Count(before=_usual_rows(view, key), after=staged.row_count, partition=key)
        return cls(staged.dataset, staying + staged.files, schema, (*(earlier.counts if earlier else ()), count))


def _usual_rows(view: View, key: str) -> int | None:
    """Of the partition that is replaced, or else of the last that was written. The whole would hide any one of them."""
    sizes = Counter[str]()
    for part in view.files:
        if part.partition_key:
            sizes[part.partition_key] += part.rows
    return sizes[key] or next(reversed(sizes.values()), None)


def examine(rows: Rows, branch: str, given: Examination, shop: Workshop, beside: Mapping[int, Rows]) -> list[Finding]:
    """`beside` has the datasets that are about to be published together with it."""
    tables, others = {"dataset": _linked(rows, shop)}, dict[str, str]()
    for name, other in referred_to(rows.dataset).items():
        if found := beside.get(other.pk) or Rows.of(other, view_of(other, branch)):
            others[name] = f"referred_to_{len(others)}"
            tables[others[name]] = _linked(found, shop)
    examination = given.model_copy(update={"others": others, "counts": list(rows.counts)})
    request = {"tables": tables, "examination": examination.model_dump(mode="json")}
    return [Finding.model_validate(each) for each in shop.call(EXAMINE, request, shop.new_folder())]


def _linked(rows: Rows, shop: Workshop) -> list[str]:
    if rows.files:
        return shop.link(rows.dataset.folder, rows.files, rows.schema)
    parquet.write(empty := shop.new_folder() / "empty.parquet", rows.schema, [])
    return [str(empty)]
