"""What a workflow's text tells of the tables and columns that it uses."""

import random

import pytest

from jobs.definitions.documents import JobDocument
from jobs.edits.save import save_job
from jobsite.core.access.models import Grant, Role
from schedules.definitions.documents import Selection
from schedules.planning.graph import Graph, Spec
from schedules.planning.planner import plan
from transformations import sql_lineage
from transformations.datasets.models import Dataset
from transformations.pipelines.column_lineage import Frame, trace_pipeline
from transformations.pipelines.protocol import StageDocument

SHOP = {"kind": "postgresql", "settings": {"host": "127.0.0.1", "port": 1, "database": "shop", "user": "loader"}}
SOURCES = {"orders": ["id", "Shop", "price", "count", "note"], "shops": ["shop", "note"]}


def stage(name, type, *inputs, **config):
    return {"name": name, "type": type, "inputs": list(inputs), "config": config}


def traced(*stages):
    sources = [stage(name, "read_dataset", dataset=name) for name in SOURCES]
    documents = [
        StageDocument(**each)
        for each in (*sources, *stages, stage("out", "write_dataset", stages[-1]["name"], dataset="out"))
    ]
    return trace_pipeline(documents, lambda node, _: Frame.of_source(node.name, SOURCES[node.name]))


def origins(trace):
    return {name: sorted(".".join(each) for each in found) for name, found in trace.outputs["out"].columns.items()}


def test_built_in_stages_say_what_each_column_is_made_from():
    trace = traced(
        stage("paid", "filter", "orders", condition="id > ${least}"),
        stage("sums", "formula", "paid", columns=[{"name": "total", "expression": "price * `count`"}]),
        stage("both", "join", "sums", "shops", keys=[{"left": "shop"}]),
        stage("named", "select", "both", columns=[{"column": "shops_note", "name": "place"}], keep_others=True),
        stage("by", "aggregate", "named", group_by=["place"], measures=[{"function": "sum", "column": "total"}]),
    )
    assert origins(trace) == {"place": ["shops.note"], "sum_total": ["orders.count", "orders.price"]}
    assert ("orders", "note") not in trace.named and {("orders", "id"), ("shops", "shop")} <= trace.named


def test_sql_is_followed_through_stars_and_subqueries_and_code_hides_the_way():
    query = """with big as (select * from orders where price > 1)
        select s.note as Place, sum(`count`) n from big join shops s using (shop) group by 1"""
    trace = traced(stage("q", "sql", "orders", "shops", query=query))
    assert origins(trace) == {"place": ["shops.note"], "n": ["orders.count"]}
    assert ("orders", "price") in trace.named and ("orders", "id") not in trace.named
    hidden = traced(stage("own", "python", "shops", code="def transform(ctx): ..."))
    assert (hidden.outputs["out"].of("any"), ("shops", "note") in hidden.given_to_code) == ({("", "own")}, True)


@pytest.mark.parametrize("seed", range(3))
def test_no_text_breaks_the_reading_of_sql(seed):
    chance = random.Random(seed)
    words = [
        "select",
        "select",
        "from",
        "from",
        "orders",
        "shops",
        "o",
        "*",
        "id",
        ",",
        "(",
        ")",
        "as",
        "join",
        "on",
        "=",
        "1",
        "union",
        "with",
        "'",
        "${x}",
        ".",
        "where",
        "sum(",
        "lateral",
    ]
    for _ in range(150):
        query = "select " + " ".join(chance.choices(words, k=chance.randint(1, 8)))
        assert set(sql_lineage.tables_in(query, "postgres")) <= {
            *query.split(),
            *map(".".join, [(a, b) for a in words for b in words]),
        }
        found = sql_lineage.trace(query, "spark", SOURCES)
        assert found is None or all(table in SOURCES for some in found.columns.values() for table, _ in some)


def test_a_build_of_one_model_takes_only_what_that_needs_and_tables_may_form_a_ring():
    def spec(job, inputs, outputs, **more):
        return Spec(job, inputs, outputs, job, "main", False, "", {}, False, False, tables={*inputs, *outputs}, **more)

    models = spec(3, [11, 12], [21, 22, 23], parents={21: [11], 22: [12], 23: [21]})
    graph = Graph("main", [spec(1, [], [11]), spec(2, [31], [12]), models, spec(4, [22], [31])])
    one = plan(graph, Selection("full", [23], [], [], []))
    assert (one.parents, one.only) == ({1: [], 3: [1]}, {3: [21, 23]})
    assert plan(graph, Selection("single", [23], [], [], [])).only == {3: [23]}
    assert list(plan(graph, Selection("full", [31], [], [], [])).parents) == [2, 3, 4]


@pytest.fixture
def save(api, owner, project):
    """Without the engine's check."""
    api(owner).put("/projects/sales/connections/shop", SHOP)

    def save(name, *stages, **more):
        return save_job(
            owner, "sales", name, JobDocument.checked({"type": "spark", "stages": stages, **more}), in_batch=True
        )

    return save


def test_stages_register_their_tables_once_and_lineage_draws_files_and_triggers(save, desk, api, owner, viewer):
    api(owner).put("/projects/sales/connections/other-login", SHOP)
    file = stage("in", "read_file", path="in/*.csv")
    save("ingest", file, stage("out", "write_postgresql", "in", connection="shop", table="public.orders"))
    reader = stage("in", "read_postgresql", connection="other-login", query="select * from orders, raw.shops, t_${n}")
    save("mart", reader, stage("out", "write_dataset", "in", dataset="orders"), params={"n": 1})
    desk.save("tell", trigger_by={"success": ["mart"]})
    graph = api(owner).get("/projects/sales/lineage").json()
    names = {node["id"]: node["name"] for node in graph["nodes"]}
    edges = {(names[source], names[target]) for source, target in graph["edges"]}
    assert edges == {("shop__orders", "orders"), ("other-login__raw__shops", "orders")}
    assert [(names[source], names[target]) for source, target in graph["triggers"]] == [("orders", "tell")]
    assert [(each["name"], names[each["readers"][0]]) for each in graph["files"]] == [("in/*.csv", "shop__orders")]
    assert "shop__orders" not in api(owner).get("/projects/sales/export").text
    table = "/projects/sales/datasets/shop__orders"
    assert [api(viewer).get(f"{table}/{path}").status_code for path in ("rows", "download", "checks")] == [
        403,
        409,
        200,
    ]


def test_checks_on_a_table_need_the_right_to_use_its_connection(save, api, owner, outsider):
    document = {"external": {"connection": "shop", "table": "orders"}}
    api(owner).put("/projects/sales/datasets/orders", document)
    Grant.objects.create(resource=Dataset.objects.get(), user=outsider, role=Role.EDITOR)
    for given in (document, {}):
        checks = given | {"checks": [{"name": "look", "failing_rows": "select * from salaries"}]}
        assert api(outsider).put("/projects/sales/datasets/orders", checks).status_code == 403
    assert api(outsider).put("/projects/sales/datasets/orders", {"description": "Mine"}).json()["external"]
    assert api(owner).put("/projects/sales/datasets/twin", document).status_code == 409


@pytest.mark.long
def test_a_save_that_drops_or_retypes_a_column_names_the_jobs_that_need_it(live):
    def saved(name, source, *middle):
        last = middle[-1]["name"] if middle else "in"
        stages = [source, *middle, stage("out", "write_dataset", last, dataset=name)]
        return live.save(name, type="spark", stages=stages)

    live.site.api.put(f"{live.path}/files/a.csv", content=b"id,price,note\n1,5,x\n").raise_for_status()
    file = stage("in", "read_file", path="a.csv")
    saved("orders", file)
    live.succeed("orders")
    saved("copy", stage("in", "read_dataset", dataset="orders"))
    live.succeed("copy")
    saved(
        "sums",
        stage("in", "read_dataset", dataset="copy"),
        stage("q", "sql", "in", query="select sum(price) as total from `in`"),
    )
    live.succeed("sums")
    live.save("code", "pass", inputs=["orders"])
    made = live.call("GET", "/datasets/sums/column?column=total")["made_by"]
    assert made == [
        {"job": "sums", "made_from": [{"dataset": "copy", "stage": None, "column": "price"}], "is_hidden": False}
    ]
    uses = live.call("GET", "/datasets/orders/column?column=price")["used_by"]
    assert [(use["job"], use["how"]) for use in uses] == [("code", "code"), ("copy", "passed_on")]
    live.call("DELETE", "/jobs/code")
    assert "warnings" not in saved("orders", file, stage("less", "select", "in", drop=["note"]))
    [warning] = saved("orders", file, stage("less", "select", "in", drop=["price"]))["warnings"]
    assert warning["message"] == "In `orders`, this drops `price`. These jobs use it, and may break: `sums`."
    cast = stage("cast", "select", "in", columns=[{"column": "price", "type": "string"}], keep_others=True)
    assert "makes `price` `string`" in saved("orders", file, cast)["warnings"][0]["message"]
