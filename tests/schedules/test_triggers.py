"""The state machine alone."""

from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from schedules.definitions.documents import TriggerDocument
from schedules.definitions.triggers import Mark, State, advance, causes_of, missing

MIDNIGHT = datetime(2027, 1, 1, tzinfo=UTC)
EVERY = {"0 */2 * * *": 2, "0 */3 * * *": 3}

conditions = st.one_of(
    st.fixed_dictionaries({"dataset_updated": st.sampled_from("abc")}),
    st.fixed_dictionaries({"cron": st.sampled_from(list(EVERY)), "wait_for_late_events": st.booleans()}),
)
documents = st.recursive(
    conditions,
    lambda inner: st.dictionaries(
        st.sampled_from(["all", "any"]), st.lists(inner, min_size=1, max_size=3), min_size=1, max_size=1
    ),
    max_leaves=6,
)
# What happens in each hour: a dataset is updated, or the clock strikes.
days = st.lists(st.sampled_from(["a", "b", "c", "tick", "tick"]), max_size=24)


def holds(document, since_last_run):
    """The rule in plain words, over all that has happened since the schedule ran."""
    if "cron" in document:
        counting = since_last_run if document["wait_for_late_events"] else since_last_run[-1:]
        return any(what == "tick" and hour % EVERY[document["cron"]] == 0 for hour, what in counting)
    if "dataset_updated" in document:
        return any(what == document["dataset_updated"] for _, what in since_last_run)
    ((word, parts),) = document.items()
    return {"all": all, "any": any}[word](holds(part, since_last_run) for part in parts)


def update(name, hour, **more):
    time = MIDNIGHT + timedelta(hours=hour)
    return TriggerDocument(dataset_updated=name).key, Mark(at=time, logical_time=time, **more)


def take_in(trigger, state, happenings):
    events = [update(what, hour) for hour, what in happenings if what != "tick"]
    ticks = [MIDNIGHT + timedelta(hours=hour) for hour, what in happenings if what == "tick"]
    return advance(trigger, State.model_validate_json(state.model_dump_json()), events[::-1], ticks)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(documents, days)
def test_a_trigger_fires_exactly_when_the_plain_rule_says_however_late_it_is_looked_at(document, day):
    trigger, state, since_last_run, last_due = TriggerDocument.checked(document), State(), [], None
    for happening in enumerate(day):
        since_last_run.append(happening)
        state = take_in(trigger, state, [happening])
        assert (state.due is not None) == holds(document, since_last_run)
        if state.due:
            state, since_last_run, last_due = State(), [], state.due
        assert missing(trigger, state.marks)
    assert take_in(trigger, State(), list(enumerate(day))) == State(marks=state.marks, due=last_due)


def test_a_firing_is_for_its_tick_even_when_an_event_came_later():
    trigger = TriggerDocument.checked(
        {"all": [{"cron": "0 9 * * *", "wait_for_late_events": True}, {"dataset_updated": "a"}]}
    )
    assert take_in(trigger, State(), [(9, "tick"), (11, "a")]).due.logical_time == MIDNIGHT + timedelta(hours=9)


def test_an_echo_satisfies_a_condition_but_does_not_fire_alone():
    both = TriggerDocument.checked({"all": [{"dataset_updated": "a"}, {"dataset_updated": "b"}]})
    state = advance(both, State(), [update(name, 1, chain=[7], is_echo=True) for name in "ab"], [])
    assert state.due is None and causes_of(both, state.marks) == []
    assert advance(both, state, [update("b", 2, chain=[8])], []).due.chain == [8]
