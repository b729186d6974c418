"""What the stages between an incremental source and a sink mean for the position."""

import pytest

from tests.transformations.pipelines.documents import read, stage, write
from transformations.pipelines.macros import Values
from transformations.pipelines.wiring import wire_stages

NEW = stage("new", "read_postgresql", connection="db", table="events", mark_column="id")
ALL = stage("whole", "read_postgresql", connection="db", table="events")
SUM = {"group_by": ["k"], "measures": [{"function": "sum", "column": "v"}]}


def sql(query):
    return [NEW, ALL, stage("last", "sql", "new", "whole", query=query)]


def below(type, **config):
    return [NEW, stage("last", type, "new", **config)]


def source(type, **config):
    return [stage("last", type, connection="db", **config)]


def filled(then):
    formula = stage("f", "formula", "new", columns=[{"name": "Mine", "expression": "r = ${r}"}])
    return [NEW, formula, stage("last", "filter", "f", condition=then)]


@pytest.mark.parametrize(
    ("stages", "chooses"),
    [
        (source("read_postgresql", query="select * from t where r = ${r}", mark_column="id"), True),
        (source("read_mysql", query="select * from rows_of('${r}')", mark_column="id"), True),
        (source("read_postgresql", table="t", mark_column="${r}"), True),
        (source("read_postgresql", query="select *, ${r} r from t where d < ${logical_date}", mark_column="id"), False),
        (source("read_postgresql", table="t", mark_column="id", look_back="${r}"), False),
        (source("read_file", path="*.xlsx", sheet="${r}", only_new=True), True),
        (source("read_file", path="${r}/*.csv", only_new=True), False),
        (below("filter", condition="r in (select '${r}')"), True),
        (below("filter", condition="r = '$${r}' -- ${r}"), False),
        (below("spl", rule="* | where r = '${r}'"), True),
        (filled("`mine`"), True),
        (filled("v > 0"), False),
        (sql("select * from new join whole on new.id = whole.id and whole.r = ${r}"), True),
        (sql("with a as (select *, if(r = ${r}, 1, 0) as mine from new) select * from a where mine = 1"), True),
        (sql("with a as (select v, extract(day from ${r}) as day from new) select * from a where v > 0"), False),
    ],
)
def test_a_parameter_counts_if_it_chooses_rows_and_not_if_it_fills_a_column(stages, chooses):
    [sink] = wire_stages([*stages, write("last", mode="append")], Values({"r": "7", "other": 1})).flows.sinks
    assert sink.params == ({"r": "7"} if chooses else {})


def recomputed(how):
    join = stage("join", "join", "whole", "new", keys=[{"left": "k"}], how=how)
    return [NEW, ALL, join, stage("last", "aggregate", "join", **SUM)]


@pytest.mark.parametrize(
    ("stages", "is_wrong"),
    [
        (below("aggregate", **SUM), True),
        (below("pivot", group_by=["k"], column="c", function="count"), True),
        (below("aggregate", group_by=["k"], measures=[{"function": "max", "column": "v"}]), True),
        (below("aggregate", group_by=["k"], measures=[{"function": "max", "column": "ID"}]), False),
        (below("deduplicate", columns=["k"]), False),
        (recomputed("inner"), True),
        (recomputed("semi"), False),
        ([NEW, read("out"), stage("both", "union", "new", "out"), stage("last", "aggregate", "both", **SUM)], False),
        (sql("select k, round(SUM(v), 2) v from whole join new using (id) group by k"), True),
        (sql("with a as (select * from new) select k, count(*) over (partition by k) from (select * from a)"), True),
        (sql("select k, sum(v) from whole where k in (select k from new) group by k"), False),
        (sql("select k, sum(v) from whole left semi join new using (k) group by k"), False),
        (sql("select * from new join (select k, sum(v) from whole group by k) using (k)"), False),
        (sql("select k, max(n.id), max_by(v, id), 'sum(v)' from new n group by k"), False),
    ],
)
def test_totals_of_only_the_new_rows_cannot_be_merged_by_key(stages, is_wrong):
    faults = wire_stages([*stages, write("last", mode="merge", keys=["k"])]).flows.faults
    assert ["`last` totals only one run's rows" in fault.message for fault in faults] == [True] * is_wrong


@pytest.mark.parametrize(("type", "mode"), [("write_postgresql", "upsert"), ("write_delta", "merge")])
def test_such_totals_can_be_appended_or_be_meant(type, mode):
    def told(**config):
        sink = stage("out", type, "last", connection="db", table="totals", **config)
        flows = wire_stages([*below("aggregate", **SUM), sink]).flows
        return len([*flows.faults]), len([*flows.risks])

    by_key = {"mode": mode, "keys": ["k"]}
    assert (told(**by_key), told(**by_key, latest_only=True), told()) == ((1, 1), (0, 1), (0, 0))
