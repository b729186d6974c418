"""Seeded properties: of any text as a rule, of well-typed rules, and of the parts that stand in for a library."""

import csv
import json
import random
import re

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.transformations.spl.support import CASES, batch_of, rows
from transformations.spl import RuleError, compile_rule, concat, jsontext, to_rows
from transformations.spl.budget import Budget
from transformations.spl.errors import Unusable
from transformations.spl.functions import FUNCTIONS
from transformations.spl.regexes import Regex

WORD = re.compile(r"'(?:[^']|'')*'|\"[^\"]*\"|[-.$]?\w[\w-]*|->|\S")


def seeded(examples):
    return settings(derandomize=True, deadline=None, max_examples=examples, database=None)


def compiles_or_is_refused(text):
    try:
        return compile_rule(text)
    except RuleError as error:
        line = text.split("\n")[error.line - 1]
        assert line[error.column - 1 :].startswith(error.word.split("\n")[0])


@seeded(200)
@given(st.sampled_from(["", "* | ", "* | extend a = ", "* | parse-kv "]), st.text(st.characters()))
def test_any_text_compiles_or_gives_a_rule_error_at_its_word(start, text):
    compiles_or_is_refused(start + text)


@pytest.mark.long
def test_a_garbled_rule_runs_or_gives_a_rule_error_at_its_word():
    chance = random.Random(1)
    vocabulary = sorted({word for case in CASES for word in WORD.findall(case["rule"])})
    for _ in range(1000):
        case = chance.choice(CASES)
        words = WORD.findall(case["rule"])
        at = chance.randrange(len(words) + 1)
        words[at : at + chance.randrange(2)] = chance.choices(
            chance.choice([vocabulary, words or ["*"]]), k=chance.randrange(2)
        )
        if rule := compiles_or_is_refused(" ".join(words)):
            rule.apply(batch_of(case["input"]))


def assert_batching_does_not_matter(text, events, cuts):
    rule = compile_rule(text)
    whole = rule.apply(batch_of(events))
    parts = [rule.apply(batch_of(events[start:stop])) for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
    for name, batch in whole.sets.items():
        expected = [list(row.items()) for part in parts for row in to_rows(part.sets[name])]
        assert [list(row.items()) for row in to_rows(batch)] == expected, text
        assert [list(row.items()) for row in to_rows(concat([part.sets[name] for part in parts]))] == expected, text
    assert (whole.dropped, whole.failed) == (sum(p.dropped for p in parts), sum(p.failed for p in parts)), text


AWKWARD = [
    *("", " ", "a", "a,b,,a", "é中🚀", "\0\x01", "%zz", "a=1,b=2", "http://u@h:1/p?a=%41#f", "2024-02-29 23:59:59.5"),
    *("0", "1", "-1", "2", "3", "7", "-2.5", "1e308", "9223372036854775807", "-9223372036854775808", "1700000000"),
    *(
        "true",
        "null",
        "[]",
        "{}",
        "[1,null,2,1]",
        '["b","a",null]',
        '{"a":1,"b":null}',
        '{"a":[{"b":"\\ud800"}]}',
        None,
    ),
]
SETTINGS = {
    "regex": ["'(a)|,'", "''", "a"],
    "pattern": ["'%a_'", "b"],
    "escape": ["'!'"],
    "path": ["'$'", "'$.a'", "'$[1]'", "'$.a[0].b'", "b"],
    "format": ["''", "'%Y-%m-%d %T.%f'", "a"],
    "unit": ["'millisecond'", "'week'", "'quarter'"],
    "group": ["0"],
    "replacement": ["'<$0>'", "b"],
    "zone": ["'-08:00'"],
    "radix": ["2", "36"],
}
SPELLINGS = {"=": "{} = {}", "between": "{} between {} and {}", "is null": "{} is null", "[]": "{}[{}]"}


def some_value(kind, chance):
    """An expression of this type, with any of the awkward values."""
    field = chance.choice("abc")
    if chance.random() < 0.05:
        return "null"
    if "(" in kind or kind == "json":
        return f"cast(json_parse({field}) as {kind})"
    return f"from_unixtime(cast({field} as double))" if kind == "timestamp" else f"cast({field} as {kind})"


def some_call(function, chance):
    scalar = chance.choice(["varchar", "bigint", "double", "boolean", "timestamp", "varbinary", "date", "tinyint"])
    anything = chance.choice([scalar, scalar, "json", "array(bigint)", "map(varchar, double)"])
    bound = {"N": chance.choice(["bigint", "double", "tinyint"]), "O": scalar, "K": "varchar"}
    listed = function.signature.partition("(")[2].rpartition(") -> ")[0]
    arguments = []
    for name, kind in re.findall(r"(\w+) ([^ \]]+?)(?=, |\]|$)", listed):
        if "->" in kind:
            body = "x is null" if kind.endswith("boolean") else "x"
            arguments.append(f"(x, y) -> {body}" if kind[0] == "(" else f"x -> {body}")
        elif function.parameters[len(arguments)].mark == "!":
            arguments.append("'?'" if "from_utf8" in function.names else chance.choice(SETTINGS[name]))
        else:
            arguments.append(some_value(re.sub("[A-Z]", lambda letter: bound.get(letter[0], anything), kind), chance))
    if function.parameters and function.parameters[-1].optional and chance.random() < 0.5:
        arguments.pop()
    name = function.names[0].removeprefix("operator ")
    if name == function.names[0]:
        return name if name == "current_date" else f"{name}({', '.join(arguments)})"
    if name == "array":
        return f"array[{', '.join(arguments * 2)}]"
    if name == "like":
        return f"{arguments[0]} like {' escape '.join(arguments[1:])}"
    return SPELLINGS.get(name, f"{name} {{}}" if len(arguments) == 1 else f"{{}} {name} {{}}").format(*arguments)


DISTINCT = {function.signature: function for overloads in FUNCTIONS.values() for function in overloads}


@pytest.mark.long
@pytest.mark.parametrize(
    "function", [pytest.param(each, id=key) for key, each in DISTINCT.items() if not each.volatile]
)
def test_a_function_takes_awkward_values_and_does_not_depend_on_batching(function):
    chance = random.Random(function.signature)
    events = [{"a": value, "b": value, "c": value} for value in AWKWARD]
    events += [{field: chance.choice(AWKWARD) for field in "abc"} for _ in range(60)]
    chance.shuffle(events)
    expression = some_call(function, chance)
    try:
        assert_batching_does_not_matter(f"* | extend out = {expression}", events, [1, 2, 40])
    except RuleError as error:
        assert "cannot be arrays" in str(error) or "not part of this kind" in str(error), expression


STAGES = [
    "where a is null or length(a) % 2 = 0",
    "extend b = concat(a, '!'), k1 = null, n = length(c)",
    "extend a = coalesce(k2, c), __time__ = 5",
    'project -wildcard "k*", a, j, b = a',
    "project-away b, k3",
    "project-rename a = b, b = a, k1 = k4",
    "parse-regexp a, '(\\d)?(\\w)' as k2, c",
    "parse-csv a as k5, b",
    "parse-json j",
    "parse-json -mode='preserve' -prefix='k' j",
    "parse-kv a, ',', '='",
    "parse-kv -regexp -mode='preserve' j, '(\\w+)\": \"(\\w*)'",
    "expand-values j as b",
    "expand-values -keep -limit=2 c as k1",
    "expand-values a",
    "pack-fields -keep as j",
    "pack-fields -ltrim='k' -exclude='a' as c",
    'log-to-metric -format -wildcard -names=\'["k*", "a"]\' -labels=\'["*"]\' | metric-to-metric -del_labels=\'["b"]\'',
]
KEYS = ["a", "b", "c", "1", "2", "", "__fields__", "\0", *(f"k{number}" for number in range(30))]


def some_event(chance):
    keys = chance.choice([["a", "b", "c"], chance.sample(KEYS[:5], 3), chance.sample(KEYS, chance.randrange(5))])
    return {key: chance.choice(AWKWARD) for key in keys}


@pytest.mark.long
def test_results_and_field_order_do_not_depend_on_how_rows_are_batched():
    chance = random.Random(2)
    for _ in range(50):
        events = [some_event(chance) | {"j": json.dumps(some_event(chance)), "__time__": 7} for _ in range(40)]
        rule = " | ".join(["*", *chance.choices(STAGES, k=chance.randint(1, 4))])
        assert_batching_does_not_matter(rule, events, sorted(chance.sample(range(40), 3)))


@pytest.mark.long
def test_parse_json_updates_each_row_as_a_dict_would():
    chance = random.Random(3)
    for _ in range(20):
        olds, news = ([{k: v for k, v in some_event(chance).items() if v is not None} for _ in range(50)] for _ in "ab")
        events = [old | {"j": json.dumps(new)} for old, new in zip(olds, news, strict=True)]
        expected = [list((old | new).items()) for old, new in zip(olds, news, strict=True)]
        assert [list(row.items()) for row in rows("* | parse-json j | project-away j", *events)] == expected


def refuse_constant(name):
    raise ValueError(name)


def test_json_is_valid_exactly_when_the_standard_library_says_so():
    chance = random.Random(4)
    words = [*"[]{},:", *"[]{},:", '"a"', '"a":', '"a":', "1", "1", " ", '"\\\\"', '"\\",]"', "01", "NaN", "\\", '"']
    texts = ["".join(chance.choices(words, k=chance.randrange(9))) for _ in range(20_000)]
    sound = re.findall(r'"(?:\\.|[^"])*"|.', '{"a":[1,{"b":2,"c":[[],{}]},"\\"]"],"d":{"e":[3,4]}}')
    for _ in range(10_000):
        changed, at = list(sound), chance.randrange(len(sound))
        changed[at : at + chance.randrange(3)] = chance.choices(words, k=chance.randrange(3))
        texts.append("".join(changed))
    members = jsontext.scan(pl.Series(texts))
    for text, valid, count in zip(texts, members.valid, members.counts, strict=True):
        try:
            value = json.loads(text, parse_constant=refuse_constant, object_pairs_hook=list)
        except ValueError:
            assert not valid, text
        else:
            assert valid and count == (len(value) if isinstance(value, list) else 0), text


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.long
@seeded(60)
@given(st.lists(JSON_VALUES, min_size=1, max_size=4), st.sampled_from([None, 1]))
def test_parsed_json_is_written_without_spaces_or_needless_escapes(values, indent):
    found = rows("* | extend j = json_parse(j)", *({"j": json.dumps(value, indent=indent)} for value in values))
    assert [row["j"] for row in found] == [json.dumps(v, ensure_ascii=False, separators=(",", ":")) for v in values]


@pytest.mark.long
def test_a_regex_matches_what_re2_matches():
    chance = random.Random(5)
    words = [
        *"ab1é-_ &~^$.|*+?(){}[]<#",
        "[",
        "]",
        "[^",
        "{2}",
        "{1,}",
        "{,2}",
        "(?i)a",
        "(?:",
        "[:alpha:]",
        "&&",
        "--",
    ]
    words += [rf"\{letter}" for letter in [*"dDwWsSb.<_-]zA", "x41", "101", "pL", "p{^Greek}", "Qa.\\E"]]
    texts = ["".join(chance.choices("aabA1é٣-_ &~^.{},2[]<#\n\v", k=chance.randrange(5))) for _ in range(150)]
    for _ in range(1500):
        source = "".join(chance.choices(words, k=chance.randint(1, 6)))
        try:
            expected = pc.match_substring_regex(pa.array(texts), source).to_pylist()
        except pa.ArrowInvalid:
            with pytest.raises(Unusable):
                Regex(source)
        else:
            assert Regex(source).matches(pl.Series(texts), Budget()).to_list() == expected, source


def test_parse_csv_cuts_a_line_as_the_standard_library_does():
    chance = random.Random(6)
    lines = ["".join(chance.choices('a,,"" ', k=chance.randrange(10))) for _ in range(2000)]
    found = rows("* | parse-csv line as a, b, c | project-away line", *({"line": line} for line in lines))
    assert [list(row.values()) for row in found] == [[*next(csv.reader([line])), "", "", ""][:3] for line in lines]
