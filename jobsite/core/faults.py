"""The errors that a user can cause. Pages, the API and job processes all speak in these."""

import difflib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import islice
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from pydantic import ValidationError

MOST_FAULTS = 1000


@dataclass(frozen=True)
class Fault:
    """One thing that is wrong, pinned to its place, with what to do about it."""

    message: str
    field: str | None = None
    stage: str | None = None
    hint: str | None = None

    def as_dict(self) -> dict[str, str]:
        return {key: value for key, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        place = f"Stage `{self.stage}`: " if self.stage else ""
        return place + " ".join(filter(None, [self.message, self.hint]))


class Refusal(Exception):
    """A request that is turned down; `status` is its HTTP status."""

    status = 400

    def __init__(self, message: str, field: str | None = None, stage: str | None = None, hint: str | None = None):
        super().__init__(message)
        self.faults = [Fault(message, field, stage, hint)]

    @classmethod
    def of(cls, faults: Iterable[Fault]) -> Self:
        refusal = cls("")
        refusal.faults = list(faults)
        return refusal

    def __str__(self) -> str:
        return "\n".join(map(str, self.faults))


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    """Not there, or not visible: the two must look the same."""

    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class Unavailable(Refusal):
    status = 503


class DiskFull(Refusal):
    status = 507


def faults_of(error: "ValidationError", stage: str | None = None) -> list[Fault]:
    details = error.errors(include_url=False, include_context=False, include_input=False)
    return first_faults(fault_at(detail["loc"], detail["type"], detail["msg"], stage) for detail in details)


def first_faults(faults: Iterable[Fault]) -> list[Fault]:
    first = list(islice(faults, MOST_FAULTS + 1))
    first[MOST_FAULTS:] = [Fault(f"There are more faults than these {MOST_FAULTS:,}.")] if first[MOST_FAULTS:] else []
    return first


def fault_at(location: Iterable[str | int], kind: str, message: str, stage: str | None = None) -> Fault:
    """Put one of pydantic's error details into plain words."""
    field = ".".join(map(str, location)) or None
    plainer = {"missing": "This is required.", "extra_forbidden": f"Unknown key `{field}`."}
    return Fault(plainer.get(kind, message.removeprefix("Value error, ")), field, stage)


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    close = difflib.get_close_matches(word, list(candidates), n=1)
    return f"Did you mean `{close[0]}`?" if close else None
