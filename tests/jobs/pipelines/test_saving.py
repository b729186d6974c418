import pytest

from jobs.definitions.documents import Workflow
from jobs.definitions.versions import add_trial
from jobsite.core.faults import Invalid
from transformations.datasets.models import Dataset

ONE = {"name": "one", "type": "sql", "config": {"query": "select 1 as n"}}


@pytest.mark.long
def test_a_pipeline_cannot_write_increments_as_partitions(desk, project):
    Dataset.objects.create(project=project, name="orders")
    stages = [
        {"name": "new", "type": "read_dataset", "config": {"dataset": "orders", "incremental": True}},
        {"name": "out", "type": "write_dataset", "inputs": ["new"], "config": {"dataset": "out", "mode": "partition"}},
    ]
    with pytest.raises(Invalid, match="`append`") as refusal:
        desk.save("copy", type="spark", code=None, stages=stages)
    assert [fault.stage for fault in refusal.value.faults] == ["out"]


def test_a_pipeline_without_effect_can_be_tried_but_not_saved(desk, owner):
    with pytest.raises(Invalid, match="writes nothing"):
        desk.save("check", type="spark", code=None, stages=[ONE])
    expect = {"name": "ok", "type": "expect", "inputs": ["one"], "config": {"not_null": ["n"]}}
    job = desk.save("check", type="spark", code=None, stages=[ONE, expect])
    assert not add_trial(owner, job, "main", Workflow(type="spark", stages=[ONE])).is_draft
