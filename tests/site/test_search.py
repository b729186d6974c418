import pytest

from jobsite.core.access.models import Grant, Project, Role, User
from transformations.datasets.models import Dataset


@pytest.fixture
def found(api):
    def search(user, text):
        reply = api(user).get("/search", query_params={"q": text})
        assert reply.status_code == 200, reply.content
        return [(hit["kind"], hit["title"]) for hit in reply.json()["items"]]

    return search


def test_objects_of_every_kind_are_found_and_their_links_open(api, logged_in, desk, owner):
    desk.save("load-orders", outputs=["orders"])
    client = api(owner)
    client.put("/projects/sales/secrets/ORDERS_KEY", {"value": "hidden"})
    client.put("/projects/sales/logstores/shop", {"description": "Every order that is placed"})
    client.put("/projects/sales/files/exports/orders.csv", b"a\n1\n")
    hits = client.get("/search?q=ORDER").json()["items"]
    assert [hit["title"] for hit in hits] == ["ORDERS_KEY", "orders", "load-orders", "shop", "exports/orders.csv"]
    assert all(logged_in(owner).get(hit["url"]).status_code == 200 for hit in hits)


def test_a_run_is_found_by_its_number_and_an_object_by_its_rid_or_full_name(found, desk, owner):
    job = desk.save("load")
    run = desk.start(job)
    for text in (f"{run.pk}", f"#{run.pk}", f"Run #{run.pk}"):
        assert found(owner, text) == [("run", f"Run #{run.pk} of load")]
    assert found(owner, job.rid) == found(owner, "sales/lo") == [("job", "load")]


def test_what_a_user_may_not_see_is_not_found(found, api, desk, owner):
    shared, hidden = desk.save("load-shared"), desk.save("load-hidden")
    api(owner).put("/projects/sales/files/load.csv", b"a\n1\n")
    guest = User.objects.create(username="guest")
    Grant.objects.create(resource=shared, user=guest, role=Role.VIEWER)
    assert found(guest, "load") == [("job", "load-shared")]
    assert found(guest, "sales") == [("project", "Sales")]
    assert found(guest, hidden.rid) == found(guest, str(desk.start(hidden).pk)) == found(guest, "owner") == []


def test_the_open_project_leads_and_names_stay_text(logged_in, project):
    for home in (Project.objects.create(name="archive"), project):
        Dataset.objects.create(project=home, name="orders", display_name="<b>Orders</b>")
    admin = logged_in(User.objects.create(username="admin", is_superuser=True))
    page = admin.get("/search?find=orders&near=sales").text
    assert page.index("/projects/sales/") < page.index("/projects/archive/")
    assert "<b>" not in page


@pytest.mark.parametrize("text", ["", "%", "_", "9" * 30, "ri.", "#", "/x", "²"])
def test_odd_text_finds_nothing(found, desk, owner, text):
    desk.save("load")
    assert found(owner, text) == []
