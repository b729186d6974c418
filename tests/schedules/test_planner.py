import random

import pytest

from schedules.definitions.documents import Selection
from schedules.planning.graph import Graph, Spec
from schedules.planning.planner import Clash, plan
from schedules.planning.reasons import Why


def spec(job, inputs, outputs, branch="main"):
    return Spec(job, list(inputs), list(outputs), job, branch, False, "", {}, True, False)


def random_case(seed):
    """Datasets are numbered below 100 and jobs above. A job reads only datasets that came before its own."""
    dice = random.Random(seed)
    branch, datasets, specs = dice.choice(["main", "dev"]), [1, 2, 3], []
    for job in dice.sample(range(100, 200), dice.randint(1, 12)):
        inputs = dice.sample(datasets, dice.randint(0, 3))
        outputs = range(len(datasets) + 1, len(datasets) + 1 + dice.choice([0, 1, 1, 1, 2]))
        datasets += outputs
        specs.append(spec(job, inputs, outputs, dice.choice([branch, branch, branch, "main"])))
    targets, inputs = dice.sample(datasets, dice.randint(0, 3)), dice.sample(datasets, dice.randint(1, 3))
    excluded = [each for each in dice.sample(datasets, 2) if each not in targets + inputs]
    jobs = [each.job for each in specs if dice.random() < 0.1]
    kind = dice.choice(["single", "full", "connecting", "connecting"])
    return branch, specs, Selection(kind, targets, jobs, inputs if kind == "connecting" else [], excluded)


def reference(specs, selection):
    """Spell out every path that ends at a target, and keep the jobs on those that qualify."""

    def paths(path):
        yield path
        for dataset in set(path[0].inputs) - set(selection.excluded):
            for parent in specs:
                if dataset in parent.outputs:
                    yield from paths([parent, *path])

    ends = [each for each in specs if each.job in selection.jobs or set(each.outputs) & set(selection.targets)]
    qualifies = {
        "single": lambda path: len(path) == 1,
        "full": lambda path: True,
        "connecting": lambda path: set(path[0].inputs) & set(selection.inputs),
    }[selection.type]
    return {each.job for end in ends for path in paths([end]) if qualifies(path) for each in path}


def test_the_planner_agrees_with_a_plain_reference_on_random_graphs():
    nonempty = 0
    for seed in range(3000):
        branch, specs, selection = random_case(seed)
        planned = plan(Graph(branch, specs), selection)
        usable = [each for each in specs if selection.type != "connecting" or each.branch == branch]
        jobs = reference(usable, selection)
        assert set(planned.parents) == jobs, seed
        assert set(planned.only_on_main) == reference(specs, selection) - {each.job for each in usable}, seed
        built = [each for each in specs if each.job in jobs]
        outputs = {dataset for each in built for dataset in each.outputs}
        assert sorted(planned.datasets) == sorted(outputs), seed
        assert set(planned.unreachable) == {*selection.targets, *selection.jobs} - outputs - jobs, seed
        order = list(planned.parents)
        for each in built:
            parents = {other.job for other in built if set(other.outputs) & set(each.inputs)}
            assert set(planned.parents[each.job]) == parents <= set(order[: order.index(each.job)]), seed
        nonempty += len(jobs) > 1
    assert nonempty > 500


def test_a_chain_of_thousands_is_planned_in_order():
    graph = Graph("main", [spec(10_000 + n, [n], [n + 1]) for n in range(5000)])
    assert plan(graph, Selection("connecting", [5000], [], [0], [])).datasets == list(range(1, 5001))


@pytest.mark.parametrize(
    ("specs", "why"),
    [
        ([spec(100, [1], [2]), spec(101, [2], [1])], Why.CYCLE),
        ([spec(100, [1], [2]), spec(101, [1], [2])], Why.TWO_PRODUCERS),
    ],
)
def test_a_clash_stops_only_the_plans_that_meet_it(specs, why):
    graph = Graph("dev", [*specs, spec(102, [], [3])])
    with pytest.raises(Clash) as raised:
        plan(graph, Selection("full", [2], [], [], []))
    assert raised.value.reason.why == why
    assert plan(graph, Selection("full", [3], [], [], [])).datasets == [3]


def dry(shop, branch="main", trigger=None, status=200, **build):
    return shop.call("POST", "/plan", {"build": build, "branch": branch, "trigger": trigger}, status)


def test_an_unsaved_schedule_gives_each_dataset_its_role_and_reason(shop):
    shop.chain("raw", "mid", "late")
    shop.chain("far", "side")
    shop.chain("raw", "unwanted")
    shop.job("alerts", "late", "side", "unwanted")
    shop.chain("far", "island")
    build = {"inputs": ["raw", "mid"], "targets": ["alerts", "island"], "excluded": ["unwanted"]}
    planned = dry(shop, type="connecting", trigger={"dataset_updated": "raw"}, **build)
    assert (planned["datasets"], planned["unreachable"]) == (["mid", "late", "alerts"], ["island"])
    assert {node["name"]: (node["role"], node["attempted"], node["reason"]) for node in planned["nodes"]} == {
        "raw": ("input", False, "It is read, but not built."),
        "mid": ("input", True, "It lies between another input and a target, so it is built."),
        "late": ("will_attempt", True, "It has never been built."),
        "side": ("not_in_schedule", False, "It is read, but not built."),
        "unwanted": ("excluded", False, "It is read, but not built."),
        "alerts": ("target", True, "It has never been built."),
        "island": ("target", False, "No input leads to it."),
    }
    assert [node["name"] for node in planned["nodes"] if node["trigger"]] == ["raw"]
    assert dry(shop, type="connecting")["nodes"] == []


def test_a_connecting_build_on_a_branch_names_the_jobs_that_only_main_has(shop):
    shop.chain("raw", "a", "b")
    shop.job("b", "a", branch="dev", code="changed = True")
    build = {"branch": "dev", "type": "connecting", "inputs": ["raw"], "targets": ["b"]}
    planned = dry(shop, **build)
    assert (planned["datasets"], planned["unreachable"], planned["only_on_main"]) == ([], ["b"], ["make-a"])
    shop.call("PUT", "/jobs/make-a/branches/dev")
    assert dry(shop, **build)["datasets"] == ["a", "b"]


def test_a_cycle_that_main_gives_a_branch_is_an_error_in_plans_and_firings(shop):
    shop.job("a", "raw")
    shop.job("b", "raw")
    shop.job("b", "a", branch="dev")
    shop.schedule(targets=["b"], branch="dev")
    shop.job("a", "b")
    assert "depends on its own output" in shop.call("GET", "/schedules/daily/plan", status=409)["errors"][0]["message"]
    firing = shop.call("POST", "/schedules/daily/runs")
    assert firing["outcome"] == "error" and firing["message"].startswith("One of the jobs depends on its own output")
    assert shop.call("GET", "/freshness?branch=dev")["count"] == 3
