import random
from datetime import timedelta

import numpy as np
import pytest

from tests.transformations.logstores.support import URL, do_upkeep, lines
from transformations import spl
from transformations.logstores import appends, compaction, segments, time_scans, upkeep
from transformations.spl.words import place_of, word_filter

PIECES = ["k", "\u212a", "s", "\u017f", "OK", "é", "İ", "日本", "500", "0", "abcdefghij", "Ω", *" .-_/"]


@pytest.mark.parametrize("seed", range(3))
def test_a_filter_never_rules_out_a_batch_that_matches(seed):
    chance = random.Random(seed)

    def text(most=4):
        return "".join(chance.choices(PIECES, k=chance.randint(1, most)))

    def term():
        start = chance.randrange(len(seen := chance.choice([*event, *event.values()])))
        value = chance.choice([seen, seen[start:], seen.upper(), seen.casefold(), text()])
        wild = chance.choice(["", "*", "?"]).join(
            ["".join(filter(str.isalnum, part)) or "k" for part in (value[:2], value[2:])]
        )
        return chance.choice(["", "", "a:", "a = ", "not "]) + f'"{value}"' if chance.random() < 0.7 else wild

    matched = ruled_out = 0
    for _ in range(30):
        event = {"a": text(), text(2): text()}
        batch = spl.from_json_lines(lines([event, {"a": text()}]))
        cells = np.frombuffer(word_filter(batch), "<u8").tolist()

        def may_hold(word, cells=cells):
            chooser, bits = place_of(word)
            return cells[chooser % len(cells)] & bits == bits

        for _ in range(5):
            rule = spl.compile_search(
                typed := chance.choice([" ", " or "]).join(term() for _ in range(chance.randint(1, 2)))
            )
            matches, may = len(rule.apply(batch).matching), rule.required[0].test.may_match(may_hold)
            assert may or not matches, (typed, spl.to_rows(batch))
            matched, ruled_out = matched + bool(matches), ruled_out + (not may)
    assert min(matched, ruled_out) > 10


def test_a_search_reads_only_segments_that_may_match_and_answers_as_without(api, editor, shard, monkeypatch):
    for module, name, value in [(segments, "SMALLEST_FILE", 0), (compaction, "_LARGE_ENOUGH", 1)]:
        monkeypatch.setattr(module, name, value)
    for number in range(9):
        events = [{"__time__": 1000 + number, "trace": f"t{number}x{row}", "level": "info"} for row in range(50)]
        appends.commit(appends.stage(shard.logstore, spl.from_json_lines(lines(events))), shard)
    monkeypatch.setattr(segments, "FULL_SIZE", 1)
    monkeypatch.setattr(time_scans, "SCAN_SECONDS", 1000)
    client, load, loaded = api(editor), segments.load, []
    asked = [
        {"rule": "T3X7"},
        {"rule": "trace:t3x7 or levl:t5x1"},
        {"filters": ['trace = "t3x7"']},
        {"rule": "* | extend trace = 'other'", "filters": ["trace:other"]},
        {"rule": "not t3x7", "from_time": "1970-01-01T00:16:42Z"},
        {"rule": "__time__:1003"},
    ]

    def answers(queries):
        span = {"to_time": "1970-01-01T01:00:00Z"}
        return [
            client.post(f"{URL}/{call}", span | each).json() for each in queries for call in ("search", "histogram")
        ]

    before = answers(asked)
    for _ in range(4):
        do_upkeep(minutes=1)
    monkeypatch.setattr(upkeep, "GRACE", timedelta())
    upkeep.sweep(shard.logstore_id)
    assert len(list(shard.logstore.folder.glob("*.words"))) == 9
    assert answers(asked) == before
    monkeypatch.setattr(segments, "load", lambda *given: loaded.append(given[1].position) or load(*given))
    answers(asked[:1])
    assert set(loaded) == {150}
    shard.segments.all().delete()
    upkeep.sweep(shard.logstore_id)
    assert not list(shard.logstore.folder.iterdir())
