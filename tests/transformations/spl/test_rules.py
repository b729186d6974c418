import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pytest

from jobsite.core.faults import Invalid
from tests.transformations.spl.support import apply, preview, rows
from transformations.spl import RowError, RuleError, compile_rule, list_functions, list_instructions, list_keywords

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize(
    ("rule", "place", "says"),
    [
        ("* | where a = 'x'\n  | prase-json a", (2, 5, "prase-json"), "Did you mean `parse-json`?"),
        ("* | extend a = lenght(b)", (1, 16, "lenght"), "Did you mean `length`?"),
        ("* | extend a = b + 1", (1, 18, "+"), "cast(x as bigint)"),
        ("* | extend a = coalesce(b, 1)", (1, 16, "coalesce"), "cast"),
        ("* | where a = 'open", (1, 15, "'"), "Close the string"),
        ("* | where a =", (1, 13, "="), "ends too early"),
        ("* | project end", (1, 13, "end"), '"end"'),
        ("* | project", (1, 5, "project"), "at least one field"),
        ("* | project a as b", (1, 18, "b"), "`as`"),
        ("* | project-rename t = __time__", (1, 24, "__time__"), "time fields"),
        ("* | project-rename a = x, b = x", (1, 31, "x"), "twice"),
        ("* | parse-csv -strict=1 a as b", (1, 15, "-strict"), "no value"),
        ("* | parse-csv -delim='abcd' a as b", (1, 22, "'abcd'"), "1 to 3"),
        ("* | parse-kv -regexp a, '(x)'", (1, 25, "'(x)'"), "two groups"),
        ("* | parse-regexp a, 'x'", (1, 5, "parse-regexp"), "needs `as`"),
        ("* | pack-fields -include='a)(b' as p", (1, 26, "'a)(b'"), "regex"),
        ("* | expand-values -limit=0 a", (1, 26, "0"), "1 or more"),
        ("* | log-to-metric -names='rt'", (1, 26, "'rt'"), "JSON"),
        ("* | extend a = regexp_replace(b, 'x', '$1')", (1, 34, "'x'"), "no group 1"),
        ("* | extend a = date_format(0, '%Q')", (1, 31, "'%Q'"), "`%Q`"),
        ("* | extend a = cast(b as hugeint)", (1, 26, "hugeint"), "no such type"),
        ("* | extend a = cast(true as date)", (1, 16, "cast"), "no cast"),
        ("* | extend a = 9223372036854775808", (1, 16, "9223372036854775808"), "too large"),
        ("* | extend a = mask(b)", (1, 16, "mask"), "no such function"),
        (".let a = *; .let a = *; $a", (1, 18, "a"), "already defined"),
    ],
)
def test_a_rule_error_gives_line_column_word_and_cause(rule, place, says):
    with pytest.raises(RuleError) as caught:
        compile_rule(rule)
    error = caught.value
    assert (error.line, error.column, error.word) == place
    assert isinstance(error, Invalid) and error.faults[0].field == "rule"
    assert str(error).startswith("Line {}, column {}, at `{}`: ".format(*place)) and says in str(error)


def test_rows_are_counted_once_however_many_copies_or_errors_they_have():
    rule = "* | expand-values v | extend n = cast(v as bigint) | where n > 0"
    result = apply(rule, [{"v": "[1,2]"}, {"v": '["x","y",3]'}, {"v": "[0]"}, {"v": "[]"}])
    assert (result.read, result.dropped, result.failed) == (4, 2, 1)
    assert result.errors == [RowError(1, 1, 34, "cast", "Cannot be cast to bigint.", value) for value in "xy"]


def test_a_row_in_any_result_set_is_not_dropped():
    result = apply(".let a = * | where k = 'a'; $a; * | where k = 'b'", [{"k": "a"}, {"k": "b"}, {"k": "c"}])
    assert result.dropped == 1


def test_only_the_first_row_errors_are_kept_as_samples():
    result = apply("* | parse-json j", [{"j": "{" * 500}] * 50)
    assert result.failed == 50
    assert [(error.row, len(error.value)) for error in result.errors] == [(row, 81) for row in range(10)]


def test_naming_a_result_set_twice_outputs_it_once():
    assert preview(".let a = *; $a; $a", [{"k": "1"}]) == {"a": [{"k": "1"}]}


def test_a_field_stays_in_place_only_in_the_rows_that_have_it():
    found = rows("* | extend a = 'new'", {"a": "1", "b": "2"}, {"b": "2"})
    assert [list(row) for row in found] == [["a", "b"], ["b", "a"]]


def test_a_renamed_field_keeps_its_place():
    assert list(rows("* | project-rename z = a", {"a": "1", "b": "2"})[0]) == ["z", "b"]


def test_a_rename_that_changes_the_type_leaves_no_old_value():
    rule = "* | extend n = cast(s as bigint) | project-rename old = n | extend old = old + 1 | project old"
    assert rows(rule, {"s": "1", "old": "text"}, {"old": "text"}) == [{"old": "2"}, {}]


def test_keys_that_trimming_makes_equal_are_packed_once():
    assert rows("* | pack-fields -ltrim='x_' as p", {"a": "1", "b": "2", "x_a": "3"}) == [{"p": '{"a":"3","b":"2"}'}]


def test_a_typed_number_becomes_a_metric():
    found = rows("* | extend n = 1.5 | log-to-metric -names='[\"n\"]' | project __value__", {"__time__": 1})
    assert found == [{"__time__": "1", "__value__": "1.5"}]


@pytest.mark.parametrize(
    ("rule", "names"),
    [
        ("", ["a", "b"]),
        ("* | parse-regexp a, '(.)' as c | project-away a | extend n = 1", ["b", "c", "n"]),
        ("* | parse-json a", None),
        ('* | parse-kv a | project -wildcard "x*"', None),
        ("* | parse-json a | project b, y = x", ["b", "y"]),
        ("* | parse-json a | pack-fields as p", ["p"]),
        ("* | project a; * | project c = b", ["a", "c"]),
    ],
)
def test_the_output_schema_is_known_unless_the_data_decides(rule, names):
    expected = names and pa.schema(dict.fromkeys(names, pa.large_string()))
    assert compile_rule(rule).schemas(["a", "b"]) == {"default": expected}


def test_importing_the_package_loads_no_engine():
    code = "import sys, transformations.spl.command; print({'polars', 'pyarrow', 'lark', 'django'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "set()\n"


def test_the_editor_is_given_the_words_of_the_language():
    assert "parse-kv" in {entry.name for entry in list_instructions()}
    assert {"cast", "substring", "reduce"} <= {name for each in list_functions() for name in (each.name, *each.aliases)}
    assert {"between", "bigint"} <= set(list_keywords())


def test_the_manual_describes_every_instruction():
    manual = (ROOT / "docs/reference/spl.md").read_text("utf-8")
    assert all(f"### {entry.name}\n" in manual for entry in list_instructions())
