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
    "transformations.engines.embedded",
]

for module in MODULES:
    importlib.import_module(module)
