"""Which partitions of a dataset an input names."""

from typing import Any, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from jobsite.core.periods import DAY
from transformations.pipelines.fields import Config, PartitionKey, refuse


class Keys(NamedTuple):
    """From `first` to `last`, in the order of their characters. A day includes the keys of its hours."""

    first: str
    last: str

    @classmethod
    def chosen(cls, partition: str | None, partitions: Any) -> "Keys | None":
        """From a document's two keys of these names."""
        if partitions:
            return cls(partitions.first, partitions.last)
        return cls(partition, partition) if partition else None

    @property
    def end(self) -> str:
        return f"{self.last}T~" if DAY.fullmatch(self.last) else self.last

    def __str__(self) -> str:
        return f"`{self.first}`" if self.first == self.last else f"from `{self.first}` to `{self.last}`"


class KeyRange(Config):
    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    first: PartitionKey = Field(alias="from", title="From", description="Such as `${logical_date(-6d)}`.")
    last: PartitionKey = Field(alias="to", title="To", description="It is included.")


class DatasetPart(Config):
    dataset: str
    incremental: bool = Field(
        False, title="Only new rows", description="Read only what was added since the last successful run."
    )
    partition: PartitionKey | None = Field(
        None, title="One partition", description="Read only the partition of this key, such as `${logical_date}`."
    )
    partitions: KeyRange | None = Field(None, title="A range of partitions", description="Read only these.")
    when_changed: Literal["ask", "start_over"] = Field(
        "ask",
        exclude_if=lambda value: value == "ask",
        title="When rows are replaced",
        description="If only new rows are read: wait for a confirmation before dropping what the job appended from "
        "the old ones, or start over unasked.",
    )

    @model_validator(mode="after")
    def reads_one_way(self) -> Self:
        if sum(map(bool, (self.incremental, self.partition, self.partitions))) > 1:
            refuse("partition", "Read only new rows, or one partition, or a range of them, but not two of these.")
        return self

    @property
    def keys(self) -> Keys | None:
        return Keys.chosen(self.partition, self.partitions)
