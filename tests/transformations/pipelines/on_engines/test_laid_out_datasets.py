from datetime import UTC, datetime

import pandas as pd

from transformations.datasets import columns, intake, parquet


def test_an_engine_reads_a_dataset_whose_columns_have_changed(spark, tmp_path):
    noon = datetime(2027, 1, 1, 12, tzinfo=UTC)
    pd.DataFrame({"n": pd.array([1], "uint8"), "at": [noon]}).to_parquet(tmp_path / "old.parquet")
    pd.DataFrame({"at": [noon], "kind": pd.Categorical(["a"]), "n": [2.5]}).to_parquet(tmp_path / "new.parquet")
    (old, first), (new, second) = (
        intake.take_in([tmp_path / f"{age}.parquet"], tmp_path, lambda: None) for age in ("old", "new")
    )
    (folder := tmp_path / "input").mkdir()
    for file in parquet.uniform(tmp_path, first + second, columns.merged(old, new, "", "")):
        (folder / file.name).hardlink_to(file)
    rows = spark.read.parquet(str(folder)).orderBy("n").toArrow()
    assert rows.to_pydict() == {"n": [1, 2.5], "at": [noon, noon], "kind": [None, "a"]}
