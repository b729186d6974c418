"""The transactions of datasets."""

import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from django.utils import timezone

from jobsite.core.periods import Period
from tests.large_site.copying import copy, execute, numbers
from transformations.datasets.commits import commit_output, stage_output
from transformations.datasets.models import Dataset, Holding
from transformations.datasets.parts import blob_path
from transformations.datasets.snapshots import stamp_of

ROWS_PER_TRANSACTION = 200
DAYS = 365


def fill_dataset(transactions):
    """`orders` gets a snapshot, and then appends of a file each."""
    dataset, draw = Dataset.objects.get(name="orders"), np.random.default_rng(1)
    ids = np.arange(ROWS_PER_TRANSACTION)
    rows = pa.table({"id": ids, "amount": draw.random(len(ids)), "customer": [f"customer-{each % 37}" for each in ids]})
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(rows, Path(folder, "rows.parquet"))
        staged = stage_output(dataset, Path(folder))
    first = commit_output(staged, branch="main", mode="snapshot", partition_key="", started_at=timezone.now())
    file, appends, position = dataset.data_files.latest("pk"), numbers(transactions - 1), f"{first.position + 1} + n"
    totals = {"row_count": "o.row_count * (n + 2)", "size": "o.size * (n + 2)"}
    copy(first, appends, position=position, mode="'append'", **totals)
    copy(file, appends, added=position, blob="md5(o.blob || n)")
    for blob in dataset.data_files.filter(added__gt=first.position).values_list("blob", flat=True):
        shutil.copy(blob_path(dataset.folder, file.blob), blob_path(dataset.folder, blob))
    Dataset.objects.filter(pk=dataset.pk).update(head=dataset.transactions.latest("position"))


def add_heads(count, first_id):
    """An empty transaction for each of these datasets, with the dataset's id."""
    key = f"{first_id} + n"
    head = Dataset.objects.get(name="payroll").head
    copy(head, numbers(count), id=key, dataset_id=key, rows_written=0, row_count=0, size=0)
    execute(f"UPDATE {Dataset._meta.db_table} SET head_id = resource_ptr_id WHERE resource_ptr_id >= {first_id}")


def add_days(version):
    """A year of partitions in its output, each made of its input's partition of that day."""
    *reads, written = version.ports.order_by("is_output")
    holdings = []
    for back in range(1, DAYS + 1):
        time = timezone.now().replace(hour=3, minute=0, second=0, microsecond=0) - timedelta(days=back)
        key = str(time.date())
        made = {"logic": version.logic, "reads": [[port.dataset_id, [key, key], stamp_of([back])] for port in reads]}
        place = {"dataset": written.dataset, "branch": "main", "added": 0, "mode": "partition", "key": key}
        holdings.append(Holding(**place, **Holding.fields_for(Period(time.date()), time), made_from=made, stamp=back))
    Holding.objects.bulk_create(holdings)
