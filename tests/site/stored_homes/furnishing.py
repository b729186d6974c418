"""What a stored home holds: one of every kind of thing, made through the API as a user would."""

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


def _people(project):
    site, rid = project.site, project.call("GET", "/datasets/history")["rid"]
    _call(site, "PUT", "/users/analyst", {"password": PASSWORD})
    _call(site, "PUT", "/users/robot", {"service": True})
    _call(site, "PUT", "/groups/team", {"members": ["analyst"]})
    _call(site, "PUT", f"/grants/{project.call('GET', '')['rid']}/groups/team", {"role": "operator"})
    _call(site, "PUT", f"/grants/{rid}/robot", {"role": "viewer"})
    _call(site, "POST", "/invitations", {"email": "newcomer@example.org", "rid": rid, "role": "viewer"})
    return {"admin": site.token, "robot": _call(site, "POST", "/users/robot/tokens", {"name": "CI"})["token"]}
