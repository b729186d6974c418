from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.definitions.graph import cycle_through


@settings(derandomize=True, deadline=None)
@given(st.sets(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=14))
def test_a_cycle_is_found_exactly_when_the_start_reaches_itself(edges):
    reached = {target for source, target in edges if source == 0}
    for _ in range(8):
        reached |= {target for source, target in edges if source in reached}
    cycle = cycle_through(0, edges)
    assert bool(cycle) == (0 in reached)
    assert not cycle or (cycle[0] == cycle[-1] == 0 and set(pairwise(cycle)) <= edges)
