"""Delta Lake and Iceberg tables, each also read with its own library alone."""

from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from shutil import copytree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.servers import HOST, PASSWORD, USER, free_port
from tests.transformations.pipelines.documents import places, read, stage, write
from transformations.checks import Check, Examination, Look
from transformations.connections.drivers import table_looks
from transformations.connections.drivers.database import Staged
from transformations.connections.drivers.lake_formats import open_table
from transformations.connections.drivers.lake_loads import LakeLoad
from transformations.connections.drivers.probe import driver_for

pytestmark = [pytest.mark.parametrize("spark", ["sail"], indirect=True), pytest.mark.long]
EVERY_TYPE = {
    "id": pa.array([1, 2]),
    "small": pa.array([-128, None], pa.int8()),
    "ratio": pa.array([float("inf"), None], pa.float32()),
    "amount": pa.array([Decimal("12345678901234567890.123456"), None], pa.decimal128(30, 6)),
    'Odd "name", é.x': ["ü\n'", None],
    "bytes": [b"\x00\xff", None],
    "flag": [True, None],
    "day": [date(1, 1, 1), None],
    "at": [datetime(2027, 3, 1, 2, 3, 4, 567891, UTC), None],
    "items": [[1, None], None],
    "parts": [{"a": 1, "b": ["x"]}, None],
    "pairs": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int64())),
}


class Lake:
    def __init__(self, pipeline, format, supply):
        self.pipeline, self.format, self.supply = pipeline, format, supply
        self.root = supply.get("path") or f"s3://{supply['bucket']}/{supply['prefix']}"
        pipeline.supplies.connections["lake"] = supply

    def sink(self, **config):
        return stage("load", f"write_{self.format}", "t", **{"connection": "lake", "table": "a/orders"} | config)

    def source(self, **config):
        return stage("in", f"read_{self.format}", **{"connection": "lake", "table": "a/orders"} | config)

    def attempt(self, rows, **config):
        self.pipeline.dataset("t", rows)
        return self.pipeline.run(read(), self.sink(**config)).error

    def load(self, rows, **config):
        assert self.attempt(rows, **config) is None

    def load_directly(self, rows, file, **config):
        """With no engine, which serves one run at a time."""
        pq.write_table(rows, file)
        table = open_table(self.format, driver_for(self.supply), "a/orders")
        load = LakeLoad(table="a/orders", partition_by=[], **config)
        load.perform(table, Staged([file], rows.schema, len(rows), file.parent), Look())

    def rows(self):
        """As the stage reads them, and as the library does."""
        ours, location = sorted(self.pipeline.result(self.source(), write("in")), key=repr), f"{self.root}/a/orders"
        endpoint = self.supply.get("endpoint")
        if self.format == "delta":
            from deltalake import DeltaTable

            login = {"endpoint": endpoint, "access_key_id": USER, "secret_access_key": PASSWORD, "allow_http": "true"}
            theirs = DeltaTable(location, storage_options=endpoint and login | {"region": "us-east-1"}).scan()
        else:
            from pyiceberg.table import StaticTable

            login = {"s3.endpoint": endpoint, "s3.access-key-id": USER, "s3.secret-access-key": PASSWORD}
            theirs = StaticTable.from_metadata(location, login | {"s3.region": "us-east-1"}).scan().to_arrow()
        assert sorted(
            (tuple(row.values()) for row in pa.table(theirs).to_pylist()), key=lambda row: row[0] or 0
        ) == sorted(ours, key=lambda row: row[0] or 0)
        return ours


@pytest.fixture(params=["delta", "iceberg"])
def format(request):
    return request.param


@pytest.fixture
def lake(request, format, pipeline, tmp_path):
    if getattr(request, "param", "folder") == "minio":
        return Lake(pipeline, format, request.getfixturevalue("minio").supply)
    (tmp_path / "the lake").mkdir()
    return Lake(pipeline, format, {"kind": "folder", "path": str(tmp_path / "the lake"), "writable": True})


both_places = pytest.mark.parametrize("lake", ["folder", "minio"], indirect=True)
only_iceberg = pytest.mark.parametrize("format", ["iceberg"], indirect=True)
only_delta = pytest.mark.parametrize("format", ["delta"], indirect=True)


@both_places
def test_append_merge_and_overwrite(lake):
    lake.load({"id": [1, 2], "note": ["a", "b"]})
    lake.load({"NOTE": ["c"], "id": [3]})
    assert lake.rows() == [(1, "a"), (2, "b"), (3, "c")]
    changes = {"id": [2, 3, 4, 9], "note": ["B", None, "d", None], "op": ["U", "D", None, "D"]}
    for _ in range(2):
        lake.load(changes, mode="merge", keys=["ID"], delete_when="op = 'D'")
        assert lake.rows() == [(1, "a"), (2, "B"), (4, "d")]
    lake.load({"id": [7], "note": ["z"]}, mode="overwrite")
    assert lake.rows() == [(7, "z")]


def test_every_type_comes_back_as_foretold(lake):
    expected = [tuple(row.values()) for row in pa.table(EVERY_TYPE).to_pylist()]
    lake.load(EVERY_TYPE)
    assert lake.rows() == expected
    lake.load(pa.table(EVERY_TYPE).slice(0, 1), mode="merge", keys=['Odd "name", é.x', "id", "at"])
    assert lake.rows() == expected
    foretold = lake.pipeline.validate(lake.source()).schemas["in"]
    read_back = lake.pipeline.spark.read.parquet(str(lake.pipeline.last / "out")).dtypes
    assert [(column.name, column.type) for column in foretold] == read_back


@pytest.mark.slowest
def test_a_time_without_a_zone_stays_one(lake, tmp_path):
    local = datetime(2027, 3, 1, 2, 3, 4, 567891)  # noqa: DTZ001
    lake.load_directly(pa.table({"at": [local]}), tmp_path / "rows.parquet", mode="append", keys=[])
    sink = stage("load", f"write_{lake.format}", "in", connection="lake", table="a/orders")
    assert lake.pipeline.run(lake.source(), sink).error is None
    assert lake.rows() == [(local,)] * 2


@pytest.mark.slowest
def test_no_rows_create_keep_or_empty_a_table(lake):
    none = pa.table({"id": [1]}).slice(0, 0)
    lake.load(none)
    assert lake.rows() == []
    lake.load({"id": [1]}, mode="merge", keys=["id"])
    lake.load(none)
    lake.load(none, mode="merge", keys=["id"])
    assert lake.rows() == [(1,)]
    lake.load(none, mode="overwrite")
    assert lake.rows() == []


def test_a_merge_keeps_the_columns_that_it_is_not_given_and_moves_rows_between_partitions(lake):
    lake.load({"id": [1, 2, 3], "shop": ["a/b c", "x", None], "note": ["one", "two", "three"]}, partition_by=["shop"])
    lake.load({"id": [1, 3, 4], "shop": ["x", "é%", None]}, mode="merge", keys=["id"])
    assert lake.rows() == [(1, "x", "one"), (2, "x", "two"), (3, "é%", "three"), (4, None, None)]


def test_no_value_is_changed_by_its_partition_or_inside_a_list(lake):
    assert "cannot be used" in lake.attempt({"id": [1], "p": [b"\xff"]}, partition_by=["p"]).message
    lake.load({"id": [1], "p": ["a"], "items": [[0.5]]}, partition_by=["p"])
    assert "here, and" in lake.attempt({"items": [[Decimal("1.23456789012345678901")]]}).message
    if lake.format == "delta":
        assert "read as NULL" in lake.attempt({"id": [2], "P": [""]}).message


@pytest.mark.slowest
def test_another_engine_reads_our_table_and_we_merge_into_its(lake, tmp_path):
    (root := tmp_path / "shared").mkdir()
    lake.supply["path"], spark = str(root), lake.pipeline.spark
    spark.sql("select 1L as id, 'a' as p").write.format(lake.format).save(f"file://{root}/theirs/")
    lake.load({"id": [1], "p": ["a"]}, table="ours", partition_by=["p"])
    for table in ("ours", "theirs"):
        lake.load({"id": [1, 2], "p": ["b", "c"]}, table=table, mode="merge", keys=["id"])
        assert sorted(spark.read.format(lake.format).load(f"file://{root}/{table}/").collect()) == [(1, "b"), (2, "c")]


@only_delta
def test_a_delta_tables_files_are_taken_as_they_are_only_while_they_are_its_rows(lake, tmp_path):
    from deltalake import write_deltalake

    table = open_table("delta", driver_for(lake.supply), "a/orders")
    lake.load({"id": [1]})
    lake.load({"id": [2]}, mode="overwrite")
    table.refresh()
    assert [pq.read_table(file).to_pydict() for file in table.whole_files(tmp_path)] == [{"id": [2]}]
    write_deltalake(table.location, pa.table({"id": [3], "note": ["a"]}), mode="append", schema_mode="merge")
    assert lake.rows() == [(2, None), (3, "a")]


@only_delta
def test_a_delta_table_with_column_mapping(lake):
    from deltalake import write_deltalake

    rows = pa.table({"id": [1], "a note": ["a"]})
    write_deltalake(f"{lake.root}/a/orders", rows, configuration={"delta.columnMapping.mode": "name"})
    lake.load({"id": [1, 2], "a note": ["b", "c"]}, mode="merge", keys=["id"])
    assert lake.rows() == [(1, "b"), (2, "c")]


def test_what_does_not_fit_is_a_fault_while_editing_and_changes_nothing(lake):
    lake.load({"id": pa.array([1], pa.int32()), "note": ["a"]})
    lake.pipeline.dataset("t", {"id": [1.5], "noet": ["x"]})
    faults = lake.pipeline.validate(read(), lake.sink(mode="overwrite")).errors
    assert [fault.message for fault in faults] == [
        "`id` is `double` here, and `int` in `a/orders`.",
        "`a/orders` has no column `noet`.",
    ]
    assert "does not fit" in lake.attempt({"id": [2**40]}, mode="overwrite").message
    assert "Several rows" in lake.attempt({"id": [1, 1]}, mode="merge", keys=["id"]).message
    assert "no value in the key" in lake.attempt({"id": [1, None]}, mode="merge", keys=["id"]).message
    assert lake.rows() == [(1, "a")]


def test_only_an_append_keeps_its_run_from_being_retried_and_previews_and_branches_write_nothing(lake):
    pipeline, marker = lake.pipeline, lake.pipeline.folder / "marker"
    lake.load({"id": [1, 2, 3]})
    for options in ({"development": True}, {"outside_sinks": False}):
        assert pipeline.run(read(), lake.sink(), **options).stages["load"].skipped
    assert pipeline.run(lake.source(), development=True, sample_rows=2).previews["in"].count == 2
    assert "already has rows" in pipeline.run(read(), lake.sink(), newcomers=["load"]).error.message
    pipeline.run(read(), lake.sink(mode="merge", keys=["id"]), append_marker=marker)
    assert (marker.exists(), len(lake.rows())) == (False, 3)
    pipeline.run(read(), lake.sink(), append_marker=marker)
    assert (marker.exists(), len(lake.rows())) == (True, 6)


def test_checks_are_asked_of_the_whole_table_before_the_commit(lake):
    lake.load({"id": [1, 2]}, table="a/known")
    lake.load({"id": [1]})
    checks = [Check(name="once", unique=["id"]), Check(name="known", references={"column": "id", "dataset": "k"})]
    examination = Examination(checks=checks, others={"k": f"{lake.format}:a/known"})
    lake.pipeline.supplies.examinations["load"] = examination
    assert "checks failed: `once` (2 rows)." in lake.attempt({"id": [1]}).message
    assert "checks failed: `known` (1 row)." in lake.attempt({"id": [3]}, mode="merge", keys=["id"]).message
    lake.load({"id": [1, 2]}, mode="merge", keys=["id"])
    asked = {"settings": lake.supply, "tables": [(f"{lake.format}:a/orders", examination.model_dump())], "rows": [1, 5]}
    [look] = table_looks.look(asked)["looks"]
    assert (look["columns"], len(look["rows"])) == ([{"name": "id", "type": "bigint"}], 1)
    assert [finding["status"] for finding in look["findings"]] == ["passed", "passed"]


@both_places
@pytest.mark.parametrize("mode", [pytest.param("append", marks=pytest.mark.slowest), "merge"])
def test_writers_at_once_lose_and_double_nothing(lake, mode, tmp_path):
    def load(number):
        rows, keys = pa.table({"id": [0, number]}), ["id"] * (mode == "merge")
        lake.load_directly(rows, tmp_path / f"{number}.parquet", mode=mode, keys=keys)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(load, [1, 2, 3]))
    assert lake.rows() == [(0,)] * (1 if mode == "merge" else 3) + [(1,), (2,), (3,)]


def test_a_wrong_place_is_explained(lake, tmp_path):
    pipeline = lake.pipeline
    assert "There is no" in pipeline.validate(lake.source()).errors[0].message
    assert "in" in pipeline.validate(lake.source(), awaited_stages=["in"]).postponed
    assert places(pipeline.validate(lake.source(table="../x")).errors) == [("in", "table")]
    (tmp_path / "the lake/door").symlink_to(tmp_path)
    assert "through a link" in lake.attempt({"id": [1]}, table="door/x").message
    lake.load({"id": [1]})
    files = stage("in", "read_file", connection="lake", path="a/orders")
    assert f"`read_{lake.format}`" in pipeline.validate(files).errors[0].hint
    other = Lake(pipeline, {"delta": "iceberg", "iceberg": "delta"}[lake.format], lake.supply)
    assert "is a table of" in other.attempt({"id": [1]}).message
    lake.supply["writable"] = False
    assert "read-only" in lake.attempt({"id": [1]}).message


@only_delta
def test_a_store_that_is_down_does_not_keep_a_job_from_being_saved(pipeline, format):
    supply = {"kind": "s3", "bucket": "lake", "prefix": "p", "endpoint": f"http://{HOST}:{free_port()}"}
    lake = Lake(pipeline, format, supply | {"access_key_id": USER, "secret_access_key": PASSWORD})
    validation = pipeline.validate(lake.source())
    assert (validation.errors, "Could not use" in validation.postponed["in"]) == ([], True)


@only_delta
def test_a_delta_tables_own_rules_hold(lake):
    from deltalake import DeltaTable

    table = DeltaTable.create(
        f"{lake.root}/a/orders", pa.schema([pa.field("id", pa.int64(), False), ("n", pa.int64())])
    )
    table.alter.add_constraint({"positive": "n > 0"})
    assert "needs a value for `id`" in lake.attempt({"n": [1]}).message
    assert "no value for `id`" in lake.attempt({"id": [1, None], "n": [1, 1]}).message
    assert "Delta Lake says" in lake.attempt({"id": [1], "n": [-1]}).message
    lake.load({"id": [1], "n": [1]})
    lake.load({"id": [1], "n": [2]}, mode="merge", keys=["id"])
    assert lake.rows() == [(1, 2)]


@only_iceberg
def test_a_catalogs_table_is_read_only_if_asked_and_never_written(lake, tmp_path):
    from pyiceberg.catalog.sql import SqlCatalog

    catalog = SqlCatalog("theirs", uri=f"sqlite:///{tmp_path}/catalog", warehouse=f"file://{lake.root}")
    catalog.create_namespace("a")
    table = catalog.create_table("a.orders", pa.schema({"id": pa.int64()}))
    table.append(pa.table({"id": [1, 2]}))
    table.delete("id = 1")
    table.update_schema().rename_column("id", "number").commit()
    assert "`newest_metadata`" in lake.pipeline.validate(lake.source()).errors[0].hint
    assert lake.pipeline.result(lake.source(newest_metadata=True), write("in")) == [(2,)]
    assert "belongs to a catalog" in lake.attempt({"number": [3]}).message


@only_iceberg
def test_a_copied_iceberg_table_does_not_write_into_the_original(lake):
    lake.load({"id": [1]})
    copytree(f"{lake.root}/a/orders", f"{lake.root}/copy")
    assert "copied or moved" in lake.attempt({"id": [2]}, table="copy").message


@only_iceberg
def test_an_iceberg_table_that_is_partitioned_by_day_and_has_other_types(lake):
    from uuid import UUID

    from pyiceberg.transforms import DayTransform
    from pyiceberg.types import TimeType, UUIDType

    first, second = (datetime(2027, 3, day, 12, tzinfo=UTC) for day in (1, 2))
    lake.load({"id": [1, 2], "at": [first, second]})
    table = open_table("iceberg", driver_for(lake.supply), "a/orders")
    table.refresh()
    with table.table.transaction() as change:
        change.update_spec().add_field("at", DayTransform()).commit()
        change.update_schema().add_column("key", UUIDType()).add_column("hour", TimeType()).commit()
        change.append(pa.table({"id": [3], "at": [first], "key": [UUID(int=5)], "hour": [first.time()]}))
    lake.load({"id": [1, 3], "at": [second, second]}, mode="merge", keys=["id"])
    assert sorted(lake.pipeline.result(lake.source(), write("in"))) == [
        (1, second, None, None),
        (2, second, None, None),
        (3, second, UUID(int=5).bytes, "12:00:00.000000"),
    ]


def test_a_table_that_is_gone_cannot_take_only_what_is_new(lake):
    lake.pipeline.dataset("t", {"id": [1]})
    stages = read(), lake.sink(mode="merge", keys=["id"])
    assert "its table is gone" in lake.pipeline.run(*stages, continued=["load"]).start_over
    lake.load({"id": [2]})
    assert lake.pipeline.run(*stages, continued=["load"]).stages["load"].rows_written == 1
