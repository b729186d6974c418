"""Sources and sinks for Delta Lake and Iceberg tables."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, model_validator

from jobsite.core.faults import Invalid
from transformations.checks import Look
from transformations.connections.drivers.lake_formats import FORMATS, KINDS, open_table
from transformations.pipelines import fields, paths
from transformations.pipelines.columns import spark_schema
from transformations.pipelines.fields import ColumnNames, Config, LatestOnly, TableName, refuse
from transformations.pipelines.macros import uses_logical_time
from transformations.pipelines.merges import DELETE_WHEN, DeleteWhen
from transformations.pipelines.stage import Postponed, Sink, Source
from transformations.pipelines.stages.connection_drivers import driver, while_editing
from transformations.pipelines.stages.database_sinks import TABLE_IS_GONE, input_schema, marking, may_double

if TYPE_CHECKING:
    from transformations.connections.drivers.lake_loads import LakeLoad
    from transformations.connections.drivers.lakes import LakeTable
    from transformations.pipelines.context import Configurer, Context, RunContext
    from transformations.pipelines.rows import Rows

FOLDER = "The path of its folder, such as `lake/invoices`."


def _inside(path: str) -> str:
    if not fields.has_macro(path):
        try:
            paths.check_inside(path)
        except Invalid as refusal:
            raise ValueError(str(refusal)) from None
    return path


TablePath = Annotated[TableName, AfterValidator(_inside)]


class LakeConfig(Config):
    connection: Annotated[str, *fields.connection_to(*KINDS)] = Field(
        title="Connection", description="A server folder or S3 connection."
    )
    table: TablePath = Field(title="Table", description=FOLDER)

    def open(self, context: Context, format: str, **options: Any) -> LakeTable:
        return open_table(format, driver(context, self.connection, *KINDS), self.table, **options)


class ReadIcebergConfig(LakeConfig):
    newest_metadata: bool = Field(
        False,
        title="Read a catalog's table by its newest metadata",
        description="Only the catalog knows whether that version was committed.",
    )

    def open(self, context: Context, format: str, **options: Any) -> LakeTable:
        return super().open(context, format, takes_newest=self.newest_metadata)


ReadT = TypeVar("ReadT", bound=LakeConfig)


class ReadLake(Source[ReadT]):
    check_needs_engine = False
    format: ClassVar[str]

    def configure_pipeline(self, configurer: Configurer) -> None:
        driver(configurer, self.config.connection, *KINDS)
        if fields.has_macro(self.config.table):
            raise Postponed("Its table's path holds a macro, so its columns are known only when it runs.")
        with while_editing(configurer.sources_may_follow or self.name in configurer.awaited_stages):
            table = configurer.with_defaults(self.config).open(configurer, self.format)
            table.refresh()
            configurer.set_output_schema(spark_schema(table.schema))

    def read(self, context: RunContext) -> Rows:
        from transformations.pipelines.rows import write_tables

        table, file = self.config.open(context, self.format), context.new_folder() / "rows.parquet"
        table.refresh()
        names = table.schema.names
        wanted = [name for name in names if not context.wanted or name.lower() in context.wanted]
        if wanted == names and not context.limit and (files := table.whole_files(file.parent)):
            return context.load(files)
        write_tables(table.tables(wanted or names, context.limit), file)
        return context.load([file])


class ReadDelta(ReadLake[LakeConfig]):
    """Reads the newest version of a Delta Lake table, in a folder or S3."""

    type_name = "read_delta"
    label = "Read Delta Lake"
    format = "delta"
    libraries = FORMATS[format].libraries


class ReadIceberg(ReadLake[ReadIcebergConfig]):
    """Reads the newest version of an Iceberg table, in a folder or S3."""

    type_name = "read_iceberg"
    label = "Read Iceberg"
    format = "iceberg"
    libraries = FORMATS[format].libraries


class WriteLakeConfig(LakeConfig):
    table: TablePath = Field(title="Table", description=f"{FOLDER} It is created if it is not there.")
    mode: Literal["append", "overwrite", "merge"] = Field(
        "append", title="Mode", description="Add the rows, replace all rows, or update and add by key."
    )
    keys: ColumnNames = Field([], title="Key columns", description="What `merge` matches rows by.")
    delete_when: DeleteWhen | None = Field(None, title="Delete when", description=f"For `merge`. {DELETE_WHEN}")
    partition_by: ColumnNames = Field(
        [], title="Partition by", description="For a new table. One that is there keeps its own partitions."
    )
    latest_only: LatestOnly = False

    @model_validator(mode="after")
    def mode_has_what_it_needs(self) -> Self:
        if self.mode == "merge" and not self.keys:
            refuse("keys", "The mode `merge` needs key columns.")
        if self.mode != "merge" and (given := [key for key in ("keys", "delete_when") if getattr(self, key)]):
            refuse(given[0], f"`{given[0]}` needs the mode `merge`.")
        return self


class WriteLake(Sink[WriteLakeConfig]):
    marks_its_append = True
    check_needs_engine = False
    format: ClassVar[str]

    @property
    def repeatable(self) -> bool:
        return self.config.mode != "append"

    @property
    def overwrites(self) -> bool:
        return self.replaces and not uses_logical_time(self.config, "table")

    @property
    def replaces(self) -> bool:
        return self.config.mode == "overwrite"

    def configure_pipeline(self, configurer: Configurer) -> None:
        driver(configurer, self.config.connection, *KINDS)
        super().configure_pipeline(configurer)
        if fields.has_macro(self.config.table):
            raise Postponed("Its table's path holds a macro, so the table is checked when it runs.")
        with while_editing():
            type(self)(self.name, configurer.with_defaults(self.config)).check(configurer)

    def check(self, context: Context) -> tuple[LakeTable, LakeLoad]:
        from transformations.connections.drivers.lake_loads import LakeLoad

        config, asked = self.config, self.config.model_dump(include={"table", "mode", "delete_when"})
        for setting in ("keys", "partition_by"):
            names = (context.find(name, f"{setting}.{at}").name for at, name in enumerate(getattr(config, setting)))
            asked[setting] = [*dict.fromkeys(names)]
        context.stop_if_faulty()
        table = config.open(context, self.format)
        load = LakeLoad(**asked, examination=context.supplies.examinations.get(self.name))
        load.check(table, input_schema(context))
        return table, load

    def prepare_run(self, context: RunContext) -> None:
        if self.name in context.request.continued:
            table = self.config.open(context, self.format)
            table.refresh()
            if table.stored is None:
                context.start_over(TABLE_IS_GONE)

    def stage(self, context: RunContext, files: list[Path]) -> None:
        from transformations.connections.drivers.database import Staged
        from transformations.pipelines.rows import count_rows

        self.table, self.load = table, load = self.check(context)
        self.rows = Staged(files, input_schema(context), count_rows(files), context.new_folder())
        if load.keys:
            load.check_keys(self.rows)
        load.try_values(table, self.rows)
        is_newcomer = self.name in context.request.newcomers and table.stored is not None
        if is_newcomer and any(map(len, table.tables(table.schema.names[:1], 1))):
            raise may_double(load.table, "merge")

    def publish(self, context: RunContext, files: list[Path]) -> None:
        context.report.table = Look()
        marking(self.load, self.rows, context).perform(self.table, self.rows, context.report.table)


class WriteDelta(WriteLake):
    """Loads a Delta Lake table, in a folder or S3, in one commit. Development and branch runs skip it."""

    type_name = "write_delta"
    label = "Write Delta Lake"
    format = "delta"
    libraries = FORMATS[format].libraries


class WriteIceberg(WriteLake):
    """Loads an Iceberg table, in a folder or S3, in one commit. Development and branch runs skip it."""

    type_name = "write_iceberg"
    label = "Write Iceberg"
    format = "iceberg"
    libraries = FORMATS[format].libraries
