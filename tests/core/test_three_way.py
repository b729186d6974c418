import random

import pytest

from jobsite.core.changes import Merge


def test_changes_to_lines_that_lie_apart_are_all_kept():
    for seed in range(200):
        chance = random.Random(seed)
        base, theirs, mine, both = [], [], [], []
        for number in range(chance.randint(1, 12)):
            old, new = [f"line {number}\n"], [f"new {number}.{each}\n" for each in range(chance.randint(0, 2))]
            who = chance.choice([(), ("theirs",), ("mine",), ("theirs", "mine")])
            for lines, changes in ((base, False), (theirs, "theirs" in who), (mine, "mine" in who), (both, who)):
                lines += [*(new if changes else old), f"between {number}\n"]
        merge = Merge(*map("".join, (base, theirs, mine)))
        assert (merge.result, merge.contested) == ("".join(both), []), seed


def stages(**configs):
    return {"stages": [{"name": name, **config} for name, config in configs.items()]}


@pytest.mark.parametrize(
    "base, theirs, mine, result, contested",
    [
        ({"a": 1, "b": 1}, {"a": True, "b": 1}, {"a": 1, "c": None}, {"a": True, "c": None}, []),
        ({"a": 1, "b": 1}, {"b": 2}, {"a": 2, "b": 1}, {"a": 2, "b": 2}, ["a"]),
        ({"c": "a\nb\n"}, {"c": "A\nb\n"}, {"c": "a\nB\n"}, {"c": "a\nB\n"}, ["c"]),
        ({"c": "a\n"}, {"c": "a\nb\n"}, {"c": "a\nc\n"}, {"c": "a\nc\n"}, ["c"]),
        (stages(a={}), stages(a={}, b={}), stages(a={"x": 1}), stages(a={"x": 1}, b={}), []),
        (stages(a={}), stages(), stages(a={"x": 1}), stages(a={"x": 1}), ["stages.a"]),
        (stages(a={}), stages(a={"position": 1}), stages(a={"position": 2}), stages(a={"position": 2}), []),
        ({"trigger": {"a": 1}}, {"trigger": {"b": 1}}, {"trigger": {"c": 1}}, {"trigger": {"c": 1}}, ["trigger"]),
    ],
)
def test_documents_are_joined_key_by_key_and_stage_by_stage(base, theirs, mine, result, contested):
    merge = Merge(base, theirs, mine)
    assert (repr(merge.result), merge.contested) == (repr(result), contested)


@pytest.mark.parametrize(
    "theirs, mine, result, contested",
    [
        ("cab", "abcm", "cabm", []),
        ("atbc", "abcm", "atbcm", []),
        ("tabc", "cba", "tcba", []),
        ("abct", "abcm", "abctm", []),
        ("ac", "cbam", "cam", []),
        ("bac", "acb", "acb", ["columns"]),
    ],
)
def test_a_list_keeps_the_order_that_either_has_given_it(theirs, mine, result, contested):
    merge = Merge(*({"columns": [{"name": name} for name in names]} for names in ("abc", theirs, mine)))
    assert ("".join(column["name"] for column in merge.result["columns"]), merge.contested) == (result, contested)
