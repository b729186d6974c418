from datetime import timedelta

import pytest
from django.utils import timezone

from jobsite.core.access.models import Project, Secret, Use
from jobsite.core.workers.broker import enqueue
from jobsite.core.workers.models import NodePool, Worker

BIG = {"projects": ["sales"], "spark_master": "spark://hush:7077", "spark_settings": {"spark.key": "hush"}}


@pytest.fixture
def big(api, project, site_admin):
    assert api(site_admin).put("/node-pools/big", BIG).status_code == 200
    return NodePool.objects.get(name="big")


def add_worker(pool, host, **fields):
    return Worker.objects.create(pool=pool, host=host, pid=1, slots=3, memory_mb=2048, confined=False, **fields)


def names(reply):
    return [item["name"] for item in reply.json()["items"]]


def test_putting_back_what_was_got_changes_nothing(api, site_admin, big):
    before = api(site_admin).get("/node-pools/big").json()
    assert before.items() >= BIG.items()
    assert api(site_admin).put("/node-pools/big", before).json() == before


def test_members_see_the_pools_granted_to_their_projects(api, logged_in, site_admin, viewer, outsider, big):
    api(site_admin).put("/node-pools/private", {})
    assert names(api(viewer).get("/node-pools")) == ["big", "default"]
    assert names(api(outsider).get("/node-pools")) == []
    assert api(viewer).get("/node-pools/private").status_code == 404
    assert logged_in(viewer).get("/node-pools/private").status_code == 404


def test_members_see_neither_spark_settings_nor_other_projects(api, logged_in, viewer, big):
    big.projects.add(Project.objects.create(name="hush"))
    for path in ("/node-pools", "/node-pools/big"):
        for reply in (api(viewer).get(path), logged_in(viewer).get(path)):
            assert "sales" in reply.text
            assert "hush" not in reply.text


def test_only_admins_manage_pools(api, logged_in, owner, big):
    replies = [api(owner).put("/node-pools/big", {"trusted": True}), api(owner).delete("/node-pools/big")]
    replies += [logged_in(owner).post(f"/node-pools/{path}") for path in ("_new", "big/edit", "big/delete")]
    assert {reply.status_code for reply in replies} == {403}


def test_a_pool_shows_its_live_workers_and_its_queue(api, logged_in, site_admin, viewer, big):
    add_worker(big, "alive")
    add_worker(big, "silent", seen_at=timezone.now() - timedelta(minutes=1))
    enqueue(big.queue, print)
    enqueue(big.queue, print, delay=timedelta(hours=1))
    pool = api(site_admin).get("/node-pools/big").json()
    assert ([worker["host"] for worker in pool["workers"]], pool["waiting"]) == (["alive"], 1)
    assert api(viewer).get("/node-pools/big").json()["waiting"] is None
    panel = logged_in(viewer).get("/node-pools/big", headers={"HX-Request": "true"}).text
    assert all(text in panel for text in ("alive", "2 GB", "Not confined"))
    assert not any(text in panel for text in ("silent", "<html"))


def test_a_pool_without_a_worker_says_how_to_start_one(logged_in, viewer, big):
    assert "jobsite worker --pool big" in logged_in(viewer).get("/node-pools/big").text


@pytest.mark.parametrize(
    "document", [{"projects": ["nowhere"]}, {"spark_master": "host:7077"}, {"spark_settings": {"memory": "1g"}}]
)
def test_a_bad_pool_is_refused_by_field(api, site_admin, document):
    reply = api(site_admin).put("/node-pools/big", document)
    assert (reply.status_code, [error["field"] for error in reply.json()["errors"]]) == (422, list(document))
    assert not NodePool.objects.filter(name="big").exists()


def test_numbers_and_booleans_become_the_text_that_spark_reads(api, site_admin):
    reply = api(site_admin).put("/node-pools/big", {"spark_settings": {"spark.a": 4, "spark.b": True}})
    assert reply.json()["spark_settings"] == {"spark.a": "4", "spark.b": "true"}


def test_a_pool_in_use_is_neither_deleted_nor_taken_from_its_project(api, project, site_admin, big):
    Use.objects.create(dependant=Secret.objects.create(project=project, name="USER", value="x"), resource=big)
    for reply in (api(site_admin).delete("/node-pools/big"), api(site_admin).put("/node-pools/big", {})):
        assert reply.status_code == 409
        assert "sales/USER" in reply.text
    assert api(site_admin).get("/node-pools/big").json().items() >= BIG.items()
    assert api(site_admin).put("/node-pools/big", {"all_projects": True}).status_code == 200


def test_a_pool_is_deleted_only_without_workers_and_default_never(api, site_admin, big):
    worker = add_worker(big, "alive")
    assert [api(site_admin).delete(f"/node-pools/{name}").status_code for name in ("default", "big")] == [409, 409]
    worker.delete()
    assert api(site_admin).delete("/node-pools/big").status_code == 204


def test_the_form_creates_a_pool_once_and_shows_it_again(logged_in, project, site_admin):
    browser = logged_in(site_admin)
    typed = {"display_name": "Big Memory", "projects": ["sales"], "spark_settings": "spark.a = b=c"}
    assert browser.post("/node-pools/_new", typed).url == "/node-pools/big-memory"
    assert "display_name" in browser.post("/node-pools/_new", typed).context["form"].errors
    page = browser.get("/node-pools/big-memory/edit").text
    assert "spark.a=b=c" in page
    assert '<option value="sales" selected>' in page
