"""How a job writes a dataset, as far as pipelines and code jobs say it alike."""

from operator import not_
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from transformations.pipelines.fields import FILLED, ColumnName, ColumnNames, Config, Kind, refuse

VALID_FROM, VALID_TO = "valid_from", "valid_to"
DeleteWhen = Annotated[str, FILLED, Kind("sql-expression", "duckdb", takes_macros=False)]
DELETE_WHEN = "A row for which this is true deletes its key, such as `op = 'D'`. In DuckDB's SQL, as in the SQL box."


class Merge(NamedTuple):
    keys: list[str]
    order_by: str | None
    delete_when: str | None
    history: bool


class DatasetWrite(Config):
    dataset: str
    mode: Literal["snapshot", "append", "partition", "merge"] = Field(
        "snapshot",
        title="Mode",
        description="Replace all rows, add to them, replace those last written under the same partition key, "
        "or merge them in by key.",
    )
    partition: str | None = None
    keys: ColumnNames = Field([], exclude_if=not_, title="Key columns", description="What `merge` matches rows by.")
    order_by: ColumnName | None = Field(
        None,
        exclude_if=not_,
        title="Latest by",
        description="A time or number. The change with the highest wins, whenever it comes. Unless set, the last does.",
    )
    delete_when: DeleteWhen | None = Field(None, exclude_if=not_, title="Delete when", description=DELETE_WHEN)
    history: bool = Field(
        False,
        exclude_if=not_,
        title="Keep history",
        description=f"Keep each version of a row, with `{VALID_FROM}` and `{VALID_TO}`.",
    )

    @model_validator(mode="after")
    def merge_has_its_keys(self) -> Self:
        if self.mode == "merge" and not self.keys:
            refuse("keys", "The mode `merge` needs key columns.")
        if self.mode != "merge" and (given := [key for key in Merge._fields if getattr(self, key)]):
            refuse(given[0], f"`{given[0]}` needs the mode `merge`.")
        if self.order_by and self.order_by.lower() in map(str.lower, self.keys):
            refuse("order_by", "A key is the same in all changes of a row, so it cannot order them.")
        return self

    @property
    def merge(self) -> Merge | None:
        return Merge(self.keys, self.order_by, self.delete_when, self.history) if self.mode == "merge" else None
