import html
import json
from collections import Counter
from datetime import timedelta

import pytest
from django.db.models import F
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite.core import disk
from jobsite.core.access.models import Grant, Role
from jobsite.core.database import database_now
from jobsite.site.retention import rounds, steps
from jobsite.site.retention.models import Round
from tests.transformations.logstores.support import age
from tests.transformations.streams.support import (
    FAILED,
    FIXED,
    JOB,
    STRICT,
    alerts,
    call,
    document,
    events_in,
    ids_in,
    post,
    queued,
    sized,
    work,
)
from transformations.logstores import upkeep
from transformations.spl import budget
from transformations.streams import failures
from transformations.streams.models import FailedBatch, Stream
from transformations.streams.router import TAGS
from transformations.streams.shortfall import UNSURE, missing_rows

RESEND = f"{FAILED}/resend"
REASON = "Line 1, column 11, at `cast`: Cannot be cast to bigint."


@pytest.fixture
def failing(author):
    """Events 1 and 3 have failed, each in its own shard."""
    post(sized({0: 5, 1: "-"})), post(sized({2: 7, 3: "n/a"}), shard=1)
    author.put(JOB, document(STRICT))
    work()


def kept(author, **query):
    found = author.client.get(f"/api/v1{FAILED}", query).json()
    return sorted(int(item["event"]["id"]) for item in found["items"])


def resend(author, rule=FIXED, **keys):
    assert author.put(JOB, document(rule, **keys)).status_code == 200
    assert author.post(RESEND).status_code == 200
    work()
    return author.get(JOB).json()


def test_a_failed_event_is_kept_with_its_reason_and_sent_again_once(author, failing):
    found = author.get(FAILED).json()
    assert (found["count"], found["reasons"], sorted(ids_in())) == (2, {REASON: 2}, [0, 2])
    last = found["items"][0]
    assert (last["shard"], last["position"], last["reason"], last["missed"]) == (1, 1, REASON, ["default"])
    job = resend(author)
    assert (sorted(ids_in()), kept(author), job["pending"]) == ([0, 1, 2, 3], [], None)
    assert job["totals"] == {"read": 4, "written": 4, "dropped": 0, "failed": 0, "missed": 0}
    assert [event for event in events_in() if event["id"] == "3"] == [last["event"]]


def test_an_event_that_arrived_with_a_null_or_was_only_tried_is_not_kept(author):
    post(sized({0: "-"}))
    author.put(JOB, document("* | extend n = cast(size as bigint)"))
    author.put(f"{JOB}-too", document("* | where try_cast(size as bigint) >= 0", to="odd"))
    work()
    totals = [author.get(url).json()["totals"]["failed"] for url in (JOB, f"{JOB}-too")]
    assert (totals, ids_in(), FailedBatch.objects.count()) == ([1, 0], [0], 0)


def test_pressing_twice_and_every_task_handed_out_twice_doubles_nothing(author, failing):
    author.put(JOB, document(FIXED))
    author.post(RESEND), author.post(RESEND)
    while row := queued().first():
        call(row), call(row)
        row.delete()
    author.post(RESEND)
    work()
    assert sorted(ids_in()) == [0, 1, 2, 3]


def test_a_stopped_job_sends_just_the_failed_events_and_stays_stopped(author, failing):
    author.post(f"{JOB}/stop")
    post(sized({4: 1}))
    assert (resend(author)["status"], sorted(ids_in())) == ("stopped", [0, 1, 2, 3])


def test_stop_calls_off_what_has_yet_to_be_sent(author, failing):
    author.put(JOB, document(FIXED))
    assert author.post(RESEND).json()["failed_events"] == {"kept": 2, "resending": 2, "error": None}
    assert author.post(f"{JOB}/stop").json()["failed_events"]["resending"] == 0
    work()
    assert (sorted(ids_in()), kept(author)) == ([0, 2], [1, 3])


def test_a_job_that_has_ended_says_what_it_lacks_and_sends_it_after_the_source_has_expired(
    author, logstores, channel, api, owner
):
    post(sized({0: 5, 1: "-"}))
    ending = {"to_time": database_now().isoformat(), "alerts": {"success": ["ops"]}}
    api(owner).put(JOB, document(STRICT, **ending))
    work()
    age(logstores["raw"].shards.get(number=0), days=31)
    upkeep.expire(logstores["raw"].pk)
    assert ids_in("raw") == []
    assert (resend(author, **ending)["status"], ids_in()) == ("succeeded", [0, 1])
    ((_, text),) = alerts()
    assert "kept 1 event from a destination" in text


def test_those_that_fail_again_stay_with_their_new_reason(author, failing):
    job = resend(author, "* | where size = '-' or cast(size as double) >= 0")
    assert (sorted(ids_in()), kept(author), job["totals"]["failed"]) == ([0, 1, 2], [3], 1)
    assert "to double" in author.get(FAILED).json()["items"][0]["reason"]
    resend(author)
    assert sorted(ids_in()) == [0, 1, 2, 3]


def test_only_the_destination_that_missed_an_event_gets_it_even_if_the_sets_are_renamed(author):
    def job(name, rule):
        sets = {"out": "every", "odd": name}
        destinations = [{"name": key, "logstore": key, "result_sets": [value]} for key, value in sets.items()]
        return {"rule": f".let {name} = {rule}; .let every = *; ${name}; $every;", "destinations": destinations}

    post(sized({0: 5, 1: "-"}))
    author.put(JOB, document(**job("sized", STRICT)))
    work()
    resend(author, **job("sized", STRICT))
    assert (ids_in("out"), ids_in("odd"), kept(author)) == ([0, 1], [0], [1])
    totals = resend(author, **job("renamed", FIXED))["totals"]
    assert (ids_in("out"), ids_in("odd"), totals["written"], totals["dropped"]) == ([0, 1], [0, 1], 4, 0)


def test_a_logstore_that_tags_picked_is_not_written_twice(author):
    steered = f"""* | extend "{TAGS["logstore"]}" = 'odd'; """
    post(sized({0: "-"}))
    author.put(JOB, document(steered + STRICT))
    work()
    resend(author, steered + FIXED)
    assert (ids_in("odd"), ids_in("out"), kept(author)) == ([0], [0], [])


@pytest.mark.long
def test_of_an_event_with_many_rows_only_the_missing_ones_are_written(author):
    def sizes():
        return [event.get("size") for event in events_in()]

    post([{"id": 0, "size": json.dumps(["1", "-", "1", "n/a", "2"])}])
    author.put(JOB, document(f"* | expand-values size {STRICT[1:]}"))
    work()
    resend(author, "* | expand-values size | project-rename bytes = size")
    assert (sizes(), author.get(FAILED).json()["reasons"]) == (["1", "1", "2"], {UNSURE: 1})
    resend(author, "* | expand-values size | where size = '-' or cast(size as bigint) >= 0")
    assert (sizes(), kept(author)) == (["1", "1", "2", "-"], [0])
    resend(author, "* | expand-values size | extend added = 'yes'")
    assert (sizes(), kept(author)) == (["1", "1", "2", "-", "n/a"], [])


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.dictionaries(st.sampled_from("ab"), st.sampled_from("12")), st.booleans()), max_size=8))
def test_the_missing_rows_and_the_written_ones_make_up_all_that_an_event_gives(rows):
    given_now, written = [row for row, _ in rows], [row for row, was_written in rows if was_written]
    missing = [given_now[index] for index in missing_rows(given_now, written)]
    assert Counter(frozenset(row.items()) for row in missing + written) == Counter(
        frozenset(row.items()) for row in given_now
    )


def test_an_event_that_is_too_costly_stays_and_the_others_go(author, monkeypatch):
    monkeypatch.setattr(budget, "BASE_BYTES", 2 * budget.MB)
    post({"id": number, "size": "x" * (3000 if number == 1 else 1)} for number in range(4))
    author.put(JOB, document(STRICT))
    work()
    resend(author, "* | extend wide = replace(size, 'x', size)")
    assert (ids_in(), kept(author)) == ([0, 2, 3], [1])


def test_a_rerun_takes_from_the_list_only_what_it_reads_again(author):
    post(sized({0: "-"}))
    start = database_now().isoformat()
    post(sized({1: "-"}))
    author.put(JOB, document(STRICT))
    work()
    author.put(JOB, document(FIXED, from_time=start))
    assert author.post(RESEND).status_code == 409
    assert author.get(f"{JOB}/rerun").json() == {"events": 1, "doubled": [], "failed_events": 1}
    author.post(f"{JOB}/rerun"), author.post(RESEND)
    work()
    assert (sorted(ids_in()), author.get(JOB).json()["totals"]["failed"]) == ([0, 1], 0)


def test_those_after_the_end_of_a_rerun_stay_until_a_later_end_reaches_them(author):
    post(sized({0: "-"}))
    start = database_now().isoformat()
    post(sized({1: "-"}))
    end = database_now().isoformat()
    post(sized({2: "-"}))
    author.put(JOB, document(STRICT))
    work()
    author.put(JOB, document(FIXED, from_time=start, to_time=end))
    assert author.get(f"{JOB}/rerun").json()["failed_events"] == 1
    author.post(f"{JOB}/rerun")
    work()
    assert (ids_in(), kept(author)) == ([1], [0, 2])
    author.put(JOB, document(FIXED, from_time=start))
    author.post(f"{JOB}/restart")
    work()
    assert (ids_in(), kept(author)) == ([1, 2], [0])


def test_the_list_is_searched_like_a_logstore_and_by_reason(author, failing):
    queries = ['"n/a"', "id >= 1 and not size:n/a", "__reason__:bigint", "* | where id = '3' | project size", "absent"]
    assert [kept(author, q=query) for query in queries] == [[3], [1], [1, 3], [3], []]
    assert [author.get(f"{FAILED}?{query}").status_code for query in ("q=(", "cursor=x")] == [422, 422]


@pytest.mark.long
@pytest.mark.parametrize("query", ["", "size:*"])
def test_a_trickle_of_failures_shares_rows_and_paging_gives_each_once(author, monkeypatch, query):
    monkeypatch.setattr(failures, "FEW_EVENTS", 5)
    author.put(JOB, document(STRICT))
    for number in range(9):
        post([{"id": number, "size": "-", f"own{number}": "field"}])
        work()
    assert FailedBatch.objects.count() == 3
    ids, cursor = [], ""
    while cursor is not None:
        found = author.get(f"{FAILED}?q={query}&limit=2&cursor={cursor}").json()
        ids, cursor = ids + [int(item["event"]["id"]) for item in found["items"]], found["cursor"]
    assert ids == list(range(9))[::-1]


def test_only_those_who_may_read_the_source_see_the_events(failing, api, logged_in, outsider):
    Grant.objects.create(resource=Stream.objects.get(), user=outsider, role=Role.OPERATOR)
    found, page = api(outsider).get(f"{FAILED}?q=n/a").json(), logged_in(outsider).get(FAILED).text
    assert (found["hidden"], found["items"], found["reasons"], found["matched"]) == (2, [], {}, 0)
    assert "2 events are not shown" in page and "n/a" not in page and "would be written" not in page


def test_a_new_author_cannot_send_themselves_the_events_of_an_earlier_source(author, api, site_admin, vault, channel):
    post(sized({0: "-"}), "vault")
    api(site_admin).put(JOB, document(STRICT, source="audit/vault"))
    work()
    author.put(JOB, document(FIXED))
    author.post(f"{JOB}/rerun")
    state = resend(author)["failed_events"]
    assert (ids_in(), state["kept"], state["resending"], kept(author)) == ([], 1, 0, [])
    assert "does not have the viewer role" in state["error"]
    assert "could not send" in alerts()[0][1]


@pytest.mark.long
def test_on_a_full_disk_keeping_and_sending_wait_and_lose_nothing(author, monkeypatch):
    def work_on_full_disk():
        with monkeypatch.context() as patch:
            patch.setattr(disk.Space, "is_full", True)
            work(8)

    post(sized({0: "-"}))
    author.put(JOB, document(STRICT))
    work_on_full_disk()
    assert (author.get(JOB).json()["totals"]["read"], kept(author)) == (0, [])
    work()
    author.put(JOB, document(FIXED)), author.post(RESEND)
    work_on_full_disk()
    assert "The disk is full" in author.get(JOB).json()["failed_events"]["error"]
    work()
    assert (ids_in(), author.get(JOB).json()["failed_events"]) == ([0], {"kept": 0, "resending": 0, "error": None})


def test_a_job_that_keeps_too_many_fails_at_its_checkpoint_and_loses_none(author, failing, channel, settings):
    settings.MAX_FAILED_EVENTS_BYTES = 1
    post(sized({number: "-" if number % 2 else 1 for number in range(4, 1004)}))
    work()
    job = author.get(JOB).json()
    assert (job["status"], sorted(ids_in()), [event for event, _ in alerts()]) == ("failed", [0, 2], ["failed"])
    assert "JOBSITE_MAX_FAILED_EVENTS_MB" in job["error"]
    resend(author), author.post(f"{JOB}/start"), work()
    assert sorted(ids_in()) == list(range(1004))


def test_retention_removes_them_a_month_after_the_source_would_and_alerts(author, failing, channel):
    step = "batches of failed events"
    for shard, days in ((0, 61), (1, 59)):
        FailedBatch.objects.filter(shard__number=shard).update(failed_at=F("failed_at") - timedelta(days=days))
    list(rounds.perform(Round(), {step: steps.STEPS[step]}))
    ((_, text),) = alerts()
    assert (kept(author), "lost 1 event" in text) == ([3], True)


def test_discarding_empties_the_list_and_is_on_record(author, failing):
    assert author.delete(FAILED).json()["failed_events"]["kept"] == 0
    assert author.get(f"{JOB}/history").json()["items"][0]["note"] == "Discarded 2 failed events."


def test_the_page_tells_what_sending_would_do_and_asks_before_a_rule_drops_them(author, failing, logged_in, operator):
    def page(rule):
        author.put(JOB, document(rule))
        return html.unescape(logged_in(operator).get(FAILED).text)

    assert "2 would be written, 0 dropped, and 0 would fail again" in (fixed := page(FIXED))
    assert "leave this list for good" not in fixed
    assert "0 would be written, 0 dropped, and 2 would fail again" in page(STRICT)
    assert "drops 2 of these events" in page("* | where try_cast(size as bigint) >= 0")


def test_events_and_searches_stay_text_on_the_page(author, logged_in, viewer):
    post([{"size": "<img src=x>", "<b>": "key", "items": "a field", "__time__": 10**11 + 5}])
    author.put(JOB, document(STRICT))
    work()
    pages = [logged_in(viewer).get(FAILED, {"q": query}).text for query in ("", '"<img src=x>"', "(<img src=x>")]
    assert all("&lt;img src=x&gt;" in page and "<img src=x>" not in page for page in pages)
