"""What a stored home holds: one of every kind of thing, made through the API as a user would."""

import textwrap

from tests.site.backup.homes import ExistingProject

PROJECT = "/projects/sales"
PASSWORD, SECRET = "the analyst's own", "kept for years"
RARELY = "0 3 29 2 *"
LOAD = """
    import pyarrow as pa, pyarrow.parquet as pq

    def main(ctx):
        print("Loading", ctx.params["region"], "– 東京")
        for folder in ctx.outputs.values():
            pq.write_table(pa.table({"region": [ctx.params["region"]], "amount": [2.5]}), folder / "rows.parquet")
"""
PROVE = """
    def main(ctx):
        print(ctx.secrets["API_KEY"][::-1], ctx.connections["warehouse"]["password"][::-1], sep="|")
"""
COUNT = """
    def main(ctx):
        print("Rows:", ctx.spark.read.parquet(str(ctx.inputs["history"])).count())
"""
CHANGES = """
import pandas as pd

def main(ctx):
    step = ctx.state["step"] = ctx.state.get("step", 0) + 1
    rows = pd.DataFrame({"id": [1, step + 1], "step": step, "op": ["U", "D" if step == 2 else "U"]})
    rows.to_parquet(ctx.outputs["customers"] / "rows.parquet")
    (ctx.artifacts / "note.txt").write_text(f"Step {step}")
    return ["east", "west"]
"""
MERGE = {"mode": "merge", "keys": ["id"], "order_by": "step", "delete_when": "op = 'D'", "history": True}
STAGES = [
    {"name": "raw", "type": "read_file", "config": {"path": "incoming/*.csv", "only_new": True}},
    {"name": "large", "type": "filter", "inputs": ["raw"], "config": {"condition": "amount > 1"}},
    {"name": "out", "type": "write_dataset", "inputs": ["large"], "config": {"dataset": "large", "mode": "append"}},
]


def project_on(site):
    return ExistingProject(site, "sales")


def post_events(site, numbers, **headers):
    events = [{"number": str(number), "text": "é" * 200} for number in numbers]
    site.api.post(f"{PROJECT}/logstores/raw/events", json=events, headers=headers).raise_for_status()


def furnish(site, hook_url):
    """Gives the API tokens that it made, by their users' names."""
    project = project_on(site)
    project.call("PUT", "", {"description": "Orders – 東京"})
    _settings(project, hook_url)
    _jobs(project)
    _schedules(project)
    _stream(project)
    _failed_events(project)
    _workflow(project)
    return _people(project)


def leave_work_queued(site):
    """On a site with no worker. Gives the id of the run that waits."""
    post_events(site, range(3, 5))
    project_on(site).call("POST", "/schedules/nightly/runs")
    site.api.put(f"{PROJECT}/files/incoming/b.csv", content=b"city,amount\nOslo,7\n").raise_for_status()
    return project_on(site).start("prove")


def _call(site, method, path, body):
    reply = site.api.request(method, path, json=body)
    assert reply.is_success, reply.text
    return reply.json()


def _settings(project, hook_url):
    pool = {"projects": ["sales"], "spark_settings": {"spark.ssl.keyPassword": SECRET}}
    _call(project.site, "PUT", "/node-pools/big", pool)
    project.call("PUT", "/secrets/API_KEY", {"value": SECRET, "development_value": "for trials"})
    project.call("PUT", "/channels/ops", {"kind": "webhook", "url": hook_url, "signing_secret": SECRET})
    warehouse = {"host": "warehouse.invalid", "database": "shop", "user": "loader", "password": SECRET}
    connection = {"kind": "postgresql", "settings": warehouse, "development_settings": warehouse}
    project.call("PUT", "/connections/warehouse", connection)
    project.site.api.put(f"{PROJECT}/files/incoming/a.csv", content="city,amount\nKöln,3\nLima,1\n").raise_for_status()


def _jobs(project):
    modes = {"latest": "snapshot", "history": "append"}
    load = {"outputs": [{"dataset": name, "mode": mode} for name, mode in modes.items()]}
    for region in ("east", "west"):
        project.save("load", LOAD, params={"region": region}, **load)
        project.succeed("load")
    project.save("load", LOAD, branch="next", params={"region": "north"}, **load)
    project.succeed("load", branch="next")
    daily = {"schedule": {"cron": "@daily"}, "outputs": [{"dataset": "daily", "mode": "partition"}]}
    project.save("by-day", LOAD, params={"region": "south"}, **daily)
    backfill = project.call("POST", "/jobs/by-day/backfills", {"start": "2024-01-01", "end": "2024-01-02"})
    project.site.wait_for(
        lambda: _call(project.site, "GET", f"/backfills/{backfill['id']}", None)["status"] != "running"
    )
    project.call("POST", "/datasets/latest/rollback", {"transaction": 1})

    project.save(
        "break", "echo Out of stock; exit 3", "script", alerts={"failure": ["ops"]}, retries=1, retry_delay_seconds=0
    )
    needs = {"secrets": ["API_KEY"], "connections": ["warehouse"], "alerts": {"success": ["ops"]}}
    project.save("prove", PROVE, active=True, schedule={"cron": RARELY}, trigger_by={"failure": ["break"]}, **needs)
    project.run("break")
    project.site.wait_for_run(project.site.wait_for(lambda: project.runs("prove"))[0]["id"])
    project.save("count", COUNT, "pyspark", inputs=["history"])
    project.save("sift", type="spark", stages=STAGES)
    project.save("unfinished", type="spark", stages=STAGES[:1], draft=True)
    for name in ("count", "sift"):
        project.succeed(name)


def _schedules(project):
    trigger = {"all": [{"cron": RARELY}, {"file_arrived": "incoming/*"}]}
    build = {"type": "full", "targets": ["large"], "force": True}
    project.call("PUT", "/schedules/nightly", {"build": build})
    project.call("PUT", "/schedules/nightly", {"build": build, "trigger": trigger})
    project.call("POST", "/schedules/nightly/runs")
    project.site.wait_for(lambda: project.call("GET", "/builds")["items"][0]["status"] == "succeeded")


def _stream(project):
    for name in ("raw", "clean", "bulk"):
        project.call("PUT", f"/logstores/{name}", {"shards": 1})
    rule = {"source": "raw", "rule": "* | project number", "destinations": [{"name": "main", "logstore": "clean"}]}
    project.call("PUT", "/transformations/tidy", rule)
    post_events(project.site, range(3), **{"Idempotency-Key": "first"})
    # Enough to be kept in a file, and not in the database.
    project.call("POST", "/logstores/bulk/events", [{"number": str(n), "text": "x" * 2000} for n in range(2000)])
    project.site.wait_for(lambda: project.call("GET", "/logstores/clean/events")["count"] == 3)


def _failed_events(project):
    for name in ("mixed", "numbers"):
        project.call("PUT", f"/logstores/{name}", {"shards": 1})
    rule = {"source": "mixed", "rule": "* | where cast(size as bigint) >= 0"}
    project.call("PUT", "/transformations/sizes", rule | {"destinations": [{"name": "main", "logstore": "numbers"}]})
    project.call("POST", "/logstores/mixed/events", [{"size": "7"}, {"size": "-"}])
    project.site.wait_for(lambda: project.call("GET", "/logstores/numbers/events")["count"] == 1)


def _workflow(project):
    """A merge with a state, its children, and a run that waits for an approval; applied as code."""
    python = {"type": "python", "active": True}
    per_region = {
        "code": textwrap.dedent(LOAD),
        "trigger_by": {"success": ["changes"]},
        "for_each": {"items": "upstream.changes", "param": "region"},
        "outputs": [{"dataset": "regions", "mode": "partition", "partition": "${region}"}],
    }
    checks = [{"name": "filled in", "not_null": ["id"]}, {"name": "steady", "row_count_change": 1, "severity": "warn"}]
    documents = {
        "datasets": {"customers": {"checks": checks}},
        "jobs": {
            "changes": {
                "type": "python",
                "code": CHANGES,
                "priority": 2,
                "outputs": [{"dataset": "customers"} | MERGE],
            },
            "per-region": python | per_region,
        },
        "queries": {"by-step": {"query": "select step, count(*) n from customers group by 1", "pinned": True}},
    }
    project.call("POST", "/apply", documents)
    succeeded = "/jobs/per-region/runs?status=succeeded"
    for count in (1, 2):
        project.succeed("changes")
        project.site.wait_for(lambda count=count: project.call("GET", succeeded)["count"] == count)
    project.save("deliver", "print('Delivered')", wait_for={"approval": "owner"})
    project.start("deliver")
    project.call("PUT", "/datasets/outside", {"external": {"connection": "warehouse", "table": "sales.orders"}})


def _people(project):
    site, rid = project.site, project.call("GET", "/datasets/history")["rid"]
    _call(site, "PUT", "/users/analyst", {"password": PASSWORD})
    _call(site, "PUT", "/users/robot", {"service": True})
    _call(site, "PUT", "/groups/team", {"members": ["analyst"]})
    _call(site, "PUT", f"/grants/{project.call('GET', '')['rid']}/groups/team", {"role": "operator"})
    _call(site, "PUT", f"/grants/{rid}/robot", {"role": "viewer"})
    _call(site, "POST", "/invitations", {"email": "newcomer@example.org", "rid": rid, "role": "viewer"})
    return {"admin": site.token, "robot": _call(site, "POST", "/users/robot/tokens", {"name": "CI"})["token"]}
