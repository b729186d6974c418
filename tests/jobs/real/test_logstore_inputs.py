import json
from datetime import UTC, datetime

import pytest

DAY = 1_700_006_400  # 2023-11-15


def send(live, *events):
    live.call("POST", "/logstores/web/events", list(events))


def test_a_pipeline_reads_each_new_event_once_and_keeps_its_columns_when_there_are_none(live):
    live.call("PUT", "/logstores/web", {})
    stages = [
        {"name": "raw", "type": "read_logstore", "config": {"logstore": "web", "incremental": True}},
        {"name": "ids", "type": "spl", "inputs": ["raw"], "config": {"rule": "* | parse-kv content", "fields": ["id"]}},
        {"name": "known", "type": "filter", "inputs": ["raw"], "config": {"condition": "content is not null"}},
        {"name": "out", "type": "write_dataset", "inputs": ["ids"], "config": {"dataset": "ids", "mode": "append"}},
        {
            "name": "last",
            "type": "write_dataset",
            "inputs": ["known"],
            "config": {"dataset": "last", "latest_only": True},
        },
    ]
    live.save("load", type="spark", stages=stages)
    for numbers in ([1, 2], [3], []):
        send(live, *({"content": f"id={number} padding={'x' * 200_000}"} for number in numbers))
        live.succeed("load")
    assert sorted(row["id"] for row in live.rows("ids")) == ["1", "2", "3"]
    everything = {
        "name": "all",
        "type": "write_dataset",
        "inputs": ["raw"],
        "config": {"dataset": "all", "mode": "append"},
    }
    live.save("load", type="spark", stages=[*stages, everything])
    send(live, {"content": "id=4"})
    live.succeed("load")
    assert [len(live.rows(name)) for name in ("all", "ids", "last")] == [4, 4, 1]
    assert live.site.api.delete(f"{live.path}/logstores/web").status_code == 409


def test_code_gets_a_time_range_and_new_events_as_folders_of_parquet(live):
    live.call("PUT", "/logstores/web", {})
    send(live, {"__time__": DAY - 1, "id": 0}, {"__time__": DAY, "id": 1}, {"__time__": DAY + 86_400, "id": 3})
    send(live, {"__time__": DAY + 5, "rare": "x", "id": 2})
    code = """
        import json, pyarrow.parquet as pq
        def main(ctx):
            print(json.dumps(pq.read_table(ctx.logstores["web"]).drop_columns("__time_ns_part__").to_pydict()))
    """
    day = {"logstore": "web", "from_time": "${logical_time(yyyy-MM-dd, -1d)}", "to_time": "${logical_time(yyyy-MM-dd)}"}
    live.save("daily", code, logstores=[day])
    live.save("new", code, logstores=[{"logstore": "web", "incremental": True, "fields": ["id"]}])

    def read(job, **options):
        return json.loads(live.log(live.succeed(job, **options)["id"]))

    expected = {"__time__": [DAY, DAY + 5], "id": ["1", "2"], "rare": [None, "x"]}
    assert read("daily", logical_time="2023-11-16T02:00:00Z") == expected
    assert sorted(read("new")["id"]) == list("0123")
    send(live, {"id": 4})
    assert read("new")["id"] == ["4"]


@pytest.mark.parametrize(
    ("cron", "hour", "hours_read"),
    [
        ("0 * * * *", 5.3, [4]),
        ("0 9,17 * * *", 17, range(9, 17)),
        ("0 2 * * *", 2, range(-24, 0)),
        ("0 2 * * 1,3", 2, range(-48, 0)),
    ],
)
def test_the_period_before_reaches_back_to_that_of_the_last_tick(live, cron, hour, hours_read):
    live.call("PUT", "/logstores/web", {})
    send(live, *({"__time__": DAY + 3600 * each, "hour": each} for each in range(-60, 24)))
    config = {"logstore": "web", "from_time": "${period_start(-1)}", "to_time": "${period_start}", "fields": ["hour"]}
    stages = [
        {"name": "raw", "type": "read_logstore", "config": config},
        {"name": "out", "type": "write_dataset", "inputs": ["raw"], "config": {"dataset": "out"}},
    ]
    live.save("load", type="spark", stages=stages, schedule={"cron": cron}, active=False)
    live.succeed("load", logical_time=datetime.fromtimestamp(DAY + 3600 * hour, UTC).isoformat())
    assert sorted(int(row["hour"]) for row in live.rows("out")) == list(hours_read)


def test_fields_with_odd_names_are_columns_as_in_sql_and_code_gets_them_as_they_are(live):
    live.call("PUT", "/logstores/web", {})
    events = [{"level": "a"}, {"Level": "b"}, {"LEVEL": "c", "level": "d"}, {"": "e"}, {"__jobsite_position": "f"}]
    send(live, *events, {"a.b `c`": "g", "x\0": "h"})
    stages = [
        {"name": "raw", "type": "read_logstore", "config": {"logstore": "web"}},
        {"name": "out", "type": "write_dataset", "inputs": ["raw"], "config": {"dataset": "out"}},
    ]
    live.save("load", type="spark", stages=stages)
    assert "The field 'Level' is the column 'Level (2)'." in live.log(live.succeed("load")["id"])
    assert [(row["level"], row["Level (2)"]) for row in live.rows("out")][:3] == [("a", None), ("b", "b"), ("d", None)]
    assert {value: name for row in live.rows("out") for name, value in row.items() if isinstance(value, str)} == {
        "a": "level",
        "b": "level",
        "c": "LEVEL (3)",
        "d": "level",
        "e": "(no name)",
        "f": "(__jobsite_position)",
        "g": "a.b `c`",
        "h": "x\ufffd",
    }
    code = """
        import json, pyarrow.parquet as pq
        def main(ctx):
            print(json.dumps(pq.read_schema(next(ctx.logstores["web"].iterdir())).names))
    """
    live.save("code", code, logstores=["web"])
    assert {"level", "Level", "LEVEL", ""} < set(json.loads(live.log(live.succeed("code")["id"])))
