"""The conformance cases: each is a rule, input rows, and the result sets or a word of the rejection."""

import pytest

from tests.transformations.spl.support import CASES, preview
from transformations.spl import RuleError, compile_rule


def having(key):
    return pytest.mark.parametrize("case", [pytest.param(case, id=case["name"]) for case in CASES if key in case])


@pytest.mark.long
@having("expected")
def test_the_rule_gives_the_expected_rows(case):
    assert preview(case["rule"], case["input"]) == case["expected"]


@pytest.mark.long
@having("expected")
def test_the_rule_runs_on_a_batch_without_rows(case):
    assert preview(case["rule"], []) == {name: [] for name in case["expected"]}


@having("error")
def test_the_rule_is_rejected(case):
    with pytest.raises(RuleError) as caught:
        compile_rule(case["rule"])
    assert case["error"].lower() in str(caught.value).lower()
