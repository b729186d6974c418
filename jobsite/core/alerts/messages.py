"""What an alert says, as plain text. Each kind of channel makes that text harmless in its own format."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.utils.text import capfirst

from jobsite.core.access.models import Resource

MAX_CAUSE_CHARACTERS = 1000
MAX_LOG_CHARACTERS = 2000
MAX_LOG_LINES = 20
_LOG_HEADING = "Last log lines:\n"
# Terminal colours, control characters, and what neither PostgreSQL nor UTF-8 can hold.
_UNPRINTABLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Event(models.TextChoices):
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    RECOVERED = "recovered"
    LATE = "late"
    APPROVAL = "approval"
    CHECK = "check"
    TEST = "test"


@dataclass(frozen=True)
class Message:
    project: str
    kind: str
    name: str
    title: str
    path: str
    run_id: int | None = None
    attempt: int | None = None
    attempts: int | None = None
    failures: int = 0
    cause: str = ""
    log_tail: str = ""
    # No recovery will end what it tells of, so it is an incident of its own.
    one_off: bool = False

    @classmethod
    def about(cls, resource: Resource, news: str, path: str, cause: str = "", log_tail: str = "", **run: Any) -> Self:
        """`news` completes a sentence that starts with the resource: "failed on attempt 3 of 3"."""
        assert resource.project is not None
        project = resource.project.name
        title = f"{capfirst(resource.kind_label)} {project}/{resource.name} {news}"
        return cls(
            project, resource.kind, resource.name, title, path, cause=_start(cause), log_tail=_end(log_tail), **run
        )

    @property
    def url(self) -> str:
        return settings.SITE_URL + self.path

    @property
    def link_label(self) -> str:
        return "Open in Jobsite" if self.run_id is None else f"Open run {self.run_id}"

    @property
    def details(self) -> str:
        """The part that users' code can write. The title holds only names and numbers."""
        return "\n\n".join(filter(None, [self.cause, self.log_tail and _LOG_HEADING + self.log_tail]))

    def shortened(self, room: int) -> Self:
        """With details of at most `room` characters: the start of the cause, then the end of the log."""
        cause = cut_end(self.cause, room)
        return replace(self, cause=cause, log_tail=_cut_start(self.log_tail, room - len(f"{cause}\n\n{_LOG_HEADING}")))

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, [f"{self.title}.", self.details, self.url]))


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("", "\n".join(text.splitlines())).strip("\n")


def _start(cause: str) -> str:
    return cut_end(_printable(cause).strip(), MAX_CAUSE_CHARACTERS)


def _end(log: str) -> str:
    return _cut_start("\n".join(_printable(log).split("\n")[-MAX_LOG_LINES:]).rstrip(), MAX_LOG_CHARACTERS)


def cut_end(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - 1] + "…" if room > 1 else ""


def _cut_start(text: str, room: int) -> str:
    return cut_end(text[::-1], room)[::-1]
