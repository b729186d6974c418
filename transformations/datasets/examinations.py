"""Asking a dataset's checks: of what a run is about to publish, or of what the dataset holds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jobsite.core.documents import MAIN
from transformations.checks import Examination, Finding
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
    counted: tuple[Part, ...] | None = None
    """The files whose number of rows is compared, unless that is all of them."""
    rows_before: int | None = None

    @classmethod
    def of(cls, dataset: Dataset, view: View) -> "Rows | None":
        head = view.transaction
        return cls(dataset, view.files, parquet.load_schema(head.arrow_schema)) if head else None

    @classmethod
    def after(cls, staged: StagedOutput, view: View, mode: str, key: str, earlier: "Rows | None" = None) -> "Rows":
        """`earlier` has the other partitions of the same commit."""
        dataset, head = staged.dataset, view.transaction
        if mode == WriteMode.SNAPSHOT:
            return cls(dataset, staged.files, schema_after(staged, None), rows_before=view.row_count)
        if staged.merged:
            staying = tuple(part for part in view.files if part.blob not in staged.merged.leaving)
            return cls(dataset, staying + staged.files, schema_after(staged, None), rows_before=view.row_count)
        if mode == WriteMode.APPEND:
            return cls(dataset, view.files + staged.files, schema_after(staged, head), rows_before=view.row_count)
        # A partition is compared with the last that was written, as the whole would hide any one of them.
        others = dataset.transactions.filter(branch=head.branch if head else MAIN, mode=WriteMode.PARTITION)
        before = others.order_by("-position").values_list("rows_written", flat=True).first()
        staying = tuple(part for part in (earlier or view).files if part.partition_key != key)
        schema = schema_after(staged, head)
        if earlier:
            schema = columns.merged(earlier.schema, schema, "one partition", "another")
        return cls(dataset, staying + staged.files, schema, staged.files, before)


def examine(rows: Rows, branch: str, given: Examination, shop: Workshop, beside: Mapping[int, Rows]) -> list[Finding]:
    """`beside` has the datasets that are about to be published together with it."""
    tables, others = {"dataset": _linked(rows, shop)}, dict[str, str]()
    for name, other in referred_to(rows.dataset).items():
        if found := beside.get(other.pk) or Rows.of(other, view_of(other, branch)):
            others[name] = f"referred_to_{len(others)}"
            tables[others[name]] = _linked(found, shop)
    if rows.counted is not None:
        tables["counted"] = _linked(rows._replace(files=rows.counted), shop)
    counted = "counted" if "counted" in tables else "dataset"
    examination = given.model_copy(update={"others": others, "counted": counted, "rows_before": rows.rows_before})
    request = {"tables": tables, "examination": examination.model_dump(mode="json"), "readable": [str(shop.folder)]}
    return [Finding.model_validate(each) for each in shop.call(EXAMINE, request, shop.new_folder())]


def _linked(rows: Rows, shop: Workshop) -> list[str]:
    if rows.files:
        return shop.link(rows.dataset.folder, rows.files, rows.schema)
    parquet.write(empty := shop.new_folder() / "empty.parquet", rows.schema, [])
    return [str(empty)]
