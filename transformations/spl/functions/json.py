from collections.abc import Callable

import polars as pl

from .. import casts, jsontext
from ..types import BOOLEAN, VARCHAR
from ..vectors import Items, pick
from .registry import Call, Family, Kernel

family = Family()


def _members(call: Call, texts: pl.Series) -> jsontext.Members:
    return call.rows.json_members(texts, call.token)


def _at_path(finish: Callable[[pl.Series], pl.Series]) -> Callable[[str], Kernel]:
    def factory(text: str) -> Kernel:
        path = jsontext.parse_path(text)
        return lambda call, texts: finish(jsontext.follow(texts, _members(call, texts), path, call.budget))

    return factory


def _scalar(values: pl.Series) -> pl.Series:
    return jsontext.as_text(pick(~values.str.contains(r"^[\[{]"), values))


def _size(values: pl.Series) -> pl.Series:
    return pick(values.is_not_null(), pl.Series(jsontext.scan(values).counts))


family.add("json_extract(j json, path! varchar) -> json", "The value at the path, or NULL", _at_path(jsontext.compact))
family.add(
    "json_extract_scalar(j json, path! varchar) -> varchar",
    "The string, number or boolean at the path, as text; otherwise NULL",
    _at_path(_scalar),
)
family.add("json_size(j json, path! varchar) -> bigint", "The members at the path; 0 for a scalar", _at_path(_size))
family.add("json_parse(s json) -> json", "Text as JSON", _at_path(jsontext.compact)("$"))
family.add("json_format(j json) -> varchar", "JSON as text", _at_path(jsontext.compact)("$"))


@family.define("json_array_length(j json) -> bigint", "The number of elements; NULL if it is not an array")
def json_array_length(call: Call, texts: pl.Series) -> pl.Series:
    members = _members(call, texts)
    return pick(pl.Series(members.is_array), pl.Series(members.counts))


@family.define(
    "json_array_contains(j json, value O) -> boolean",
    "Whether the array has this string, number or boolean; NULL if it is not an array",
)
def json_array_contains(call: Call, texts: pl.Series, wanted: pl.Series) -> pl.Series:
    members, kind = _members(call, texts), call.types[1]
    values = members.values
    if kind == VARCHAR:
        values = jsontext.as_text(pick(values.str.starts_with('"'), values))
    else:
        values = casts.cast(pick(values.is_in(["true", "false"]) == (kind == BOOLEAN), values), VARCHAR, kind)
    found = Items(values, members.owner, len(texts)).any(values == wanted.gather(members.owner))
    return pick(pl.Series(members.is_array), found)


@family.define("is_json_scalar(j json) -> boolean", "Whether it is neither an object nor an array")
def is_json_scalar(call: Call, texts: pl.Series) -> pl.Series:
    members = _members(call, texts)
    return pick(pl.Series(members.valid), pl.Series(members.kind == 0))
