"""Each built-in stage that uses the engine, with every setting, over the edge values."""

import json
from dataclasses import dataclass
from itertools import product
from typing import get_args

import pyarrow as pa

from tests.transformations.pipelines.documents import read, stage, write
from tests.transformations.proof import edges
from tests.transformations.proof.answers import FAILS, edge_tables, rows_of, unlike
from transformations.pipelines import registry
from transformations.pipelines.protocol import Column
from transformations.pipelines.stages.aggregates import Function
from transformations.schema import columns_of

KINDS = {f"{name}_0": sample.kind for name, sample in edges.SAMPLES.items()}
NUMBERS = [column for column, kind in KINDS.items() if "int" in kind or kind in ("float", "double", "decimal")]
ORDERED = [column for column, kind in KINDS.items() if kind not in ("binary", "array", "struct", "map")]
TARGETS = "string boolean tinyint smallint int bigint float double decimal(12,2) date timestamp".split()
JSON = [
    '{"a": 1, "b": {"c": "x"}, "l": [1.50, true], "d": "2024-02-29"}',
    '{"a": "7", "l": []}',
    '{"a": 1.5, "b": "é"}',
    "not json",
    "",
    None,
    "[]",
]


@dataclass(frozen=True)
class StageCase:
    type: str
    config: dict
    # Each is a table's name, with the columns to take after a colon.
    inputs: tuple[str, ...]
    ordered: bool = False
    may_fail: bool = False

    @property
    def key(self):
        return f"{self.type} {json.dumps(self.config, ensure_ascii=False)} of {' and '.join(self.inputs)}"


def case(type, *inputs, ordered=False, may_fail=False, **config):
    return StageCase(type, config, inputs, ordered, may_fail)


def table_of(input):
    name, _, columns = input.partition(":")
    if name == "json":
        return pa.table({"id": range(len(JSON)), "j": JSON})
    if name == "records":
        return pa.table({"id": [1, 2, 3], "items": [[{"n": 1}, None, {"n": None}], [], None]})
    if name in edges.EVERY_SAMPLE:
        sample = edges.EVERY_SAMPLE[name]
        values = sample.values if columns == "all" else [None, *sample.usual]
        return pa.table({"id": range(len(values)), "x": pa.array(values, sample.type)})
    table = edge_tables()[name]
    if not columns:
        return table
    olds, news = zip(*((column.split("=") * 2)[:2] for column in columns.split(",")), strict=True)
    return table.select(olds).rename_columns(news)


def selects():
    for sample, target in product(["numerals", "dates", "text"], TARGETS):
        if (sample == "dates") == (target in ("date", "timestamp")):
            yield case("select", sample, columns=[{"column": "x", "type": target}], keep_others=True)
            yield case("select", f"{sample}:all", columns=[{"column": "x", "type": target}], may_fail=True)
    for sample, target in product(["big", "real", "price", "flag"], TARGETS[:-2]):
        if (sample, target) not in (("price", "float"), ("flag", "float")):
            columns = [{"column": "X", "name": "y", "type": target}, {"column": "id"}]
            yield case("select", f"{sample}:all", columns=columns, may_fail=(sample, target) == ("real", "bigint"))
    for sample, target in [*product(["day", "instant", "clock"], ["string", *TARGETS[-2:]]), ("single", "string")]:
        yield case("select", f"{sample}:all", columns=[{"column": "x", "type": target}], keep_others=True)
    for sample, target in [
        ("fractions", "decimal(12,2)"),
        ("fractions", "string"),
        ("record", "string"),
        ("list", "string"),
    ]:
        yield case("select", f"{sample}:all", columns=[{"column": "x", "type": target}], keep_others=True)
    yield case("select", "rare", drop=["g"])
    yield case("select", "odd", columns=[{"column": name, "type": "int"} for name in edge_tables()["odd"].column_names])


def date_formats():
    for written in ("dd/MM/yyyy", "dd/MM/yy", "M/d/yy H:mm:ss", "d MMM yyyy", None):
        yield case("date_format", "dates", column="x", from_format=written, to="timestamp")
    yield case("date_format", "big", column="x", from_format="yyyyMMdd")
    for sample, to in product(["day", "instant", "clock"], ["date", "timestamp", "text"]):
        yield case("date_format", f"{sample}:all", column="x", to=to, name="y")
    yield case("date_format", "instant:all", column="x", to_format="EEE d MMM yyyy, HH:mm")


def joins():
    for how in ("inner", "left", "right", "full", "semi", "anti"):
        yield case("join", "a", "b", how=how, keys=[{"left": "k"}, {"left": "f"}])
        yield case("join", "a", "b", how=how, keys=[{"left": "m", "right": "n"}])
    yield case("join", "a", "c", how="cross")
    pairs = [(column, column) for column in ORDERED] + [
        ("tiny_0", "big_0"),
        ("single_0", "real_0"),
        ("day_0", "clock_0"),
    ]
    for left, right in [*pairs, ("int_0", "real_0"), ("cents_0", "fine_0")]:
        sides = left.removesuffix("_0") + ":all", right.removesuffix("_0") + ":all"
        yield case("join", *sides, how="full", keys=[{"left": "x"}])
        yield from [case("union", *sides)] if left != right else []
    yield case("union", "rare", "usual", "rare")
    yield case("union", "a:id,k", "rare:id,list_0,record_0,day_0", allow_missing=True)


def groups():
    for function in get_args(Function):
        columns = NUMBERS if function in ("sum", "avg", "median", "stddev") else ORDERED
        measures = [{"function": function, "column": column} for column in columns]
        yield case("aggregate", "usual", group_by=["g"], measures=measures)
        yield case("aggregate", "empty", measures=[{"function": function, "column": "m", "name": "x"}])
        yield case("pivot", "a", group_by=["k"], column="s", function=function, value="m")
    for column in ORDERED:
        own = column.removesuffix("_0") + ":all"
        yield case("aggregate", f"rare:{column}", group_by=[column], measures=[{"function": "count"}])
        yield case("deduplicate", f"rare:{column}")
        yield case(
            "deduplicate", f"rare:id,{column}", columns=[column], keep_first_by=[{"column": "id", "descending": True}]
        )
        yield case(
            "sort", f"rare:id,{column}", by=[{"column": column, "descending": True}, {"column": "id"}], ordered=True
        )
        yield case("expect", f"rare:h,id,{column}", unique=["h", column])
        if KINDS[column] not in ("float", "double", "string"):
            yield case("pivot", own, column="x", function="count")
    yield case("pivot", "a", group_by=["f"], column="k", value="n", values=["1", "null", "9"])
    yield case("sort", "a", by=[{"column": "f"}, {"column": "s"}, {"column": "id"}], limit=5, ordered=True)


def rows():
    fills = {"boolean": "yes", "date": "2027-01-31", "timestamp": "2027-01-31 10:00", "timestamp_ntz": "2027-01-31"}
    fills = {column: fills.get(KINDS[column], "12") for column in ORDERED}
    yield case("fill_nulls", "rare", columns=[{"column": column, "value": value} for column, value in fills.items()])
    for column, bound in fills.items():
        bound = "a" if KINDS[column] == "string" else bound
        low = "-0.5" if column in NUMBERS else bound
        yield case("expect", column.removesuffix("_0"), ranges=[{"column": "x", "min": low, "max": bound}])
    yield case("expect", "numerals", ranges=[{"column": "x", "min": "-0.5", "max": "1000"}])
    yield case("expect", "a", not_null=["k", "s"], conditions=["f >= 0", "n < k"], min_rows=0, max_rows=20)
    for when in ("any", "all"):
        yield case("drop_nulls", "rare", when=when, columns=["real_0", "list_0", "record_0", "flag_0"])
    yield case("drop_nulls", "a")
    yield case("filter", "a", condition="n <> 0 and k / n < 2 or row_number() over (order by id) = 1")
    yield case(
        "formula",
        "odd",
        columns=[{"name": "Größe", "expression": "`größe` * `x``y`"}, {"name": "z", "expression": "`größe` / `a.b`"}],
    )
    yield case("formula", "a", columns=[{"name": "nothing", "expression": "null"}])
    yield case("sql", "odd", "rare", query="select * from t0 cross join T1 where g = 15;")
    yield case("sql", query="select 1 as one")
    fields = [{"path": "a", "type": "int"}, {"path": "b", "name": "whole"}, {"path": "l[0]", "type": "double"}]
    yield case("flatten_json", "json", column="j", fields=[*fields, {"path": "d", "type": "date"}], keep=True)
    yield case("flatten_json", "record", column="x")
    yield case("flatten_json", "record", column="x", fields=[{"path": "inner.day"}, {"path": "n", "type": "bigint"}])
    yield case("flatten_json", "list:all", column="x", explode=True)
    yield case("flatten_json", "records", column="items", explode=True)
    yield case("spl", f"rare:{','.join(ORDERED)}", rule="* | extend one = '1'", result_set="default")
    for policy in ("reject", "keep"):
        yield case("spl", "a", rule="* | extend q = 6 / cast(n as bigint)", fields=["id", "q"], on_row_error=policy)
    # A dataset whose columns have grown wider, and more, since these files were written.
    wider = {
        "tiny_0": "bigint",
        "int_0": "double",
        "single_0": "double",
        "cents_0": "decimal(12,3)",
        "day_0": "timestamp",
    }
    yield case("read_dataset", f"rare:{','.join(wider)}", **wider, later="array<int>")


def cases():
    return [*selects(), *date_formats(), *joins(), *groups(), *rows()]


def answer(pipeline, case):
    """What a run writes, if it is not left to Apache Spark."""
    names = [f"t{index}" for index in range(len(case.inputs))]
    is_source = case.type == "read_dataset"
    for name, input in zip(names, case.inputs, strict=True):
        columns = [Column(name=column, type=type) for column, type in case.config.items()] if is_source else None
        pipeline.dataset(name, (table := table_of(input))[:5], table[5:], columns=columns)
    outputs = ["s", "s.errors"][: 1 + registry.stage_class(case.type).has_error_output]
    last = stage("s", case.type, dataset="t0") if is_source else stage("s", case.type, *names, **case.config)
    sinks = [write(output, f"out{index}") for index, output in enumerate(outputs)]
    report = pipeline.run(*map(read, [] if is_source else names), last, *sinks)
    if report.needs_spark:
        return {"needs_spark": report.needs_spark}
    if report.error:
        return {"outputs": FAILS, "error": report.error.message}
    tables = [pipeline.table(sink.name) for sink in sinks]
    return {"outputs": [{"columns": columns_of(table.schema), "rows": rows_of(table)} for table in tables]}


def difference(case, ours, theirs):
    if "needs_spark" in ours:
        return None if case.may_fail else f"It does not stay on Sail: {ours['needs_spark']}"
    if FAILS in (ours["outputs"], theirs["outputs"]):
        return f"Sail: {ours.get('error')} Spark: {theirs.get('error')}"
    for own, other in zip(ours["outputs"], theirs["outputs"], strict=True):
        if own["columns"] != other["columns"]:
            return f"Sail has {own['columns']}, and Spark {other['columns']}."
        if found := unlike(own["rows"], other["rows"], [column["type"] for column in own["columns"]], case.ordered):
            return found
    return None
