"""A code job's development run shows its files as the dataset would have them."""

from datetime import UTC, datetime

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobs.execution.previews import preview_outputs
from jobsite.core.faults import Invalid


def preview(folder):
    return preview_outputs({"out": folder})["out"]


def test_a_time_that_spark_wrote_is_an_instant_of_any_year(tmp_path):
    rows = pa.table({"until": [datetime(9999, 12, 31, tzinfo=UTC)]})
    pq.write_table(rows, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    assert preview(tmp_path) == {
        "columns": [{"name": "until", "type": "timestamp"}],
        "count": 1,
        "rows": [{"until": "9999-12-31T00:00:00.000000Z"}],
    }


def test_the_first_rows_come_from_several_files_in_their_common_types(tmp_path):
    pd.DataFrame({"n": [None] * 2}, index=[4, 9]).to_parquet(tmp_path / "a.parquet")
    pq.write_table(pa.table({"n": range(200)}), tmp_path / "b.PARQUET")
    shown = preview(tmp_path)
    assert (shown["count"], shown["rows"]) == (202, [{"n": n} for n in [None, None, *range(98)]])


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1" + b"\xff" * 20 + b"\x14\0\0\0PAR1")
    with pytest.raises(Invalid, match=r"`a\.parquet` is not a valid Parquet file"):
        preview(tmp_path)
