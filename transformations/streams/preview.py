"""Trying a rule on test events. Nothing is written."""

from typing import Any

from pydantic import BaseModel, Field
from pydantic_core import to_json

from jobsite.core.documents import Part
from transformations import spl

MOST_EVENTS = 10_000


class Trial(Part):
    rule: str
    events: list[dict[str, Any]] = Field([], max_length=MOST_EVENTS)


class Preview(BaseModel):
    results: dict[str, list[dict[str, str]]]
    read: int
    dropped: int = Field(description="Events that reached no result set.")
    failed: int = Field(description="Events that met a row error.")
    row_errors: list[spl.RowError] = Field(description="The first few. `row` counts from 0.")


def preview(trial: Trial) -> Preview:
    result = spl.compile_rule(trial.rule).apply(spl.from_json(to_json(trial.events)))
    results = {name: spl.to_rows(batch) for name, batch in result.sets.items()}
    return Preview(
        results=results, read=result.read, dropped=result.dropped, failed=result.failed, row_errors=result.errors
    )
