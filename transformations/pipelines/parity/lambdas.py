"""The types that a function such as `transform` gives to the variables of its lambda."""

from collections.abc import Sequence

from pyspark.sql.types import ArrayType, DataType, IntegerType, MapType


def variable_types(function: str, arguments: Sequence[DataType | None]) -> Sequence[DataType | None]:
    """`arguments` are those before the lambda, without other lambdas. There may be more types than variables."""
    match function.lower(), arguments:
        case "transform" | "filter" | "exists" | "forall", [ArrayType(elementType=item)]:
            return item, IntegerType()
        case "array_sort", [ArrayType(elementType=item)]:
            return item, item
        case "aggregate" | "reduce", [ArrayType(elementType=item), start]:
            return start, item
        case "zip_with", [ArrayType(elementType=item), ArrayType(elementType=other)]:
            return item, other
        case _, [MapType(keyType=key, valueType=value)]:
            return key, value
        case _, [MapType(keyType=key, valueType=value), MapType(valueType=other)]:
            return key, value, other
    return ()
