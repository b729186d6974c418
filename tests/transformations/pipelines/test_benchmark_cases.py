from benchmarks.stage_cases import CASES
from transformations.pipelines.stages import BUILT_IN


def test_the_benchmark_has_every_kind_of_stage():
    assert {case.kind for case in CASES.values()} == {stage.type_name for stage in BUILT_IN}
