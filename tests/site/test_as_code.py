"""Export and apply, in this process."""

import json

import jsonschema
import pytest
import yaml
from django.db import connection

from jobs.definitions.models import Job, Version
from jobsite.core.access.models import Project, Resource, Role, Secret
from jobsite.core.alerts.models import Channel, Delivery
from jobsite.core.alerts.one_try import send
from jobsite.core.faults import Invalid
from jobsite.core.launcher import Launcher
from jobsite.site import demo
from schedules.definitions.models import Schedule
from tests.site.applying import scripts
from transformations.connections.models import Connection
from transformations.datasets.models import Dataset
from transformations.streams.models import Stream

EVERYTHING = """
project: {name: sales, display_name: Sales, description: Orders and refunds}
transformations:
  errors: {source: raw, rule: "* | where status >= '500'", from_time: 2026-01-01T00:00:00Z,
           destinations: [{name: out, logstore: errors}], alerts: {lag_seconds: null}}
schedules:
  after: {build: {jobs: [report]}, trigger: {schedule_succeeded: morning}, paused: true}
  morning: {build: {type: full, targets: [totals]}, trigger: {any: [{cron: 0 9 * * *}, {schedule_failed: after}]}}
jobs:
  report:
    type: script
    active: true
    trigger_by: {success: [load]}
    inputs: [orders]
    outputs: [{dataset: totals, mode: append}]
    resources: {preset: medium, driver: {cores: 1, memory_mb: 1024}}
    code: echo report
  load:
    type: python
    active: true
    schedule: {cron: 30 2 * * *, timezone: Europe/Berlin}
    alerts: {failure: [ops], late: {by: 06:30}}
    params: {country: no, zip: 01220, since: 2026-01-01, huge: 1e20}
    secrets: [TOKEN]
    connections: [warehouse]
    outputs: [orders]
    code: |
      print("load")
secrets:
  TOKEN: {description: For the shop, value: "${env:SHOP_TOKEN}"}
channels:
  ops: {kind: webhook, url: "http://127.0.0.1/${env:SHOP_TOKEN}"}
  mail: {kind: email, to: [team@example.com], sender: jobs@example.com, url: "smtp://127.0.0.1/${env:SHOP_TOKEN}"}
connections:
  warehouse:
    kind: postgresql
    settings: {host: 127.0.0.1, port: 5432, database: dw, user: loader, password: "${env:SHOP_TOKEN}"}
datasets:
  orders: {description: One row for each order}
  spare:
logstores:
  raw: {retention_days: 7}
  errors:
"""


def write_orders():
    orders = Dataset.objects.get(name="orders")
    facts = dict.fromkeys(["position", "rows_written", "row_count", "size", "appends_since"], 1)
    facts |= dict.fromkeys(["started_at", "created_at"], orders.created_at)
    orders.head = orders.transactions.create(branch="main", schema=[{"name": "id", "type": "bigint"}], **facts)
    orders.save()


def everything_stored():
    return [list(model.objects.order_by("pk").values()) for model in (Resource, Job, Version, Schedule, Stream, Secret)]


@pytest.mark.long
def test_an_export_holds_no_secret_and_gives_the_same_text_in_an_empty_project(files):
    files.apply(EVERYTHING)
    exported = files.export()
    assert "s3cret" not in exported
    files.apply(exported, project="staging")
    assert files.export("staging") == exported.replace("name: sales\n  display_name: Sales", "name: staging")
    assert set(files.warnings) == {
        "secrets.TOKEN",
        "channels.ops",
        "channels.mail",
        "connections.warehouse.settings.password",
    }
    assert Job.objects.get(project__name="staging", name="report").settings.resources.driver.cores == 1


@pytest.mark.long
def test_a_copy_keeps_its_own_name_and_does_not_write_to_the_original(files, owner):
    staging = Project.objects.create(name="staging", display_name="Staging")
    staging.grants.create(user=owner, role=Role.OWNER)
    files.apply(EVERYTHING)
    copy = EVERYTHING.replace("logstore: errors}", "logstore: errors, project: sales}")
    files.apply(copy.replace("inputs: [orders]", "inputs: [sales/orders]"), project="staging")
    assert Project.objects.get(name="staging").display_name == "Staging"
    assert "project: sales" not in files.export("staging")
    assert "`sales/orders`" in files.warnings["jobs.report"]

    writing = copy.replace("targets: [totals]", "targets: [sales/totals]").replace(
        "dataset: totals", "dataset: sales/x"
    )
    errors = [message for _, message in files.errors(writing, project="staging")]
    assert errors == [f"In `staging`, this would still write to `sales/{name}`." for name in ("totals", "x")]
    named_briefly = "project: sales\n" + scripts(more={"outputs": ["sales/more"]})
    assert files.post(named_briefly, project="staging", written_for="sales").status_code == 422


@pytest.mark.long
def test_the_demo_comes_back_from_its_export_without_its_files(files_of, site_admin):
    files = files_of(site_admin)
    demo.load(site_admin)
    exported = files.export(demo.PROJECT)
    assert "transformations:" in exported
    files.apply(exported, project="copy")
    assert files.export("copy") == exported.replace(f"{demo.PROJECT}\n  display_name: Flight Alerts", "copy", 1)


def test_a_second_apply_changes_nothing(files):
    files.apply(EVERYTHING)
    stored = everything_stored()
    assert files.apply(EVERYTHING, prune=True) == files.apply(files.export(), prune=True) == set()
    assert everything_stored() == stored
    assert Connection.objects.get().settings["password"] == "s3cret-value"


@pytest.mark.long
def test_an_export_leaves_out_defaults_and_fits_the_schema(files, client):
    files.apply(EVERYTHING)
    exported = files.export()
    assert "    code: |\n      print(" in exported
    assert not any(default in exported for default in ("5432", "node_pool", "UTC", "totals: {}"))
    schema = client.get("/api/v1/" + exported.partition("\n")[0].partition("$schema=")[2]).json()
    for document in yaml.safe_load_all(exported):
        jsonschema.validate(document, schema)
    with pytest.raises(jsonschema.ValidationError):
        stage = {"name": "a", "type": "filter", "config": {"conditon": "x"}}
        jsonschema.validate({"jobs": {"a": {"type": "spark", "stages": [stage]}}}, schema)


def test_what_was_created_without_a_value_fails_clearly_when_used(files):
    files.apply("secrets: {TOKEN: {}}\nchannels: {ops: {kind: slack}}")
    with pytest.raises(Invalid, match="`TOKEN` has no value yet"):
        Secret.objects.get().value_for(production=True)
    assert "no URL yet" in send(Delivery(channel=Channel.objects.get())).reason


def test_a_channel_does_not_lose_its_url_by_a_change_of_kind(files):
    files.apply(EVERYTHING)
    assert files.errors("channels:\n  ops: {kind: slack}") == [(2, "This is required.")]


def test_a_dry_run_shows_the_difference_without_secrets_and_changes_nothing(files, monkeypatch):
    files.apply(EVERYTHING)
    stored = everything_stored()
    monkeypatch.setenv("SHOP_TOKEN", "s3cret-new")
    files.apply(EVERYTHING.replace('print("load")', 'print("new")'), dry_run=True)
    differences = {change["name"]: change["difference"] for change in files.result["changes"]}
    assert differences["load"][-2:] == ['-  print("load")', '+  print("new")']
    assert differences["TOKEN"] == ["+value: (a new secret value)"]
    assert "s3cret" not in json.dumps(files.result)
    assert everything_stored() == stored


def test_every_error_has_its_line_and_nothing_is_applied(files):
    errors = files.errors(
        """\
jobs:
  good: {type: script, code: "true", inputs: [orders], trigger_by: {success: [typo]}}
  typo:
    type: script
    outputs: [orders]
    retrys: 2
  broken:
    type: python
    alerts: {failure: [nobody]}
    inputs:
      - orders
      - absent
    code: |
      x = 1
      def (
schedules:
  daily:
    build: {targets: [nothing]}
job: {a: {}}
""",
        project="new",
    )
    assert errors == [
        (6, "Unknown key `retrys`."),
        (9, "There is no channel `nobody`."),
        (12, "There is no dataset `absent`."),
        (15, "Line 2: invalid syntax."),
        (18, "There is no dataset `nothing`."),
        (19, "There is no such section."),
    ]
    assert not Project.objects.filter(name="new").exists()


def test_outputs_can_swap_and_triggers_and_data_can_reverse(files):
    files.apply(scripts(a={"outputs": ["x"]}, b={"inputs": ["x"], "outputs": ["y"], "trigger_by": {"success": ["a"]}}))
    turned = scripts(b={"outputs": ["x"]}, a={"inputs": ["x"], "outputs": ["y"], "trigger_by": {"success": ["b"]}})
    assert files.apply(turned) == {("update", "a"), ("update", "b")}


@pytest.mark.long
@pytest.mark.parametrize(
    ("a", "b", "complaint"),
    [
        ({"outputs": ["x"]}, {"outputs": ["x"]}, "already produced"),
        ({"trigger_by": {"success": ["b"]}}, {"trigger_by": {"failure": ["a"]}}, "for ever"),
        ({"trigger_by": {"success": ["a"]}}, {}, "for ever"),
        ({"inputs": ["y"], "outputs": ["x"]}, {"inputs": ["x"], "outputs": ["y"]}, "its own output"),
    ],
)
def test_the_rules_between_jobs_hold_for_the_whole_and_against_what_is_there(files, a, b, complaint):
    assert complaint in files.errors(scripts(a=a, b=b))[0][1]
    files.apply(scripts(a={}, b=b) + "datasets: {x: , y: }")
    assert complaint in files.errors(scripts(a=a))[0][1]


def test_pruning_can_rename_a_job_that_a_schedule_names(files):
    text = scripts(old={"outputs": ["x"]}) + "schedules: {daily: {build: {jobs: [old], targets: [x]}}}"
    files.apply(text)
    renamed = files.apply(text.replace("old", "new"), prune=True)
    assert renamed == {("delete", "old"), ("create", "new"), ("update", "daily")}


def test_pruning_refuses_a_job_that_is_still_named(files):
    after = {"trigger_by": {"success": ["a"]}}
    files.apply(scripts(a={}, b=after))
    assert "is used by the job `b`" in files.errors(scripts(b=after), status=409, prune=True)[0][1]


def test_pruning_keeps_data_and_secret_values(files):
    files.apply(EVERYTHING)
    assert files.client.post("/projects/sales/logstores/raw/events", [{"a": "1"}]).status_code == 200
    write_orders()
    files.apply("project: sales", prune=True)
    left = set(Resource.objects.filter(project__name="sales").values_list("name", flat=True))
    assert left == {"orders", "raw", "TOKEN", "ops", "mail", "warehouse"}
    assert {field.partition(".")[2] for field in files.warnings} == left


def test_a_switch_that_is_left_out_keeps_its_value(files):
    files.apply(scripts(a={"active": True}))
    assert files.apply(scripts(a={})) == set()
    assert files.apply(scripts(a={"active": False})) == {("update", "a")}
    assert files.apply(scripts(a={"active": False})) == set()


def test_a_changed_stream_says_that_it_waits_for_a_restart(files):
    files.apply(EVERYTHING)
    files.apply(EVERYTHING.replace("'500'", "'400'"))
    assert "until you restart it" in files.warnings["transformations.errors"]


@pytest.mark.long
def test_each_change_takes_the_right_of_its_put(files, files_of, editor, viewer, outsider):
    files.apply(EVERYTHING)
    exported = files.export()
    changed = exported.replace("echo report", "echo other")
    files_of(viewer).errors(changed, status=403)
    files_of(viewer).errors("project: sales", status=403, prune=True, dry_run=True)
    files_of(outsider).errors(exported, status=404)
    assert files_of(outsider).client.get("/projects/sales/export").status_code == 404
    # Even the right value, which would otherwise be told from a wrong one.
    assert len(files_of(editor).errors(EVERYTHING, status=403)) == 4
    assert files_of(editor).apply(changed) == {("update", "report")}


def test_a_role_on_one_job_is_enough_for_that_job_alone(files, files_of, viewer):
    files.apply(scripts(mine={}, other={}))
    Job.objects.get(name="mine").grants.create(user=viewer, role=Role.EDITOR)
    assert files_of(viewer).apply(scripts(mine={"retries": 1}, other={})) == {("update", "mine")}
    files_of(viewer).errors(scripts(other={"retries": 1}), status=403)


def test_a_guest_exports_only_what_was_shared(files, files_of, outsider):
    files.apply(EVERYTHING)
    Schedule.objects.get(name="morning").grants.create(user=outsider, role=Role.VIEWER)
    exported = files_of(outsider).export()
    assert "morning" in exported
    assert not any(name in exported for name in ("totals", "after\n", "TOKEN", "report"))


def test_an_apply_holds_few_locks_however_many_names_it_saves(files):
    files.apply(scripts(**{f"job-{number}": {"outputs": [f"out-{number}"]} for number in range(10)}))
    assert advisory_locks() < 5


def advisory_locks():
    with connection.cursor() as cursor:
        cursor.execute("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'")
        return cursor.fetchone()[0]


PIPELINE = """\
jobs:
  combine:
    type: spark
    stages:
      - {name: raw, type: read_file, config: {path: later.csv}}
      - {name: orders, type: read_dataset, config: {dataset: orders}}
      - name: both
        type: sql
        inputs: [raw, orders]
        config:
          query: select * from raw join orders using (id)
      - {name: out, type: write_dataset, inputs: [both], config: {dataset: combined}}
  load: {type: script, code: "true", outputs: [orders]}
"""


def test_a_pipeline_may_read_what_comes_later_and_is_checked_with_no_lock_held(files, monkeypatch):
    locks, call = [], Launcher.call
    monkeypatch.setattr(Launcher, "call", lambda *given: locks.append(advisory_locks()) or call(*given))
    files.apply(PIPELINE, project="new")
    assert "No file matches `later.csv` yet." in files.warnings.values()
    assert files.apply(PIPELINE, project="new") == set()
    assert locks == [0]


def test_a_new_column_is_a_fault_on_its_line_unless_its_producer_changes_too(files):
    files.apply(scripts(load={"outputs": ["orders"]}))
    write_orders()
    text = PIPELINE.replace("[raw, orders]", "[orders]").replace("* from raw join orders using (id)", "tax from orders")
    text = text.replace("- {name: raw", "# {name: raw")
    assert [line for line, _ in files.errors(text)] == [11]
    assert ("create", "combine") in files.apply(text.replace('"true"', "echo adding the tax"))


@pytest.mark.parametrize("body", [b"[", b"[]", b'{"jobs": [1]}', b'{"jobs": {"a": 1, "": {}}}', b'{"project": 1}'])
def test_a_body_of_another_shape_is_refused(files, body):
    assert files.client.post("/projects/sales/apply", body).status_code == 422


def test_the_settings_page_offers_the_export(logged_in, viewer):
    browser = logged_in(viewer)
    assert 'href="/api/v1/projects/sales/export"' in browser.get("/projects/sales/settings").text
    assert "name: sales" in browser.get("/api/v1/projects/sales/export").text
