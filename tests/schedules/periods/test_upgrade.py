"""The migrations, applied to rows that have been put back into the form of version 0.1.0."""

from datetime import datetime
from importlib import import_module
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest
from django.apps import apps
from django.db import connection

from jobs.definitions.models import Version
from jobs.runs.models import Run
from tests.schedules.periods.works import SUM_OF_DAY, at, date_of
from transformations.datasets.models import Holding, Transaction

defaults = import_module("jobs.definitions.migrations.0002_periods")
record = import_module("jobs.runs.migrations.0008_record_of_periods")


def carry_over(forgotten=()):
    Holding.objects.all().delete()
    Run.objects.update(lacks=None, period_text="", overrides={})
    past = MagicMock()
    past.objects.filter.return_value.values_list.return_value = [list(map(datetime.fromisoformat, forgotten))]
    get_model = lambda app, name: past if name == "PastSuccesses" else apps.get_model(app, name)  # noqa: E731
    connection.cursor().execute(record.OVERRIDES)
    record.carry_over(SimpleNamespace(get_model=get_model), None)


@pytest.mark.long
def test_the_record_is_what_the_runs_would_have_left(works):
    works.job("days", "partition", SUM_OF_DAY, "raw", schedule={"cron": "@daily", "timezone": "Asia/Tokyo"})
    works.job("log", "append", SUM_OF_DAY, "raw", params={"a": 1, "b": 1})
    for name in ("days", "log"):
        works.backfill(name, 1, 3, parallel=1)
        works.run(name, at(5), branch="dev")
        works.call("POST", f"/datasets/{name}/rollback", {"transaction": 2})
        works.source([(date_of(1), 1)])
        works.run(name, at(3), fails=True)
        works.run(name, at(4))
    works.run("log", at(6), params={"a": 2})

    def state():
        held = Holding.objects.exclude(dataset__name="raw").order_by("dataset", "branch", "added", "key")
        return (
            list(held.values_list("branch", "added", "removed", "mode", "key", "rows", "stamp", "period_text")),
            [works.states(name, branch) for name in ("days", "log") for branch in ("main", "dev")],
            list(Run.objects.order_by("pk").values_list("lacks", "overrides")),
        )

    before = state()
    carry_over()
    assert state() == before


@pytest.mark.long
def test_periods_whose_runs_and_transactions_are_gone_still_count(works):
    for name, mode in {"days": "partition", "log": "append"}.items():
        works.job(name, mode, SUM_OF_DAY, "raw")
        works.backfill(name, 1, 3, parallel=1)
    Run.objects.all().delete()
    Transaction.objects.filter(position=2).delete()
    carry_over([at(day) for day in (1, 2, 3)])
    assert works.states("days") == dict.fromkeys(map(date_of, (1, 2, 3)), "stale")
    assert works.backfill("log", 1, 4)["count"] == 1
    works.job("copy", "partition", "[(0, len(read('days')))]", {"dataset": "days", "partition": "${logical_date}"})
    works.run("copy", at(2))
    assert works.rows("copy") == [("0", 1)]


def test_stored_jobs_get_the_old_defaults_spelled_out_and_say_where_those_can_lose_data(works, logged_in, owner):
    hourly = {"cron": "@hourly", "timezone": "Europe/Berlin"}
    job = works.job("hours", "partition", "date", key="x", type="script", schedule=hourly)
    stored = job.head()
    stored.workflow_json |= {"interpreter": "bash", "arguments": "${logical_time(yyyy-MM-dd, -1d)} $${logical_time(H)}"}
    stored.workflow_json["outputs"][0]["partition"] = None
    stored.save()
    defaults.spell_out(apps, None)

    found = works.call("GET", "/jobs/hours")
    assert found["arguments"] == "${logical_time(yyyy-MM-dd, -1d, UTC)} $${logical_time(H)}"
    assert (found["interpreter"], found["outputs"][0]["partition"]) == ("bash", "${logical_date}")
    page = logged_in(owner).get(job.get_absolute_url()).text
    assert "goes on after a command fails" in page and "each run replaces the whole day" in page
    works.call("PUT", "/jobs/hours", found | {"description": "Saved again"})
    assert [(each.logic, each.by_period) for each in Version.objects.all()] == [(stored.logic, True)] * 2
