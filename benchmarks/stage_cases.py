"""Each kind of stage in a pipeline, and the same work done with the bare library."""

import io
import json
import sqlite3
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import deltalake
import duckdb
import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet as pq
import pymysql
from pyiceberg.catalog.memory import InMemoryCatalog
from pyiceberg.table import StaticTable
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from python_calamine import CalamineWorkbook

from benchmarks.stage_inputs import FORMATS, KEYS, csv_of
from tests.transformations.pipelines.documents import read, stage, write
from transformations import spl
from transformations.connections.drivers.probe import driver_for
from transformations.pipelines.protocol import StageDocument

SQLITE_FILE = "tables.db"
RULE = "* | parse-regexp written, '(\\d+)/(\\d+)' as day, month"
QUERY = "select *, id * 2 + 1 as odd, sum(id) over (partition by label) as total from t"
CODE = "def transform(df):\n    return df.withColumn('odd', df.id * 2 + 1)"


@dataclass
class Given:
    """An input as files, which the servers hold too: in the table `source`, or under the name of the files' folder."""

    files: list[Path]
    columns: list[str]
    out: Path
    connections: dict[str, dict[str, Any]]
    url: str

    @property
    def numbers(self) -> list[str]:
        return ["amount", *self.columns[5::3]]

    @property
    def tables(self) -> Path:
        """The folder of the lake tables, and of the SQLite file."""
        return Path(self.connections["delta"]["path"])


@dataclass
class Case:
    kind: str
    stages: Callable[[Given], list[StageDocument]]
    bare: Callable[[Given, SparkSession], object]
    format: str = "parquet"
    variant: str = ""
    on_spark: bool = False

    @property
    def name(self) -> str:
        return f"{self.kind} {self.variant}".strip()


def source(kind: str, config: Callable[[Given], dict[str, Any]], bare: Callable[[Given], Any], **more: str) -> Case:
    def stages(given: Given) -> list[StageDocument]:
        return [stage("s", kind, **config(given)), write("s")]

    return Case(kind, stages, lambda given, _: pq.write_table(bare(given), given.out), **more)


def sink(kind: str, config: dict[str, Any], bare: Callable[[Given], object], variant: str = "") -> Case:
    return Case(kind, lambda _: [read(), stage("s", kind, "t", **config)], lambda g, _: bare(g), variant=variant)


def transform(
    kind: str, config: Callable[[Given], dict[str, Any]], bare: Callable[[Given, Any], DataFrame], inputs: str = "t"
) -> Case:
    def stages(given: Given) -> list[StageDocument]:
        sources = [stage(name, "read_dataset", dataset="t") for name in inputs]
        return [*sources, stage("s", kind, *inputs, **config(given)), write("s")]

    def on_engine(given: Given, spark: SparkSession) -> None:
        bare(given, spark.read.parquet(str(given.files[0]))).write.parquet(str(given.out))

    return Case(kind, stages, on_engine)


def parsed(file: Path) -> pa.Table:
    if file.suffix == ".parquet":
        return pq.ParquetFile(file).read()
    if file.suffix == ".jsonl":
        return pyarrow.json.read_json(file)
    if file.suffix == ".json":
        return pa.Table.from_struct_array(pa.array(json.loads(file.read_bytes())))
    if file.suffix == ".xlsx":
        names, *rows = CalamineWorkbook.from_path(file).get_sheet_by_index(0).to_python()
        return pa.table([[cell or None for cell in column] for column in zip(*rows, strict=True)], names)
    # Arrow can only pass over short rows, so it does a little less than the reader.
    return pyarrow.csv.read_csv(file, parse_options=pyarrow.csv.ParseOptions(invalid_row_handler=lambda _: "skip"))


def whole(given: Given) -> pa.Table:
    return pa.concat_tables(map(parsed, given.files), promote_options="permissive")


def from_bucket(given: Given) -> pa.Table:
    bucket = driver_for(given.connections["s3"])
    keys = (f"{bucket.prefix}{file.parent.name}/{file.name}" for file in given.files)
    bodies = (bucket.client.get_object(Bucket=bucket.settings.bucket, Key=key)["Body"].read() for key in keys)
    return pa.concat_tables((pyarrow.csv.read_csv(io.BytesIO(body)) for body in bodies), promote_options="permissive")


def to_bucket(given: Given) -> None:
    bucket = driver_for(given.connections["s3"])
    bucket.client.put_object(Bucket=bucket.settings.bucket, Key="bare.csv", Body=csv_of(whole(given)))


def login(given: Given, kind: str) -> dict[str, Any]:
    return {key: given.connections[kind][key] for key in ("host", "port", "user", "password")}


def postgres(given: Given) -> psycopg.Connection:
    return psycopg.connect(**login(given, "postgresql"), dbname=given.connections["postgresql"]["database"])


def mysql(given: Given) -> pymysql.Connection:
    return pymysql.connect(**login(given, "mysql"), database=given.connections["mysql"]["database"])


def from_postgres(given: Given) -> pa.Table:
    with postgres(given) as client, client.cursor().copy("copy source to stdout (format csv, header)") as copy:
        return pyarrow.csv.read_csv(io.BytesIO(b"".join(copy)))


def to_postgres(given: Given) -> None:
    with postgres(given) as client:
        client.execute("create temporary table bare (like source)")
        with client.cursor().copy("copy bare from stdin (format csv, header)") as copy:
            copy.write(csv_of(whole(given)))


def fetched(given: Given, cursor: Any) -> pa.Table:
    cursor.execute("select * from source")
    return pa.table(list(zip(*cursor.fetchall(), strict=True)), given.columns)


def insert(given: Given, cursor: Any, place: str) -> None:
    rows = zip(*whole(given).to_pydict().values(), strict=True)
    cursor.execute("create temporary table bare as select * from source where false")
    cursor.executemany(f"insert into bare values ({', '.join([place] * len(given.columns))})", list(rows))


def from_mysql(given: Given) -> pa.Table:
    with mysql(given) as client:
        return fetched(given, client.cursor())


def to_mysql(given: Given) -> None:
    with mysql(given) as client:
        insert(given, client.cursor(), "%s")


def from_sqlite(given: Given) -> pa.Table:
    with closing(sqlite3.connect(given.tables / SQLITE_FILE)) as client:
        return fetched(given, client.cursor())


def to_sqlite(given: Given) -> None:
    with closing(sqlite3.connect(given.tables / SQLITE_FILE)) as client, client:
        insert(given, client.cursor(), "?")


def from_delta(given: Given) -> pa.Table:
    return deltalake.DeltaTable(given.tables / "source").to_pyarrow_table()


def to_delta(given: Given) -> None:
    deltalake.write_deltalake(given.out, whole(given))


def from_iceberg(given: Given) -> pa.Table:
    return StaticTable.from_metadata(str(given.tables / "source")).scan().to_arrow()


def to_iceberg(given: Given) -> None:
    catalog, rows = InMemoryCatalog("bare", warehouse=str(given.out)), whole(given)
    catalog.create_namespace("bare")
    catalog.create_table("bare.target", rows.schema).append(rows)


# By what follows `read_` and `write_` in a stage's type, which also names its connection.
TABLES: dict[str, tuple[Callable[[Given], pa.Table], Callable[[Given], None]]] = {
    "postgresql": (from_postgres, to_postgres),
    "mysql": (from_mysql, to_mysql),
    "sqlalchemy": (from_sqlite, to_sqlite),
    "delta": (from_delta, to_delta),
    "iceberg": (from_iceberg, to_iceberg),
}


def to_json_lines(given: Given) -> None:
    duckdb.execute(f"copy (from read_parquet('{given.files[0]}')) to '{given.out}' (format json)")


def with_rule(given: Given, _: SparkSession) -> None:
    texts = whole(given).cast(pa.schema((name, pa.string()) for name in given.columns))
    pq.write_table(spl.compile_rule(RULE).apply(texts).sets["default"], given.out)


def sources_and_sinks() -> Iterator[Case]:
    def in_bucket(given: Given) -> dict[str, Any]:
        return {"connection": "s3", "path": f"{given.files[0].parent.name}/*"}

    def table_source(kind: str, _: Given) -> dict[str, Any]:
        return {"connection": kind, "table": "source"}

    def from_web(given: Given) -> pa.Table:
        return pyarrow.csv.read_csv(urllib.request.urlopen(given.url))

    for format in FORMATS:
        yield source("read_file", lambda _: {"path": "*"}, whole, format=format, variant=format)
    yield source("read_file", in_bucket, from_bucket, format="csv", variant="S3")
    yield source("read_file", lambda given: {"url": given.url}, from_web, format="csv", variant="HTTP")
    yield source("read_dataset", lambda _: {"dataset": "t"}, whole)
    yield source("read_logstore", lambda _: {"logstore": "t"}, whole, format="events.parquet")
    yield sink("write_dataset", {"dataset": "out"}, lambda given: pq.write_table(whole(given), given.out))
    yield sink("write_file", {"path": "a.parquet"}, lambda given: pq.write_table(whole(given), given.out), "parquet")
    yield sink("write_file", {"path": "a.csv"}, lambda given: pyarrow.csv.write_csv(whole(given), given.out), "csv")
    yield sink("write_file", {"path": "a.jsonl"}, to_json_lines, "jsonl")
    yield sink("write_file", {"connection": "s3", "path": "a.csv"}, to_bucket, "S3")
    for kind, (read_bare, write_bare) in TABLES.items():
        yield source(f"read_{kind}", partial(table_source, kind), read_bare)
        yield sink(f"write_{kind}", {"connection": kind, "table": "target"}, write_bare)


def transforms() -> Iterator[Case]:
    """Where a stage takes a list of columns, it is given every third one."""
    yield transform(
        "select",
        lambda g: {"columns": [{"column": name, "type": "float"} for name in g.numbers], "keep_others": True},
        lambda g, t: t.withColumns({name: F.col(name).cast("float") for name in g.numbers}),
    )
    yield transform("filter", lambda _: {"condition": "id % 3 > 0"}, lambda _, t: t.filter("id % 3 > 0"))
    yield transform(
        "formula",
        lambda g: {"columns": [{"name": f"{name}_2", "expression": f"{name} * 2"} for name in g.numbers]},
        lambda g, t: t.withColumns({f"{name}_2": F.col(name) * 2 for name in g.numbers}),
    )
    yield transform(
        "date_format",
        lambda _: {"column": "written", "from_format": "dd/MM/yyyy"},
        lambda _, t: t.withColumn("written", F.to_date("written", "dd/MM/yyyy")),
    )
    yield transform(
        "join",
        lambda _: {"keys": [{"left": "id"}]},
        lambda g, t: t.join(t.toDF("id", *(f"u_{name}" for name in g.columns[1:])), "id"),
        inputs="tu",
    )
    yield transform("union", lambda _: {}, lambda _, t: t.unionByName(t), inputs="tu")
    yield transform(
        "aggregate",
        lambda g: {"group_by": ["label"], "measures": [{"function": "sum", "column": name} for name in g.numbers]},
        lambda g, t: t.groupBy("label").agg(*(F.sum(name).alias(name) for name in g.numbers)),
    )
    yield transform("sort", lambda _: {"by": [{"column": "amount"}]}, lambda _, t: t.orderBy("amount"))
    yield transform("deduplicate", lambda _: {"columns": ["doc"]}, lambda _, t: t.dropDuplicates(["doc"]))
    yield transform(
        "fill_nulls",
        lambda g: {"columns": [{"column": name, "value": "0"} for name in g.numbers]},
        lambda g, t: t.withColumns({name: F.coalesce(name, F.lit(0)) for name in g.numbers}),
    )
    yield transform("drop_nulls", lambda _: {"when": "all"}, lambda _, t: t.dropna("all"))
    yield transform(
        "flatten_json",
        lambda _: {"column": "doc", "fields": [{"path": "user.n", "type": "bigint"}]},
        lambda _, t: t.withColumn("doc", F.get_json_object("doc", "$.user.n").cast("bigint")),
    )
    yield transform(
        "pivot",
        lambda _: {"group_by": ["written"], "column": "label", "value": "amount"},
        lambda _, t: t.groupBy("written").pivot("label", KEYS).sum("amount"),
    )
    yield transform(
        "sql", lambda _: {"query": QUERY}, lambda _, t: t.sparkSession.sql(QUERY.removesuffix("t") + "{t}", t=t)
    )
    yield Case("spl", lambda _: [read(), stage("s", "spl", "t", rule=RULE), write("s")], with_rule)
    python = transform("python", lambda _: {"code": CODE}, lambda _, t: t.withColumn("odd", t.id * 2 + 1))
    yield replace(python, on_spark=True)
    yield transform(
        "expect",
        lambda g: {"not_null": ["id"], "ranges": [{"column": name, "min": "0"} for name in g.numbers]},
        lambda g, t: t.filter(t.id.isNotNull() & (F.least(t.id, *g.numbers) >= 0)),
    )


CASES = {case.name: case for case in [*sources_and_sinks(), *transforms()]}
