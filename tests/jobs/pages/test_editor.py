import pytest

from jobs.definitions.models import Job
from jobs.runs.models import Run
from tests.jobs.pages.browsing import JOBS, agreed, errors_of, fields_of, submit

EDITOR = f"{JOBS}/load"


def params(*rows):
    return dict(zip(["params-name", "params-kind", "params-text"], zip(*rows, strict=True), strict=True))


@pytest.mark.parametrize("job_type", ["python", "pyspark", "script"])
def test_the_example_can_be_saved_as_it_is(browser, put, saved, job_type):
    put("load", type=job_type, code=None, draft=True)
    submit(browser, EDITOR)
    assert not saved("load")["draft"] and saved("load")["code"]


def test_everything_typed_is_saved_with_its_note(browser, put, saved):
    put("source", outputs=["orders"])
    put("load", retries=2)
    typed = params(("s", "text", "007"), ("n", "number", "1.5"), ("b", "boolean", "true"), ("j", "json", "[null]"))
    typed |= {"inputs-dataset": ["orders", ""], "inputs-read": ["new", "all"]}
    typed |= {"inputs-first": ["", ""], "inputs-last": ["", ""]}
    typed |= {"outputs-dataset": ["a", "b"], "outputs-mode": ["latest", "append"], "outputs-partition": ["", ""]}
    submit(browser, EDITOR, typed | {"code": "a = 1\r\n", "requirements": "x\r\n\r\ny", "pure": "on", "note": "Why"})
    job = saved("load")
    assert job["params"] == {"s": "007", "n": 1.5, "b": True, "j": [None]}
    assert job["inputs"] == [{"dataset": "orders", "incremental": True, "partition": None, "partitions": None}]
    latest = {"dataset": "a", "mode": "snapshot", "partition": None, "latest_only": True}
    assert job["outputs"] == [latest, {"dataset": "b", "mode": "append", "partition": None}]
    assert (job["code"], job["requirements"], job["pure"], job["retries"]) == ("a = 1\n", ["x", "y"], True, 2)
    assert Job.objects.get(name="load").head().note == "Why"


def test_a_partition_is_saved_with_its_key(browser, put, saved):
    put("load")
    submit(browser, EDITOR, {"outputs-dataset": "b", "outputs-mode": "partition", "outputs-partition": "k"})
    assert saved("load")["outputs"] == [{"dataset": "b", "mode": "partition", "partition": "k"}]


def test_choosing_git_replaces_the_code_and_the_other_way_round(browser, put, saved):
    put("load")
    submit(browser, EDITOR, {"source": "git", "git__url": "https://example.com/a.git", "git__path": "a.py"})
    assert (saved("load")["code"], saved("load")["git"]["path"]) == (None, "a.py")
    submit(browser, EDITOR, {"source": "inline", "code": "pass"})
    assert (saved("load")["code"], saved("load")["git"]) == ("pass", None)


@pytest.mark.long
@pytest.mark.parametrize(
    "typed, field, words",
    [
        ({"code": "def ("}, "code", "Line 1"),
        (params(("n", "number", "true")), "params", "`n` must be a number"),
        (params(("n", "number", "NaN")), "params", "Give a number"),
        (params(("n", "text", "1"), ("n", "text", "2")), "params", "twice"),
        (params(("n", "text", "\0")), "params", "ull"),
        (params(("n", "json", '"\\u0000"')), "params", "NUL"),
        (
            {"inputs-dataset": "nope", "inputs-read": "all", "inputs-first": "", "inputs-last": ""},
            "inputs",
            "no dataset `nope`",
        ),
        ({"outputs-dataset": "A b", "outputs-mode": "append", "outputs-partition": ""}, "outputs", "not a valid name"),
        ({"source": "git", "git__url": "nowhere", "git__path": "a.py"}, "git__url", "not allowed"),
        ({"branch": "A b"}, "branch", "not a valid name"),
    ],
)
def test_an_error_names_its_field_and_keeps_what_was_typed(browser, put, saved, typed, field, words):
    put("load")
    page = submit(browser, EDITOR, typed)
    assert words in errors_of(page)[field]
    assert all(fields_of(page)[name] in ([value], list(value)) for name, value in typed.items())
    assert saved("load")["version"] == 1


def test_a_draft_is_saved_unchecked(browser, put, saved):
    put("load")
    submit(browser, EDITOR, {"code": "def (", "intent": "draft"})
    assert (saved("load")["draft"], saved("load")["code"]) == (True, "def (")


def test_save_and_run_opens_a_run_of_the_new_version(browser, put):
    put("load")
    reply = submit(browser, EDITOR, {"code": "pass", "intent": "run"})
    assert reply.url == Run.objects.get(version__number=2).get_absolute_url()


def test_a_development_run_takes_the_unsaved_text_and_stays_in_the_editor(browser, put, saved):
    put("load")
    page = submit(browser, EDITOR, {"code": "pass", "intent": "try"})
    run = Run.objects.get(mode="development")
    assert run.version.workflow.code == "pass" and saved("load")["version"] == 1
    assert fields_of(page)["code"] == ["pass"] and run.get_absolute_url() in page.text


@pytest.mark.long
@pytest.mark.parametrize("url, field", [(EDITOR, "code"), (f"{EDITOR}/settings", "description")])
def test_the_second_of_two_saves_keeps_its_text_and_goes_through_only_deliberately(browser, put, saved, url, field):
    put("load")
    opened = fields_of(browser.get(url))
    put("load", **{field: "theirs"})
    page = browser.post(url, opened | {field: "mine"})
    assert "changed since you opened it" in page.text and "theirs</del>" in page.text
    page = browser.post(url, fields_of(page))
    assert saved("load")[field] == "theirs"
    browser.post(url, agreed(page))
    assert saved("load")[field] == "mine"


def test_agreeing_to_replace_one_version_does_not_cover_a_later_one(browser, put, saved):
    put("load")
    opened = fields_of(browser.get(EDITOR))
    put("load", code="second")
    page = browser.post(EDITOR, opened | {"code": "mine"})
    put("load", code="third")
    page = browser.post(EDITOR, agreed(page))
    assert saved("load")["code"] == "third" and fields_of(page)["replace"] == []


def test_a_development_run_is_no_conflict_and_does_not_hide_one(browser, put, saved):
    put("load")
    opened = fields_of(browser.get(EDITOR))
    put("load", code="theirs = 1")
    page = browser.post(EDITOR, opened | {"code": "mine = 1", "intent": "try"})
    assert Run.objects.get().version.workflow.code == "mine = 1"
    assert "theirs = 1</del>" in browser.post(EDITOR, fields_of(page)).text


def test_old_settings_keep_the_code_schedule_and_alerts_that_were_saved_since(browser, put, saved):
    put("load")
    url = f"{EDITOR}/settings"
    opened = fields_of(browser.get(url))
    schedule = {"cron": "15 4 * * 1,3", "timezone": "Asia/Tokyo"}
    put("load", code="theirs = 1", schedule=schedule, alerts={"late": {"after_seconds": 600}})
    theirs = saved("load")
    page = browser.post(url, opened | {"retries": 3})
    assert saved("load") == theirs
    browser.post(url, fields_of(page))
    now = saved("load")
    assert now["retries"] == 3 and all(now[key] == theirs[key] for key in ("code", "schedule", "alerts"))


def test_a_workflow_can_be_saved_on_a_new_branch_but_not_over_another(browser, put, saved):
    put("load", retries=1)
    assert submit(browser, EDITOR, {"code": "first", "branch": "dev"}).url == f"{EDITOR}?branch=dev"
    submit(browser, f"{EDITOR}?branch=dev", {"code": "second"})
    assert "already has" in errors_of(submit(browser, EDITOR, {"code": "third", "branch": "dev"}))["branch"]
    assert (saved("load")["code"], saved("load", "dev")["code"]) == ("print(1)", "second")
