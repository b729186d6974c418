import base64
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite.core.launcher import Masker
from tests.core.launcher.waiting import PATIENCE, logged

SECRET = "p@ss/w0rd-91"


def masked(secrets, *chunks):
    masker = Masker(secrets)
    return b"".join(map(masker.feed, chunks)) + masker.feed(b"", last=True)


def test_a_long_log_keeps_its_beginning_and_end_and_says_so(launcher, shell, log):
    script = "echo first; head -c 20000000 /dev/zero | tr '\\0' x; echo; echo last"
    ended = launcher.call(shell(script, log_limit=100_000), PATIENCE)
    text = log.read_text()
    assert len(text) <= 100_000
    assert text.startswith("first\n")
    assert text.endswith("x\nlast\n")
    left_out = int(text.partition("[Log truncated: ")[2].split()[0].replace(",", ""))
    assert left_out + text.count("x") == 20_000_000
    assert ended.tail.endswith("x\nlast")
    assert len(ended.tail) <= 4000


def test_bytes_that_are_not_text_reach_the_log_and_leave_the_tail_valid(launcher, shell, log):
    ended = launcher.call(shell(r"printf 'a\0b\xff\xfe\ndone\n'"), PATIENCE)
    assert log.read_bytes() == b"a\0b\xff\xfe\ndone\n"
    assert ended.tail == "a\ufffdb\ufffd\ufffd\ndone"


def test_a_secret_is_masked_whole_split_and_encoded(launcher, shell, log, work):
    script = f"echo {SECRET}; printf 'then p@ss'; until [ -e go ]; do sleep 0.01; done; echo /w0rd-91 {quote(SECRET)}"
    with launcher.start(shell(script, masks=[SECRET])) as process:
        logged(log, "then ")
        (work / "go").touch()
        assert process.wait(PATIENCE).tail == "***\nthen *** ***"
    assert log.read_text() == "***\nthen *** ***\n"


def test_a_result_is_masked(launcher, python):
    ended = launcher.call(python(f"result = {{{SECRET!r}: [1, 'is {SECRET}']}}", masks=[SECRET]), PATIENCE)
    assert ended.result == {"***": [1, "is ***"]}


@pytest.mark.parametrize("encode", [quote, quote_plus, json.dumps, repr, lambda text: repr(text.encode())])
def test_escaped_forms_are_masked(encode):
    secret = 'pä ss"/\\w0rd'
    assert masked([secret], encode(secret).encode()).strip(b"b'\"") == b"***"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_inside_base64_is_masked(user):
    shown = masked([SECRET], base64.b64encode(f"{user}:{SECRET}!".encode()))
    assert b"***" in shown
    assert len(shown) <= 13


def test_each_line_of_a_key_is_masked_but_not_its_punctuation():
    assert masked(["{\n  first-long-line\n}"], b">first-long-line {}") == b">*** {}"


def test_overlapping_secrets_leave_no_part_of_either():
    assert masked(["abcdef", "defghi"], b"<abcdefghi>") == b"<***>"


def test_only_a_possible_start_of_a_secret_is_held_back():
    masker = Masker([SECRET])
    assert masker.feed(b"50% done, p@s") == b"50% done, "
    assert masker.feed(b"t.") == b"p@st."


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.text("ab", min_size=1, max_size=5), max_size=3), st.lists(st.text("ab ", max_size=6).map(str.encode))
)
def test_masking_does_not_depend_on_how_output_is_cut(secrets, chunks):
    shown = masked(secrets, *chunks)
    assert shown == masked(secrets, b"".join(chunks))
    assert not any(secret.encode() in shown for secret in secrets)


def test_a_short_secret_leaves_the_keys_of_a_result_alone():
    assert Masker(["error"]).mask_json({"error": "an error"}) == {"error": "an ***"}


LONG_SECRET = "tok_9fQ2xLm7Rb4ZpW81c"


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (f"|{LONG_SECRET[:17]}...|", "|***...|"),
        (f"Bad key '...{LONG_SECRET[-10:]}'", "Bad key '...***'"),
        (f"{LONG_SECRET[:11]}\n{LONG_SECRET[11:]}", "***\n***"),
        (base64.b64encode(LONG_SECRET.encode())[3:20].decode(), "***"),
        (f"{LONG_SECRET[:9]}…", f"{LONG_SECRET[:9]}…"),
    ],
)
def test_a_long_part_of_a_secret_is_masked(printed, shown):
    assert masked([LONG_SECRET], printed.encode()).decode() == shown


def test_a_border_or_an_indentation_is_no_part_of_a_secret():
    table = b"+------------+\n|            |"
    assert masked(["------------key            file"], table) == table


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.text("abé", min_size=8, max_size=30), st.data())
def test_no_long_part_is_left_wherever_it_stands_and_however_output_is_cut(secret, data):
    raw, places = secret.encode(), st.integers(0, 40)
    pieces = data.draw(st.lists(st.tuples(places, places, st.sampled_from([b"", b"a", b" ", b"\n"])), max_size=5))
    printed = b"".join(raw[start:end] + after for start, end, after in pieces)
    size = data.draw(st.integers(1, 12))
    shown = masked([secret], *(printed[at : at + size] for at in range(0, len(printed), size)))
    assert shown == masked([secret], printed)
    assert not any(raw[at : at + 10] in shown for at in range(len(raw) - 9))


def test_a_part_is_masked_in_a_results_errors_and_rows_but_not_in_the_names_that_programs_use():
    secret, names = "postgresql://loader:hunter2@db/shop", {"lines": ["records[postgresql]"], "to-postgresql": 1}
    cut, hidden = secret[:27], "***"
    result = names | {"error": {"message": cut}, "previews": {"out": {"rows": [{"url": cut}]}}, "other": secret}
    assert Masker([secret]).mask_json(result) == names | {
        "error": {"message": hidden},
        "previews": {"out": {"rows": [{"url": hidden}]}},
        "other": hidden,
    }
