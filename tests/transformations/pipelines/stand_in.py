"""Runs and checks pipelines in the test's own process, on an engine that is open."""

import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.transformations.pipelines.documents import read, stage, write
from transformations.pipelines.protocol import DatasetSupply, FileSupply, RunRequest, Supplies, ValidateRequest
from transformations.pipelines.runner import run_with
from transformations.pipelines.validation import validate_with

SMALL = {
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.sql.adaptive.enabled": "false",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
}


class Pipeline:
    """Stands where the platform does: lays out supplies, and reads what a run leaves."""

    def __init__(self, spark, folder):
        self.spark, self.folder = spark, folder
        self.supplies = Supplies(files=FileSupply(folder=folder / "files"))
        folder.mkdir()

    def dataset(self, name, *tables, columns=None):
        folder = Path(tempfile.mkdtemp(prefix=name, dir=self.folder))
        for index, table in enumerate(tables):
            pq.write_table(pa.table(table), folder / f"{index}.parquet", row_group_size=20_000)
        self.supplies.datasets[name] = DatasetSupply(folder=folder, columns=columns)

    def file(self, path, content, version=1):
        target = self.supplies.files.folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content if isinstance(content, bytes) else content.encode())
        self.supplies.files.versions[path] = version

    def validate(self, *stages, **options):
        request = ValidateRequest(stages=list(stages), supplies=self.supplies, **options)
        return validate_with(self.spark, request, self.folder)

    def run(self, *stages, **options):
        self.last = Path(tempfile.mkdtemp(dir=self.folder))
        outputs = {s.config["dataset"]: self.last / s.config["dataset"] for s in stages if s.type == "write_dataset"}
        for folder in [*outputs.values(), self.last / "scratch", self.last / "files"]:
            folder.mkdir()
        request = RunRequest(
            stages=list(stages),
            supplies=self.supplies,
            logical_time=datetime(2027, 3, 1, 2, 30, tzinfo=UTC),
            outputs=outputs,
            files_output=self.last / "files",
            scratch=self.last / "scratch",
            **options,
        )
        return run_with(self.spark, request)

    def table(self, dataset="out"):
        return pa.concat_tables(pq.read_table(path) for path in sorted((self.last / dataset).iterdir()))

    def rows(self, dataset="out"):
        return [tuple(row.values()) for row in self.table(dataset).to_pylist()]

    def result(self, *stages, **options):
        """The rows of the dataset `out` after a run that must succeed."""
        report = self.run(*stages, **options)
        assert (report.error, report.needs_spark) == (None, None), report
        return self.rows()

    def through(self, type, table, /, rejects=False, **config):
        """One stage's rows for `table`, sorted. Its columns must be those that validation foretold."""
        self.dataset("t", table)
        stages = [read(), stage("s", type, "t", **config), write("s"), *([write("s.errors", "bad")] if rejects else [])]
        report = self.run(*stages)
        assert (report.error, report.needs_spark) == (None, None), report
        validation = self.validate(*stages)
        assert validation.errors == []
        if "s" not in validation.postponed:
            written = self.spark.read.parquet(str(self.last / "out")).dtypes
            assert [(column.name, column.type) for column in validation.schemas["s"]] == written
        return sorted(self.rows(), key=repr)

    def faults(self, type, table, /, **config):
        self.dataset("t", table)
        return self.validate(read(), stage("s", type, "t", **config)).errors
