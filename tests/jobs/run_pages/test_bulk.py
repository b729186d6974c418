import re
from html import unescape

import pytest

from jobs.runs import bulk
from jobs.runs.models import Run
from jobsite.core.access.models import Grant, Role
from jobsite.core.audit.models import Entry

RUNS = "/projects/sales/runs"
DAYS = ["2024-01-02T00:00Z", "2024-01-01T00:00Z"]


def field(page, name):
    return unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])


def reasons(reply):
    return {each["reason"]: each["runs"] or each["count"] for each in reply["left_out"]}


def fail(desk, job, **document):
    return desk.work(desk.start(job, **document), "broke")


def test_the_dialog_cancels_what_it_counted_and_nothing_that_came_later(desk, operator, logged_in):
    job, client = desk.save("load", concurrency="forbid"), logged_in(operator)
    desk.work(desk.start(job))
    runs, elsewhere = [desk.start(job) for _ in range(4)], desk.start(desk.save("other"))
    attempt = desk.claim(runs[0])
    dialog = client.get(f"{RUNS}/cancel?job=load")
    assert "Cancel 4 runs" in dialog.text and "1 run: Already ended." in dialog.text
    later = desk.start(job)
    desk.end(attempt)
    done = client.post(f"{RUNS}/cancel", {"runs": field(dialog, "runs")})
    assert "Cancelled 3 runs." in done.text and f"#{runs[0].pk}</a>): Already ended." in done.text
    assert desk.statuses(job) == ["succeeded"] * 2 + ["cancelled"] * 3 + ["queued"]
    assert desk.claim(later) and desk.claim(elsewhere)
    entry = Entry.objects.get(action="cancelled")
    assert (entry.username, entry.name, entry.after) == (operator.username, "load", {"runs": [r.pk for r in runs[1:]]})


def test_a_bad_filter_or_id_does_nothing(desk, operator, logged_in, api):
    run, client = desk.start(desk.save("load")), logged_in(operator)
    for query in ("job=renamed", "status=odd", "since=never"):
        assert client.get(f"{RUNS}/cancel?{query}").status_code == 422
    assert client.post(f"{RUNS}/cancel", {"runs": f"{run.pk} x"}).status_code == 422
    assert api(operator).post(f"{RUNS}/cancel", {}).status_code == 422
    assert "`status`" in api(operator).get(f"{RUNS}/cancel?statsu=failed").text
    assert api(operator).get(f"{RUNS}/cancel?job=renamed").json()["runs"] == []
    assert api(operator).get(f"{RUNS}/cancel?until=2020-01-01T00:00Z").json()["runs"] == []
    assert desk.fresh(run).status == "queued"


@pytest.mark.parametrize("action", ["cancel", "rerun"])
def test_each_run_needs_its_own_permission_and_hidden_ones_stay_hidden(desk, outsider, api, action):
    jobs = [desk.save(name) for name in ("mine", "seen", "hidden")]
    for job, role in zip(jobs, (Role.OPERATOR, Role.VIEWER), strict=False):
        Grant.objects.create(resource=job, user=outsider, role=role)
    mine, seen, hidden = ((desk.start(job) if action == "cancel" else fail(desk, job)).pk for job in jobs)
    selection = api(outsider).get(f"{RUNS}/{action}").json()
    assert selection["runs"] == [mine] and reasons(selection) == {bulk._NOT_PERMITTED: 1}
    done = api(outsider).post(f"{RUNS}/{action}", {"runs": [mine, mine, seen, hidden, 10**9]}).json()
    assert done["runs"] == [mine]
    assert reasons(done) == {bulk._NOT_PERMITTED: [seen], bulk._NOT_FOUND: [hidden, 10**9]}


def test_reruns_keep_their_time_branch_and_parameters_and_start_once(desk, operator, editor, api):
    job = desk.save("load", params={"n": 0})
    desk.save("load", branch="dev", params={"n": 0}, code="1")
    twin = fail(desk, job, logical_time=DAYS[0])
    ids = [
        fail(desk, job, **document).pk
        for document in (
            {"logical_time": DAYS[0]},
            {"logical_time": DAYS[0], "params": {"n": 1}},
            {"logical_time": DAYS[1], "branch": "dev"},
        )
    ]
    selection = api(operator).get(f"{RUNS}/rerun?status=failed").json()
    assert selection["runs"] == ids and reasons(selection) == {bulk._TWIN: [twin.pk]}
    done = api(operator).post(f"{RUNS}/rerun", {"runs": ids}).json()
    assert done["runs"] == [ids[2], *ids[:2]]
    started = Run.objects.filter(pk__in=done["started"]).order_by("pk")
    assert [(run.logical_time.day, run.branch, run.params["n"]) for run in started] == [
        *((1, "dev", 0), (2, "main", 0), (2, "main", 1))
    ]
    assert Entry.objects.filter(action="started", username=operator.username).count() == 3
    again = api(editor).post(f"{RUNS}/rerun", {"runs": [twin.pk, *ids]}).json()
    assert not again["started"] and reasons(again) == {bulk._REPEATED: [twin.pk, *ids]}
    api(editor).post(f"{RUNS}/cancel", {"runs": done["started"]})
    assert api(editor).get(f"{RUNS}/rerun?status=failed").json()["runs"] == ids


def test_reruns_do_not_replace_each_other_and_a_draft_says_why(desk, operator, api):
    job = desk.save("load", concurrency="replace")
    newer, older = (fail(desk, job, logical_time=day).pk for day in DAYS)
    draft = fail(desk, desk.save("draft")).pk
    desk.save("draft", draft=True)
    done = api(operator).post(f"{RUNS}/rerun", {"runs": [newer, older, draft]}).json()
    assert done["runs"] == [newer] and reasons(done)[bulk._REPLACES] == [older]
    assert "is a draft" in done["left_out"][1]["reason"]
    assert not api(operator).post(f"{RUNS}/rerun", {"runs": [older]}).json()["started"]


def test_the_gate_asks_and_an_answer_holds_only_for_its_question(desk, operator, logged_in, api):
    job, client = desk.save("load", outputs=[{"dataset": "log", "mode": "append"}]), logged_in(operator)
    free, taken = (fail(desk, job, logical_time=day) for day in DAYS)
    rival = desk.start(job, logical_time=DAYS[1])
    asked = client.post(f"{RUNS}/again", {"runs": field(client.get(f"{RUNS}/again?status=failed"), "runs")})
    assert "Started 1 run." in asked.text and "would be there twice" in asked.text
    assert list(job.runs.exclude(repeats=None).values_list("repeats", "confirmed")) == [(free.pk, False)]
    api(operator).post(f"/runs/{rival.pk}/cancel")
    desk.start(job, logical_time=DAYS[1])
    for expected in ("Started 0 runs.", "Started 1 run."):
        asked = client.post(f"{RUNS}/again", {name: field(asked, name) for name in ("runs", "confirm")})
        assert expected in asked.text
    assert job.runs.get(repeats=taken.pk).confirmed


def test_the_api_confirms_only_when_told_to(desk, operator, api):
    job = desk.save("load", outputs=[{"dataset": "log", "mode": "append"}])
    body = {"runs": [fail(desk, job, logical_time=DAYS[0]).pk]}
    desk.start(job, logical_time=DAYS[0])
    asked = api(operator).post(f"{RUNS}/rerun", body).json()
    assert not asked["started"] and [each["run"] for each in asked["questions"]] == body["runs"]
    assert api(operator).post(f"{RUNS}/rerun", body | {"confirm": True}).json()["runs"] == body["runs"]


def test_past_the_limit_the_newest_are_taken_and_the_rest_counted(desk, operator, api, monkeypatch):
    monkeypatch.setitem(bulk.MOST, "cancel", 2)
    job = desk.save("load")
    ids = [desk.start(job).pk for _ in range(3)]
    selection = api(operator).get(f"{RUNS}/cancel").json()
    assert selection["runs"] == ids[1:] and list(reasons(selection).values()) == [1]
