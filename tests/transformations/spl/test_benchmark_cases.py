import json
from dataclasses import replace

from benchmarks.instructions import prepared
from benchmarks.spl_cases import SHAPES, SPELLINGS, USES
from transformations import spl
from transformations.spl.instructions import INSTRUCTIONS


def test_the_benchmark_has_every_instruction():
    assert {use.rule.split()[0] for use in USES.values() if use.nearest} == set(INSTRUCTIONS)


def test_the_benchmark_calls_every_function_without_a_row_error():
    events = replace(SHAPES["narrow"], rows=3).events()
    batches = {name: spl.from_json(json.dumps(list(map(spell, events))).encode()) for name, spell in SPELLINGS.items()}
    for use in USES.values():
        prepared(use, batches[use.spelling])()
