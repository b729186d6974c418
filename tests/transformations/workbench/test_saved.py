from jobsite.core.access.models import Grant, Role
from transformations.workbench import saved
from transformations.workbench.models import SavedQuery

QUERY = "/projects/sales/queries/total"
TOTAL = {"query": "select sum(n) + 7000 as total from orders", "pinned": True}


def test_a_saved_query_runs_with_its_readers_rights(api, logged_in, editor, viewer, outsider, dataset, write):
    write({"n": [1, 2]})
    api(editor).put(QUERY, TOTAL)
    assert "7003" in logged_in(viewer).get(f"{QUERY}/answer").text
    grant = Grant.objects.create(resource=dataset, user=outsider, role=Role.VIEWER)
    guest = logged_in(outsider)
    assert "total" not in guest.get("/projects/sales/queries/_pinned").text
    assert guest.get(f"{QUERY}/answer").status_code == 404
    Grant.objects.create(resource=SavedQuery.objects.get(), user=outsider, role=Role.VIEWER)
    assert "7003" in guest.get(f"{QUERY}/answer").text
    grant.delete()
    assert QUERY in guest.get("/projects/sales/queries/_pinned").text
    assert "There is no table <code>orders</code>" in guest.get(f"{QUERY}/answer").text


def test_the_page_saves_its_chart_and_keeps_what_it_does_not_show(api, logged_in, editor):
    page = logged_in(editor)
    typed = {"query": "select 1", "chart__type": "bar", "chart__x": " a ", "chart__y": ["b", "c"]}
    assert 'name="chart__y" value="c"' in page.post("/projects/sales/queries/_new", typed).text
    page.post("/projects/sales/queries/_new", typed | {"display_name": "Total", "pinned": "on"})
    assert "already has a query" in page.post("/projects/sales/queries/_new", typed | {"display_name": "total"}).text
    assert api(editor).get(QUERY).json()["chart"] == {"type": "bar", "x": " a ", "y": ["b", "c"], "series": ""}
    page.post(QUERY, {"query": "select 2", "chart__x": "a"})
    now = api(editor).get(QUERY).json()
    assert [now[key] for key in ("query", "chart", "pinned", "display_name")] == ["select 2", None, True, "Total"]


def test_an_overview_takes_only_so_many(api, editor, monkeypatch):
    monkeypatch.setattr(saved, "MOST_PINNED", 1)
    assert [api(editor).put(path, TOTAL).status_code for path in (QUERY, QUERY, f"{QUERY}-2")] == [200, 200, 409]


def test_queries_are_exported_applied_and_pruned(api, owner):
    client, document = api(owner), TOTAL | {"chart": {"type": "number"}}
    assert client.post("/projects/sales/apply", {"queries": {"total": document}}).status_code == 200
    assert "type: number" in client.get("/projects/sales/export").text
    assert client.post("/projects/sales/apply?prune=true", {"queries": {"other": document}}).status_code == 200
    assert [query.name for query in SavedQuery.objects.all()] == ["other"]
