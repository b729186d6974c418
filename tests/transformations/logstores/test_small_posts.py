import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from transformations import spl
from transformations.logstores import small_posts

NAMES = st.sampled_from(["a", "b", "c", " d", "é", "", "\0", "__fields__", "__time__", "__time_ns_part__"])
SPELLED = [
    "1.50",
    "-0",
    "1e5",
    "17",
    "9" * 19,
    "true",
    "false",
    "null",
    "NaN",
    "[1]",
    "{}",
    '"\\ud800"',
    '"null"',
    "01",
]
VALUES = st.sampled_from(SPELLED) | st.builds(json.dumps, st.text(max_size=4), ensure_ascii=st.booleans())


@st.composite
def objects(draw):
    names = st.lists(NAMES, min_size=1, max_size=3)
    usual = draw(names)
    events = draw(st.lists(st.just(usual) | names, min_size=1, max_size=3))
    return ["{" + ", ".join(f"{json.dumps(name)}: {draw(VALUES)}" for name in event) + "}" for event in events]


def assert_same(reader, data):
    if (batch := getattr(small_posts, reader)(data)) is not None:
        assert batch.equals(getattr(spl, reader)(data))


@settings(derandomize=True, deadline=None, max_examples=300)
@given(objects(), st.sampled_from(["\n", "\r\n", "\n\n", "\r", " "]), st.sampled_from(["", "\ufeff", " "]))
def test_json_gives_the_engines_batch(events, gap, start):
    assert_same("from_json_lines", (start + gap.join(events) + gap).encode())
    assert_same("from_json", f"{start}[{','.join(events)}]{gap}".encode())
    assert_same("from_json", events[0].encode())


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"a", b"\n", b"\r", b" ", b"\0", b"\xff", "\ufeff".encode(), "\x85".encode()])))
def test_text_gives_the_engines_batch(pieces):
    assert_same("from_text_lines", b"".join(pieces))


@pytest.mark.parametrize("reader", ["from_json", "from_json_lines", "from_text_lines"])
def test_an_ordinary_event_needs_no_engine(reader):
    data = b'{"level": "info", "ms": 1.50, "ok": true, "__time__": 1700000000}\n'
    assert getattr(small_posts, reader)(data).equals(getattr(spl, reader)(data))
