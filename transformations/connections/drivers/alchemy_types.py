"""Between Arrow's types and values, and those of SQLAlchemy and its drivers."""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from sqlalchemy.dialects import mssql, mysql, oracle
from sqlalchemy.types import NullType, TypeEngine

from transformations.connections.drivers.database import MOST_DIGITS, UNSIZED, Family, decimal_or_text, family_of
from transformations.reader.shapes import is_number
from transformations.schema import cells

TIME, INSTANT = pa.timestamp("us"), pa.timestamp("us", "UTC")
KEY_LENGTH = 255
MYSQL = ("mysql", "mariadb")
_OF_CLASSES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    Decimal: UNSIZED,
    datetime: TIME,
    date: pa.date32(),
    **dict.fromkeys([bytes, bytearray, memoryview], pa.binary()),
    str: pa.string(),
}
# The numbers by which these servers name their types, whatever the driver.
_POSTGRESQL_CODES = {16: bool, 17: bytes, 1700: Decimal, 1082: date, 1114: datetime, 1184: datetime}
_POSTGRESQL_CODES |= dict.fromkeys([20, 21, 23], int) | dict.fromkeys([700, 701], float)
_POSTGRESQL_INSTANT = 1184
_MYSQL_CODES = {0: Decimal, 246: Decimal, 4: float, 5: float, 7: datetime, 12: datetime, 10: date, 16: bytes}
_MYSQL_CODES |= dict.fromkeys([1, 2, 3, 8, 9, 13], int)


def reflected_type(type: TypeEngine[Any]) -> pa.DataType | None:
    """Of a table's column, unless only its values can tell."""
    if isinstance(type, sa.Float):
        return pa.float64()
    if isinstance(type, sa.Numeric):
        return decimal_or_text(type.precision, type.scale or 0) if type.precision else UNSIZED
    if isinstance(type, mysql.BIGINT) and type.unsigned:
        return pa.decimal128(20, 0)
    if isinstance(type, sa.DateTime) and type.timezone:
        return INSTANT
    with suppress(NotImplementedError):
        return _OF_CLASSES.get(type.python_type)
    return None


def reflected_family(type: TypeEngine[Any]) -> Family:
    if isinstance(type, sa.JSON | sa.ARRAY):
        return "json" if isinstance(type, sa.JSON) else "array"
    if isinstance(type, mysql.BIT | mysql.YEAR):
        return "whole"
    return family_of(reflected_type(type) or pa.string())


def described_type(entry: Sequence[Any], dialect: sa.Dialect) -> pa.DataType | None:
    """From an entry of a cursor's description, if that tells."""
    code, precision, scale = entry[1], entry[4], entry[5]
    kind: Any = code if isinstance(code, type) else None
    if dialect.name == "postgresql":
        if code == _POSTGRESQL_INSTANT:
            return INSTANT
        kind = _POSTGRESQL_CODES.get(code, str)
    elif dialect.name in MYSQL:
        # Text and bytes share their codes. The precision counts a sign and a point.
        kind, precision = _MYSQL_CODES.get(code), precision and min(precision, MOST_DIGITS)
    elif _is_of(code, dialect, "STRING"):
        kind = str
    elif _is_of(code, dialect, "NUMBER") and precision and scale is not None and scale >= 0:
        kind = kind or Decimal
    if kind is Decimal and precision and scale is not None:
        return decimal_or_text(precision, scale)
    return _OF_CLASSES.get(kind)


def sampled_type(values: Sequence[Any], entry: Sequence[Any], dialect: sa.Dialect) -> pa.DataType:
    kinds = {type(value) for value in values if value is not None}
    if not kinds and _is_of(entry[1], dialect, "NUMBER"):
        return UNSIZED
    if not kinds and _is_of(entry[1], dialect, "DATETIME"):
        return TIME
    if kinds == {datetime} and any(value and value.tzinfo for value in values):
        return INSTANT
    if len(kinds) > 1 and kinds <= {int, float, Decimal}:
        return pa.float64() if float in kinds else UNSIZED
    return _OF_CLASSES.get(kinds.pop(), pa.string()) if len(kinds) == 1 else pa.string()


def _is_of(code: Any, dialect: sa.Dialect, group: str) -> bool:
    return code is not None and getattr(dialect.loaded_dbapi, group, None) == code


def to_arrow(values: Sequence[Any], type: pa.DataType) -> pa.Array:
    """Raises ValueError, TypeError or ArithmeticError, as Arrow does, if a value would change."""
    if pa.types.is_decimal(type):
        with suppress(TypeError):
            return pa.array(values, type)
        return pa.array([value if value is None else Decimal(str(value)) for value in values], type)
    if pa.types.is_string(type):
        with suppress(ValueError, TypeError, ArithmeticError):
            if (found := pa.array(values)).type == type:
                return found
        return pa.array(map(_text, values), type, size=len(values))
    # Told the type, Arrow would cut off fractions and take numbers for times.
    found = pa.array(values)
    if found.type == type or pa.types.is_null(found.type) or (is_number(found.type) and is_number(type)):
        return found.cast(type)
    if pa.types.is_boolean(type) and pa.types.is_integer(found.type) and set(values) <= {0, 1, None}:
        return found.cast(type)
    if pa.types.is_temporal(type) and pa.types.is_string(found.type):
        return _parsed_times(found, type)
    if pa.types.is_timestamp(type) and family_of(found.type) in ("date", "time"):
        return found.cast(type)
    raise TypeError(f"it is `{next(value for value in values if value is not None)!s:.40}`")


def _parsed_times(texts: pa.Array, type: pa.DataType) -> pa.Array:
    """Those with an offset become UTC."""
    try:
        return texts.cast(type)
    except pa.ArrowInvalid:
        if not pa.types.is_timestamp(type):
            raise
    has_offset = pc.match_substring_regex(texts, r":\d\d(\.\d+)?(Z|[+-]\d\d(:?\d\d)?)$")
    instants = pc.if_else(has_offset, texts, None).cast(INSTANT).cast(type)
    return pc.coalesce(instants, pc.if_else(has_offset, None, texts).cast(type))


def _text(value: Any) -> str | None:
    if isinstance(value, bytes | bytearray | memoryview):
        raise TypeError("it is binary")
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None else f"{value:f}" if isinstance(value, Decimal) else str(value)


def from_arrow(values: pa.ChunkedArray, target: Family) -> list[Any]:
    if pa.types.is_nested(values.type) and target != "array":
        return [cell if cell is None else json.dumps(cell, ensure_ascii=False) for cell in cells(values)]
    if pa.types.is_timestamp(values.type) and target == "text":
        return cells(values)
    return values.to_pylist()


def new_type(type: pa.DataType, is_key: bool) -> TypeEngine[Any]:
    """For a new table's column. Left to itself, SQLAlchemy would cut long text and the fractions of seconds."""
    if pa.types.is_decimal(type):
        return sa.Numeric(type.precision, type.scale)
    if pa.types.is_timestamp(type):
        has_zone = bool(type.tz)
        return (
            sa.DateTime(has_zone)
            .with_variant(mysql.DATETIME(fsp=6), *MYSQL)
            .with_variant(mssql.DATETIMEOFFSET() if has_zone else mssql.DATETIME2(), "mssql")
            .with_variant(oracle.TIMESTAMP(has_zone), "oracle")
        )
    if pa.types.is_binary(type):
        return sa.LargeBinary().with_variant(sa.VARBINARY(KEY_LENGTH) if is_key else mysql.LONGBLOB(), *MYSQL)
    if pa.types.is_floating(type):
        return sa.Double().with_variant(oracle.BINARY_DOUBLE(), "oracle")
    if plain := {"whole": sa.BigInteger, "boolean": sa.Boolean, "date": sa.Date}.get(family_of(type)):
        return plain()
    if is_key:
        exact = mysql.VARCHAR(KEY_LENGTH, charset="utf8mb4", collation="utf8mb4_bin")
        return sa.Unicode(KEY_LENGTH).with_variant(exact, *MYSQL)
    return sa.UnicodeText().with_variant(mysql.LONGTEXT(charset="utf8mb4"), *MYSQL).with_variant(sa.NVARCHAR(), "mssql")


def sent_type(type: pa.DataType, target: Family) -> TypeEngine[Any]:
    """Text goes without a type, so that the server reads it as its column's."""
    is_text = family_of(type) in ("text", "json", "array") or (pa.types.is_timestamp(type) and target == "text")
    return NullType() if is_text else new_type(type, False)
