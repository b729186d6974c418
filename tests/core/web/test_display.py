import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from django.conf import settings

from jobsite.core.web import display


@pytest.mark.parametrize(
    ("length", "text"),
    [
        (None, "–"),
        (-1, "0ms"),
        (0.0421, "42ms"),
        (0.9999, "1s"),
        (2.54, "2.5s"),
        (59.6, "1m"),
        (timedelta(seconds=125), "2m 5s"),
        (3605, "1h"),
        (timedelta(days=2, hours=3, minutes=4), "2d 3h"),
    ],
)
def test_a_duration_shows_its_two_largest_units(length, text):
    assert display.duration(length) == text


@pytest.mark.parametrize(
    ("size", "text"), [(None, "–"), (0, "0 B"), (1023, "1,023 B"), (1536, "1.5 KB"), (2**20 - 1, "1 MB")]
)
def test_a_size_takes_the_unit_that_fits(size, text):
    assert display.byte_size(size) == text


def test_numbers_are_grouped():
    assert [display.number(value) for value in (336776, 1234.5, 2.0, None)] == ["336,776", "1,234.50", "2", "–"]


def test_a_time_says_its_zone():
    assert 'title="2024-03-01 09:30:00 UTC"' in display.when(datetime(2024, 3, 1, 9, 30, tzinfo=UTC))


def test_text_in_and_around_backticks_stays_text():
    assert display.backticks("<b> `<i>` `") == "&lt;b&gt; <code>&lt;i&gt;</code> `"


def test_every_icon_that_a_template_names_is_vendored():
    templates = "".join(path.read_text() for path in Path(settings.TEMPLATES[0]["DIRS"][0]).rglob("*.html"))
    named = set(re.findall(r'(?:\{% icon |\{% empty_state | icon=)"([a-z0-9-]+)"', templates))
    assert "plus" in named
    assert not named - {path.stem for path in display.ICONS.iterdir()}
