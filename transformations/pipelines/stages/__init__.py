"""The built-in stages. The web process imports them all, so they import data libraries only inside functions."""

from transformations.pipelines.stage import Stage
from transformations.pipelines.stages import (
    combining,
    databases,
    datasets,
    expecting,
    files,
    flattening,
    grouping,
    nulls,
    ordering,
    python,
    selecting,
    sql,
)

BUILT_IN: list[type[Stage]] = [
    datasets.ReadDataset,
    files.ReadFile,
    databases.ReadPostgres,
    databases.ReadMySql,
    selecting.Select,
    sql.Filter,
    sql.Formula,
    selecting.DateFormat,
    combining.Join,
    combining.Union,
    grouping.Aggregate,
    ordering.Sort,
    ordering.Deduplicate,
    nulls.FillNulls,
    nulls.DropNulls,
    flattening.FlattenJson,
    grouping.Pivot,
    sql.Sql,
    python.Python,
    expecting.Expect,
    datasets.WriteDataset,
    files.WriteFile,
    databases.WritePostgres,
    databases.WriteMySql,
]
