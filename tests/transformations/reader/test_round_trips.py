import csv
import io
import json
from contextlib import suppress
from datetime import UTC
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobsite.core.faults import Invalid
from transformations.reader.delimited import Delimited
from transformations.reader.options import ReadOptions

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)

WORDS = st.text('ab é"\\,;|\t\r\n', max_size=8).map("w{}".format)
VALUES = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(-1e14, 1e14),
    st.booleans(),
    st.dates(),
    st.datetimes(timezones=st.just(UTC)),
    WORDS,
]
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abc"), inner, max_size=3),
    max_leaves=6,
)


@st.composite
def tables(draw):
    height = draw(st.integers(1, 6))
    kinds = draw(st.lists(st.sampled_from(VALUES), min_size=1, max_size=4))
    columns = {
        f"c{n}": draw(st.lists(st.none() | kind, min_size=height, max_size=height)) for n, kind in enumerate(kinds)
    }
    return {"share": [n + 0.5 for n in range(height)], **columns}


@seeded
@given(tables(), st.sampled_from(",;\t|"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.booleans())
def test_a_table_written_as_csv_is_read_back_with_no_options(read, table, delimiter, encoding, quote_all):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL)
    writer.writerows([list(table), *zip(*table.values(), strict=True)])
    found = read(text.getvalue().encode(encoding)).columns
    assert {name: [float(v) if isinstance(v, Decimal) else v for v in found[name]] for name in found} == table


def holds(found, written):
    if isinstance(found, str) and not isinstance(written, str):
        return json.loads(found) == written
    if isinstance(written, dict):
        return set(found) >= set(written) and all(holds(found[key], written.get(key)) for key in found)
    if isinstance(written, list):
        return len(found) == len(written) and all(map(holds, found, written))
    return found == written


@seeded
@given(st.lists(JSON_VALUES, min_size=1, max_size=4), st.sampled_from([None, 1]))
def test_no_json_value_is_lost_whatever_it_shares_a_column_with(read, values, indent):
    files = [json.dumps([{"x": value}], indent=indent) for value in values]
    assert holds(read(*files, suffix=".json").columns["x"], values)


@seeded
@given(st.text('a1.,;"\\ \t\r\n{}[]:é', max_size=30), st.sampled_from([".csv", ".json", ".jsonl"]))
def test_any_text_gives_rows_or_a_fault(read, text, suffix):
    with suppress(Invalid):
        assert read(text, suffix=suffix, keep_rejected=True).table.num_columns


CELLS = st.sampled_from(["", "", " ", "\u00a0", "é", "字", "1", "word", '""', '"a,b"', '"a\r\nb"', '"a""b"'])
RAGGED_LINES = st.tuples(st.lists(CELLS, max_size=6).map(",".join), st.sampled_from(["\n", "\r\n", "\r"])).map("".join)


@pytest.mark.long
@settings(seeded, max_examples=200)
@given(st.lists(RAGGED_LINES, max_size=12), st.sampled_from(["", ","]), st.sampled_from(["a", "c", "abc"]))
def test_ragged_rows_are_read_in_bulk_as_they_are_one_by_one(read, lines, ending, wanted):
    (file,) = read.files(["a,b,c\n" + f"1,2,3{ending}\n" * 3], ".csv")
    source, chunk = Delimited(file, ReadOptions()), ("x,y\n" * 8 + "".join(lines) + "z").encode()
    rows, expected = source.load(chunk, 7, set(wanted)), source.tabulate(source.records(chunk, 7))
    assert rows.table.select(list(wanted)) == expected.table.select(list(wanted))
    assert (rows.rejects, +rows.remarks) == (expected.rejects, +expected.remarks)
