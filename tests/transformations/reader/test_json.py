import json
from datetime import date

import pytest

RECORDS = [{"id": n, "tags": ["a"], "owner": {"zip": "01220"}, "day": "2027-01-02"} for n in range(3000)]
ROWS = [record | {"day": date(2027, 1, 2)} for record in RECORDS]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


LAYOUTS = {
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2),
    "wrapped": json.dumps({"count": 3000, "found": RECORDS, "next": None}),
    "lines": lines(*RECORDS),
    "objects in a row": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "UTF-16": json.dumps(RECORDS).encode("utf-16"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_records_read_alike_in_every_layout(read, layout):
    assert read(LAYOUTS[layout], suffix=".json").table.to_pylist() == ROWS


def test_the_content_tells_the_format_when_the_name_does_not(read):
    assert read('[{"a": 1}]', suffix="").columns == read('[{"a": 1}]', suffix=".jsonl").columns == {"a": [1]}


def test_one_object_is_one_row(read):
    record = {"id": 1, "from": [{"x": 1}], "to": [{"x": 2}]}
    assert read(json.dumps(record, indent=2), suffix=".json").table.to_pylist() == [record]


def test_an_empty_page_adds_no_row(read):
    assert read('{"page": 1, "data": [{"a": 1}]}', '{"page": 2, "data": []}', suffix=".json").columns == {"a": [1]}


@pytest.mark.parametrize(
    ("early", "late", "values"),
    [
        (1, 2.5, [1.0, 2.5]),
        (1, "x", ["1", "x"]),
        (1, True, ["1", "true"]),
        (None, [1], [None, [1]]),
        (2**60 + 1, 0.5, [str(2**60 + 1), "0.5"]),
        (0.5, 2**60 + 1, ["0.5", str(2**60 + 1)]),
        (1, 2**70, ["1", str(2**70)]),
        ({"a": 1}, {"b": 2}, [{"a": 1, "b": None}, {"a": None, "b": 2}]),
        ({"a": 1}, [1], ['{"a":1}', "[1]"]),
        ([1], [None, "x"], [["1"], [None, "x"]]),
        ({}, {}, ["{}", "{}"]),
        ("2027-01-02", "soon", ["2027-01-02", "soon"]),
        ("12", "", ["12", ""]),
    ],
)
def test_a_late_value_widens_the_type_for_all_rows(read, early, late, values):
    found = read(lines(*[{"pad": "." * 400, "x": early}] * 800, {"x": late}), suffix=".jsonl").columns["x"]
    assert [found[0], found[-1]] == values


def test_files_share_their_keys_and_types(read):
    result = read(lines({"a": {"x": 1}}), lines({"b": 1, "a": {"x": "y"}}), suffix=".jsonl")
    assert result.columns == {"a": [{"x": "1"}, {"x": "y"}], "b": [None, 1]}


@pytest.mark.parametrize("bad", ['{"a":', "[1]", "null", '{"a": "x", "a": "y"}', '{"a": "\\udc00"}', "[" * 5000])
@pytest.mark.parametrize("line", [1, 2])
def test_a_bad_line_is_rejected_alone(read, bad, line):
    text = ['{"a": "x"}'] * 2
    text.insert(line - 1, bad)
    result = read("\n".join(text), suffix=".jsonl", keep_rejected=True)
    assert result.columns == {"a": ["x", "x"]}
    assert [(row["line"], row["text"]) for row in result.rejected] == [(line, bad)]


@pytest.mark.parametrize("text", ['[\n{"a": 1},\n{"a": }]', '[\n{"a": 1},\n{"a": 2}', '[\n{"a": 1}\n{"a": 2}]'])
def test_a_broken_document_is_refused_with_its_line(read, text):
    assert read.fault(text, suffix=".json", keep_rejected=True).message.startswith("`1.json`, line 3:")


def test_given_types_apply_to_json_values(read):
    text = '[\n{"a": 1.0, "b": 1.0, "c": "1.234"},\n{"a": 1.5}\n]'
    result = read(text, suffix=".json", types={"a": "int", "b": "string", "c": "double"}, keep_rejected=True)
    assert result.columns == {"a": [1], "b": ["1"], "c": [1.234]}
    assert [row["line"] for row in result.rejected] == [3]
