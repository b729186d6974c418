"""What the Promote dialog says of the rows, and of the jobs that read them."""

import html
import re

import pytest

from tests.schedules.conftest import shop
from tests.schedules.periods.conftest import works
from tests.schedules.periods.works import SUM_OF_DAY, at, date_of
from tests.transformations.datasets.support import write
from transformations.datasets.models import Dataset
from transformations.files import store

__all__ = ["shop", "works"]

COPY = "[(row['day'], row['amount']) for row in read('raw')]"
SAME = "the same columns and the same rows"


@pytest.fixture
def dialog(logged_in, owner):
    """Its words, with those of the comparisons that it loads."""
    client = logged_in(owner)

    def opened(compares=False):
        page = client.get("/projects/sales/jobs/copy/branches/dev/promote").text
        panels = re.findall(r'hx-get="([^"]*/compare[^"]*)"', page) if compares else []
        page += "".join(client.get(html.unescape(url)).text for url in panels)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", re.sub("</?code>", "`", page))).split())

    return opened


def run_on_both(works, mode="snapshot", code=COPY, time=None, **document):
    works.job("copy", mode, code, "raw", **document)
    works.call("PUT", "/jobs/copy/branches/dev")
    for branch in ("main", "dev"):
        works.run("copy", time, branch=branch)


def test_rows_of_an_earlier_workflow_are_not_called_the_same(works, dialog):
    run_on_both(works)
    assert SAME in dialog(compares=True)
    works.job("copy", "snapshot", "[]", "raw", branch="dev")
    said = dialog(compares=True)
    assert "The rows on `dev` come from an earlier workflow" in said and SAME not in said
    works.run("copy", branch="dev")
    assert "come from" not in (said := dialog(compares=True)) and "Rows removed 5" in said
    works.job("copy", "snapshot", f"{COPY}[:1]", "raw")
    assert "The rows on `main` come from an earlier workflow" in (said := dialog()) and "lacks main's later" in said


def test_rows_of_other_inputs_are_pointed_out_on_either_side(works, dialog):
    run_on_both(works)
    works.source([(date_of(1), 7)])
    assert all(f"rows on `{side}` come from earlier rows of `raw`" in dialog() for side in ("dev", "main"))
    works.run("copy")
    assert "on `dev` come from earlier" in (said := dialog()) and "on `main` come from" not in said
    works.run("copy", branch="dev")
    assert "come from" not in dialog()
    write(Dataset.objects.get(name="raw"), {"day": ["x"], "amount": [1]}, branch="dev")
    works.run("copy", branch="dev")
    assert "come from the branch's own rows of `raw`" in dialog()


def test_rows_of_other_parameters_or_periods_are_pointed_out(works, dialog):
    run_on_both(works, code=SUM_OF_DAY, time=at(1), params={"least": 0})
    works.run("copy", at(2), branch="dev", params={"least": 5})
    assert "come from other parameters" in (said := dialog()) and "not made for the same periods" in said


def test_partitions_that_a_branch_has_only_taken_over_show_nothing_of_its_change(works, dialog):
    run_on_both(works, "partition", SUM_OF_DAY, at(1))
    assert "come from" not in dialog()
    works.run("copy", at(2))
    assert "not made for the same periods" in dialog()
    works.job("copy", "partition", f"{SUM_OF_DAY}[:1]", "raw", branch="dev")
    works.run("copy", at(2), branch="dev")
    assert "Some rows on `dev` come from an earlier workflow" in dialog()


@pytest.mark.long
def test_a_pipeline_names_its_changes_the_jobs_that_it_breaks_and_a_replaced_file(works, dialog, project):
    def save(name, source, *columns, **more):
        chosen = {"columns": [{"column": each} for each in columns]}
        stages = [
            {"name": "in", "type": f"read_{'file' if 'path' in source else 'dataset'}", "config": source},
            {"name": "s1", "type": "select", "inputs": ["in"], "config": chosen},
            {"name": "out", "type": "write_dataset", "inputs": ["s1"], "config": {"dataset": name}},
        ]
        works.desk.save(name, type="spark", code=None, stages=stages, **more)

    store.save_file(project, "a.csv", [b"day,amount\nx,1\n"], None)
    run_on_both(works)
    works.call("DELETE", "/jobs/copy/branches/dev", status=204)
    save("daily", {"dataset": "copy"}, "day")
    save("copy", {"path": "a.csv"}, "day", "amount")
    save("copy", {"path": "a.csv"}, "amount", branch="dev")
    store.save_file(project, "a.csv", [b"day,amount\nx,2\n"], None)
    said = dialog()
    assert "this drops `day`. These jobs use it, and may break: `daily`" in said
    assert "Stage s1: columns column: day column: amount column: amount" in said and "@@" not in said
    assert "before the file `a.csv` last changed" in said
