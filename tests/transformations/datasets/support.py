import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from django.utils import timezone

from jobsite.core.launcher import Launch
from transformations.datasets.commits import commit_output, stage_output
from transformations.datasets.workshop import Workshop


def stage(dataset, rows, **options):
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table(rows), Path(folder) / "rows.parquet", **options)
        return stage_output(dataset, Path(folder))


def write(dataset, rows, mode="snapshot", branch="main", key="", started_at=None, **options):
    staged = stage(dataset, rows, **options)
    return commit_output(staged, branch=branch, mode=mode, partition_key=key, started_at=started_at or timezone.now())


def workshop(folder, entry):
    """It calls that function in this process."""
    return Workshop(folder, lambda launch: entry(launch.payload), Launch(cwd=folder, memory_mb=512))
