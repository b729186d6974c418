"""What a team's load does to one run."""

from tests.jobs_on_site import LiveProject

MANY_FILES = """
import pyarrow as pa, pyarrow.parquet as pq
def main(ctx):
    for n in range(1500):
        folder = ctx.outputs["many"] / ctx.params["folder"].format(n % 3)
        folder.mkdir(exist_ok=True)
        pq.write_table(pa.table({"n": [n]}), folder / f"part-{n}.parquet")
"""


def test_the_first_free_slot_goes_to_the_project_that_has_none(live, site, mark):
    slots = sum(worker["slots"] for worker in site.api.get("/node-pools/default").json()["workers"])
    small, other = {"driver": {"memory_mb": 128}}, LiveProject(site)
    live.save("flood", f"sleep {mark}", "script", priority=100, resources=small)
    other.save("single", "true", "script", resources=small)
    flood = [live.start("flood") for _ in range(slots + 20)]
    try:
        site.wait_for(lambda: live.call("GET", "/runs?status=running")["count"] == slots)
        single = other.start("single")
        assert other.get(single)["place"] == 1
        live.cancel(flood[0])
        assert site.wait_for_run(single)["status"] == "succeeded"
    finally:
        live.call("POST", "/runs/cancel", {"runs": flood})
    assert {site.wait_for_run(run)["status"] for run in flood} == {"cancelled"}


def test_many_small_files_are_published_whole(live):
    live.save("write", MANY_FILES, outputs=["many"], params={"folder": "."})
    live.succeed("write")
    assert live.rows("many") == [{"n": n} for n in range(1500)]
    live.succeed("write", params={"folder": "third={}"})
    assert live.rows("many") == [{"n": n, "third": third} for third in range(3) for n in range(third, 1500, 3)]
