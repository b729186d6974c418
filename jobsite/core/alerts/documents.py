"""What users write: a resource's alert settings, and a channel."""

from collections.abc import Sequence
from datetime import UTC, datetime, time, timedelta
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from jobsite.core.cron import TimeZone, next_tick, zone_named
from jobsite.core.documents import Description, DisplayName, Document, Name, Part
from jobsite.core.faults import Invalid

MOST_WINDOWS_TRIED = 16


def _time_of_day(text: str) -> str:
    try:
        return datetime.strptime(text, "%H:%M").strftime("%H:%M")  # noqa: DTZ007
    except ValueError:
        raise ValueError(f"`{text[:80]}` is not a time of day. Write it like `06:30`.") from None


TimeOfDay = Annotated[str, AfterValidator(_time_of_day)]
Seconds = Annotated[int, Field(ge=1, le=366 * 24 * 3600)]
ChannelNames = Annotated[list[Name], Field(max_length=20), AfterValidator(lambda names: sorted(set(names)))]


class Lateness(Part):
    """With both `after_seconds` and `by`, whichever comes first."""

    after_seconds: Seconds | None = Field(None, description="Late after this long without a success.")
    by: TimeOfDay | None = Field(
        None, description="Late with no success between `since` and this time, on a day when it is due."
    )
    since: TimeOfDay = Field("00:00", description="On the day before, unless it is earlier than `by`.")
    timezone: TimeZone = "UTC"

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.after_seconds is None and self.by is None:
            raise ValueError("Say when it is late: after a time without a success, or by a time of day.")
        return self

    def deadline(self, start: datetime, timetable: Sequence[tuple[str, str]] = ()) -> datetime:
        """When it is late, if nothing succeeds after `start`. `timetable` holds cron expressions and their zones."""
        limits = [start.astimezone(UTC) + timedelta(seconds=self.after_seconds)] if self.after_seconds else []
        if self.by:
            try:
                limits.append(self._end_of_due_window(start, time.fromisoformat(self.by), timetable))
            except Invalid:
                # This is worked out in a run's commit, which a withdrawn zone must not undo.
                limits.append(start + timedelta(days=1))
        return min(limits)

    def _end_of_due_window(self, start: datetime, by: time, timetable: Sequence[tuple[str, str]]) -> datetime:
        """Of the next window that holds a tick. If the ticks keep missing the windows, every day counts."""
        opens, closes = first = self._next_window(start, by)
        for _ in range(MOST_WINDOWS_TRIED):
            ticks = (next_tick(cron, zone, opens - timedelta(seconds=1)) for cron, zone in timetable)
            if (tick := min(filter(None, ticks), default=None)) is None:
                break
            if tick <= closes:
                return closes
            opens, closes = self._next_window(max(opens, tick - timedelta(hours=26)), by)
        return first[1]

    def _next_window(self, start: datetime, by: time) -> tuple[datetime, datetime]:
        zone, since = zone_named(self.timezone), time.fromisoformat(self.since)
        day = start.astimezone(zone).date()
        if datetime.combine(day, since, zone).astimezone(UTC) <= start:
            day += timedelta(days=1)
        opens, closes = datetime.combine(day, since, zone), datetime.combine(day + timedelta(since >= by), by, zone)
        return opens.astimezone(UTC), closes.astimezone(UTC)


class AlertSettings(Part):
    success: ChannelNames = Field([], description="Channels told of every success.")
    failure: ChannelNames = Field(
        [], description="Channels told of failure, lateness and recovery. With none, the project's default ones."
    )
    recovery: bool = Field(True, description="Tell of the first success after a failure or late alert.")
    group_repeats: bool = Field(False, description="Send a repeated failure only as an occasional reminder.")
    remind_after_seconds: Seconds = 3600
    late: Lateness | None = None


class ChannelDocument(Document):
    """`url` and `signing_secret` are never returned. Left out, they keep their value; "" removes it."""

    read_only = Document.read_only | {
        "has_url",
        "has_signing_secret",
        "last_delivered_at",
        "last_error",
        "last_error_at",
    }

    kind: Literal["email", "slack", "teams", "webhook", "apprise"]
    display_name: DisplayName = ""
    description: Description = ""
    default_on_failure: bool = Field(False, description="Covers everything in the project that names no channel.")
    url: str | None = Field(None, max_length=4000, description="For email: a mail server of its own.")
    signing_secret: str | None = Field(None, max_length=1000, description="Webhook: signs each call.")
    to: list[Annotated[str, Field(max_length=254)]] = Field([], max_length=50, description="Email: the recipients.")
    sender: str = Field("", max_length=254, description="Email: the sender, on a mail server of its own.")
    tls: Literal["verify", "unverified", "if_offered"] | None = Field(
        None, description="Email: what a mail server of its own must offer. Left out, it is `verify` for a new `url`."
    )
