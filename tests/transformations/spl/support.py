import json
from pathlib import Path

from transformations.spl import compile_rule, from_json, to_rows

CASES = [json.loads(line) for line in Path(__file__).with_name("cases.jsonl").read_text("utf-8").splitlines()]


def batch_of(events):
    return from_json(json.dumps(events).encode())


def apply(rule, events):
    return compile_rule(rule).apply(batch_of(events))


def preview(rule, events):
    return {name: to_rows(batch) for name, batch in apply(rule, events).sets.items()}


def rows(rule, *events):
    return preview(rule, list(events))["default"]
