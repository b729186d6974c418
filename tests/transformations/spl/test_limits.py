import pytest

from tests.transformations.spl.support import apply, batch_of, rows
from transformations.spl import RuleError, TooCostly, budget, compile_rule


@pytest.mark.parametrize(
    ("rule", "says"),
    [
        pytest.param("* -- " + "é" * 70_000, "128 KB", id="size"),
        pytest.param("*" + " | where true" * 65, "64 instructions", id="stages"),
        pytest.param("* | where " + "not " * 5000 + "true", "100 levels", id="nesting"),
        pytest.param("* | extend a = 1" + " | extend a = array[a]" * 9, "8 levels", id="types"),
        pytest.param("* | where " + "any_match(array[1], x -> " * 5 + "true" + ")" * 5, "4 levels", id="lambdas"),
        pytest.param("* | where regexp_like(a, '" + "a{999}" * 11 + "')", "10,000 characters", id="regex"),
        pytest.param("* | parse-json -path='$" + ".a" * 65 + "' a", "64 steps", id="path"),
    ],
)
def test_a_rule_past_a_limit_is_refused(rule, says):
    with pytest.raises(RuleError, match=says):
        compile_rule(rule)


def test_a_rule_at_the_limits_runs():
    nested = "if(a = 'x', " * 90 + "'deep'" + ")" * 90
    chain = " or ".join(f"a = '{number}'" for number in range(200))
    rule = f"* | where {chain} or a = 'x' | extend b = {nested}" + " | where true" * 62
    assert rows(rule, {"a": "x"}) == [{"a": "x", "b": "deep"}]


@pytest.mark.long
@pytest.mark.parametrize(
    "steps",
    [
        pytest.param(" | extend a = a || a" * 60, id="doubling"),
        pytest.param(" | extend a = replace(replace(replace(a, 'x', a), 'x', a), 'x', a)", id="replace"),
        pytest.param(" | extend a = regexp_replace(a, '', '$0 and so on and on')" * 20, id="regexp_replace"),
        pytest.param(" | extend a = transform(sequence(1, 999), x -> sequence(1, 9999))", id="nested arrays"),
        pytest.param(" | extend s = sequence(1, 999) | extend a = transform(s, x -> s[x])", id="captured array"),
        pytest.param(" | extend a = reduce(sequence(1, 99), a, (s, x) -> s || s, s -> s)", id="reduce"),
        pytest.param(" | extend a = repeat(lpad(a, 9999, 'y'), 9999)", id="repeat"),
        pytest.param(" | expand-values -keep j as item" * 40, id="expand-values"),
        pytest.param(" | pack-fields -keep as p" * 60, id="pack-fields"),
        pytest.param(f' | extend "{"n" * 100_000}" = 1', id="long name"),
        pytest.param(" | extend b = 1; *" * 3000, id="outputs"),
    ],
)
def test_a_rule_that_blows_its_rows_up_is_stopped(steps, monkeypatch):
    monkeypatch.setattr(budget, "BASE_BYTES", 2 * budget.MB)
    with pytest.raises(TooCostly, match="memory"):
        apply("*" + steps, [{"a": "x" * 100, "j": "[1,2,3]"}] * 100)


@pytest.mark.parametrize(
    "expression",
    [
        "reduce(sequence(1, 9999), 0, (s, x) -> reduce(sequence(1, 9999), s, (t, y) -> t + y, t -> t), s -> s)",
        "regexp_replace(a, '.*[^A-Z]|[A-Z]', 'y')",
        "strpos(a, 'A', 999999)",
    ],
)
def test_a_rule_that_would_run_for_minutes_is_stopped(expression, monkeypatch):
    rule = compile_rule(f"* | extend out = {expression}")
    monkeypatch.setattr(budget, "BASE_SECONDS", 0.1)
    monkeypatch.setattr(budget, "SECONDS_PER_MB", 0)
    with pytest.raises(TooCostly, match="processor time"):
        rule.apply(batch_of([{"a": "A" * 1_000_000}]))
