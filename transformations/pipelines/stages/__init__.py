"""The built-in stages. The web process imports them all, so they import data libraries only inside functions."""

from transformations.pipelines.stage import Stage
from transformations.pipelines.stages import datasets, files, sql

BUILT_IN: list[type[Stage]] = [
    datasets.ReadDataset,
    files.ReadFile,
    sql.Filter,
    sql.Formula,
    sql.Sql,
    datasets.WriteDataset,
    files.WriteFile,
]
