"""Imported ahead of need by the process that runs are forked from. It starts no engine and no work."""

import importlib

from transformations.pipelines import registry
from transformations.pipelines.proven import syntax
from transformations.reader import rules

MODULES = [
    "duckdb",
    "grpc._channel",
    "pandas",
    "pyarrow.dataset",
    "pyspark.sql.connect.functions",
    "pyspark.sql.connect.window",
    "transformations.engines.sail",
    "transformations.pipelines.runner",
    "transformations.pipelines.validation",
    "transformations.reader.files",
]

for module in MODULES:
    importlib.import_module(module)

registry.installed()
syntax.parser()
# Compiling the reader's patterns takes as long as reading a small file.
for cell in ("text", "1", "2027-01-01"):
    rules.kind_of(cell)
