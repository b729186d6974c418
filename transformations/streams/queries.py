"""What is asked about a job's failed events and about a re-run, and what is answered."""

from pydantic import BaseModel, Field

from transformations.logstores.queries import Event

REASON = "__reason__"


class FailedSearch(BaseModel):
    q: str = Field("", description=f"As in a Logstore's search box. Each event has its reason in `{REASON}`.")
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(None, description="From the reply before, to go on from there.")


class FailedEvent(BaseModel):
    shard: int
    position: int
    reason: str
    missed: list[str] = Field(description="The result sets that lack it.")
    event: Event = Field(description="As it was read.")


class FailedEvents(BaseModel):
    count: int = Field(description="All that are kept and that you may see.")
    hidden: int = Field(description="Others, whose source you may not read.")
    reasons: dict[str, int] = Field(description="The most frequent, and how many events have each.")
    items: list[FailedEvent] = Field([], description="The last kept first.")
    cursor: str | None = Field(None, description="Null when no more can match.")
    scanned: int = Field(0, description="Events searched in this call.")
    matched: int = Field(0, description="Those of them that match; `items` may be only the first.")


class Doubled(BaseModel):
    logstore: str | None = Field(description="Null for one that you may not see, or where it is not on record which.")
    events: int = Field(description="What it got from the same source events before.")
    is_exact: bool


class RerunPlan(BaseModel):
    events: int | None = Field(description="In the saved time range now. Null if you may not read the source.")
    doubled: list[Doubled] = Field(description="Empty if nothing would be written a second time.")
    failed_events: int = Field(description="Kept ones that would leave the list, to be read again.")
