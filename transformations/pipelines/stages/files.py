"""Sources and sinks for the project's own files."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

from jobsite.core.faults import Invalid
from transformations.pipelines import paths
from transformations.pipelines.fields import Config, ProjectFiles, ProjectFileToWrite, has_macro
from transformations.pipelines.stage import Postponed, Sink, Source
from transformations.pipelines.stages.exporting import Format, export, format_for
from transformations.pipelines.stages.reading import inspect_files, read_files, read_no_rows
from transformations.reader.options import ReadOptions

if TYPE_CHECKING:
    from transformations.pipelines.context import Configurer, Context, RunContext
    from transformations.pipelines.rows import Rows
    from transformations.reader.files import SourceFile


class FileChoice(Config):
    path: ProjectFiles = Field(title="Path", description="A project file, or a glob such as `sales/**/*.csv`.")
    only_new: bool = Field(
        False,
        title="Only new files",
        description="Skip the files that a successful run has read. One that is uploaded again counts as new.",
    )


class ReadFileConfig(ReadOptions, FileChoice):
    pass


class ReadFile(Source[ReadFileConfig]):
    """Reads project files: CSV, JSON, JSON lines, Parquet or Excel. Format and types are detected unless given."""

    type_name = "read_file"
    label = "Read file"
    has_error_output = True

    @property
    def keeps_position(self) -> bool:
        return self.config.only_new

    def configure_pipeline(self, configurer: Configurer) -> None:
        if has_macro(self.config.path):
            raise Postponed("Its path holds a macro, so its files are known only when it runs.")
        config = configurer.with_defaults(self.config)
        with configurer.checking("path"):
            inspect_files(configurer, matching(configurer, config.path), config)

    def read(self, context: RunContext) -> Rows:
        files = matching(context, self.config.path)
        new = self.take_new(context, files) if self.config.only_new else files
        return read_files(context, new, self.config) if new else read_no_rows(context, files, self.config)

    def take_new(self, context: RunContext, files: list[SourceFile]) -> list[SourceFile]:
        done = context.position.get("files") if isinstance(context.position, dict) else None
        if not isinstance(done, dict):
            done = {} if context.position is None else context.start_over("it read something else before")
        versions = context.supplies.files.versions
        new = [file for file in files if done.get(file.name) != versions[file.name]]
        context.new_position = {"files": done | {file.name: versions[file.name] for file in new}}
        context.log(f"new files: {len(new):,} of {len(files):,}")
        return new


def matching(context: Context, pattern: str) -> list[SourceFile]:
    from transformations.reader.files import SourceFile

    supply = context.supplies.files
    names = [pattern] if pattern in supply.versions else sorted(n for n in supply.versions if paths.matches(pattern, n))
    if not names or not supply.folder:
        raise Invalid(f"No project file matches `{pattern}`.", "path", hint="Upload it, or correct the path.")
    return [SourceFile(supply.folder / name, name) for name in names]


class WriteFileConfig(Config):
    path: ProjectFileToWrite = Field(title="Path", description="The project file to create or replace.")
    format: Format | None = Field(None, title="Format", description="Taken from the file's extension unless set.")


class WriteFile(Sink[WriteFileConfig]):
    """Writes one project file, as CSV, JSON lines or Parquet. Development and branch runs skip it."""

    type_name = "write_file"
    label = "Write file"

    def configure_pipeline(self, configurer: Configurer) -> None:
        if not has_macro(Path(self.config.path).suffix or self.config.path):
            format_for(self.config.path, self.config.format)
        super().configure_pipeline(configurer)

    def prepare_run(self, context: RunContext) -> None:
        self.format = format_for(self.config.path, self.config.format)

    def stage(self, context: RunContext, files: list[Path]) -> None:
        self.finished = context.new_folder() / "file"
        export(files, self.format, self.finished)

    def publish(self, context: RunContext, files: list[Path]) -> None:
        assert context.request.files_output, "the platform gives a folder to a run that writes project files"
        target = context.request.files_output / self.config.path
        if target.exists():
            raise Invalid(f"Another stage also writes `{self.config.path}`.", "path")
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(self.finished, target)
