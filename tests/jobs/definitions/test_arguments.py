from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.definitions.arguments import words
from transformations.pipelines.macros import Values

JOB = "/projects/sales/jobs/load"
# Midnight in Berlin, after the day on which its clocks went forward.
MIDNIGHT = Values({}, datetime(2026, 3, 29, 22, tzinfo=UTC), timezone="Europe/Berlin")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("--date ${logical_date} --since=${logical_date(-1d)}", ["--date", "2026-03-30", "--since=2026-03-29"]),
        ("${midnight(-1d)} ${midnight}", ["2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"]),
        ("${logical_time(yyyy-MM-dd HH, -1h, UTC)}", ["2026-03-29 21"]),
        ("'a | $(b)' \"c > d\" \\$e $${f} ''", ["a | $(b)", "c > d", "$e", "${f}", ""]),
        ("${output(rows)}/part.parquet", ["/my outputs/part.parquet"]),
    ],
)
def test_arguments_are_split_as_by_a_shell_and_get_the_runs_own_day(line, expected):
    assert words(line, MIDNIGHT, {"output": {"rows": Path("/my outputs")}}) == expected


@settings(derandomize=True, deadline=None)
@given(st.text(" '\"\\$|;{}()a\n", max_size=8))
def test_a_parameters_value_is_one_word_whatever_it_holds(value):
    assert words("a ${x} '${x}'", Values({"x": value}), {}) == ["a", value, value]


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('"$(date +%F)"', "`$(` would do nothing"),
        ("$HOME", "`$HOME` would do nothing"),
        (">> out.log", "`>>` would do nothing"),
        ("'open", "no closing quotation"),
        ("${absent}", "No parameter `absent`"),
        ("${output(absent)}", "no output `absent`"),
        ("${secret(KEY)}", "A secret cannot be an argument"),
        ("${midnight(yesterday)}", "not an offset"),
        ("${midnight}", "both a macro and a parameter"),
    ],
)
def test_arguments_that_cannot_work_are_refused_when_the_job_is_saved(api, editor, line, complaint):
    job = {"type": "script", "code": "true", "params": {"midnight": "00:00"}, "arguments": line}
    [error] = api(editor).put(JOB, job).json()["errors"]
    assert (error["field"], complaint in error["message"]) == ("arguments", True)
