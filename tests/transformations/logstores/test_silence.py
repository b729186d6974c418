from datetime import timedelta

import pytest

from jobsite.core.alerts.models import Delivery
from jobsite.core.database import database_now
from tests.transformations.logstores.support import URL, add, age
from transformations.logstores import shard_reads, upkeep
from transformations.logstores.models import Logstore, Shard
from transformations.logstores.silence import check_silence


@pytest.fixture
def client(api, owner, logstore):
    client = api(owner)
    for name in ("ops", "web-team"):
        channel = {"kind": "webhook", "url": "http://127.0.0.1:9/", "default_on_failure": name == "ops"}
        client.put(f"/projects/sales/channels/{name}", channel)
    return client


def told_after(**time):
    check_silence(database_now() + timedelta(**time))
    return [(each.channel.name, each.message.title) for each in Delivery.objects.order_by("pk")]


def test_silence_is_told_once_and_so_is_its_end(client, shard, logged_in, owner):
    add(shard, [1])
    age(shard, days=9)
    assert told_after(days=1) == []
    client.put(URL, {"alerts": {"silence_seconds": 600}})
    assert told_after(minutes=9) == []
    silent = [("ops", "Logstore sales/web has gone silent")]
    assert told_after(minutes=11) == told_after(hours=1) == silent
    assert "Silent" in logged_in(owner).get("/projects/sales/logstores/web/details").text
    add(shard, [2])
    assert told_after(minutes=1) == told_after(minutes=9) == [*silent, ("ops", "Logstore sales/web gets events again")]
    assert told_after(minutes=11)[2:] == silent


def test_its_own_channels_are_told_kept_and_exported(client):
    alerts = {"silence_seconds": 60, "failure": ["web-team"]}
    assert client.put(URL, {"alerts": alerts}).json()["alerts"] == alerts
    assert [channel for channel, _ in told_after(minutes=2)] == ["web-team"]
    assert client.delete("/projects/sales/channels/web-team").status_code == 409
    assert "silence_seconds: 60" in client.get("/projects/sales/export").text
    assert client.put(URL, {"alerts": {"failure": ["nobody"]}}).status_code == 422


@pytest.mark.parametrize("retention_days", [1, 30])
def test_silence_counts_from_the_last_event_whatever_streams_and_retention_do(client, shard, retention_days):
    client.put(URL, {"retention_days": retention_days, "alerts": {"silence_seconds": 3 * 86_400}})
    add(shard, [1])
    age(shard, days=2)
    Shard.objects.update(received_at=database_now() - timedelta(days=2))
    Logstore.objects.update(watched_since=database_now() - timedelta(days=9))
    shard_reads.final_position_at(shard, database_now())
    upkeep.expire(shard.logstore_id)
    assert shard.segments.exists() == (retention_days == 30)
    assert told_after(hours=23) == []
    assert told_after(hours=25) == [("ops", "Logstore sales/web has gone silent")]
