import operator
import random
import re

import pytest

from tests.transformations.spl.support import CASES, batch_of
from transformations.spl import RuleError, compile_rule, compile_search, to_rows

EVENTS = {
    "a": {"level": "ERROR", "status": "500", "content": "Upstream timed  out after 0.404 s", "ip": "10.0.0.1"},
    "b": {"level": "info", "status": "200", "content": "no errors; out of time, timed", "ip": "10.0.0.15"},
    "c": {"level": "warn", "status": "5000", "content": "GET http://shop/a?b=1 gave 404.", "ip": "10.0.1.1"},
    "d": {"status": "-", "content": 'ValueError at 12:30:45 in C:\\temp: can\'t say "ÉTÉ" --force', "note": ""},
    "e": {"content": "连接超时error了", "__tag__:host": "web-1", "two words": "x", "trace": "9007199254740993"},
    "f": {"status": "503.0", "error": "disk", "day": "2027-01-02", "trace": "9007199254740992", "__time__": 77},
}


def found(text, filters=()):
    """With each field in a column, and with each among the rare ones."""
    events = [{"id": key} | event for key, event in EVENTS.items()]
    answers = set()
    for padding in ([], [{}] * 60):
        result = compile_search(text, filters).apply(batch_of(events + padding))
        assert not result.failed
        answers.add("".join(row.get("id", "") for rows in result.sets.values() for row in to_rows(rows)))
    [answer] = answers
    return answer


FINDS = {
    "error": "aef",
    "ERROR*": "abe",
    "*error": "ade",
    "err?r": "ae",
    '"timed out"': "a",
    "'timed out'": "a",
    "“timed out”": "a",
    '#"timed out"': "a",
    "timed out": "ab",
    '"err*"': "",
    "404": "c",
    "77": "",
    "10.0.0.1": "a",
    "ip:10.0.0.*": "ab",
    "status:500": "a",
    "status : 500": "a",
    "status:5*": "acf",
    "status:*": "abcdf",
    'note:""': "d",
    "status >= 500": "acf",
    "status>'1000'": "c",
    "status<500": "b",
    "status = 503": "f",
    'status = "503"': "",
    "status != 500": "bcdef",
    "status in [200 500)": "b",
    "status in (200 503]": "af",
    "status:[500 TO 599]": "af",
    "status:{200 to 503}": "a",
    "status:[503 TO *] or status:[* TO 200]": "bcf",
    "status:[* TO *]": "abcdf",
    'day:["2027-01-01" TO "2027-01-31"]': "f",
    "status:>=500": "acf",
    "status:(>200 and <5000)": "af",
    "status:!=500": "bcdef",
    "-error": "bcd",
    "timed -error": "b",
    "+timed !error": "b",
    '-status:5* -"two words" -(info)': "d",
    "status:* -*error": "bcf",
    "level:(* -info)": "ac",
    "status:-": "d",
    "--force": "d",
    "--force | project id": "d",
    "-1": "e",
    "content:-force": "d",
    '"-force"': "d",
    "level in ('info', warn)": "bc",
    "level not in (info)": "acdef",
    "level = error": "",
    "level:(error or warn) status > 500": "c",
    "not status:500": "bcdef",
    "timed NOT error": "b",
    "warn or error and status:500": "ac",
    "(warn || error) && status:500": "a",
    "* and not(timed)": "cdef",
    "trace = 9007199254740993": "e",
    "trace < 9007199254740993": "f",
    'day >= "2027-01-01"': "f",
    "__time__ = 77": "f",
    "__tag__:host:web-1": "e",
    '"two words":x': "e",
    "http://shop/a?b=1": "c",
    "12:30:45 can't été --force": "d",
    r'"C:\temp" "say \"été\""': "d",
    "超时": "e",
    "-- which?\ntimed /* not this */ error": "a",
    "timed | where status = '200'": "b",
    "timed|extend id = upper(id); * | where level = 'info'": "ABb",
}


@pytest.mark.long
def test_terms_find_what_people_mean():
    assert {text: found(text) for text in FINDS} == FINDS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('a "timed out', 'column 3, at `"`: This quote is not closed'),
        ("a (b or c", "column 3, at `(`: This bracket is not closed"),
        ("a) b", "This bracket was not opened"),
        ("error and", "ends too early"),
        ("status:", "ends too early"),
        ("a or or b", "column 6"),
        ("took > 5s", "needs a number"),
        ("path = /api/*", "takes no wildcard"),
        ("[500 TO 599]", "Write a range as"),
        ("status = [500 TO 599]", "Write a range as"),
        ("status:[500 599]", "Write a range as"),
        ("status:500..599", "Write a range as"),
        ("day:[2027-01-01 TO *]", "put it in quotes"),
        ("status in [1, 2]", "not expected"),
        ("error\n  | wher x", "Line 2, column 5"),
        ("where status = '500'", "needs a `|`"),
        ('content like "%500%"', "belongs in a `where`"),
        ("content not like '%500%'", "belongs in a `where`"),
        ('* | where content like "%500%"', "Double quotes name a field"),
        (r'* | where regexp_like(content, "\d+")', "Double quotes name a field"),
        ("(" * 5000, "nest at most"),
        ("a=1 " * 201, "at most 200 terms"),
        ("x" * 20_000, "too long"),
        ("\ud800", "not valid Unicode"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_what_cannot_be_meant_is_refused_at_its_place(text, message):
    with pytest.raises(RuleError, match=re.escape(message)):
        compile_search(text)


def test_filters_narrow_every_result_set_by_its_output():
    rule = ".let n = * | extend n = length(content) > 30; $n; * | extend n = 'true' | where status = '200'; *"
    assert found(rule, ['n = "true"']) == "acdb"
    assert found(rule, ['n = "true"', "not level:*"]) == "d"
    with pytest.raises(RuleError, match="only terms"):
        compile_search("", ["a | project b"])


def test_a_rule_means_in_a_search_what_it_means_elsewhere():
    rules = ["", "*", " * ;", "-- x", "--x\n*", "/*x*/*--y\n|project id", "| project id", ".LET a = *; $a"]
    cases = [{"rule": rule, "input": list(EVENTS.values())} for rule in rules]
    for case in cases + [case for case in CASES if "expected" in case and "rand" not in case["rule"]][::4]:
        batch = batch_of(case["input"])
        assert compile_search(case["rule"]).apply(batch).sets == compile_rule(case["rule"]).apply(batch).sets


WORDS = ["ant", "Anton", "bee", "BEE", "écru", "7", "70", "-"]
SIGNS = {"<": operator.lt, "<=": operator.le, "=": operator.eq, ">": operator.gt, ">=": operator.ge}


def random_search(rng, depth):
    """Its text, how tightly that binds, and its meaning."""
    if depth and (kind := rng.choice(["or", "and", "", "not"])) == "not":
        text, binds, holds = random_search(rng, depth - 1)
        return f"not {text if binds == 2 else f'({text})'}", 2, lambda event: not holds(event)
    if depth:
        parts, level = [random_search(rng, rng.randrange(depth)) for _ in range(rng.randint(2, 3))], int(kind != "or")
        texts = [f"({text})" if binds < level or rng.random() < 0.2 else text for text, binds, _ in parts]
        combine = all if level else any
        joiner = f" {rng.choice([kind, kind.upper()])} "
        return joiner.join(texts), level, lambda event: combine(holds(event) for *_, holds in parts)
    field, sign, phrase = rng.choice("xyz"), rng.choice(list(SIGNS)), rng.choices(WORDS, k=rng.randint(1, 2))
    written = phrase[0] if len(phrase) == 1 else f'"{" ".join(phrase)}"'

    def has(value):
        return f" {' '.join(phrase)} ".lower() in f" {value} ".lower()

    return rng.choice(
        [
            (written, 2, lambda event: any(map(has, event.values()))),
            (f"{field}:{written}", 2, lambda event: has(event.get(field, ""))),
            (f"{field}{sign}7", 2, lambda event: event.get(field, "").isdigit() and SIGNS[sign](int(event[field]), 7)),
        ]
    )


def test_random_searches_agree_with_a_plain_model():
    rng = random.Random(16)
    events = [
        {name: " ".join(rng.choices(WORDS, k=rng.randint(1, 3))) for name in "xyz" if rng.random() < share}
        for share in [0.1, 0.8] * 40
    ]
    batch = batch_of(events)
    for _ in range(80):
        text, _, holds = random_search(rng, rng.randint(0, 3))
        rule = compile_search(text)
        assert rule.apply(batch).matching.tolist() == [n for n, event in enumerate(events) if holds(event)], text
        if rule.deciding is not None:
            read = batch_of([{name: event[name] for name in event if name in rule.deciding} for event in events])
            assert rule.apply(read).matching.tolist() == rule.apply(batch).matching.tolist()


@pytest.mark.long
def test_any_text_finds_itself_when_quoted_and_any_typing_is_a_search_or_a_rule_error():
    rng = random.Random(61)
    pieces = [*"()[]\"'“”\\|;:*?<>=!#$%&-.,/ \n\0ßİ超", " or ", " not ", " in ", "like", "1", "1e999", "a", "--", "/*"]
    for _ in range(200):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        batch, quoted = batch_of([{"a": text}, {}]), '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'
        assert compile_search(f"a:{quoted} a = {quoted}").apply(batch).matching.tolist() == [0], text
        try:
            compile_search(text).apply(batch)
        except RuleError as error:
            assert 1 <= error.column <= len(text.split("\n")[error.line - 1]) + 1
