"""One set of files for several places: variables, the project's repository, branches, and changes made on the site."""

import random

import pytest
import yaml

from jobs.definitions.models import Job
from jobsite.core.access.models import Resource, Secret
from jobsite.core.alerts.models import Channel
from jobsite.site.client.sources import Sources
from schedules.definitions.models import Schedule
from tests.site.applying import scripts
from transformations.connections.models import Connection
from transformations.datasets import outside
from transformations.datasets.models import Dataset

REPOSITORY = "https://git.example.com/team/jobs.git"
FROM_GIT = f"""
git: {{url: "{REPOSITORY}", ref: main}}
jobs:
  own: {{type: python, git: {{path: own.py}}}}
  pinned: {{type: python, git: {{path: pinned.py, ref: v1}}}}
  foreign: {{type: python, git: {{url: "https://git.example.com/other.git", path: other.py}}}}
"""
WAREHOUSE = "connections: {db: {kind: postgresql, settings: {host: 127.0.0.1, database: shop, user: loader}}}\n"


def workflow(name, branch="main"):
    return Job.objects.get(name=name).head(branch).workflow


def read(tmp_path, text, variables):
    (tmp_path / "jobs.yaml").write_text(text)
    (tmp_path / "values.yaml").write_text(variables)
    return Sources([str(tmp_path)], [str(tmp_path / "values.yaml")])


def test_a_variable_works_anywhere_and_a_whole_one_keeps_its_type(tmp_path, monkeypatch):
    monkeypatch.setenv("SHA", "abc")
    text = """
project: sales-${var:place}
jobs:
  load-${var:place}:
    retries: ${var:retries}
    params: {shops: "${var:shops}", image: "tool:${var:version}-${var:commit}"}
    code: echo $${var:place} ${var:-default} ${env:HOME}
"""
    sources = read(tmp_path, text, "place: staging\nretries: 2\nshops: [a, b]\nversion: 1.10\ncommit: ${env:SHA}")
    assert (sources.problems, sources.project) == ([], "sales-staging")
    assert sources.body["jobs"] == {
        "load-staging": {
            "retries": 2,
            "params": {"shops": ["a", "b"], "image": "tool:1.10-abc"},
            "code": "echo ${var:place} ${var:-default} ${env:HOME}",
        }
    }


@pytest.mark.parametrize(
    "value, words",
    [("${var:bukcet}", "Did you mean `bucket`?"), ("x ${var:shops}", "holds several values"), ("${var:x}", "--vars")],
)
def test_a_faulty_variable_is_named_with_its_line(tmp_path, value, words):
    [problem] = read(tmp_path, f"jobs:\n  load:\n    code: {value}", "bucket: b\nshops: [a]").problems
    assert problem.line == 3 and words in problem.message


@pytest.mark.parametrize("seed", range(3))
def test_text_that_looks_like_a_variable_comes_back_from_an_export(files, desk, seed):
    chance = random.Random(seed)
    code = "echo " + "".join(chance.choices(["$", "${var:x}", "{", "}", "${var:", "x", " ", "\n", "'"], k=60))
    desk.save("load", type="script", code=code)
    assert files.apply(files.export(), variables="x: filled") == set()


def test_the_projects_repository_fills_in_and_a_ref_moves_only_its_jobs(files):
    files.apply(FROM_GIT)
    assert [(workflow(name).git.url, workflow(name).git.ref) for name in ("own", "pinned")] == [
        (REPOSITORY, "main"),
        (REPOSITORY, "v1"),
    ]
    assert files.apply(FROM_GIT, ref="abc123") == {("update", "own"), ("update", "pinned")}
    assert (workflow("own").git.ref, workflow("foreign").git.ref) == ("abc123", "")
    assert "several repositories" in files.errors(files.export(), ref="abc123")[0][1]
    under_project = FROM_GIT.replace(
        f'git: {{url: "{REPOSITORY}", ref: main}}', f'project: {{git: {{url: "{REPOSITORY}"}}}}'
    )
    files.apply(under_project)
    assert workflow("own").git.ref == ""


def test_a_branch_gets_the_workflows_and_main_stays_as_it_is(files):
    main = scripts(load={"active": True, "schedule": {"cron": "@daily"}}, same={}) + "secrets: {KEY: {value: real-one}}"
    files.apply(main)
    before = files.export()
    follower = {"active": True, "trigger_by": {"success": ["load"]}}
    changed = scripts(load={"code": "echo new", "schedule": {"cron": "@hourly"}}, same={}, new=follower)
    changed += "secrets: {KEY: {value: other-one}}\nschedules: {nightly: {build: {jobs: [load]}}}"
    assert files.apply(changed, branch="pr-7") == {("update", "load"), ("create", "new")}
    assert files.warnings.keys() == {"jobs.load", "schedules.nightly"} and "`schedule`" in files.warnings["jobs.load"]
    assert (files.export(), Secret.objects.get().value, Schedule.objects.count()) == (before, "real-one", 0)
    assert (workflow("load", "pr-7").code, Job.objects.get(name="new").active) == ("echo new", False)
    assert files.apply(changed, branch="pr-7") == set()
    assert "only by an apply to `main`" in files.errors(changed, branch="pr-7", prune=True)[0][1]
    files.apply(changed)
    assert (workflow("load").code, Job.objects.get(name="new").active) == ("echo new", True)


def test_a_branch_neither_takes_mains_alerts_nor_checks_its_tables(files):
    table = WAREHOUSE + "datasets: {db__orders: {external: {connection: db, table: public.orders}%s}}\n"
    files.apply(table % "")
    Dataset.objects.update(is_found=True)
    text = (
        table % ", checks: [{name: ids, not_null: [id]}]" + "channels: {ops: {kind: slack, default_on_failure: true}}"
    )
    assert files.apply(text, branch="pr-7") == {("create", "ops")}
    assert (Channel.objects.get().default_on_failure, Dataset.objects.get().checks) == (False, [])
    assert all(
        "waits for an apply to `main`" in files.warnings[each] for each in ("channels.ops", "datasets.db__orders")
    )
    files.apply(text, overwrite=False)
    assert Channel.objects.get().default_on_failure and Dataset.objects.get().checks


def test_an_export_holds_the_registered_tables_that_it_names(files):
    files.apply(WAREHOUSE)
    named, _ = (outside.registered(Connection.objects.get(), table) for table in ("public.orders", "public.shops"))
    assert files.apply(WAREHOUSE + scripts(report={"inputs": [named.name]}), prune=True) == {("create", "report")}
    exported = files.export()
    assert files.apply(exported) == set()
    files.apply(exported, project="staging")
    assert [each.table for each in Dataset.objects.filter(project__name="staging")] == [named.table]
    assert files.apply("datasets: {db__shops: {description: Ours}}", overwrite=False) == {("update", "db__shops")}


def test_what_another_apply_did_is_no_change_made_on_the_site(files, desk):
    files.apply(old := scripts(load={}))
    files.apply(old + "datasets: {new: {description: first}}", branch="pr-7")
    files.apply(scripts(load={"code": "echo merged"}, added={}))
    files.apply(later := scripts(load={}, added={"code": "echo mine"}), branch="pr-7", overwrite=False)
    files.apply(old + "datasets: {fresh: {description: first}}", branch="pr-7", overwrite=False)
    files.apply("datasets: {fresh: {description: second}}", overwrite=False)
    assert (
        files.client.put("/projects/sales/jobs/load?branch=pr-7", {"type": "script", "code": "echo"}).status_code == 200
    )
    assert "`code`" in files.errors(later, 409, branch="pr-7", overwrite=False)[-1][1]


def test_an_editor_applies_a_channel_whose_encryption_was_set_on_the_site(files, files_of, editor):
    mail = {"kind": "email", "to": ["ops@example.com"]}
    files.client.put("/projects/sales/channels/mail", mail | {"url": "smtp://127.0.0.1", "tls": "if_offered"})
    assert files_of(editor).apply(yaml.dump({"channels": {"mail": mail}})) == set()
    assert files.apply(yaml.dump({"channels": {"mail": mail | {"tls": "verify"}}})) == {("update", "mail")}


def test_one_prune_deletes_what_only_pruned_things_use(files):
    datasets = {
        "orders": {"external": {"connection": "db", "table": "public.orders"}},
        "a": {},
        "b": {"checks": [{"name": "known", "references": {"column": "id", "dataset": "a"}}]},
    }
    files.apply(WAREHOUSE + yaml.dump({"datasets": datasets}))
    assert files.apply(yaml.dump({"datasets": datasets}), prune=True) == set()
    files.apply("project: sales", prune=True)
    assert (list(Resource.objects.filter(project__name="sales")), files.warnings) == ([], {})


def test_a_change_on_the_site_is_named_before_it_is_overwritten(files, desk):
    files.apply(text := scripts(load={}, other={}))
    desk.save("load", type="script", code="echo mended")
    [refusal, _] = files.post(text, overwrite=False).json()["errors"]
    assert refusal["field"] == "jobs.load" and refusal["message"].endswith("since the last apply: `code`.")
    assert workflow("load").code == "echo mended"
    files.apply(text, dry_run=True)
    assert "jobs.load" in files.warnings
    files.apply(text)
    assert (list(files.warnings), workflow("load").code) == (["jobs.load"], "true")
    files.apply(scripts(load={"code": "echo next"}, other={}), overwrite=False)


def test_what_the_files_take_over_or_leave_alone_is_no_conflict(files, desk, api):
    files.apply(scripts(load={"schedule": {"cron": "@daily"}}) + "secrets: {KEY: {}}")
    desk.save("load", type="script", code="echo mended", schedule={"cron": "@daily"}, active=True)
    api(desk.user).put("/projects/sales/secrets/KEY", {"value": "set on the site"})
    taken_over = scripts(load={"schedule": {"cron": "@daily"}, "code": "echo mended", "retries": 1})
    files.apply(taken_over + "secrets: {KEY: {}}", overwrite=False)
    api(desk.user).put("/projects/sales/secrets/KEY", {"value": "changed in a hurry"})
    assert files.post(taken_over + "secrets: {KEY: {value: old}}", overwrite=False).status_code == 409


def test_pruning_what_was_made_on_the_site_is_named_and_a_viewer_hides_nothing(files, files_of, desk, viewer):
    files.apply(text := scripts(load={}))
    desk.save("by-hand")
    files_of(viewer).apply(files.export())
    assert "deletes what was created on the site" in files.errors(text, 409, prune=True, overwrite=False)[-1][1]


def test_a_flow_is_applied_in_any_order_and_exported_whole(files):
    flow = {
        "a-deliver": {"trigger_by": {"all": ["b-wide", "c-list"]}, "wait_for": {"approval": "owner"}},
        "b-wide": {"for_each": {"items": "upstream.c-list", "param": "shop"}, "concurrency": "forbid"},
        "c-list": {},
    }
    files.apply(scripts(**flow))
    exported = next(each for each in yaml.safe_load_all(files.export()) if "jobs" in each)["jobs"]
    assert all(exported[name].items() >= keys.items() for name, keys in flow.items())
    assert files.apply(files.export()) == files.apply(scripts(**flow)) == set()


@pytest.mark.long
@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
def test_a_new_environment_deploys_although_its_tables_are_yet_to_be_made(live, request, kind):
    server = request.getfixturevalue(kind)

    def reader(**config):
        source = {"name": "in", "type": f"read_{server.kind}", "config": {"connection": "dw", **config}}
        sink = {"name": "out", "type": "write_dataset", "inputs": ["in"], "config": {"dataset": next(iter(config))}}
        return {"type": "spark", "stages": [source, sink]}

    jobs = {"by-name": reader(table="orders"), "by-query": reader(query="select n from orders")}
    body = {"connections": {"dw": server.document}, "jobs": jobs}
    warnings = live.call("POST", "/apply", body)["warnings"]
    assert [each["stage"] for each in warnings if "must be there" in each["message"]] == ["in", "in"]
    assert live.site.api.put(f"{live.path}/jobs/typo", json=reader(table="ordres")).status_code == 422
    server.sql("create table orders (n int)", "insert into orders values (1)")
    live.succeed("by-query")
    assert live.rows("query") == [{"n": 1}]


def test_a_faulty_rule_is_an_error_like_any_other(files):
    stream = "{source: raw, rule: '* | wher x', destinations: [{name: out, logstore: clean}]}"
    [(line, message)] = files.errors(f"logstores: {{raw: , clean: }}\ntransformations:\n  copy: {stream}")
    assert line == 3 and "wher" in message
