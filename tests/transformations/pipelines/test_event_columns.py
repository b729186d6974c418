import pytest

from transformations.pipelines.event_columns import column_names


@pytest.mark.parametrize(
    "names",
    [
        {"LEVEL": "LEVEL (3)", "level": "level", "Level": "Level (2)", "Host": "Host"},
        {"a": "a", "A": "A (3)", "a (2)": "a (2)"},
        {"__time__": "__time__", "__TIME__": "__TIME__ (2)"},
        {"": "(no name)", "a\0": "a\ufffd", "__jobsite_position": "(__jobsite_position)"},
        {"": "(no name) (2)", "(No name)": "(No name)"},
    ],
)
def test_every_field_gets_a_column_of_its_own_whatever_their_order(names):
    assert column_names(list(names)) == column_names(list(names)[::-1]) == names
