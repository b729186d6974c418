"""What a search and a histogram are asked, and what they answer."""

from datetime import datetime
from typing import Self

from pydantic import AwareDatetime, BaseModel, Field, model_validator

from jobsite.core.documents import Part

Event = dict[str, str | int]


class Scan(Part):
    rule: str = Field("", description="Search terms, SPL, or terms and then `|` and SPL. If empty, all events match.")
    filters: list[str] = Field([], max_length=20, description="More terms, which the results of every set must fit.")
    from_time: AwareDatetime | None = Field(None, description="Of the events' `__time__`.")
    to_time: AwareDatetime | None = Field(None, description="Not included.")
    cursor: str | None = Field(None, max_length=4000, description="From the reply before, to go on from there.")

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.from_time and self.to_time and self.to_time <= self.from_time:
            raise ValueError("The time range must end after it starts.")
        return self


class Search(Scan):
    limit: int = Field(100, ge=1, le=1000)
    after: str | None = Field(None, max_length=4000, description="An earlier reply's `latest`: only newer events.")


class Count(Scan):
    steps: tuple[AwareDatetime, AwareDatetime] | None = Field(
        None, description="An earlier reply's `from_time` and `to_time`, to get the same steps."
    )


class Hit(BaseModel):
    received_at: datetime
    result_set: str
    event: Event


class Found(BaseModel):
    """No event is in the figures of two replies, so they add up."""

    items: list[Hit] = Field([], description="The last received first.")
    cursor: str | None = Field(None, description="Null when the whole range has been searched.")
    latest: str | None = Field(None, description="Where the Logstore ended, for `after`.")
    scanned: int = Field(0, description="Events that have been searched.")
    scanned_to: datetime | None = Field(None, description="What is left was received at this time or before.")
    matched: int = Field(0, description="Results of the events scanned; `items` may be only the first of them.")
    fields: dict[str, int] = Field({}, description="How many of those results have each field.")
    failed: int = Field(0, description="Events scanned that met a row error.")
    row_errors: list[str] = []
    named_fields: dict[str, bool] = Field({}, description="For each field read by name: whether any event had it.")


class Histogram(BaseModel):
    from_time: datetime
    to_time: datetime
    step_seconds: int
    counts: list[int] = Field(description="For each step, the events that give a result.")
    earlier: int = Field(description="How many of the first count are dated before `from_time`.")
    later: int = Field(description="How many of the last count are dated from `to_time` on, such as in the future.")
    scanned: int
    failed: int = Field(description="Events scanned that met a row error.")
    row_errors: list[str]
    cursor: str | None = Field(description="If not null, call again with it and `steps`, and add up the figures.")
