from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

from jobsite.core.faults import Invalid
from transformations.pipelines.columns import described, spark_schema
from transformations.pipelines.fields import DatasetToRead, DatasetToWrite, LatestOnly, PartitionKey
from transformations.pipelines.merges import DatasetWrite
from transformations.pipelines.partitions import DatasetPart
from transformations.pipelines.protocol import Column, DatasetSupply
from transformations.pipelines.stage import Postponed, Sink, Source
from transformations.pipelines.stages.reading import read_files
from transformations.reader.options import ANY_COLUMN, ReadOptions

if TYPE_CHECKING:
    from pyspark.sql.types import StructType

    from transformations.pipelines.context import Configurer, Context, RunContext
    from transformations.pipelines.rows import Rows
    from transformations.reader.files import SourceFile

PARQUET = ReadOptions.model_validate({"format": "parquet", "optional_columns": [ANY_COLUMN]})


class ReadDatasetConfig(DatasetPart):
    dataset: DatasetToRead = Field(title="Dataset", description="Its name, or `project/name` for another project's.")


class ReadDataset(Source[ReadDatasetConfig]):
    """Reads a dataset as it was when the run started."""

    type_name = "read_dataset"
    label = "Read dataset"
    check_needs_engine = False

    def configure_pipeline(self, configurer: Configurer) -> None:
        from transformations.reader.files import inspect

        supply = self.supply(configurer)
        if files := self.files(supply):
            configurer.set_output_schema(completed(configurer, spark_schema(inspect(files, PARQUET).schema), supply))
        elif supply.columns:
            configurer.set_output_schema(schema_of(configurer, supply.columns))
        else:
            raise Postponed(f"The dataset `{self.config.dataset}` has not been written yet.")

    def read(self, context: RunContext) -> Rows:
        from pyspark.sql.types import NullType, StructField

        from transformations.pipelines.rows import Rows

        supply = self.supply(context)
        files = self.files(supply)
        if not files and not supply.columns:
            hint = "Run the job that writes it first."
            raise Invalid(f"The dataset `{self.config.dataset}` has not been written yet.", "dataset", hint=hint)
        if not files:
            return context.store.empty(schema_of(context, supply.columns or []))
        rows = read_files(context, files, PARQUET)
        schema = completed(context, rows.schema, supply)
        if described(schema) == described(rows.schema):
            return rows
        present, absent = {field.name.lower(): field for field in rows.schema}, StructField("", NullType())
        columns = [context.cast(present.get(f.name.lower(), absent), f.dataType).alias(f.name) for f in schema]
        return Rows(rows.frame.select(columns), count=rows.count)

    def supply(self, context: Context) -> DatasetSupply:
        if self.config.dataset not in context.supplies.datasets:
            raise Invalid(f"No dataset `{self.config.dataset}`.", "dataset")
        return context.supplies.partitions.get(self.name) or context.supplies.datasets[self.config.dataset]

    def files(self, supply: DatasetSupply) -> list[SourceFile]:
        from transformations.reader.files import SourceFile

        paths = sorted(supply.folder.glob("*.parquet")) if supply.folder else []
        return [SourceFile(path, f"{self.config.dataset}/{path.name}") for path in paths]


def schema_of(context: Context, columns: list[Column]) -> StructType:
    from pyspark.sql.types import StructField, StructType

    return StructType([StructField(each.name, context.type_named(each.type)) for each in columns])


def completed(context: Context, found: StructType, supply: DatasetSupply) -> StructType:
    """The dataset's columns. The files read may lack some, or have narrower types, if they are only a part of it."""
    from pyspark.sql.types import StructType

    if not supply.columns:
        return found
    # The files' own types are taken where they agree, as a nested type's name does not quote its fields.
    agreeing = {(field.name, field.dataType.simpleString()): field for field in found}
    others = [column for column in supply.columns if (column.name, column.type) not in agreeing]
    parsed = iter(schema_of(context, others) if others else [])
    return StructType([agreeing.get((column.name, column.type)) or next(parsed) for column in supply.columns])


class WriteDatasetConfig(DatasetWrite):
    dataset: DatasetToWrite = Field(title="Dataset", description="It is created when the job is saved.")
    partition: PartitionKey | None = Field(
        None,
        title="Partition key",
        description="For the mode `partition`. Unless set, the run's logical date. A job that runs several times a day "
        "must choose: `${logical_period}` keeps each run's rows, and `${logical_date}` the day's last.",
    )
    latest_only: LatestOnly = False

    @model_validator(mode="after")
    def key_needs_its_mode(self) -> Self:
        if self.partition is not None and self.mode != "partition":
            raise ValueError("A partition key needs the mode `partition`.")
        return self


class WriteDataset(Sink[WriteDatasetConfig]):
    """Writes a dataset. The rows become visible when the run succeeds, and never otherwise."""

    type_name = "write_dataset"
    label = "Write dataset"
    check_needs_engine = False
    outside = False

    def configure_pipeline(self, configurer: Configurer) -> None:
        configurer.register_dataset(self.config.dataset)
        super().configure_pipeline(configurer)
        if merge := self.config.merge:
            for index, key in enumerate(merge.keys):
                configurer.find(key, f"keys.{index}")
            if merge.order_by:
                configurer.find(merge.order_by, "order_by")

    def publish(self, context: RunContext, files: list[Path]) -> None:
        for file in files:
            shutil.move(file, context.request.outputs[self.config.dataset] / file.name)
