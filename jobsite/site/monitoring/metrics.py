"""The state of the site for Prometheus. Labels are pools, queues and fixed words, never jobs, runs or processes."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4 as CONTENT_TYPE
from prometheus_client.registry import Collector

from jobsite.site.monitoring.replies import State

__all__ = ["CONTENT_TYPE", "exposition"]

_MB = 1024 * 1024


def exposition(state: State) -> bytes:
    return generate_latest(_Collector(state))


@dataclass
class _Collector(Collector):
    state: State

    def collect(self) -> Iterator[Metric]:
        yield _by("version", "info", "The version of Jobsite.", {self.state.version: 1})
        for subject in (_clocks, _workers, _work, _storage, _alerts, _upkeep):
            yield from subject(self.state)


def _clocks(state: State) -> Iterator[Metric]:
    counts = Counter(clock.state for clock in state.clocks)
    yield _by("state", "clocks", "Clocks.", {each: counts[each] for each in ("live", "failing", "lost")})


def _workers(state: State) -> Iterator[Metric]:
    counts = Counter((worker.pool, worker.state) for worker in state.workers)
    family = GaugeMetricFamily("jobsite_workers", "Workers.", labels=["pool", "state"])
    for pool in state.pools:
        for each in ("live", "draining", "lost"):
            family.add_metric([pool.name, each], counts[pool.name, each])
    yield family

    def total(field: str, unit: int = 1) -> dict[str, int]:
        sums = {pool.name: 0 for pool in state.pools}
        for worker in state.workers:
            if worker.state == "live" and worker.pool in sums:
                sums[worker.pool] += getattr(worker, field) * unit
        return sums

    yield _by("pool", "pool_in_use", "1 if a job names the pool.", _of(state.pools, "in_use"))
    yield _by("pool", "slots", "Slots of live workers.", total("slots"))
    yield _by("pool", "slots_busy", "Slots of live workers that hold a run.", total("slots_busy"))
    yield _by("pool", "memory_held_bytes", "Memory that live workers' runs asked for.", total("memory_held_mb", _MB))


def _work(state: State) -> Iterator[Metric]:
    queues, pools = state.queues, state.pools
    yield _by("queue", "queue_waiting", "Tasks that are due and wait for a slot.", _of(queues, "waiting"))
    yield _by("queue", "queue_oldest_seconds", "How long the oldest has waited.", _of(queues, "oldest_seconds"))
    yield _by("pool", "runs_queued", "Runs that are queued, for any reason.", _of(pools, "runs_queued"))
    yield _by("pool", "runs_running", "Runs that are running.", _of(pools, "runs_running"))
    yield _by("status", "runs_ended_recently", "Runs that ended in the last 15 minutes.", state.runs_ended)
    streams = {"active": state.streams.active, "failed": state.streams.failed}
    yield _by("state", "streams", "Data transformation jobs.", streams)
    yield _by("pool", "stream_lag_seconds", "The longest wait of an unread event.", _of(pools, "stream_lag_seconds"))


def _storage(state: State) -> Iterator[Metric]:
    yield _by("disk", "disk_free_bytes", "Free space.", _of(state.disks, "free_bytes"))
    yield _by("disk", "disk_size_bytes", "Size of the disk.", _of(state.disks, "total_bytes"))
    yield _by("disk", "disk_reserve_bytes", "With less free, data is refused.", _of(state.disks, "reserve_bytes"))
    yield _one("database_size_bytes", "Size of the database.", state.database_bytes)


def _alerts(state: State) -> Iterator[Metric]:
    yield _one("deliveries_pending", "Alerts that are still on their way.", state.deliveries.pending)
    yield _one("deliveries_failed_recently", "Alerts of the last 24 hours that were given up.", state.deliveries.failed)


def _upkeep(state: State) -> Iterator[Metric]:
    last = state.last_retention
    swept = last.finished_at.timestamp() if last else 0
    yield _one("last_retention_timestamp_seconds", "When the last round of retention ended, or 0.", swept)
    yield _one("last_retention_failed", "1 if it had an error.", bool(last and last.error))
    backup = state.last_backup.taken_at.timestamp() if state.last_backup else 0
    yield _one("last_backup_timestamp_seconds", "When the last whole backup was taken, or 0.", backup)


def _one(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"jobsite_{name}", text, value)


def _by(label: str, name: str, text: str, values: Mapping[str, float]) -> Metric:
    family = GaugeMetricFamily(f"jobsite_{name}", text, labels=[label])
    for key, value in values.items():
        family.add_metric([key], value)
    return family


def _of(rows: Iterable[object], field: str) -> dict[str, float]:
    return {vars(row)["name"]: getattr(row, field) for row in rows}
