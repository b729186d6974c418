"""The state of the site, as its API call gives it. The page and the metrics are made from the same."""

from datetime import datetime
from typing import Literal

from ninja import Schema
from pydantic import Field


class PartState(Schema):
    host: str
    pid: int
    started_at: datetime
    seen_at: datetime


class WorkerState(PartState):
    state: Literal["live", "draining", "lost"]
    pool: str
    slots: int
    slots_busy: int
    memory_mb: int
    memory_held_mb: int = Field(description="What its runs have asked for.")
    confined: bool


class ClockState(PartState):
    state: Literal["live", "failing", "lost"]
    overdue: list[str] = Field(description="Its duties that hang or keep failing.")
    pinged_at: datetime | None = Field(description="When the heartbeat URL last answered.")
    ping_error: str


class PoolState(Schema):
    name: str
    in_use: bool = Field(description="Whether a job names it.")
    runs_queued: int = Field(description="For any reason: a slot, memory, a retry's delay or their turn.")
    runs_running: int
    stream_lag_seconds: float = Field(description="The longest of its data transformation jobs.")


class QueueState(Schema):
    name: str
    waiting: int = Field(description="Tasks that are due and wait for a slot.")
    oldest_seconds: float


class DiskState(Schema):
    name: Literal["data", "home"]
    folder: str
    free_bytes: int
    total_bytes: int
    reserve_bytes: int = Field(description="With less than this free, new data is refused.")
    nearly_full: bool


class Named(Schema):
    project: str
    name: str
    url: str


class FailingChannel(Named):
    error: str
    failed_at: datetime


class DeliveriesState(Schema):
    pending: int
    failed: int = Field(description="Of those made in the last 24 hours.")
    failing_channels: list[FailingChannel] = Field(description="The ten that failed last.")


class LaggingStream(Named):
    lag_seconds: float


class StreamsState(Schema):
    active: int
    failed: int
    lagging: list[LaggingStream] = Field(description="The ten that are furthest behind.")


class BackupState(Schema):
    taken_at: datetime
    size_bytes: int
    host: str
    destination: str


class RetentionState(Schema):
    finished_at: datetime
    summary: str
    error: str


class State(Schema):
    version: str
    workers: list[WorkerState] = Field(description="A lost one stays for a day, like a lost clock.")
    clocks: list[ClockState]
    pools: list[PoolState]
    queues: list[QueueState]
    runs_ended: dict[str, int] = Field(description="In the last 15 minutes, by status.")
    disks: list[DiskState] = Field(description="As the web server that answers sees them.")
    database_bytes: int
    deliveries: DeliveriesState
    streams: StreamsState
    last_retention: RetentionState | None
    last_backup: BackupState | None
