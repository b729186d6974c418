"""Sources and sinks for files: the project's own, and those behind a connection or at a URL."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from jobsite.core.faults import Invalid
from transformations.connections.drivers.settings import STORES
from transformations.pipelines import fields
from transformations.pipelines.columns import lowered
from transformations.pipelines.fields import (
    Config,
    Kind,
    LatestOnly,
    ProjectFiles,
    ProjectFileToWrite,
    Url,
    has_macro,
    refuse,
)
from transformations.pipelines.macros import uses_logical_time
from transformations.pipelines.paths import series_of
from transformations.pipelines.stage import Postponed, Sink, Source
from transformations.pipelines.stages.connection_drivers import driver, while_editing
from transformations.pipelines.stages.copies import without_copies
from transformations.pipelines.stages.file_exports import Format, export, format_for
from transformations.pipelines.stages.file_selection import Selection
from transformations.pipelines.stages.new_files import read_new_files
from transformations.pipelines.stages.reading import inspect_files, read_files
from transformations.reader.options import ReadOptions

if TYPE_CHECKING:
    from transformations.connections.drivers.stores import Entry
    from transformations.pipelines.context import Configurer, RunContext
    from transformations.pipelines.rows import Rows


class Connected(Config):
    connection: str | None = None

    def kind_of(self, marked: Kind) -> Kind:
        outside = {fields.FILES_READ: fields.PATTERN, fields.FILE_WRITTEN: fields.PATH}
        return outside.get(marked, marked) if self.connection else marked


class FileChoice(Connected):
    connection: Annotated[str, *fields.connection_to(*STORES, "http")] | None = Field(
        None, title="Connection", description="A folder, S3, SFTP or HTTP connection. With none, the project's files."
    )
    path: ProjectFiles | None = Field(
        None,
        title="Path",
        description="A file, a folder, or a pattern such as `sales/*.xlsx`: `*` is any text, `**` any folders.",
    )
    url: Url | None = Field(
        None, title="URL", description="Instead of a path: a whole URL, or what follows an HTTP connection's base URL."
    )
    only_new: bool = Field(False, title="Only new files", description="Skip the files that a successful run has read.")
    only_newest: bool = Field(
        False,
        title="Only the newest file",
        description="Of the files that match, read the one that was uploaded or written last.",
    )
    when_changed: Literal["ask", "start_over", "read_again"] = Field(
        "ask",
        title="When a file changes",
        description="If only new files are read: wait for a confirmation before dropping the file's old rows, "
        "start over unasked, or count the file as new.",
    )
    keep_copies: bool = Field(
        False,
        title="Read copies too",
        description="Read a file such as `Report (1).xlsx` even if it has the same bytes as `Report.xlsx`.",
    )

    @model_validator(mode="after")
    def says_where(self) -> Self:
        if (self.path is None) == (self.url is None):
            refuse("path", "Give a path or a URL, and not both." if self.path else "This is required.")
        if self.only_new and self.only_newest:
            refuse("only_newest", "Read either the new files or the newest one, and not both.")
        return self


class ReadFileConfig(ReadOptions, FileChoice):
    pass


class ReadFile(Source[ReadFileConfig]):
    """Reads CSV, JSON, JSON lines, Parquet or Excel files. Format and types are detected unless given."""

    type_name = "read_file"
    label = "Read file"
    check_needs_engine = False
    has_error_output = True

    @property
    def keeps_position(self) -> bool:
        return self.config.only_new

    @property
    def declared_columns(self) -> frozenset[str]:
        return lowered(*self.config.types or ())

    @property
    def knows_its_losses(self) -> bool:
        return self.config.when_changed != "read_again"

    def configure_pipeline(self, configurer: Configurer) -> None:
        config = configurer.with_defaults(self.config)
        with while_editing():
            selection = Selection(configurer, config)
        if has_macro(self.config.url or self.config.path or ""):
            raise Postponed(f"Its {selection.field} holds a macro, so its files are known only when it runs.")
        with configurer.checking(selection.field), while_editing():
            entries = selection.matching()
            if not entries and (config.connection or configurer.sources_may_follow):
                raise Postponed(f"No file matches `{selection.pattern}` yet.")
            files, are_whole = selection.samples(entries)
            files, notes = without_copies(files) if are_whole and not config.keep_copies else (files, [])
            try:
                inspect_files(configurer, files, config, _note_on_series(config, entries) + notes)
            except Invalid as error:
                if are_whole:
                    raise
                raise Postponed(f"The start of its files does not tell their columns. {error}") from None

    def read(self, context: RunContext) -> Rows:
        selection = Selection(context, self.config)
        if self.config.only_new:
            return read_new_files(context, selection, self.config)
        files = selection.fetch(selection.matching())
        files, notes = (files, []) if self.config.keep_copies else without_copies(files)
        for note in notes:
            context.log(note)
        return read_files(context, files, self.config)


def _note_on_series(config: FileChoice, entries: list[Entry]) -> list[str]:
    series = config.path == entries[0].name and series_of(entries[0].name)
    return [f"Only this file is read. For later ones like it too, set `path` to `{series}`."] if series else []


class WriteFileConfig(Connected):
    connection: Annotated[str, *fields.connection_to(*STORES)] | None = Field(
        None, title="Connection", description="A folder, S3 or SFTP connection. With none, the project's files."
    )
    path: ProjectFileToWrite = Field(title="Path", description="The file to create or replace.")
    format: Format | None = Field(None, title="Format", description="Taken from the file's extension unless set.")
    latest_only: LatestOnly = False


class WriteFile(Sink[WriteFileConfig]):
    """Writes one file, whole or not at all, as CSV, JSON lines or Parquet. Development and branch runs skip it."""

    type_name = "write_file"
    label = "Write file"
    check_needs_engine = False

    @property
    def overwrites(self) -> bool:
        return not uses_logical_time(self.config, "path")

    @property
    def replaces(self) -> bool:
        return True

    def configure_pipeline(self, configurer: Configurer) -> None:
        if not has_macro(Path(self.config.path).suffix or self.config.path):
            format_for(self.config.path, self.config.format)
        if self.config.connection:
            with while_editing():
                driver(configurer, self.config.connection, *STORES).check_target(self.config.path)
        super().configure_pipeline(configurer)

    def prepare_run(self, context: RunContext) -> None:
        self.format = format_for(self.config.path, self.config.format)

    def stage(self, context: RunContext, files: list[Path]) -> None:
        if self.config.connection:
            self.store = driver(context, self.config.connection, *STORES)
            self.store.check_target(self.config.path)
        self.finished = context.new_folder() / "file"
        export(files, self.format, self.finished)

    def publish(self, context: RunContext, files: list[Path]) -> None:
        if self.config.connection:
            self.store.put(self.finished, self.config.path)
            return
        assert context.request.files_output, "the platform gives a folder to a run that writes project files"
        target = context.request.files_output / self.config.path
        if target.exists():
            raise Invalid(f"Another stage also writes `{self.config.path}`.", "path")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.finished, target)
