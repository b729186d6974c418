import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.transformations.streams.support import FORM, JOB, STRICT, document, post, sized, work
from transformations.streams.examples import EXAMPLES
from transformations.streams.models import Stream

LIST = "/projects/sales/transformations"


def buttons(reply):
    return set(re.findall(r">(Start|Stop|Restart|Re-run|Delete|Edit Rule)</(?:button|a)>", reply.text))


@pytest.mark.long
@pytest.mark.parametrize(
    ("role", "status", "offered"),
    [
        ("viewer", "running", set()),
        ("operator", "running", {"Stop", "Re-run"}),
        ("operator", "stopped", {"Start", "Re-run"}),
        ("operator", "failed", {"Start", "Re-run"}),
        ("editor", "succeeded", {"Re-run", "Delete", "Edit Rule"}),
    ],
)
def test_the_overview_offers_only_valid_actions(author, logged_in, request, role, status, offered):
    author.put(JOB, document())
    Stream.objects.update(status=status)
    assert buttons(logged_in(request.getfixturevalue(role)).get(JOB)) == offered


def test_saving_the_form_untouched_changes_nothing(author, logged_in, editor):
    before = author.put(JOB, document(from_time="2020-01-01T10:30:00.123456Z")).json()
    reply = logged_in(editor).post(f"{JOB}/edit", FORM | {"from_time": "2020-01-01T10:30", "version": 1})
    assert (reply.status_code, author.get(JOB).json()) == (302, before)


def test_a_refused_form_keeps_what_was_typed_and_opens_its_settings(logstores, logged_in, editor):
    typed = FORM | {"display_name": "Split", "rule": "* | project id", "destinations-logstore": "raw"}
    page = logged_in(editor).post(f"{LIST}/_new", typed).text
    assert all(
        text in page
        for text in ("in a loop", "* | project id", 'name="destinations-logstore" value="raw"', "data-open")
    )


def test_a_new_destination_is_created_only_with_its_job(author, logged_in, editor):
    typed = FORM | {"display_name": "Split", "destinations-logstore": "fresh"}
    logged_in(editor).post(f"{LIST}/_new", typed | {"destinations-result_sets": "absent"})
    assert author.get("/projects/sales/logstores/fresh").status_code == 404
    logged_in(editor).post(f"{LIST}/_new", typed)
    assert author.get("/projects/sales/logstores/fresh").status_code == 200


@pytest.mark.parametrize("rule", EXAMPLES.values(), ids=EXAMPLES)
def test_an_example_rule_keeps_every_event_once(author, rule):
    start = '::1 - - [02/Jan/2027:12:00:00 +0100] "'
    lines = [f'{start}GET /a?b HTTP/2.0" 502 0 "-" "-"', f'{start}" 400 0 "-" "-"', "noise", '{"a": 1}']
    events = [{"other": "field"}, *({"content": line} for line in lines)]
    results = author.post("/spl/preview", {"rule": rule, "events": events}).json()["results"]
    assert sorted(row.get("content") or "" for rows in results.values() for row in rows) == sorted(["", *lines])


def test_events_stay_text_on_the_overview(author, logged_in, viewer):
    post(["<script>"])
    author.put(JOB, document("* | extend n = cast(id as bigint)"))
    work()
    assert "<code>&lt;script&gt;</code>" in logged_in(viewer).get(JOB).text


@pytest.mark.long
@pytest.mark.parametrize("url", [LIST, f"/api/v1{LIST}"])
def test_a_list_makes_as_many_queries_for_many_jobs_as_for_one(author, logged_in, editor, url):
    client, counts = logged_in(editor), []
    for names in ("a", "bcd"):
        for name in names:
            author.put(f"{LIST}/{name}", document())
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_admin_shows_every_model(author, logged_in, site_admin):
    post(sized({1: 1, 2: "-"}))
    author.put(JOB, document(STRICT))
    work()
    client = logged_in(site_admin)
    for model in ("stream", "checkpoint", "failedbatch", "tally", "link", "minute", "change"):
        first = re.search(rf"/admin/streams/{model}/\d+/change/", client.get(f"/admin/streams/{model}/?q=split").text)
        assert client.get(first[0]).status_code == 200


def test_a_result_set_without_a_destination_is_told_of_wherever_the_job_is_saved_or_shown(author, logged_in, editor):
    rule = ".let e = * | where id='1'; $e; * | where id!='1'"
    told = "No destination takes the result set"
    saved = author.put(JOB, document(rule)).json()
    assert saved["unrouted_result_sets"] == ["e"] and author.put(JOB, saved).json() == saved
    [warning] = author.post("/projects/sales/apply", {"transformations": {"split": document(rule)}}).json()["warnings"]
    assert warning["message"] == f"{told} `e`, so its rows are dropped."
    browser = logged_in(editor)
    assert browser.get(JOB).text.count(told) == 1
    assert browser.post(f"{JOB}/edit", FORM | {"rule": rule}, follow=True).text.count(told) == 2
    routed = FORM | {"rule": rule, "destinations-result_sets": "default, e"}
    assert told not in browser.post(f"{JOB}/edit", routed, follow=True).text
