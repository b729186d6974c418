import os
import signal
import time

import pytest

from tests.jobs_on_site import LiveProject
from tests.running_site import Site

pytestmark = pytest.mark.long

COPY = 'cp "$JOBSITE_INPUT_{}"/*.parquet "$JOBSITE_OUTPUT_{}"'
SOURCE = """
import pyarrow as pa, pyarrow.parquet as pq
def main(ctx):
    pq.write_table(pa.table({"n": [1, 2]}), f"{ctx.outputs['raw']}/rows.parquet")
"""


def firings(live, name):
    return live.call("GET", f"/schedules/{name}/runs?limit=1000")["items"][::-1]


def ended(live, name, count):
    """Its firings, once there are that many and their builds have ended."""

    def all_ended():
        found = firings(live, name)
        return len(found) >= count and all(each["build_status"] != "running" for each in found) and found

    return live.site.wait_for(all_ended)


def test_an_update_builds_the_stale_datasets_of_a_connecting_schedule(live):
    live.save("load", SOURCE, outputs=["raw"])
    for read, output in (("raw", "clean"), ("clean", "report")):
        code = COPY.format(read.upper(), output.upper())
        live.save(output, code, "script", inputs=[read], outputs=[output], pure=True)
    build = {"type": "connecting", "inputs": ["raw"], "targets": ["report"]}
    trigger = {"any": [{"dataset_updated": "raw"}, {"logic_changed": "report"}]}
    live.call("PUT", "/schedules/daily", {"build": build, "trigger": trigger})
    load = live.succeed("load")
    assert ended(live, "daily", 1)[0]["logical_time"] == load["logical_time"]
    assert live.rows("report") == [{"n": 1}, {"n": 2}]
    assert live.call("POST", "/schedules/daily/runs")["outcome"] == "ignored"
    live.save("report", code + " # again", "script", inputs=["clean"], outputs=["report"], pure=True)
    last = live.site.api.get(f"/builds/{ended(live, 'daily', 3)[2]['build_id']}").json()
    assert [step["status"] for step in last["steps"]] == ["skipped", "succeeded"]


def test_cancelling_a_build_stops_its_process(live):
    live.save("slow", "echo started; sleep 600", "script")
    build = live.call("POST", "/builds", {"build": {"jobs": ["slow"]}})["id"]
    live.wait_for_log(live.site.wait_for(lambda: live.runs("slow"))[0]["id"], "started")
    live.site.api.post(f"/builds/{build}/cancel").raise_for_status()
    live.site.wait_for(lambda: live.site.api.get(f"/builds/{build}").json()["status"] == "cancelled")


@pytest.fixture(scope="module")
def own_site():
    with Site(slots=2, env={"JOBSITE_FILE_POLL_SECONDS": 1}) as site:
        yield site


def test_two_clocks_fire_each_event_once_though_they_are_killed(own_site):
    live, second = LiveProject(own_site), own_site.start_part("clock")
    live.save("load", "true", "script")
    names = [f"after-{number}" for number in range(4)]
    for name in names:
        live.save(name, "true", "script")
        live.call("PUT", f"/schedules/{name}", {"build": {"jobs": [name]}, "trigger": {"job_succeeded": "load"}})
    for round_number in range(1, 7):
        live.succeed("load")
        if round_number == 3:
            os.kill(own_site.processes()["clock"], signal.SIGKILL)
        if round_number == 5:
            assert second.poll() is None
            second.kill()
        for name in names:
            ended(live, name, round_number)
    for name in names:
        assert [each["build_status"] for each in firings(live, name)] == ["succeeded"] * 6
        assert len(live.runs(name)) == 6


def test_a_file_in_a_connected_folder_fires_a_schedule_and_its_own_output_does_not(own_site, tmp_path):
    live = LiveProject(own_site)
    (tmp_path / "first.csv").write_text("n\n1\n")
    live.call("PUT", "/connections/drop", {"kind": "folder", "settings": {"path": str(tmp_path), "writable": True}})
    stages = [
        {"name": "in", "type": "read_file", "config": {"connection": "drop", "path": "first.csv"}},
        {"name": "out", "type": "write_file", "inputs": ["in"], "config": {"connection": "drop", "path": "copy.csv"}},
    ]
    live.save("copy", type="spark", stages=stages)
    trigger = {"file_arrived": "*.csv", "connection": "drop"}
    live.call("PUT", "/schedules/daily", {"build": {"jobs": ["copy"]}, "trigger": trigger})
    (tmp_path / "second.csv").write_text("n\n2\n")
    assert ended(live, "daily", 1)[0]["build_status"] == "succeeded"

    # A file counts once two listings agree on it, and they are a second apart.
    time.sleep(4)
    assert len(firings(live, "daily")) == 1
    (tmp_path / "third.csv").write_text("n\n3\n")
    assert len(ended(live, "daily", 2)) == 2
