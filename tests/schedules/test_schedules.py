from datetime import UTC, datetime, timedelta

import pytest

from jobsite.core.alerts.models import Delivery
from jobsite.core.events.models import Event
from schedules.definitions.models import Schedule
from schedules.scheduler import actions
from transformations.files.store import save_file

UPDATED = {"dataset_updated": "raw"}
NINE = {"cron": "0 9 * * *"}


def at(hour, minute=0, day=1):
    return datetime(2090, 1, day, hour, minute, tzinfo=UTC)


@pytest.fixture
def job(shop):
    return shop.job("a", "raw", pure=False)


@pytest.fixture
def at_eight(monkeypatch):
    monkeypatch.setattr(actions, "database_now", lambda: at(8))


def update_at(shop, time):
    shop.update("raw")
    Event.objects.update(created_at=time)


def waiting_for(shop):
    return shop.call("GET", "/schedules/daily/trigger")["waiting_for"]


def test_a_schedule_reads_back_as_saved_and_only_a_change_makes_a_version(shop, job):
    first = shop.schedule(targets=["a"], trigger={"all": [NINE, UPDATED]})
    assert first["trigger"] == {"all": [NINE | {"timezone": "UTC"}, UPDATED]}
    assert first["rid"].startswith("ri.scheduler.main.schedule.") and not first["paused"]
    assert shop.call("PUT", "/schedules/daily", first) == first
    assert shop.call("PUT", "/schedules/daily", first | {"description": "Flight alerts"})["version"] == 2
    shop.call("PUT", "/schedules/daily", first, 409)
    restored = shop.call("POST", "/schedules/daily/versions/1/restore")
    assert (restored["version"], restored["description"]) == (3, "")
    assert shop.call("GET", "/schedules/daily/versions")["items"][0]["note"] == "Restored version 1"
    assert shop.call("GET", "/schedules/daily/versions/2")["document"]["description"] == "Flight alerts"


def nested(depth):
    return {"all": [nested(depth - 1)]} if depth else UPDATED


def test_a_faulty_schedule_is_refused_with_the_field(shop, job):
    shop.schedule(targets=["a"])
    for document, field in [
        ({"targets": []}, "build.targets"),
        ({"targets": ["aa"]}, "build.targets"),
        ({"type": "connecting"}, "build.inputs"),
        ({"inputs": ["raw"]}, "build"),
        ({"excluded": ["sales/a"]}, "build.excluded"),
        ({"trigger": {}}, "trigger"),
        ({"trigger": NINE | UPDATED}, "trigger"),
        ({"trigger": UPDATED | {"timezone": "UTC"}}, "trigger"),
        ({"trigger": {"all": []}}, "trigger.all"),
        ({"trigger": {"any": [NINE, {"cron": "soon"}]}}, "trigger.any.1.cron"),
        ({"trigger": {"any": [NINE, {"job_failed": "gone"}]}}, "trigger.any.1.job_failed"),
        ({"trigger": {"file_arrived": "../up"}}, "trigger.file_arrived"),
        ({"trigger": {"schedule_succeeded": "daily"}}, "trigger.schedule_succeeded"),
        ({"trigger": nested(10)}, "trigger"),
    ]:
        assert shop.schedule(**{"targets": ["a"]} | document, status=422)["errors"][0]["field"] == field, document


def test_the_list_is_searched_and_filtered_in_a_constant_number_of_queries(shop, job, django_assert_max_num_queries):
    for number in range(8):
        shop.schedule(f"daily-{number}", targets=["a"], trigger=UPDATED)
    shop.call("POST", "/schedules/daily-1/pause")
    shop.call("POST", "/schedules/daily-2/runs")
    for query, name in {"q=LY-3": "daily-3", "paused=true": "daily-1", "last_outcome=submitted": "daily-2"}.items():
        assert [each["name"] for each in shop.call("GET", f"/schedules?{query}")["items"]] == [name]
    with django_assert_max_num_queries(7):
        assert shop.call("GET", "/schedules")["count"] == 8


def test_what_a_schedule_names_cannot_be_deleted_until_the_schedule_is(shop, job):
    shop.desk.save("load")
    shop.dataset("signal")
    shop.schedule(jobs=["load"], trigger={"dataset_updated": "signal"})
    for path in ("/jobs/load", "/datasets/signal"):
        assert "the schedule `daily`" in shop.call("DELETE", path, status=409)["errors"][0]["message"]
    build = shop.call("POST", "/schedules/daily/runs")["build_id"]
    shop.call("DELETE", "/schedules/daily", status=409)
    shop.settle()
    shop.update("signal")
    shop.call("DELETE", "/schedules/daily", status=204)
    shop.call("DELETE", "/jobs/load", status=204)
    assert shop.settle() == [] and not Event.objects.exists()
    assert shop.call("GET", f"/builds/{build}")["status"] == "succeeded"


def test_a_firing_is_submitted_ignored_or_an_error(shop):
    shop.job("a", "raw")
    shop.schedule(targets=["a"])
    for _ in range(2):
        shop.call("POST", "/schedules/daily/runs")
        shop.settle()
    shop.job("a", "raw", draft=True)
    shop.call("POST", "/schedules/daily/runs")
    assert [(each["outcome"], each["build_status"], each["message"]) for each in shop.firings()] == [
        ("submitted", "succeeded", "A build was started."),
        ("ignored", None, "Everything was fresh."),
        ("error", None, "No target can be built. No job produces it."),
    ]


def test_nothing_is_written_for_a_change_that_nothing_listens_to(shop, job):
    shop.schedule(targets=["a"], trigger={"dataset_updated": "a"})
    shop.call("POST", "/schedules/daily/pause")
    shop.build(targets=["a"])
    shop.update("a")
    assert not Event.objects.exists()


def test_a_time_fires_at_its_instant_and_only_the_latest_missed_tick_counts(shop, job, at_eight):
    shop.schedule(targets=["a"], trigger={"cron": "0 10 * * *", "timezone": "Europe/Berlin"})
    shop.clock(at(9) - timedelta(microseconds=1))
    assert shop.firings() == []
    shop.clock(at(9))
    shop.settle()
    shop.clock(at(12, day=5))
    assert [each["logical_time"][:16] for each in shop.firings()] == ["2090-01-01T09:00", "2090-01-05T09:00"]


def test_a_build_at_local_midnight_and_those_that_it_sets_off_are_for_the_local_day(shop, job, at_eight):
    after, last = shop.job("b", "a", pure=False), shop.job("c", "b", pure=False)
    shop.schedule(targets=["a"], trigger={"cron": "@daily", "timezone": "Europe/Berlin"})
    for name, trigger in (("b", {"dataset_updated": "a"}), ("c", {"schedule_succeeded": "b"})):
        shop.call("PUT", f"/schedules/{name}", {"build": {"type": "single", "targets": [name]}, "trigger": trigger})
    shop.clock(at(23))
    shop.settle()
    assert [str(each.runs.get().logical_date) for each in (job, after, last)] == ["2090-01-02"] * 3


@pytest.mark.parametrize("clock_was_down", [False, True])
def test_a_time_and_an_event_fire_only_if_the_event_came_first(shop, job, at_eight, clock_was_down):
    shop.schedule(targets=["a"], trigger={"all": [NINE, UPDATED]})
    if not clock_was_down:
        shop.clock(at(9))
    update_at(shop, at(9, 30))
    shop.clock(at(10))
    assert shop.firings() == [] and waiting_for(shop) == ["At 09:00 every day (UTC)"]
    shop.clock(at(9, day=2))
    assert shop.outcomes() == ["submitted"] and len(waiting_for(shop)) == 2


def test_a_time_that_waits_for_late_events_fires_when_the_event_comes(shop, job, at_eight):
    shop.schedule(targets=["a"], trigger={"all": [NINE | {"wait_for_late_events": True}, UPDATED]})
    shop.clock(at(9))
    assert waiting_for(shop) == ["The dataset `raw` is updated"]
    update_at(shop, at(11))
    shop.clock(at(11))
    assert shop.queued()[0].logical_time == at(9)


def test_a_job_runs_once_all_three_loads_have_succeeded_and_for_their_time(shop):
    loads = [shop.desk.save(f"load-{number}") for number in range(3)]
    shop.desk.save("dbt")
    shop.schedule(jobs=["dbt"], trigger={"all": [{"job_succeeded": load.name} for load in loads]})
    for load in loads[:2]:
        shop.work(shop.desk.start(load))
    shop.work(shop.desk.start(loads[2]), "It broke.")
    shop.work(shop.desk.start(loads[2], mode="development"))
    shop.work(shop.desk.start(loads[2], branch="dev"))
    assert shop.settle() == [] and waiting_for(shop) == ["The job `load-2` succeeds"]
    shop.work(shop.desk.start(loads[2], logical_time=at(3), confirm=True))
    shop.clock()
    assert [(run.job.name, run.logical_time) for run in shop.queued()] == [("dbt", at(3))]


def put_file(shop, path, content=b"1"):
    save_file(shop.desk.project, path, [content], None)


@pytest.mark.long
@pytest.mark.parametrize(
    ("trigger", "near_miss", "hit"),
    [
        (UPDATED, lambda shop: shop.update("raw", "dev"), lambda shop: shop.update("raw")),
        (
            {"job_failed": "make-z"},
            lambda shop: shop.build(targets=["z"]),
            lambda shop: shop.build(["make-z"], targets=["z"], force=True),
        ),
        (
            {"logic_changed": "make-z"},
            lambda shop: (shop.job("z", retries=1), shop.job("z", code="x = 1", branch="dev")),
            lambda shop: shop.job("z", code="x = 2"),
        ),
        (
            {"file_arrived": "in/*.csv"},
            lambda shop: (put_file(shop, "in/a.txt"), put_file(shop, "in/old.csv")),
            lambda shop: put_file(shop, "in/old.csv", b"2"),
        ),
        (
            {"file_arrived": "in/"},
            lambda shop: (put_file(shop, "inner/a.csv"), put_file(shop, "in/_SUCCESS")),
            lambda shop: put_file(shop, "in/day=1/a.csv"),
        ),
    ],
)
def test_each_kind_of_event_fires_and_its_near_miss_does_not(shop, job, trigger, near_miss, hit):
    shop.job("z")
    put_file(shop, "in/old.csv")
    shop.schedule(targets=["a"], trigger=trigger)
    near_miss(shop)
    shop.settle()
    assert shop.firings() == []
    hit(shop)
    shop.settle()
    assert shop.outcomes() == ["submitted"]


def test_a_schedule_on_a_branch_follows_main_until_the_branch_has_its_own_data(shop, job):
    shop.schedule(targets=["a"], trigger=UPDATED, branch="dev")
    for branch, count in (("main", 1), ("dev", 2), ("main", 2)):
        shop.update("raw", branch)
        shop.settle()
        assert len(shop.firings()) == count
    assert set(job.runs.values_list("branch", flat=True)) == {"dev"}


def test_a_branchs_logic_changes_with_its_own_workflow_and_when_that_is_removed(shop, job):
    shop.job("z")
    shop.schedule(targets=["a"], trigger={"logic_changed": "make-z"}, branch="dev")
    shop.job("z", code="x = 1", branch="dev")
    assert shop.settle() == ["make-a"]
    shop.job("z", code="x = 2")
    assert shop.settle() == []
    shop.call("DELETE", "/jobs/make-z/branches/dev", status=204)
    assert shop.settle() == ["make-a"]


@pytest.mark.long
def test_schedules_follow_each_others_results(shop):
    for name in "abc":
        shop.job(name, pure=name == "a")
    shop.schedule("first", targets=["a"])
    shop.schedule("then", targets=["b"], trigger={"schedule_succeeded": "first"})
    shop.schedule("rescue", targets=["c"], trigger={"schedule_failed": "first"})
    for failing, ran in ((["make-a"], ["make-a", "make-c"]), ([], ["make-a", "make-b"]), ([], ["make-b"])):
        shop.call("POST", "/schedules/first/runs")
        assert shop.settle(failing) == ran


def test_triggers_during_a_build_collapse_into_one_more(shop, job):
    shop.schedule(targets=["a"], trigger=UPDATED)
    for _ in range(4):
        shop.update("raw")
        shop.clock()
    assert len(shop.firings()) == 1 and shop.call("GET", "/schedules/daily/trigger")["due"]
    assert shop.settle() == ["make-a", "make-a"]


@pytest.mark.long
@pytest.mark.parametrize("seen_by_the_clock", [False, True])
@pytest.mark.parametrize("change", ["pause", "trigger", "description"])
def test_pausing_or_changing_the_trigger_clears_what_was_satisfied(shop, job, change, seen_by_the_clock):
    both = [UPDATED, {"dataset_updated": shop.dataset("other").name}]
    saved = shop.schedule(targets=["a"], trigger={"all": both})
    shop.update("raw")
    if seen_by_the_clock:
        shop.clock()
    if change == "pause":
        shop.call("POST", "/schedules/daily/pause")
        shop.call("POST", "/schedules/daily/resume")
    else:
        new = {"trigger": {"all": both[::-1]}, "description": "New words"}
        shop.call("PUT", "/schedules/daily", saved | {change: new[change]})
    shop.update("other")
    assert shop.settle() == (["make-a"] if change == "description" else [])


def test_a_schedule_is_not_fired_by_its_own_output(shop, job):
    shop.schedule(targets=["a"], trigger={"any": [UPDATED, {"dataset_updated": "a"}, {"job_succeeded": "make-a"}]})
    for _ in range(2):
        shop.update("raw")
        assert shop.settle() == ["make-a"]


@pytest.mark.long
def test_a_loop_through_other_schedules_and_trigger_by_goes_round_once(shop, job):
    shop.job("b", pure=False)
    shop.job("c", active=True, trigger_by={"success": ["make-b"]})
    shop.schedule("first", targets=["a"], trigger={"dataset_updated": "c"})
    shop.schedule("second", targets=["b"], trigger={"schedule_succeeded": "first"})
    for _ in range(2):
        shop.call("POST", "/schedules/first/runs")
        assert shop.settle() == ["make-a", "make-b", "make-c"]


def test_a_schedule_whose_trigger_raises_is_paused_and_the_others_fire(shop, job, at_eight):
    for name in ("broken", "daily"):
        shop.schedule(name, targets=["a"], trigger=NINE)
    state = {"marks": {"key": "not a mark"}}
    Schedule.objects.filter(name="broken").update(state_json=state)
    shop.clock(at(9))
    assert (shop.outcomes("broken"), shop.outcomes()) == (["error"], ["submitted"])
    assert shop.call("GET", "/schedules/broken")["paused"]


def test_a_schedule_alerts_on_failure_and_recovery(shop, job):
    shop.call("PUT", "/channels/ops", {"kind": "webhook", "url": "http://127.0.0.1:9/never-sent"})
    shop.schedule(targets=["a"], alerts={"failure": ["ops"]})
    build = shop.call("POST", "/schedules/daily/runs")["build_id"]
    shop.settle(["make-a"])
    shop.call("POST", f"/builds/{build}/retry")
    shop.settle()
    failed, recovered = Delivery.objects.order_by("pk")
    assert (failed.event, recovered.event) == ("failed", "recovered")
    assert failed.message.cause == f"Build #{build} failed at `make-a`."
