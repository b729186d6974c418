import pytest

from jobsite.core.access.models import Grant, Role
from tests.transformations.streams.support import JOB, document, events_in, ids_in, post, work
from transformations.streams.documents import FAILURE_STRATEGY
from transformations.streams.models import Stream
from transformations.streams.router import TAGS

BY_TAGS = f"""* | extend "{TAGS["project"]}" = p, "{TAGS["logstore"]}" = l"""
SKIPPING = {FAILURE_STRATEGY: '{"drop_when_not_exists":"true"}'}


def fault(reply):
    first = reply.json()["errors"][0]
    return reply.status_code, first.get("field"), first["message"]


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"rule": "* | wher x"}, "rule"),
        ({"source": "none"}, "source"),
        ({"to": "none"}, "destinations.0.logstore"),
        ({"to": "raw"}, "destinations.0.logstore"),
        ({"rule": ".let a = *; $a;"}, "destinations.0.result_sets"),
        ({"destinations": []}, "destinations"),
        ({"from_time": "2030-01-02T00:00:00Z", "to_time": "2030-01-01T00:00:00Z"}, "to_time"),
        ({"node_pool": "none"}, "node_pool"),
        ({"parameters": {"a": "b"}}, "parameters"),
    ],
)
def test_a_faulty_document_is_refused_at_its_field(author, changes, field):
    assert fault(author.put(JOB, document(**changes)))[:2] == (422, field)
    assert not Stream.objects.exists()


def test_putting_back_what_was_got_changes_nothing_and_a_stale_version_is_refused(author):
    first = author.put(JOB, document(from_time="2020-01-01T01:00:00+01:00")).json()
    assert author.put(JOB, first).json() == first
    assert author.put(JOB, first | {"description": "New"}).json()["version"] == first["version"] + 1
    assert author.put(JOB, first).status_code == 409


def test_each_role_may_do_only_its_part(author, api, viewer, operator, outsider):
    author.put(JOB, document())
    for user, expected in ((outsider, [404] * 4), (viewer, [200, 403, 403, 403]), (operator, [200, 200, 403, 403])):
        calls = api(user)
        replies = [calls.get(JOB), calls.post(f"{JOB}/stop"), calls.put(JOB, document()), calls.delete(JOB)]
        assert [reply.status_code for reply in replies] == expected


def test_row_errors_show_no_value_to_those_who_cannot_read_the_source(author, api, outsider):
    post(["private"])
    author.put(JOB, document("* | extend n = cast(id as bigint)"))
    work()
    Grant.objects.create(resource=Stream.objects.get(), user=outsider, role=Role.VIEWER)
    assert [error["value"] for error in api(outsider).get(f"{JOB}/metrics").json()["row_errors"]] == [None]


def test_a_loop_is_refused_naming_only_the_logstores_that_the_user_sees(author, api, site_admin, vault):
    api(site_admin).put(f"{JOB}-1", document(source="out", to="audit/vault"))
    api(site_admin).put(f"{JOB}-2", document(source="audit/vault", to="raw"))
    assert fault(author.put(JOB, document()))[2].endswith("`raw` → `out` → another Logstore → `raw`.")


def test_a_loop_with_settings_that_still_run_is_refused(author):
    author.put(f"{JOB}-back", document(source="out", to="raw"))
    author.put(f"{JOB}-back", document(source="out", to="odd"))
    assert author.put(JOB, document()).status_code == 422
    author.post(f"{JOB}-back/restart")
    assert author.put(JOB, document()).status_code == 200


def test_writing_to_another_project_needs_rights_at_save_and_while_running(author, api, site_admin, vault_grant):
    author.put(JOB, document(to="audit/vault"))
    post([1])
    work()
    Grant.objects.filter(pk=vault_grant.pk).update(role=Role.VIEWER)
    assert author.put(JOB, document(to="audit/vault")).status_code == 403
    post([2])
    work()
    assert (author.get(JOB).json()["status"], ids_in("vault")) == ("failed", [1])
    api(site_admin).put(JOB, document(to="audit/vault"))
    author.post(f"{JOB}/start")
    work()
    assert ids_in("vault") == [1, 2]


def test_an_old_rule_does_not_gain_the_rights_of_whoever_saves_a_new_one(author, api, site_admin, vault):
    author.put(JOB, document(BY_TAGS))
    api(site_admin).put(JOB, document())
    post([{"id": 1, "p": "audit", "l": "vault"}])
    work()
    assert ids_in("vault") == []


def test_tags_pick_the_logstore_and_are_removed(author, vault_grant):
    post([{"id": 1}, {"id": 2, "l": "odd"}, {"id": 3, "p": "audit", "l": "vault"}, {"id": 4, "l": ""}])
    author.put(JOB, document(BY_TAGS))
    work()
    assert [ids_in(name) for name in ("out", "odd", "vault")] == [[1, 4], [2], [3]]
    assert set(events_in("vault")[0]) == {"__time__", "__time_ns_part__", "id", "p", "l"}


def test_a_tag_that_few_rows_have_steers_them_too(author):
    post([*range(1000), {"id": 1000, TAGS["logstore"]: "odd"}])
    author.put(JOB, document())
    work()
    assert (ids_in(), ids_in("odd")) == (list(range(1000)), [1000])
    assert TAGS["logstore"] not in events_in("odd")[0]


def test_hash_keys_divide_evenly_among_shards(author, logstores):
    author.put("/projects/sales/logstores/out", {"shards": 4})
    keys = ["00", "3fffffffffffffffffffffffffffffff", "4", "C0FFEE", "ff", "f" * 32, "not hex"]
    post([{"id": 0, TAGS["hash_key"]: key} for key in keys])
    author.put(JOB, document())
    work()
    assert [shard.event_count for shard in logstores["out"].shards.order_by("number")] == [3, 1, 0, 3]


@pytest.mark.long
@pytest.mark.parametrize(
    ("tags", "cause"),
    [
        ({"l": "none"}, "`sales/none`, which does not exist"),
        ({"l": "a\0b"}, "which does not exist"),
        ({"p": "audit", "l": "vault"}, "`audit/vault`, which does not exist"),
        ({"l": "raw"}, "loop: `raw` → `raw`"),
    ],
)
def test_tags_that_name_no_fit_logstore_fail_the_job_and_write_nothing(author, vault, tags, cause):
    post([{"id": 1}, {"id": 2, **tags}])
    author.put(JOB, document(BY_TAGS))
    work()
    assert cause in author.get(JOB).json()["error"]
    assert (ids_in(), ids_in("vault"), ids_in("raw")) == ([], [], [1, 2])


def test_the_failure_strategy_skips_missing_logstores_but_not_forbidden_ones(author, vault, editor):
    Grant.objects.create(resource=vault, user=editor, role=Role.VIEWER)
    post([{"id": 1}, {"id": 2, "l": "none"}])
    author.put(JOB, document(BY_TAGS, parameters=SKIPPING))
    work()
    post([{"id": 3, "p": "audit", "l": "vault"}])
    work()
    job = author.get(JOB).json()
    assert (ids_in(), job["totals"]["dropped"]) == ([1], 1)
    assert "`editor`, who does not have the editor role" in job["error"]


def test_preview_gives_each_result_set_and_adds_no_time(author):
    rule = ".let big = * | where cast(n as bigint) > 1; $big; * | project n"
    reply = author.post("/spl/preview", {"rule": rule, "events": [{"n": 1, "a": "x"}, {"n": "2"}]}).json()
    assert reply["results"] == {"big": [{"n": "2"}], "default": [{"n": "1"}, {"n": "2"}]}
    assert fault(author.post("/spl/preview", {"rule": "* | wher", "events": []}))[:2] == (422, "rule")
