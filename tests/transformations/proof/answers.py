"""A case, what an engine answers to it, and the file of Apache Spark's answers."""

import hashlib
import json
import lzma
import math
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from itertools import zip_longest
from pathlib import Path

from tests.transformations.proof import edges
from transformations.pipelines.columns import spark_schema
from transformations.schema import cells

FILE = Path(__file__).with_name("answers.json.xz")
# The answers hold for these versions alone: of both engines, the parser, and the maker of the TPC tables.
PACKAGES = ("pyspark", "pysail", "lark", "tpcgen-cli")
FAILS = "<fails>"


@dataclass(frozen=True)
class Case:
    """A query, or if `by_row` an expression over the table `edge`, which may fail for some rows and not for others."""

    sql: str
    by_row: bool = False
    may_fail: bool = False
    # Its `order by` leaves no ties.
    ordered: bool = False
    tables: str = "edges"
    # For SQL that the project does not hold.
    label: str = ""

    @property
    def key(self):
        return self.label or self.sql


def made_from():
    values = hashlib.sha256(repr([table.to_pydict() for table in edge_tables().values()]).encode()).hexdigest()
    return {package: version(package) for package in PACKAGES} | {"values": values}


@cache
def recorded():
    return json.loads(lzma.decompress(FILE.read_bytes())) if FILE.exists() else {"made_from": {}, "answers": {}}


def save(answers):
    FILE.write_bytes(lzma.compress(json.dumps({"made_from": made_from(), "answers": answers}, sort_keys=True).encode()))


@cache
def edge_tables():
    return edges.tables()


def columns_of(table):
    return spark_schema(edge_tables()[table].schema).fields


def rows_of(table):
    return [list(row) for row in zip(*map(cells, table.columns), strict=True)]


def unlike(ours, theirs, types, ordered=False):
    """How the rows differ, but for the last digits of a sum of doubles and for which zero stands for both."""
    inexact = [type in ("double", "float") for type in types]

    def place(row):
        exact = [repr(cell) for cell, loose in zip(row, inexact, strict=True) if not loose]
        return exact, [f"{cell + 0.0:.6g}" if isinstance(cell, float) else repr(cell) for cell in row]

    def close(loose, one, other):
        are_numbers = loose and isinstance(one, float) and isinstance(other, float)
        return math.isclose(one, other, rel_tol=1e-11, abs_tol=1e-12) if are_numbers else one == other

    if not ordered:
        ours, theirs = sorted(ours, key=place), sorted(theirs, key=place)
    for own, other in zip_longest(ours, theirs):
        if own is None or other is None or not all(map(close, inexact, own, other)):
            return f"Of {len(ours)} rows Sail has {own}, where of {len(theirs)} Spark has {other}."
    return None
