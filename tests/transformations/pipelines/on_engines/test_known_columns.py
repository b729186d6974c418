"""What is told about a stage without asking its engine is what the engine would say."""

import pyarrow.parquet as pq
import pytest

from tests.transformations.pipelines.documents import read, stage, write
from tests.transformations.proof import edges
from transformations.pipelines.protocol import Column, DatasetSupply, ValidateRequest
from transformations.pipelines.rows import Store
from transformations.pipelines.validation import validate_in
from transformations.schema import previewed

FORMULAS = {"AMOUNT": "amount * 1.5", "nothing": "null", "less": "Amount - 1", "either": "coalesce(nothing, id)"}


def test_sql_stages_are_checked_with_no_engine_and_get_the_columns_of_a_run(pipeline, tmp_path):
    pipeline.dataset("t", {"id": [1], "Amount": [2], "tags": [["a"]]})
    pipeline.file("cities.csv", "id,city\n1,Oslo\n")
    stages = [
        read(),
        stage("cities", "read_file", path="cities.csv"),
        stage("kept", "filter", "t", condition="amount > 0"),
        stage("more", "formula", "kept", columns=[{"name": name, "expression": sql} for name, sql in FORMULAS.items()]),
        stage("all", "sql", "more", "cities", query="select *, upper(city) as loud from more join cities using (id)"),
        write("all", mode="merge", keys=["id"]),
        stage("copy", "write_file", "more", path="more.csv"),
    ]
    previews = pipeline.run(*stages, development=True).previews
    columns = [Column(name="id", type="bigint"), Column(name="price", type="decimal(12,2)")]
    pipeline.supplies.datasets["other"] = DatasetSupply(columns=columns)
    request = ValidateRequest(stages=[*stages, read("other")], supplies=pipeline.supplies)
    checked = validate_in(Store(lambda: pytest.fail("It starts an engine."), True, tmp_path), request)
    assert checked.schemas == {name: preview.columns for name, preview in previews.items()} | {"other": columns}


@pytest.mark.parametrize("spark", ["sail"], indirect=True)
def test_the_first_rows_of_files_are_those_that_the_engine_reads(spark, tmp_path):
    table, store = edges.tables()["edge"], Store.of(spark, tmp_path)
    pq.write_table(table.select([name for name in table.column_names if name.endswith("_0")]), tmp_path / "a.parquet")
    rows = store.load([tmp_path / "a.parquet"])
    assert rows.schema == rows.frame.schema
    assert previewed(store.first(rows, 100)) == previewed(rows.frame.limit(100).toArrow())
