import json
from urllib.parse import urlencode

import pytest

from jobs.definitions.models import Job
from jobsite.core.access.models import Grant, Project, Role
from schedules.definitions.models import Schedule
from tests.jobs_by_hand import Desk

PAGE = "/projects/sales/lineage"
SAVED = "documentation/Daily #1.lineage"


def lineage(client, branch="main"):
    """The nodes by name, and the edges as pairs of names."""
    reply = client.get(f"{PAGE}?branch={branch}")
    assert reply.status_code == 200, reply.content
    names = {node["id"]: node["name"] for node in reply.json()["nodes"]}
    edges = {(names[source], names[target]) for source, target in reply.json()["edges"]}
    return {node["name"]: node for node in reply.json()["nodes"]}, edges


@pytest.fixture
def hr(shop_of, owner):
    project = Project.objects.create(name="hr")
    Grant.objects.create(resource=project, user=owner, role=Role.OWNER)
    return shop_of(Desk(owner, project))


def test_a_job_is_a_node_only_if_it_writes_no_dataset(shop):
    shop.job("clean", "raw", "rates")
    shop.desk.save("report", inputs=["clean"])
    nodes, edges = lineage(shop.api)
    assert edges == {("raw", "clean"), ("rates", "clean"), ("clean", "report")}
    assert {name: (node["kind"], node["job"] and node["job"]["name"]) for name, node in nodes.items()} == {
        "raw": ("dataset", None),
        "rates": ("dataset", None),
        "clean": ("dataset", "make-clean"),
        "report": ("job", "report"),
    }


def test_of_other_projects_only_what_is_connected_shows(shop, hr):
    hr.chain("staff", "payroll")
    hr.dataset("holidays")
    shop.job("orders", "hr/payroll")
    nodes, edges = lineage(shop.api)
    assert set(nodes) == {"hr/staff", "hr/payroll", "orders"}
    assert edges == {("hr/staff", "hr/payroll"), ("hr/payroll", "orders")}


@pytest.mark.long
def test_an_upstream_dataset_that_the_user_may_not_see_is_nowhere(shop, hr, api, viewer, logged_in, owner):
    hr.chain("staff", "payroll")
    shop.job("orders", "hr/payroll")
    shop.schedule(type="connecting", inputs=["hr/staff"], targets=["orders"], trigger={"dataset_updated": "hr/payroll"})
    build = shop.build(targets=["orders"])
    hr.update("payroll")
    graph = {"nodes": [node["uuid"] for node in lineage(shop.api)[0].values()]}
    logged_in(owner).post(f"{PAGE}/_save", {"name": "all", "graph": json.dumps(graph)})
    nodes, edges = lineage(api(viewer))
    assert (set(nodes), edges, nodes["orders"]["freshness"]["state"]) == ({"orders"}, set(), "out_of_date")

    daily = "/projects/sales/schedules/daily"
    paths = [f"/api/v1{PAGE}", f"{PAGE}?graph=all.lineage", "/api/v1/projects/sales/files/all.lineage"]
    paths += ["/projects/sales/schedules", daily, f"{daily}/plan", f"{daily}/trigger", f"{daily}/versions"]
    paths += [f"/builds/{build['id']}", f"/runs/{build['runs'][-1]['id']}/build"]
    client = logged_in(viewer)
    for path in paths:
        reply = client.get(path)
        assert reply.status_code == 200, path
        assert b"payroll" not in reply.getvalue(), path
    assert client.get(f"/rid/{hr.dataset('payroll').rid}").status_code == 404
    assert client.get("/projects/hr/lineage?dataset=payroll").status_code == 404


def test_a_job_that_the_user_may_not_see_connects_nothing(shop, api, guest_of):
    shop.chain("raw", "clean")
    nodes, edges = lineage(api(guest_of(shop.dataset("raw"), shop.dataset("clean"))))
    assert (set(nodes), edges, nodes["clean"]["job"]) == ({"raw", "clean"}, set(), None)


def test_nodes_carry_what_each_colouring_needs(shop, api, viewer):
    shop.chain("raw", "clean", "sums")
    shop.desk.save("report", inputs=["sums"])
    shop.schedule(jobs=["report"])
    shop.schedule("hourly", targets=["clean"])
    shop.build(targets=["sums"], failing=["make-sums"])
    nodes, _ = lineage(shop.api)
    built = [nodes["clean"], nodes["sums"]]
    assert [node["freshness"]["state"] for node in built] == ["fresh", "out_of_date"]
    assert [node["job"]["last_run"]["status"] for node in built] == ["succeeded", "failed"]
    assert [(node["rows"], bool(node["updated_at"])) for node in built] == [(1, True), (None, False)]
    assert [len(nodes[name]["schedules"]) for name in ("raw", "clean", "sums", "report")] == [0, 2, 1, 1]
    assert nodes["clean"]["job"]["can_run"]
    assert not lineage(api(viewer))[0]["clean"]["job"]["can_run"]


def test_a_branch_has_its_own_specs_and_data_and_falls_back_to_main(shop):
    shop.chain("raw", "clean", "sums")
    shop.job("clean", "sample", branch="trial")
    shop.update("sample", "trial")
    shop.update("raw")
    nodes, edges = lineage(shop.api, "trial")
    assert edges == {("sample", "clean"), ("clean", "sums")}
    assert (nodes["sample"]["rows"], nodes["raw"]["rows"], lineage(shop.api)[0]["sample"]["rows"]) == (1, 1, None)
    assert shop.call("GET", "/lineage")["branches"] == ["main", "trial"]


def test_logstores_lead_through_their_streams_to_datasets(shop):
    for name in ("lines", "errors"):
        shop.call("PUT", f"/logstores/{name}", {})
    stream = {"source": "lines", "rule": "*", "destinations": [{"name": "out", "logstore": "errors"}]}
    shop.call("PUT", "/transformations/parse", stream)
    shop.job("counts", logstores=[{"logstore": "errors"}])
    nodes, edges = lineage(shop.api)
    assert edges == {("lines", "parse"), ("parse", "errors"), ("errors", "counts")}
    assert [nodes[name]["kind"] for name in ("lines", "parse")] == ["logstore", "stream"]


@pytest.mark.long
def test_the_graph_takes_the_same_queries_at_any_size(shop, queries):
    counts = []
    for names in ("ab", "bcdefgh"):
        shop.chain(*names)
        shop.schedule(names, targets=[names[-1]])
        shop.build(targets=[names[-1]])
        counts.append(queries(shop.api, PAGE))
    assert counts[0] == counts[1]


def test_a_saved_graph_is_listed_without_its_ending_and_opens(shop, logged_in, editor, viewer):
    graph = {"branch": "trial", "colouring": "age", "nodes": [str(shop.dataset("raw").uuid)]}
    form = {"name": "Daily #1", "folder": "/documentation/", "graph": json.dumps(graph)}
    url = logged_in(editor).post(f"{PAGE}/_save", form).url
    assert url == f"{PAGE}?{urlencode({'graph': SAVED})}"
    client = logged_in(viewer)
    assert client.get(url).context["opening"]["saved"] == graph
    listed = client.get("/projects/sales/files?folder=documentation").text
    assert f'href="{PAGE}?graph=documentation/Daily%20%231.lineage"' in listed
    assert " Daily #1</a>" in listed
    assert client.post(f"{PAGE}/_save", form).status_code == 403
    assert "Save graph" not in client.get(PAGE).text


def test_saving_replaces_only_the_graph_that_is_open(logged_in, editor):
    client, form = logged_in(editor), {"name": "Daily #1", "folder": "documentation", "graph": '{"nodes": []}'}
    assert client.post(f"{PAGE}/_save", form).status_code == 302
    assert "That folder has a graph of this name." in client.post(f"{PAGE}/_save", form).text
    assert client.post(f"{PAGE}/_save?{urlencode({'graph': SAVED})}", form).status_code == 302
    assert "is not a valid path" in client.post(f"{PAGE}/_save", form | {"folder": ".."}).text


@pytest.mark.parametrize(
    ("query", "status"),
    [("graph=notes.lineage", 422), ("graph=gone.lineage", 404), ("dataset=gone", 404), ("branch=A%20b", 422)],
)
def test_an_address_that_opens_nothing_is_refused(shop, logged_in, viewer, query, status):
    shop.call("PUT", "/files/notes.lineage", b"\xff no graph")
    assert logged_in(viewer).get(f"{PAGE}?{query}").status_code == status


def test_an_outsider_finds_no_graph(project, logged_in, outsider):
    for path in (PAGE, f"/api/v1{PAGE}", f"{PAGE}/_time", f"{PAGE}/_alerts", f"{PAGE}/_save"):
        assert logged_in(outsider).get(path).status_code == 404


def test_a_rid_opens_any_resource(shop, logged_in, viewer, project):
    shop.chain("raw", "clean")
    shop.schedule(targets=["clean"])
    client = logged_in(viewer)
    for resource in (project, shop.dataset("raw"), Job.objects.get(), Schedule.objects.get()):
        assert client.get(f"/rid/{resource.rid}").url == resource.get_absolute_url()
    assert client.get("/rid/ri.nothing").status_code == 404


def test_the_dialogs_hand_their_part_to_the_scheduler(logged_in, editor):
    client = logged_in(editor)

    def part(dialog, form):
        return json.loads(client.post(f"{PAGE}/_{dialog}", form)["HX-Trigger"])["part-chosen"]["part"]

    daily = {"schedule-repeat": "daily", "schedule-time": "06:30", "schedule-timezone": "Asia/Tokyo"}
    assert part("time", daily) == {"cron": "30 6 * * *", "timezone": "Asia/Tokyo"}
    assert "Give a time of day" in client.post(f"{PAGE}/_time", daily | {"schedule-time": ""}).text
    assert 'value="06:30"' in client.get(f"{PAGE}/_time", {"value": json.dumps(part("time", daily))}).text
    assert part("alerts", {"on_late": "on", "late__after_seconds": "90"})["late"] == {"after_seconds": 5400}
