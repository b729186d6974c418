import json
import logging
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from jobsite.core.log_lines import JsonLines, TextLines, about, logging_config


def record(message, *arguments, error=None):
    return logging.LogRecord("jobs", logging.ERROR, "", 0, message, arguments, error)


def test_a_json_line_is_one_line_whatever_it_holds():
    try:
        raise ValueError("two\nlines")
    except ValueError:
        line = JsonLines().format(record('"%s"', "é\n}", error=sys.exc_info()))
    assert "\n" not in line
    assert json.loads(line)["message"] == '"é\n}"'
    assert json.loads(line)["exception"].endswith("ValueError: two\nlines")


def test_fields_hold_within_their_block_only():
    with about(run=7), about(job="load"):
        inside = json.loads(JsonLines().format(record("a")))
    assert (inside["run"], inside["job"]) == (7, "load")
    assert "run" not in json.loads(JsonLines().format(record("a")))


@pytest.mark.parametrize("lines", [TextLines, JsonLines])
@pytest.mark.parametrize("path", ["/login/reset/3/hidden", "/login/invitation/hidden", "/callback?code=hidden&a=1"])
def test_a_link_that_logs_in_is_not_logged(lines, path):
    line = lines().format(record("Internal Server Error: %s", path))
    assert "hidden" not in line
    assert "***" in line


def test_libraries_stay_quiet_below_warning():
    levels = [logging_config(level, "text")["root"]["level"] for level in ("DEBUG", "INFO", "ERROR")]
    assert levels == ["WARNING", "WARNING", "ERROR"]


def test_an_unknown_format_is_refused_with_the_choices():
    with pytest.raises(ImproperlyConfigured, match="JOBSITE_LOG_FORMAT must be `text` or `json`, not 'xml'"):
        logging_config("INFO", "xml")
