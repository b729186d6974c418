import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.runs import logs, terminal

quick = settings(derandomize=True, deadline=None, max_examples=150)
texts = st.text("aB é€😀\n", max_size=120)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """With pieces and blocks so small that every text crosses their borders."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(logs, "PIECE", 16)
        patch.setattr(logs, "BLOCK", 8)
        yield tmp_path_factory.mktemp("log") / "log"


@quick
@given(texts, st.lists(st.integers(0, 480)))
def test_polls_at_any_moment_add_up_to_what_was_printed(log, text, moments):
    data, lines, end = text.encode(), "", 0
    for size in [*sorted(moments), len(data)]:
        log.write_bytes(data[:size])
        more = True
        while more:
            piece = logs.piece_from(log, end)
            lines, end, more = lines + piece.text, piece.end, piece.more
        assert lines + piece.open_line == data[:size].decode(errors="ignore")


@quick
@given(texts)
def test_loading_earlier_pieces_adds_up_to_the_whole_log(log, text):
    log.write_bytes(text.encode())
    piece = logs.last_piece(log)
    shown = piece.text + piece.open_line
    while piece.start:
        piece = logs.piece_until(log, piece.start)
        shown = piece.text + shown
    assert shown == text


@quick
@given(texts, st.text("Ab É€", min_size=1, max_size=3))
def test_search_finds_exactly_the_lines_that_hold_the_text(log, text, query):
    log.write_bytes(text.encode())
    matches = list(logs.search(log, query))
    lines = enumerate(text.split("\n"), 1)
    assert [match.line for match in matches] == [number for number, line in lines if query.lower() in line.lower()]
    for match in matches:
        assert query.lower() in match.text.lower()
        assert text.encode()[match.offset :].startswith(match.text.encode())


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("10%\r50%\r100%\ndone", "100%\ndone"),
        ("one\r\ntwo\r\n", "one\ntwo\n"),
        ("10%\r50%\r\x1b[K", "50%"),
        ("\x1b[2K\x1b[1Aup\x1b]0;title\x07\x1b(B\x08", "up"),
        ("\x1b]8;;http://example.test\x1b\\link\x1b]8;;\x1b\\", "link"),
        ("half a colour \x1b[3", "half a colour "),
        ("a\0b\tc", "a\ufffdb\tc"),
    ],
)
def test_control_characters_act_as_in_a_terminal(printed, shown):
    assert terminal.plain(printed) == shown


def test_named_colours_and_bold_are_kept():
    printed = "\x1b[1;31ma\x1b[22mb\x1b[38;5;1mc\x1b[92md\x1b[me"
    assert terminal.spans(printed) == [("a", "bold red"), ("b", "red"), ("c", ""), ("d", "green"), ("e", "")]
