import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from jobsite.core.faults import Invalid
from tests.transformations.spl.support import batch_of
from transformations import spl

SHAPES = {
    "dense": [{"__time__": "1", "a": str(row), "A": ""} for row in range(20)],
    "ever new keys": [{"a": "1", f"key{row}": "x"} for row in range(2000)],
    "wide": [{f"key{column}": "x" for column in range(1000)}] * 3,
    "in any order": [{"a": "1", "b": "2"}, {"b": "3", "a": "4"}, {}],
    "odd names": [{"": "1", "__fields__": "2", "a\0": "3", 'a"\n.b': "\0"}],
    "no fields": [{}, {}],
}


@pytest.mark.parametrize("events", SHAPES.values(), ids=SHAPES)
def test_a_batch_comes_back_from_parquet_with_its_fields_in_order(events):
    file = io.BytesIO()
    pq.write_table(batch_of(events), file, row_group_size=700)
    stored = pq.read_table(file)
    assert [list(row.items()) for row in spl.to_rows(stored)] == [list(event.items()) for event in events]
    assert spl.to_rows(stored.slice(1)) == events[1:]


def test_common_fields_are_plain_columns():
    expected = {"__time__": pa.int64(), "a": pa.large_string(), "A": pa.large_string()}
    assert batch_of(SHAPES["dense"]).schema == pa.schema(expected)


def test_rare_fields_share_one_column():
    batch = batch_of(SHAPES["ever new keys"])
    assert batch.column_names == ["a", "__fields__"]
    assert batch.nbytes < 50 * batch.num_rows


def test_a_field_added_after_a_rare_one_leaves_the_common_ones_in_their_columns():
    batch = spl.compile_rule("* | extend z = '2'").apply(batch_of(SHAPES["ever new keys"])).sets["default"]
    assert batch["a"].null_count == 0
    assert list(spl.to_rows(batch)[5]) == ["a", "key5", "z"]


def test_batches_of_every_shape_join_with_their_fields_in_order():
    joined = spl.concat([batch_of(events)[1:] for events in SHAPES.values()])
    expected = [list(event.items()) for events in SHAPES.values() for event in events[1:]]
    assert [list(row.items()) for row in spl.to_rows(joined)] == expected


def test_an_event_may_nest_200_deep():
    lines = [f'{{"a": {"[" * depth}{"]" * depth}}}\n'.encode() for depth in (199, 200)]
    assert spl.from_json_lines(b"{}\n" + lines[0]).num_rows == 2
    with pytest.raises(Invalid, match="Line 2 is nested more than 200 deep"):
        spl.from_json_lines(lines[0] + lines[1] + b"{}")


def test_a_field_can_be_had_as_a_column_wherever_it_is_kept():
    table = spl.to_columns(batch_of(SHAPES["in any order"]), ["b", "absent"])
    assert table.to_pydict() == {"b": ["2", "3", None], "absent": [None] * 3}


def test_fields_are_counted_wherever_they_are_kept():
    assert spl.field_counts(batch_of([{"a": "1"}] * 9 + [{"b": "2", "a": "1"}])) == {"a": 10, "b": 1}


def test_any_table_of_scalars_is_read_as_text():
    assert spl.to_rows(pa.table({"n": [1, None], "s": ["x", "y"]})) == [{"n": "1", "s": "x"}, {"s": "y"}]


def test_a_column_that_is_not_text_is_named():
    with pytest.raises(Invalid, match="`tags`"):
        spl.compile_rule("*").apply(pa.table({"tags": [[1]]}))


def test_json_lines_keep_values_as_written():
    data = '\ufeff{"n": 1.50, "o": {"k": [1, 2]}, "z": null}\r\n\n  \n{"é": "\\u00e9\\ud800", "__time__": 5}'.encode()
    lines = '{"n":"1.50","o":"{\\"k\\": [1, 2]}"}\n{"__time__":"5","é":"é\ufffd"}\n'
    assert spl.to_json_lines(spl.from_json_lines(data)).decode() == lines


@pytest.mark.parametrize(
    ("data", "events"),
    [(b' [ {"a": "],"} , {} ]\n', [{"a": "],"}, {}]), (b'{"a": [1]}', [{"a": "[1]"}]), (b"[ ]", [])],
)
def test_json_is_an_array_of_events_or_one_event(data, events):
    assert spl.to_rows(spl.from_json(data)) == events


def test_each_text_line_that_is_not_empty_is_an_event():
    assert spl.to_rows(spl.from_text_lines(b"one\r\n\n two")) == [{"content": "one"}, {"content": " two"}]


@pytest.mark.parametrize("read", [spl.from_json_lines, spl.from_text_lines])
def test_no_lines_are_no_events(read):
    assert read(b"").num_rows == 0


@pytest.mark.parametrize(
    ("read", "data", "says"),
    [
        (spl.from_json_lines, b'{}\n\n{"a":\n{}', "Line 3 is not valid JSON"),
        (spl.from_json_lines, b'{}\n{"a": NaN}', "Line 2 is not valid JSON: `NaN`"),
        (spl.from_json_lines, b"{}\n{} {}", "Line 2 is not valid JSON"),
        (spl.from_json_lines, b"{}\n" + b"[" * 100_000, "Line 2 is not valid JSON"),
        (spl.from_json_lines, b"{}\n[{}]", "Line 2 is not a JSON object"),
        (spl.from_json_lines, b'{}\n{"__time__": "noon"}', "Line 2: `__time__` must be a whole number"),
        (spl.from_json_lines, b'{}\n{"a": "\xff"}', "Line 2 is not valid UTF-8"),
        (spl.from_text_lines, b"a\nb\n\xff", "Line 3 is not valid UTF-8"),
        (spl.from_json, b"[{},\n{},\n]", "is not valid JSON"),
        (spl.from_json, b'[{},\n{"a\\]', "Line 2 is not valid JSON"),
        (spl.from_json, b"[{}],[{}]", "Line 1 is not valid JSON"),
        (spl.from_json, b"", "Line 1 is not valid JSON"),
        (spl.from_json, b"[{}, 5]", "Event 2 is not a JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_by_its_place(read, data, says):
    with pytest.raises(Invalid, match=says):
        read(data)
