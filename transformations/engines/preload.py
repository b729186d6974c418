"""Imported ahead of need by the process that runs are forked from. It starts nothing: it only imports."""

import importlib

MODULES = [
    "grpc._channel",
    "pandas",
    "pyarrow.compute",
    "pyarrow.dataset",
    "pyarrow.parquet",
    "pyspark.sql.connect.functions",
    "pyspark.sql.connect.window",
    "duckdb",
    "sqlglot.dialects.spark",
    "transformations.engines.embedded",
    "transformations.pipelines.running",
    "transformations.pipelines.validation",
    "transformations.reader.files",
]

for module in MODULES:
    importlib.import_module(module)

# Reading every package's entry points takes as long as a small pipeline.
importlib.import_module("transformations.pipelines.registry").installed()
