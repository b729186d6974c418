import json
import re
from html import unescape
from typing import get_args

import pytest

from jobs.pipelines.choices import ChoiceQuery
from jobsite.core.access.models import Grant, Project, Role, Secret
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset
from transformations.files.store import save_file
from transformations.pipelines.registry import catalog

STAGES = [{"name": "</script><b>", "type": "sql", "config": {"query": "select 1"}}]


def offered(api, user, **query):
    reply = api(user).get("/projects/sales/pipelines/choices", query_params=query)
    return [choice["value"] for choice in reply.json()["items"]]


def embedded(reply, attribute):
    return json.loads(unescape(re.search(f'{attribute}="([^"]*)"', reply.text)[1]))


@pytest.fixture
def job(desk):
    return desk.save("load", type="spark", code=None, stages=STAGES, draft=True)


def test_the_catalog_has_every_stage_with_its_schema_and_tells_sinks_apart(api, viewer):
    types = {found["type"]: found for found in api(viewer).get("/stages").json()["items"]}
    assert list(types) == [found.type for found in catalog()]
    assert types["filter"]["config_schema"]["properties"]["condition"]["x-widget"] == "sql-expression"
    assert (types["filter"]["has_output"], types["write_dataset"]["has_output"]) == (True, False)


def test_the_api_reference_spells_out_each_stages_config(logged_in, viewer):
    reply = logged_in(viewer).get("/api/v1/openapi.json")
    schemas = reply.json()["components"]["schemas"]
    configs = schemas["StageDocument"]["properties"]["config"]["anyOf"]
    assert [config["title"] for config in configs] == [found.type for found in catalog()]
    assert schemas["stages.FilterConfig"]["required"] == ["condition"]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', reply.text)) <= set(schemas)


def test_datasets_to_read_are_the_visible_ones_with_this_projects_first(api, project, editor):
    other = Project.objects.create(name="a-team")
    Dataset.objects.create(project=project, name="orders")
    Dataset.objects.create(project=other, name="hidden")
    Grant.objects.create(resource=Dataset.objects.create(project=other, name="shared"), user=editor, role=Role.VIEWER)
    assert offered(api, editor, kind="dataset") == ["orders", "a-team/shared"]
    assert offered(api, editor, kind="dataset", q="a-team/sh") == ["a-team/shared"]
    assert offered(api, editor, kind="dataset", role="write") == ["orders"]


def test_secrets_are_offered_only_to_those_who_may_use_them(api, project, editor, viewer):
    Secret.objects.create(project=project, name="TOKEN", value="hush")
    assert offered(api, editor, kind="secret") == ["TOKEN"]
    assert offered(api, viewer, kind="secret") == []


def test_only_connections_of_the_kinds_that_a_setting_takes_are_offered(api, project, editor):
    for name, service in (("warehouse", "postgresql"), ("lake", "s3")):
        Connection.objects.create(project=project, name=name, service=service, settings={})
    assert offered(api, editor, kind="connection") == ["lake", "warehouse"]
    assert offered(api, editor, kind="connection", services=["s3", "http"]) == ["lake"]


def test_files_are_searched_and_kept_from_someone_who_has_only_the_job(api, project, editor, outsider, job):
    for path in ("raw/a.csv", "raw/b.csv"):
        save_file(project, path, [b"x\n1\n"], editor)
    Grant.objects.create(resource=job, user=outsider, role=Role.EDITOR)
    assert offered(api, editor, kind="project-file", q="B.") == ["raw/b.csv"]
    assert offered(api, outsider, kind="project-file") == []


@pytest.mark.parametrize("kind", get_args(ChoiceQuery.model_fields["kind"].annotation))
def test_every_kind_of_picker_answers_for_reading_and_for_writing(api, editor, kind):
    assert offered(api, editor, kind=kind, role="read") == offered(api, editor, kind=kind, role="write") == []


def test_an_outsider_gets_no_choices(api, project, outsider):
    assert api(outsider).get("/projects/sales/pipelines/choices?kind=dataset").status_code == 404


def test_a_viewers_page_holds_the_stages_as_text_and_no_way_to_change_them(logged_in, viewer, job):
    reply = logged_in(viewer).get(job.get_absolute_url())
    opening = embedded(reply, "data-opening")
    assert (opening["base"]["stages"][0]["name"], opening["canEdit"]) == ("</script><b>", False)
    assert "</script><b>" not in reply.text
    assert "data-command" not in reply.text


def test_a_runs_graph_has_its_report_and_is_for_those_who_see_the_job(logged_in, desk, viewer, outsider, job):
    job.versions.update(is_draft=False)
    run = desk.start(job)
    report = {"stages": {"out": {"rows_written": 3}}}
    desk.end(desk.claim(run), report=report)
    shown = embedded(logged_in(viewer).get(f"/runs/{run.pk}/pipeline"), "data-shown")
    assert (shown["report"], [found["type"] for found in shown["catalog"]]) == (report, ["sql"])
    assert logged_in(outsider).get(f"/runs/{run.pk}/pipeline").status_code == 404
