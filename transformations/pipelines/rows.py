"""A stage's output, and the scratch folder in which it can be fixed as Parquet."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import LongType, StructField, StructType

from transformations.engines import is_sail
from transformations.pipelines.columns import POSITION, spark_schema

ROW_GROUP_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Rows:
    frame: DataFrame
    # True if `frame` is sorted on purpose. An engine keeps that order only when nothing more is done to the frame.
    ordered: bool = False
    # The same rows in any order, with their places in the column POSITION.
    numbered: DataFrame | None = None
    # Known once the rows are in files, which also means that every reading gives the same rows.
    count: int | None = None
    files: list[Path] | None = None
    # How many stages the engine has to compute to get from files to these rows.
    depth: int = 0
    known_schema: StructType | None = None

    @cached_property
    def schema(self) -> StructType:
        return self.frame.schema if self.known_schema is None else self.known_schema

    @property
    def with_positions(self) -> DataFrame:
        return self.frame if self.numbered is None else self.numbered

    @classmethod
    def of(
        cls, frame: DataFrame, schema: StructType, ordered: bool = False, count: int | None = None, depth: int = 0
    ) -> Self:
        """`schema` is the frame's."""
        if POSITION not in schema.names:
            return cls(frame, ordered, count=count, depth=depth, known_schema=schema)
        shown = StructType([field for field in schema if field.name != POSITION])
        return cls(frame.orderBy(POSITION).drop(POSITION), True, frame, count, depth=depth, known_schema=shown)


def count_rows(files: list[Path]) -> int:
    return sum(pq.read_metadata(file).num_rows for file in files)


class Store:
    def __init__(self, open_engine: Callable[[], SparkSession], on_sail: bool, scratch: Path) -> None:
        self.start_engine, self.on_sail, self.scratch = cache(open_engine), on_sail, scratch

    @classmethod
    def of(cls, spark: SparkSession, scratch: Path) -> Self:
        return cls(lambda: spark, is_sail(spark), scratch)

    @property
    def spark(self) -> SparkSession:
        return self.start_engine()

    def new_folder(self) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="stage-", dir=self.scratch))
        folder.chmod(self.scratch.stat().st_mode)  # a cluster's executors need the same access as to the rest
        return folder

    def empty(self, schema: StructType) -> Rows:
        nothing, schema = self.spark.range(0), schema.toNullable()
        columns = [F.lit(None).cast(field.dataType).alias(field.name) for field in schema]
        return Rows.of(nothing.select(columns), schema, count=0)

    def load(self, files: list[Path], schema: StructType | None = None) -> Rows:
        schema = schema.toNullable() if schema else spark_schema(pq.read_schema(files[0]))
        if not (count := count_rows(files)):
            return self.empty(schema)
        rows = Rows.of(self.spark.read.schema(schema).parquet(*map(str, files)), schema, count=count)
        return rows if rows.ordered else replace(rows, files=files)

    def first(self, rows: Rows, count: int) -> pa.Table:
        """Apache Spark's files may hold types that only it can read."""
        if rows.files is None or not self.on_sail:
            return rows.frame.limit(count).toArrow()
        return pyarrow.dataset.dataset(rows.files, to_arrow_schema(rows.schema, timezone="UTC")).head(count)

    def keep(self, rows: Rows) -> Rows:
        """Compute the rows now, and once: Sail has no cache."""
        if rows.count is not None:
            return rows
        if not rows.ordered:
            return self.load(self.write(rows), rows.schema)
        if rows.numbered is not None:
            return self.load(self.write(Rows(rows.numbered)), rows.numbered.schema)
        return self.load(self.write(rows, number=True), StructType([*rows.schema, StructField(POSITION, LongType())]))

    def write(self, rows: Rows, number: bool = False) -> list[Path]:
        """Parquet files of the caller's own, at least one. Their names sort in the order of the rows."""
        folder = self.new_folder() / "rows"
        if rows.files is not None:
            folder.mkdir()
            for index, file in enumerate(rows.files):
                shutil.copyfile(file, folder / f"{index:08}.parquet")
        elif rows.ordered and self.on_sail:
            folder.mkdir()
            write_tables(self.stream(rows, number), folder / "0.parquet")
        else:
            frame = rows.frame.withColumn(POSITION, F.monotonically_increasing_id()) if number else rows.frame
            frame.write.parquet(str(folder))
        written = sorted(folder.glob("[!._]*.parquet"))
        if not written:
            folder.mkdir(exist_ok=True)
            written = [folder / "0.parquet"]
            pq.write_table(to_arrow_schema(rows.schema, timezone="UTC").empty_table(), written[0])
        return [file.rename(folder / f"part-{index:05}.parquet") for index, file in enumerate(written)]

    def stream(self, rows: Rows, number: bool) -> Iterator[pa.Table]:
        """The rows in order, which Sail's own writer would deal out among several files."""
        frame: Any = rows.frame
        client, done = frame.sparkSession.client, 0
        for table in client.to_table_as_iterator(frame._plan.to_proto(client), {}):
            if isinstance(table, pa.Table):
                table = table.rename_columns(rows.schema.names)
                yield table.append_column(POSITION, pa.arange(done, done + len(table))) if number else table
                done += len(table)


def write_tables(tables: Iterator[pa.Table], path: Path) -> None:
    first = next(tables, None)
    if first is None:
        return
    with pq.ParquetWriter(path, first.schema) as writer:
        group, size = [first], first.nbytes
        for table in tables:
            if size >= ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
            group.append(table)
            size += table.nbytes
        writer.write_table(pa.concat_tables(group))
