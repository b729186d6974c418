import pyarrow as pa
import pytest

from jobsite.core.access.models import Grant, Role
from tests.transformations.datasets.support import write
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset

URL = "/projects/sales/jobs/join/schemas"
STAGES = [
    {"name": "sold", "type": "read_dataset", "config": {"dataset": "orders"}},
    {"name": "big", "type": "filter", "inputs": ["sold"], "config": {"condition": "total > 9"}},
    {"name": "out", "type": "write_dataset", "inputs": ["big"], "config": {"dataset": "big-orders"}},
    {"name": "pay", "type": "read_postgresql", "config": {"connection": "payroll", "table": "salaries"}},
    {"name": "paid", "type": "filter", "inputs": ["pay"], "config": {"condition": "true"}},
]


@pytest.fixture
def job(desk, project):
    write(Dataset.objects.create(project=project, name="orders"), pa.table({"total": [1]}))
    Connection.objects.create(project=project, name="payroll", service="postgresql", settings={})
    return desk.save("join", type="spark", code=None, stages=STAGES, draft=True)


def test_a_viewer_gets_the_columns_but_opens_no_connection(api, viewer, job):
    found = api(viewer).get(URL).json()
    assert {name: [column["name"] for column in columns] for name, columns in found["schemas"].items()} == {
        "sold": ["total"],
        "big": ["total"],
    }
    assert "editor" in found["withheld"]["pay"]


def test_someone_given_only_the_job_learns_nothing_of_its_datasets(api, outsider, job):
    Grant.objects.create(resource=job, user=outsider, role=Role.VIEWER)
    reply = api(outsider).get(URL)
    assert (reply.status_code, reply.json()["schemas"]) == (200, {})
    assert "total" not in reply.text
