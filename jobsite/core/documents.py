"""The base of what users write: one typed document serves a page's form and its API call."""

import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from jobsite.core.faults import MOST_FAULTS, Invalid, faults_of

NAME_PATTERN = r"[a-z0-9][a-z0-9_-]{0,63}"
NAME_RULE = "Use up to 64 lower-case letters, digits, `-` and `_`, starting with a letter or digit."

DisplayName = Annotated[str, Field(max_length=200)]
Description = Annotated[str, Field(max_length=10_000)]


class Document(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    # Keys that GET adds, so that its reply can be PUT back.
    read_only: ClassVar[frozenset[str]] = frozenset({"name", "rid", "project", "created_at", "updated_at"})

    @model_validator(mode="before")
    @classmethod
    def _ignore_read_only_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        if len(data) > MOST_FAULTS:
            raise ValueError(f"It has {len(data):,} keys, far more than there are settings.")
        return {key: value for key, value in data.items() if key not in cls.read_only}

    @classmethod
    def checked(cls, data: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise Invalid.of(faults_of(error)) from error


class Part(Document):
    """A document nested in another."""

    read_only = frozenset()


def same_json(one: Any, other: Any) -> bool:
    """Compared as JSON text, since Python takes `1` and `true` for the same."""
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def json_size(value: Any) -> int:
    return len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))


def default_of(document: BaseModel, key: str) -> Any:
    """It may depend on the document's other keys."""
    return type(document).model_fields[key].get_default(call_default_factory=True, validated_data=vars(document))


def check_name(name: str, field: str = "name") -> None:
    if not re.fullmatch(NAME_PATTERN, name):
        raise Invalid(f"`{name[:80]}` is not a valid name.", field, hint=NAME_RULE)


def _valid_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(f"`{name[:80]}` is not a valid name. {NAME_RULE}")
    return name


def _valid_reference(reference: str) -> str:
    for name in reference.split("/", 1):
        _valid_name(name)
    return reference


Name = Annotated[str, AfterValidator(_valid_name)]
# `name`, or `other-project/name`.
Reference = Annotated[str, AfterValidator(_valid_reference)]

MAIN = "main"
