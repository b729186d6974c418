"""One site on a disk of 640 MB, which it shares with its database. Every test leaves it working."""

import os
import zipfile
from base64 import b64encode
from itertools import repeat

import pytest

from tests.jobs_on_site import LiveProject
from tests.running_site import Site
from tests.small_disk import MB, small_disk

pytestmark = [pytest.mark.long, pytest.mark.slowest]

RESERVE = 64 * MB
WRITE_ROW = """
    import pyarrow as pa, pyarrow.parquet as pq
    def main(ctx):
        pq.write_table(pa.table({"n": [ctx.params["n"]]}), ctx.outputs["out"] / "rows.parquet")
"""


@pytest.fixture(scope="module")
def disk(tmp_path_factory):
    with small_disk(tmp_path_factory.mktemp("small"), 10 * RESERVE // MB) as mounted:
        yield mounted


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    return tmp_path_factory.mktemp("wheels")


@pytest.fixture(scope="module")
def site(disk, wheels):
    env = {"JOBSITE_HOME": disk.home, "UV_FIND_LINKS": wheels, "UV_OFFLINE": "1", "JOBSITE_STOP_GRACE_SECONDS": 1}
    with Site(slots=2, program=disk.program, env=env) as running:
        yield running


@pytest.fixture
def live(site, disk):
    yield LiveProject(site)
    disk.make_room()
    site.wait_for(site.is_healthy)


def noise(megabytes):
    """Lines that hardly compress."""
    return (b"".join(b64encode(os.urandom(768)) + b"\n" for _ in range(1024)) for _ in range(megabytes))


def post(live, content, logstore="raw"):
    path = f"{live.path}/logstores/{logstore}/events"
    return live.site.api.post(path, content=content, headers={"Content-Type": "text/plain"})


def count(live, logstore="raw"):
    return live.call("GET", f"/logstores/{logstore}")["event_count"]


def assert_refused(reply):
    assert reply.status_code == 507, reply.text
    assert "disk is" in reply.json()["errors"][0]["message"]


def fail_for_room(live, disk, job, **document):
    others = disk.files("data/work")
    run = live.run(job, **document)
    assert run["status"] == "failed"
    assert run["error"].startswith(("The disk is full", "A disk was full")), run["error"]
    live.site.wait_for(lambda: set(disk.files("data/work")) <= set(others))
    return run


@pytest.mark.parametrize(
    "code",
    [
        'cat /dev/zero > "$JOBSITE_OUTPUT_OUT/rows.parquet"',
        "cat /dev/zero > big 2> /dev/null",
        "cat /dev/zero > big; sleep 600",
        'cat /dev/zero > "$JOBSITE_OUTPUT_OUT/rows.parquet"; exit 0',
    ],
    ids=["output", "scratch, in silence", "and stays", "and claims success"],
)
def test_a_job_that_fills_the_disk_fails_with_that_cause_and_gives_the_space_back(live, disk, code):
    disk.fill(leaving=2 * RESERVE)
    live.save("greedy", code, "script", outputs=["out"])
    fail_for_room(live, disk, "greedy")
    assert live.call("GET", "/datasets/out")["transaction"] is None
    assert disk.free > RESERVE


def test_a_log_that_fills_the_disk_is_cut_down_to_its_start_and_end(live, disk):
    disk.fill(leaving=RESERVE + 20 * MB)
    live.save("talkative", "echo first; yes 'a line of the log'", "script")
    log = live.log(fail_for_room(live, disk, "talkative")["id"])
    assert log.startswith("first\n")
    assert "[The disk is full: about" in log
    assert disk.free > RESERVE


def test_a_run_that_holds_no_space_outlives_the_one_that_fills_the_disk(live, disk):
    live.save("modest", "echo ready; sleep 600", "script")
    live.save("greedy", "cat /dev/zero > big; sleep 600", "script")
    live.wait_for_log(modest := live.start("modest"), "ready")
    fail_for_room(live, disk, "greedy")
    assert live.get(modest)["status"] == "running"
    live.cancel(modest)
    assert live.site.wait_for_run(modest)["status"] == "cancelled"


def test_nothing_is_published_below_the_reserve_and_the_dataset_keeps_its_rows(live, disk):
    live.save("write", WRITE_ROW, outputs=["out"], params={"n": 1})
    live.succeed("write")
    before = disk.files("data/datasets")
    disk.fill(leaving=RESERVE - 8 * MB)
    fail_for_room(live, disk, "write", params={"n": 2})
    assert (live.rows("out"), disk.files("data/datasets")) == ([{"n": 1}], before)
    disk.make_room()
    live.succeed("write", params={"n": 3})
    assert live.rows("out") == [{"n": 3}]


def test_a_pipeline_that_fills_the_disk_fails_with_that_cause(live, disk):
    query = "select sha2(cast(id as string), 512) as digest from range(100000000)"
    stages = [
        {"name": "rows", "type": "sql", "config": {"query": query}},
        {"name": "out", "type": "write_dataset", "inputs": ["rows"], "config": {"dataset": "out"}},
    ]
    live.save("large", type="spark", stages=stages)
    disk.fill(leaving=RESERVE + 4 * MB)
    fail_for_room(live, disk, "large")
    assert live.call("GET", "/datasets/out")["transaction"] is None


def test_an_install_that_fills_the_disk_leaves_no_half_of_an_environment(live, disk, wheels):
    with zipfile.ZipFile(wheels / "bulky-1-py3-none-any.whl", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel:
        wheel.writestr("bulky/zeros", bytes(100 * MB))
        wheel.writestr("bulky-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: bulky\nVersion: 1\n")
        wheel.writestr("bulky-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("bulky-1.dist-info/RECORD", "")
    live.save("needy", "import bulky", requirements=["bulky"])
    disk.fill(leaving=RESERVE + 50 * MB)
    fail_for_room(live, disk, "needy")
    assert sum(file.stat().st_size for file in disk.files("cache")) < MB
    disk.make_room()
    live.succeed("needy")


def test_an_upload_is_refused_before_it_eats_the_reserve_and_the_old_file_stays(live, disk):
    url = f"{live.path}/files/data.txt"
    live.site.api.put(url, content=b"old").raise_for_status()
    before = disk.files("data/files")
    disk.fill(leaving=RESERVE + 8 * MB)
    assert_refused(live.site.api.put(url, content=bytes(20 * MB)))
    assert_refused(live.site.api.put(url, content=repeat(bytes(MB), 1000)))
    assert (live.site.api.get(url).content, disk.files("data/files")) == (b"old", before)
    disk.make_room()
    assert live.site.api.put(url, content=bytes(20 * MB)).json()["size"] == 20 * MB


def test_a_post_that_does_not_fit_is_stored_not_at_all(live, disk):
    live.call("PUT", "/logstores/raw", {})
    before = disk.files("data/logstores")
    disk.fill(leaving=RESERVE + 8 * MB)
    assert_refused(post(live, noise(1000)))
    disk.fill(leaving=RESERVE - 8 * MB)
    assert_refused(post(live, b"one"))
    assert (count(live), disk.files("data/logstores")) == (0, before)
    disk.make_room()
    assert post(live, b"one").json() == {"accepted": 1}


def test_a_stream_waits_for_room_and_then_writes_every_event_once(live, disk):
    for name in ("raw", "copy"):
        live.call("PUT", f"/logstores/{name}", {"shards": 1})
    sent = post(live, noise(1)).json()["accepted"]
    disk.fill(leaving=RESERVE - 8 * MB)
    document = {"source": "raw", "rule": "*", "destinations": [{"name": "all", "logstore": "copy"}]}
    live.call("PUT", "/transformations/copying", document)
    live.site.wait_for(lambda: "The disk is full" in str(live.call("GET", "/transformations/copying/metrics")))
    assert count(live, "copy") == 0
    disk.make_room()
    live.site.wait_for(lambda: live.call("GET", "/transformations/copying")["totals"]["read"] == sent)
    original, copied = (live.call("GET", f"/logstores/{name}/events?limit=10000")["items"] for name in ("raw", "copy"))
    assert len(copied) == sent
    assert copied == original


def test_the_database_says_that_it_is_full_and_recovers_with_all_that_it_took(live, disk):
    saved = []

    def refused():
        disk.fill()
        document = {"type": "script", "code": b64encode(os.urandom(700_000)).decode()}
        reply = live.site.api.put(f"{live.path}/jobs/job-{len(saved)}", json=document)
        return saved.append(document["code"]) if reply.is_success else reply

    # The first fill costs the database its spare space, and the second takes that too.
    disk.fill()
    live.site.wait_for(lambda: not (disk.from_outside / "home/spare_space").exists())
    assert_refused(live.site.wait_for(refused))
    disk.make_room()
    live.site.wait_for(live.site.is_healthy)
    assert [live.call("GET", f"/jobs/job-{number}")["code"] for number in range(len(saved))] == saved
    live.save("hello", "echo hello", "script")
    live.succeed("hello")


def test_a_full_disk_has_one_start_from_the_spare_space_and_then_a_start_says_why_it_cannot(live, disk, site):
    site.wait_for((disk.from_outside / "home/spare_space").exists)
    site.kill()
    disk.fill()
    site.start()
    assert site.api.delete(live.path).status_code == 204
    site.stop()
    disk.fill()
    ended = site.command("up", "--port", "0")
    assert ended.returncode == 1
    assert ended.stderr.startswith(f"jobsite: The disk of `{disk.home}` is full")
    disk.make_room()
    site.start()
