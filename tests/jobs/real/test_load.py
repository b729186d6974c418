"""What a team's load does to one run."""

import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from jobsite.core.workers import short_work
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


def test_a_viewers_many_queries_take_only_their_share_and_hold_up_nobody(live):
    live.site.api.put("/users/greedy", json={"service": True}).raise_for_status()
    live.call("PUT", "/members/greedy", {"role": "viewer"})
    token = live.site.api.post("/users/greedy/tokens", json={"name": "many"}).json()["token"]
    headers, keys = {"Authorization": f"Bearer {token}"}, [str(uuid.uuid4()) for _ in range(32)]

    def greedy(method, path, body=None):
        return live.site.api.request(method, f"{live.path}/sql{path}", json=body, headers=headers)

    def ask(key):
        return greedy("POST", "", {"query": "select sleep_ms(50000)", "id": key})

    def workbenches():
        return list((live.site.home / "data/work").glob("*/scratch"))

    live.call("POST", "/sql", {"query": "select 1"})
    others = len(workbenches())
    with ThreadPoolExecutor(len(keys)) as pool:
        asked = [pool.submit(ask, key) for key in keys]
        live.site.wait_for(lambda: greedy("GET", "/history").json()["count"] == len(keys))
        assert live.call("POST", "/sql", {"query": "select 1"})["rows"] == [[1]]
        share = short_work.places() // 2
        live.site.wait_for(lambda: sum(each.done() for each in asked) == len(keys) - share)
        assert len(workbenches()) - others <= share
        for key in keys:
            greedy("POST", "/cancel", {"id": key})
    replies = [each.result() for each in asked]
    assert Counter(reply.status_code for reply in replies) == {503: len(keys) - share, 409: share}
    assert all("busy with other queries" in reply.text for reply in replies if reply.status_code == 503)
