"""What Jobsite itself writes to standard error: lines for people, or one JSON object a line."""

import json
import logging
import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ImproperlyConfigured

_LEVELS = ("DEBUG", "INFO", "WARNING", "ERROR")
_OWN_PACKAGES = ("jobsite", "transformations", "jobs", "schedules")
# Django and gunicorn log the address of a request that fails. These parts of one let their holder log in.
_CREDENTIAL = re.compile(r"(/login/(?:reset|invitation|link)/|[?&]code=)[^\s&]+")

_subject: ContextVar[Mapping[str, object]] = ContextVar("subject")


@contextmanager
def about(**fields: object) -> Iterator[None]:
    """Whatever this thread logs within the block has these fields."""
    outer = _subject.set({**_subject.get({}), **fields})
    try:
        yield
    finally:
        _subject.reset(outer)


class TextLines(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("{asctime} {levelname} {name}: {message}", style="{")

    def format(self, record: logging.LogRecord) -> str:
        return _without_credentials(super().format(record))


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "message": _without_credentials(record.getMessage()),
            "logger": record.name,
            "part": record.processName,
            "host": socket.gethostname(),
            "pid": record.process,
            **_subject.get({}),
        }
        if record.exc_info:
            line["exception"] = _without_credentials(self.formatException(record.exc_info))
        return json.dumps(line, default=str)


def _without_credentials(text: str) -> str:
    return _CREDENTIAL.sub(r"\1***", text)


def logging_config(level: str, form: str) -> dict[str, Any]:
    formatters = {"text": TextLines, "json": JsonLines}
    if form not in formatters:
        raise ImproperlyConfigured(f"JOBSITE_LOG_FORMAT must be `text` or `json`, not {form!r}.")
    if level not in _LEVELS:
        raise ImproperlyConfigured(f"JOBSITE_LOG_LEVEL must be DEBUG, INFO, WARNING or ERROR, not {level!r}.")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"line": {"()": formatters[form]}},
        "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "line"}},
        # Below WARNING, libraries log addresses, headers and tasks' arguments.
        "root": {"handlers": ["console"], "level": max(level, "WARNING", key=_LEVELS.index)},
        "loggers": {
            **{package: {"level": level} for package in _OWN_PACKAGES},
            # This takes away Django's own handlers and level.
            "django": {"level": "NOTSET"},
            "django.request": {"level": "ERROR"},
        },
    }
