import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from django.utils import timezone

from transformations.datasets.commits import commit_output, stage_output
from transformations.datasets.models import Dataset


@pytest.fixture
def dataset(project):
    return Dataset.objects.create(project=project, name="orders")


@pytest.fixture
def new_folder(tmp_path):
    numbers = itertools.count()

    def make():
        (folder := tmp_path / str(next(numbers))).mkdir()
        return folder

    return make


@pytest.fixture
def write(dataset, new_folder):
    def commit(columns, mode="snapshot", branch="main", key="", started_at=None, into=dataset):
        pq.write_table(pa.table(columns), (folder := new_folder()) / "rows.parquet", row_group_size=7)
        staged = stage_output(into, folder)
        return commit_output(
            staged, branch=branch, mode=mode, partition_key=key, started_at=started_at or timezone.now()
        )

    return commit
