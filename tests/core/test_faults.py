from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import AwareDatetime, BaseModel, Field, TypeAdapter, ValidationError

from jobsite.core.faults import faults_of


class Inner(BaseModel):
    n: int


@pytest.mark.parametrize(
    ("kind", "value", "words"),
    [
        (Annotated[float, Field(gt=0)], 0, "Give a number above 0."),
        (Annotated[int, Field(le=10_000)], 10_001, "Give 10,000 or less."),
        (int, "1.5", "Give a whole number."),
        (Annotated[str, Field(min_length=1)], "", "This must not be empty."),
        (Annotated[list[int], Field(max_length=2)], [1, 2, 3], "Give at most 2 entries."),
        (Literal["a", "b", "{c}"], "d", "Choose `a`, `b` or `{c}`."),
        (Inner, [], "Give keys with their values."),
        (date, "31.1.2027", "Give a date, as in `2027-01-31`."),
        (AwareDatetime, "2027-01-31T09:30", "Give the time with its zone, as in `2027-01-31T09:30:00Z`."),
    ],
)
def test_a_wrong_value_is_told_in_plain_words(kind, value, words):
    with pytest.raises(ValidationError) as error:
        TypeAdapter(kind).validate_python(value)
    assert [fault.message for fault in faults_of(error.value)] == [words]


def test_the_api_says_the_same(api, owner):
    reply = api(owner).get("/projects/sales/jobs?limit=many")
    assert reply.json()["errors"] == [{"message": "Give a whole number.", "field": "limit"}]
