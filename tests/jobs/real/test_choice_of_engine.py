"""Which engine runs and checks a pipeline, and what happens on a machine without Java."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from jobsite.site.startup.programs import postgres_programs
from tests.jobs_on_site import LiveProject
from tests.running_site import is_gone
from transformations.pipelines.protocol import ALL_PROVEN

# With their texts, they alone take more than all the memory of a SMALL run.
ROWS = 1_500_000
NUMBERS = """
    import numpy, pyarrow, pyarrow.compute, pyarrow.parquet
    def main(ctx):
        for start in range(0, ctx.params["rows"], 50_000):
            numbers = numpy.arange(start, min(start + 50_000, ctx.params["rows"]))
            texts = pyarrow.compute.ascii_rpad(pyarrow.array(numbers).cast("string"), 900)
            table = pyarrow.table({"id": numbers, "v": numbers % 100 + 0.5, "text": texts})
            pyarrow.parquet.write_table(table, ctx.outputs["numbers"] / f"{start}.parquet", row_group_size=10_000)
"""
SHARES = "select id, text, v / sum(v) over () as share from rows"
SMALL = {"driver": {"memory_mb": 560}, "executor": {"memory_mb": 560}}


def pipeline(query):
    return [
        {"name": "rows", "type": "read_dataset", "config": {"dataset": "numbers"}},
        {"name": "q", "type": "sql", "inputs": ["rows"], "config": {"query": query}},
        {"name": "out", "type": "write_dataset", "inputs": ["q"], "config": {"dataset": "result"}},
    ]


def with_numbers(site, rows=3):
    live = LiveProject(site)
    live.save("numbers", NUMBERS, outputs=["numbers"], params={"rows": rows})
    live.succeed("numbers")
    return live


def check(live, query, **more):
    return live.call("POST", "/pipelines/validate", {"stages": pipeline(query), **more})


def engine(reply):
    return reply["engine_used"], reply["engine_reason"]


def processes_in(site):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            found += [process] if process.cwd().startswith(f"{site.home}/data/work/") else []
    return found


@pytest.mark.slowest
def test_a_run_that_sail_cannot_fit_in_memory_moves_to_spark(start_site):
    live = with_numbers(start_site(slots=1, env={"JOBSITE_ENGINE_IDLE_SECONDS": 0}), ROWS)
    live.save("shares", type="spark", stages=pipeline(SHARES), resources=SMALL)
    run = live.succeed("shares")
    assert run["engine_used"] == "spark" and "memory" in run["engine_reason"] and run["attempt"] == 1
    assert f"Moving to Apache Spark: {run['engine_reason']}." in live.log(run["id"])
    assert run["writes"][0]["rows"] == ROWS
    assert all(row["share"] == (row["id"] % 100 + 0.5) / (50 * ROWS) for row in live.rows("result"))
    assert not list(live.site.home.glob("standby/spares/*"))


@pytest.mark.slowest
def test_checks_on_spark_share_a_process_only_within_a_project(start_site):
    site = start_site(slots=1)
    live = with_numbers(site)
    assert engine(check(live, "select id from rows")) == ("sail", ALL_PROVEN)
    assert engine(check(live, "select id from rows", engine="spark")) == ("spark", "The job's engine is Apache Spark")
    assert not (site.home / "standby/checkers").exists()

    with ThreadPoolExecutor(4) as threads:
        replies = list(threads.map(lambda n: check(live, f"select soundex('a') as s{n} from rows"), range(4)))
    for n, reply in enumerate(replies):
        assert reply["schemas"]["q"] == [{"name": f"s{n}", "type": "string"}]
        assert engine(reply) == ("spark", "`soundex`, in stage `q`")
        assert (reply["errors"], reply["postponed"]) == ([], {}) and "awaits_spark" not in reply
    [checker] = site.home.glob("standby/checkers/*-*")
    [fault] = check(live, "select soundex(nothing) from rows")["errors"]
    assert fault["stage"] == "q" and "`nothing`" in fault["message"]
    assert list(site.home.glob("standby/checkers/*-*")) == [checker]

    assert check(with_numbers(site), "select soundex('a') as s from rows")["errors"] == []
    assert len(list(site.home.glob("standby/checkers/*-*"))) == 2
    processes = processes_in(site)
    site.stop()
    assert processes and all(map(is_gone, processes)) and not list(site.home.glob("data/work/*"))


@pytest.fixture
def proxy():
    """Bound, so that it refuses connections. Once it listens, they hang."""
    with socket.socket() as stand_in:
        stand_in.bind(("127.0.0.1", 0))
        yield stand_in


@pytest.fixture
def offline(start_site, proxy, tmp_path):
    """A site that finds no Java, and can fetch none."""
    address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
    (tmp_path / "initdb").symlink_to(postgres_programs(None) / "initdb")
    hidden = {"PATH": tmp_path, "JAVA_HOME": "", "JOBSITE_PROGRAMS": tmp_path / "programs"}
    proxies = {"HTTPS_PROXY": address, "https_proxy": address, "NO_PROXY": "", "no_proxy": ""}
    return start_site(slots=1, env=hidden | proxies)


def test_without_java_only_what_needs_spark_fails_and_says_why(offline, proxy, tmp_path):
    live = with_numbers(offline)
    live.save("job", type="spark", stages=pipeline("select id from rows"))
    assert engine(live.succeed("job")) == ("sail", ALL_PROVEN)
    assert not (tmp_path / "programs").exists()

    query = "select soundex('a') as s from rows"
    reply = check(live, query)
    assert reply["errors"] == [] and "Java is being fetched" in reply["postponed"]["q"]
    offline.wait_for(lambda: "`JAVA_HOME`" in check(live, query)["postponed"]["q"])

    live.save("job", type="spark", stages=pipeline(query))
    run = live.run("job")
    assert engine(run) == ("spark", "`soundex`, in stage `q`")
    assert "(`soundex`, in stage `q`)" in run["error"] and "no Java 17, 21 or 25" in run["error"]

    live.save("job", type="spark", stages=pipeline("select 1 / (id - id) as r from rows"))
    assert "zero" in live.run("job")["error"].partition("Sail's own error:")[2]

    proxy.listen()
    run_id = live.start("job")
    live.wait_for_log(run_id, "Fetching openjdk 25")
    live.cancel(run_id)
    assert offline.wait_for_run(run_id)["status"] == "cancelled"


def test_a_crash_of_sail_moves_the_run_unless_it_had_begun_to_append_outside(offline):
    live = with_numbers(offline, 1_000_000)
    live.save("endless", type="spark", stages=pipeline("select max(a.v * b.v) as m from rows a cross join rows b"))

    def crash(appending):
        run_id = live.start("endless")
        live.wait_for_log(run_id, "rows: read")
        assert engine(live.get(run_id)) == ("sail", ALL_PROVEN)
        [process] = processes_in(offline)
        if appending:
            Path(process.cwd()).with_name("appending").touch()
        process.kill()
        return offline.wait_for_run(run_id)

    assert engine(crash(appending=False)) == ("spark", "Sail crashed (killed by signal 9)")
    run = crash(appending=True)
    assert run["engine_used"] == "sail" and "begun to append" in run["error"]
