"""Checks, asked in this process."""

import pytest
from django_q.models import OrmQ

from jobsite.core.access.models import Role
from tests.transformations.datasets.support import stage, workshop
from transformations.checks import Examination
from transformations.connections.models import Connection
from transformations.datasets import check_process, check_results, examinations, outside
from transformations.datasets.commits import roll_back
from transformations.datasets.examinations import Rows
from transformations.datasets.models import Dataset
from transformations.datasets.snapshots import view_of

URL = "/projects/sales/datasets"
STEADY = Examination(checks=[{"name": "steady", "row_count_change": 50}])
KNOWN = {"name": "known", "references": {"column": "shop", "dataset": "shops"}}


def rows(count):
    return {"n": [*range(count)]}


@pytest.fixture
def judge(dataset, tmp_path):
    """What `steady` says of one commit with partitions of these sizes."""

    def judged(**sizes):
        view, after = view_of(dataset, "main"), None
        for key, size in sizes.items():
            after = Rows.after(stage(dataset, rows(size)), view, "partition", key, after)
        [found] = examinations.examine(after, "main", STEADY, workshop(tmp_path, check_process.examine), {})
        return found.message or found.status

    return judged


def test_each_partition_of_a_commit_is_compared_with_the_one_it_replaces_or_else_the_last(judge, write):
    write(rows(100), "partition", key="north")
    write(rows(10), "partition", key="south")
    assert judge(north=1, south=10) == "The rows of `north` went from 100 to 1."
    assert judge(north=101) == judge(north=99, south=11, west=9) == "passed"
    assert judge(west=1, south=10) == "The rows of `west` went from 10 to 1."


def test_a_partition_is_not_compared_with_one_that_was_empty_or_rolled_back(judge, dataset, write, editor):
    write(rows(100), "partition", key="a")
    write(rows(1), "partition", key="b")
    dataset.user_role = Role.EDITOR
    roll_back(editor, dataset, "main", 1)
    assert judge(b=100) == "passed"
    write(rows(0), "partition", key="b")
    assert judge(c=1) == "The rows of `c` went from 100 to 1."


def test_a_rollback_has_the_checks_asked_of_the_rows_that_it_brings_back(api, editor, dataset, write):
    write({"n": [1, 1]}), write({"n": [1, 2]})
    Dataset.objects.update(checks=[{"name": "key", "unique": ["n"]}])
    assert api(editor).post(f"{URL}/orders/rollback", {"transaction": 1}).status_code == 200
    assert [task.func() for task in OrmQ.objects.all()] == ["transformations.datasets.duties.check"]


@pytest.fixture
def place(api, owner, project):
    """Makes a dataset the table of its name in one of two databases."""
    for name in ("old", "new"):
        settings = {"host": "127.0.0.1", "database": name, "user": "reader"}
        api(owner).put(f"/projects/sales/connections/{name}", {"kind": "postgresql", "settings": settings})

    def put(name, connection, **more):
        return api(owner).put(f"{URL}/{name}", {"external": {"connection": connection, "table": name}, **more})

    return put


def test_a_table_that_moves_is_checked_anew_and_never_against_a_namesake(place):
    place("shops", "old"), place("sold", "old", checks=[KNOWN])
    assert "another place" in place("sold", "new", checks=[KNOWN]).text
    assert check_results.examination_of(Dataset.objects.get(name="sold")).others == {"shops": "shops"}
    place("shops", "new")
    assert check_results.examination_of(Dataset.objects.get(name="sold")).others == {}
    OrmQ.objects.all().delete()
    Dataset.objects.update(table_columns=[{"name": "shop", "type": "text"}])
    assert place("sold", "new", checks=[KNOWN]).json()["schema"] == []
    assert OrmQ.objects.count() == 1


@pytest.mark.parametrize(("kind", "own_schema", "is_one"), [("postgresql", "Public", True), ("mysql", "shop", False)])
def test_a_load_that_spells_a_table_in_another_case_meets_its_checks(api, owner, project, kind, own_schema, is_one):
    settings = {"host": "127.0.0.1", "database": "shop", "user": "reader"}
    api(owner).put("/projects/sales/connections/shop", {"kind": kind, "settings": settings})
    api(owner).put(f"{URL}/sold", {"external": {"connection": "shop", "table": "sold"}})
    found = {outside.registered(Connection.objects.get(), name).name for name in ("Sold", f"{own_schema}.SOLD")}
    assert (found == {"sold"}, "sold" in found) == (is_one, is_one)
