"""What the conformance cases leave out. None stands for NULL."""

import pytest

from tests.transformations.spl.support import apply
from transformations.spl import to_rows

EVENT = {"s": "a-b-c", "re": "(-)b", "bad": "(", "j": '{"a": [1, "x", true], "é": "\\u00e9\\/\\u001F\\u0022"}'}
LOWEST = "-9223372036854775808"


def outcome(expression):
    result = apply(f"* | extend out = {expression}", [EVENT])
    return to_rows(result.sets["default"])[0].get("out"), result.failed


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (LOWEST, LOWEST),
        (f"{LOWEST} % -1", "0"),
        ("-7.5 % 2", "-1.5"),
        ("1e21", "1e+21"),
        ("1.5e-7", "1.5e-7"),
        ("0.000001", "0.000001"),
        ("123456789012345678.0", "123456789012345680.0"),
        ("round(1250, -2)", "1300"),
        ("round(-1250.0, -2)", "-1300.0"),
        ("round(1e300, 5)", "1e+300"),
        ("truncate(0.29, 2)", "0.29"),
        ("truncate(-1299, -2)", "-1200"),
        ("to_base(-255, 16)", "-ff"),
        (f"to_base({LOWEST}, 16)", "-8000000000000000"),
        ("bitwise_right_shift(-1, 60)", "15"),
        ("bitwise_left_shift(1, 64)", "0"),
        ("cast(' .5 ' as double)", "0.5"),
        ("1 in (1.0, -2)", "true"),
        ("-2 in (1, -2)", "true"),
        ("5 between null and 4", "false"),
        ("'a' like '%'", "true"),
        ("'' like '_'", "false"),
        ("s like concat('%', 'b', '%')", "true"),
        ("replace('ab', '', '-')", "-a-b-"),
        ("strpos('aaa', 'aa', 2)", "2"),
        ("strrpos('é-é-', 'é')", "3"),
        ("reverse('e' || chr(769))", "\u0301e"),
        ("substr(s, -5, 1)", "a"),
        ("split_to_map('a=1;', ';', '=')", '{"a":"1"}'),
        (r"unicode_unescape('\ud83d\ude80\ud83d')", "🚀\ufffd"),
        (r"ascii_unescape('\\n\q')", r"\n\q"),
        ("ascii_escape(chr(1))", r"\x01"),
        ("regexp_extract(s, re, 1)", "-"),
        ("regexp_extract(s, '(z)?a', 1)", None),
        (r"regexp_like('٣', '\d')", "false"),
        (r"regexp_extract_all('ab ab', '^(a)|\B(b)', 2)", '["","b","b"]'),
        ("regexp_extract_all('a' || chr(1) || 'b', '(.)', 1)", '["a","\\u0001","b"]'),
        ("regexp_replace(s, 'b', '$')", "a-$-c"),
        ("regexp_replace(s, 'b', '[$0]')", "a-[b]-c"),
        ("regexp_split('-a-', '-')", '["","a",""]'),
        ("json_extract(j, '$.é')", '"é/\\u001f\\""'),
        ("json_extract(j, '$.a[3]')", None),
        ("json_extract('{\"a\":null}', '$.a')", "null"),
        ("json_extract_scalar('{\"a\":1,\"a\":2}', '$.a')", "2"),
        ("json_array_contains('[1, \"2\"]', 2)", "false"),
        ("json_array_contains('[1, true]', true)", "true"),
        ("cast(json_parse('2.5') as bigint)", "3"),
        ("cast(json_parse('[1,null]') as array(double))", "[1.0,null]"),
        ("cast(json_parse('{\"1\":[2]}') as map(int, array(varchar)))", '{"1":["2"]}'),
        ("cast(array[nan()] as json)", '["NaN"]'),
        ("cast('1969-12-31 23:59:59.9999' as timestamp)", "1969-12-31T23:59:59.999"),
        ("cast(from_unixtime(-1) as date)", "1969-12-31"),
        ("cast('9999-12-31' as date)", "9999-12-31"),
        ("from_unixtime(1709622489.123)", "2024-03-05T07:08:09.123"),
        ("date('2024-03-05') < from_unixtime(1709622489)", "true"),
        ("date_add('year', 1, date('2024-02-29'))", "2025-02-28"),
        ("date_diff('month', date('2024-03-31'), date('2024-01-31'))", "-2"),
        ("date_parse('12:05 am 69', '%h:%i %p %y')", "2069-01-01T00:05:00.000"),
        ("date_parse('2024 366', '%Y %j')", "2024-12-31T00:00:00.000"),
        ("date_parse('friday, MARCH 1 2024', '%W, %M %e %Y')", "2024-03-01T00:00:00.000"),
        ("date_format(0, 'iso')", "iso"),
        ("format_datetime(0, 'HH''%o''''clock''')", "00%o'clock"),
        ("url_extract_host('http://me:pw@[::1]:80/')", "[::1]"),
        ("url_extract_parameter('/?flag&a=1#a=2', 'flag')", ""),
        ("url_decode('%ff%41')", "\ufffdA"),
        ("from_utf8(from_base64('aGk'))", "hi"),
        ("array_sort(array['b', null, 'a'])", '["a","b",null]'),
        ("array_max(array[1, null])", None),
        ("array_distinct(array[array[1], array[1], null, null])", "[[1],null]"),
        ("contains(array[1, null], 2)", None),
        ("array_sum(array[])", "0"),
        ("slice(array[1, 2, 3], -2, 5)", "[2,3]"),
        ("sequence(3, 1)", "[3,2,1]"),
        ("array[1] || array[2.5]", "[1.0,2.5]"),
        ("map(array['a', 'b'], array[1, 2]) = map(array['b', 'a'], array[2, 1])", "true"),
        ("reduce(array[0.5, 1], 0, (sum, x) -> sum + x, sum -> sum)", "1.5"),
        ("transform(array[1, 2], x -> transform(array[10], y -> x + y))", "[[11],[12]]"),
        ("transform(array[1], s -> s + 1)", "[2]"),
        ("if(s = '', cast(s as bigint), 0)", "0"),
        ("coalesce(1, 1 / 0)", "1"),
        ("s = '' and cast(s as bigint) > 0", "false"),
        ("case when s != '' then 1 when cast(s as bigint) > 0 then 2 end", "1"),
    ],
)
def test_the_expression_has_this_value_and_no_row_error(expression, text):
    assert outcome(expression) == (text, 0)


@pytest.mark.parametrize(
    "expression",
    [
        f"-({LOWEST})",
        f"abs({LOWEST})",
        f"{LOWEST} / -1",
        "4294967296 * 4294967296",
        "cast(100 as tinyint) + cast(100 as tinyint)",
        "array_sum(array[9223372036854775807, 1])",
        "1.0 / 0",
        "cast(nan() as bigint)",
        *(f"cast('{text}' as double)" for text in ["NaN", "inf", "1e", ".", "1e999", "0x1", "1_0"]),
        *(f"cast('{text}' as bigint)" for text in ["+", "-", "--1", "+-1", "1 2", "٣"]),
        "cast('2024-01-01 24:00' as timestamp)",
        "cast('2024-01-01 00:00+25:00' as timestamp)",
        "cast('9999-01-01' as timestamp)",
        "cast(json_parse('[1,\"x\"]') as array(bigint))",
        "cast(json_parse('{}') as array(bigint))",
        "date_parse('2023 366', '%Y %j')",
        "from_unixtime(1700000000000)",
        "chr(55296)",
        "codepoint('ab')",
        "lpad(s, 1700000000, 'x')",
        "split(s, '')",
        "regexp_like(s, bad)",
        "json_extract(s, '$.a')",
        "url_decode('%4')",
        "sequence(1, 10001)",
        "map(array[1, 1], array[1, 2])",
        "map(array[1], array[1, 2])",
        "map(array[1], array[1])[2]",
    ],
)
def test_the_expression_is_null_and_counts_a_row_error(expression):
    assert outcome(expression) == (None, 1)
