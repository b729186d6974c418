"""Imported ahead of need by the process that runs are forked from. It starts no engine and no work."""

import importlib

from transformations.pipelines import registry
from transformations.pipelines.proven import syntax
from transformations.reader import rules, totals
from transformations.reader.options import ReadOptions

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
# Compiling the reader's patterns takes longer than reading a small file.
rules.kind_of("text")
rules.kind_of("1")
totals.label_of([""])
for reading in rules.Rules(ReadOptions()).guessed[True]:
    reading.admits("")
