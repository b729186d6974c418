"""Opening a form and saving it changes nothing, whatever the API had put there."""

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from tests.jobs.pages.browsing import JOBS, submit

examples = settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
texts = st.text(" \t\r\n\x85\u2028a1<&\"'é😀", max_size=6)
seconds = st.floats(0.001, 10**7)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)


def one(*choices):
    return st.sampled_from(choices)


def some(*choices):
    return st.lists(one(*choices), max_size=3)


def part(required=None, **optional):
    return st.fixed_dictionaries(required or {}, optional=optional)


crons = one("@daily", "*/7 * * * *", "*/1 * * * *", "05 09 * * mon-FRI", "0 0 l * *", "0 0 * * 7", "*/2 * * * * *")
job_settings = part(
    {
        "display_name": texts | one("load"),
        "description": texts,
        "schedule": st.none()
        | part({"cron": crons}, timezone=one("Asia/Tokyo"), concurrency=one("allow", "replace"), catch_up=one("all")),
        "trigger_by": part(success=some("source", "sales/source", "other"), failure=some("other", "source")),
        "resources": part(preset=one("high"), driver=part(cores=one(3)), executor=part(memory_mb=one(77))),
        "alerts": part(
            success=some("ops"),
            failure=some("ops"),
            recovery=st.booleans(),
            remind_after_seconds=st.integers(1, 10**7),
            late=part({"after_seconds": st.integers(1, 10**7)}, by=one("06:30"), timezone=one("Asia/Tokyo")),
        ),
    },
    active=st.booleans(),
    priority=st.integers(-100, 100),
    retry_delay_seconds=seconds,
    timeout_seconds=seconds,
)
common = {
    "params": st.dictionaries(one("a", "b__c", "d-e"), values),
    "requirements": st.lists(texts, max_size=2),
    "secrets": some("B", "A"),
    "inputs": st.lists(
        one("orders", "sales/orders")
        | part({"dataset": one("orders")}, incremental=one(True))
        | one({"dataset": "orders", "incremental": True, "when_changed": "start_over"}),
        max_size=1,
    ),
    "outputs": st.lists(
        one("out")
        | part({"dataset": one("out")}, mode=one("append", "partition"), partition=one("", " k\n"))
        | one({"dataset": "out", "latest_only": True}),
        max_size=1,
    ),
    "pure": st.booleans(),
}
git = part({"url": one("https://example.com/a.git"), "path": one(" a.py\n")}, ref=one("v1"), secret=one("", "A"))
workflows = st.one_of(
    part(common | {"type": one("script"), "code": texts.map(lambda text: f"{text}x{text}"), "interpreter": texts}),
    part(common | {"type": one("pyspark"), "code": one(None, ""), "git": git, "engine": one("embedded", "spark")}),
    part(common | {"draft": one(True), "code": texts, "secrets": st.lists(texts), "interpreter": texts}, git=git),
)


@pytest.fixture
def surroundings(put, api, owner):
    put("source", outputs=["orders"])
    put("other")
    client = api(owner)
    client.put("/projects/sales/channels/ops", {"kind": "webhook", "url": "https://example.com/hook"})
    for name in "AB":
        client.put(f"/projects/sales/secrets/{name}", {"value": "hidden value"})


@pytest.mark.long
@examples
@given(document=job_settings)
def test_untouched_settings_change_nothing(browser, put, saved, surroundings, document):
    before = put("load", **document)
    assert submit(browser, f"{JOBS}/load/settings").status_code == 302
    assert saved("load") == before


@pytest.mark.long
@examples
@given(document=workflows)
def test_an_untouched_editor_changes_nothing(browser, put, saved, surroundings, document):
    outputs = str(document.get("outputs", []))
    assume(
        "incremental" not in str(document.get("inputs"))
        or outputs == "[]"
        or "append" in outputs
        or "latest" in outputs
    )
    before = put("load", **document)
    assert submit(browser, f"{JOBS}/load", {"intent": "draft" if before["draft"] else "save"}).status_code == 302
    assert saved("load") == before
