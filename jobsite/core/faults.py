"""The errors that a user can cause. Pages, the API and job processes all speak in these."""

import difflib
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from pydantic import ValidationError

MOST_FAULTS = 1000
# What to say, and for which of pydantic's kinds of error. Its own words speak of inputs, types and classes.
_PLAIN_WORDS = {
    kind: words
    for words, kinds in {
        "This is required.": "missing",
        "Unknown key `{key}`.": "extra_forbidden",
        "Give a number above {gt}.": "greater_than",
        "Give {ge} or more.": "greater_than_equal",
        "Give a number below {lt}.": "less_than",
        "Give {le} or less.": "less_than_equal",
        "Give a whole number.": "int_type int_parsing int_parsing_size int_from_float",
        "Give a number.": "float_type float_parsing finite_number decimal_type decimal_parsing",
        "Give `true` or `false`.": "bool_type bool_parsing",
        "Give text. In YAML or JSON, put it in quotes.": "string_type string_unicode",
        "Give at least {min_length} characters.": "string_too_short",
        "Give at most {max_length} characters.": "string_too_long",
        "This has characters or a form that it may not have. It must match `{pattern}`.": "string_pattern_mismatch",
        "Give a list.": "list_type tuple_type set_type",
        "Give at least {min_length} entries.": "too_short",
        "Give at most {max_length} entries.": "too_long",
        "Give keys with their values.": "dict_type mapping_type model_type model_attributes_type dataclass_type",
        "Choose {expected}.": "literal_error enum",
        "{discriminator} must be one of {expected_tags}.": "union_tag_invalid",
        "{discriminator} is required.": "union_tag_not_found",
        "Give a date, as in `2027-01-31`.": "date_type date_parsing date_from_datetime_parsing "
        "date_from_datetime_inexact",
        "Give a time, as in `2027-01-31T09:30:00Z`.": "datetime_type datetime_parsing datetime_from_date_parsing",
        "Give the time with its zone, as in `2027-01-31T09:30:00Z`.": "timezone_aware",
    }.items()
    for kind in kinds.split()
}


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
    details = error.errors(include_url=False, include_input=False)
    # A default that depends on a faulty key is no fault of its own.
    details = [detail for detail in details if detail["type"] != "default_factory_not_called"]
    return first_faults(fault_at(detail["loc"], detail, stage) for detail in details)


def first_faults(faults: Iterable[Fault]) -> list[Fault]:
    first = list(islice(faults, MOST_FAULTS + 1))
    first[MOST_FAULTS:] = [Fault(f"There are more faults than these {MOST_FAULTS:,}.")] if first[MOST_FAULTS:] else []
    return first


def fault_at(location: Iterable[str | int], detail: Mapping[str, Any], stage: str | None = None) -> Fault:
    """Put one of pydantic's error details into plain words."""
    field = ".".join(map(str, location)) or None
    kind, facts = detail["type"], detail.get("ctx") or {}
    if facts.get("min_length") == 1:
        return Fault("This must not be empty.", field, stage)
    if kind not in _PLAIN_WORDS:
        return Fault(detail["msg"].removeprefix("Value error, "), field, stage)
    shown = {name: _shown(fact) for name, fact in facts.items()}
    return Fault(_PLAIN_WORDS[kind].format(key=field, **shown), field, stage)


def _shown(fact: object) -> str:
    if isinstance(fact, int | float):
        return f"{fact:,}".removesuffix(".0")
    # Pydantic lists choices as `'a', 'b' or 'c'`.
    return re.sub(r"'([^']*)'", r"`\1`", str(fact))


def did_you_mean(word: str, candidates: Iterable[str]) -> str | None:
    close = difflib.get_close_matches(word, list(candidates), n=1)
    return f"Did you mean `{close[0]}`?" if close else None
