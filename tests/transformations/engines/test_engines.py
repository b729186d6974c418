import os
import socket

import psutil
import pytest
from pyspark import SparkContext
from pyspark.sql import functions as F

from transformations.engines import EngineSettings, listener, open_session
from transformations.engines.apache import spark_conf


@pytest.fixture
def embedded(tmp_path):
    with open_session(EngineSettings(), tmp_path) as session:
        yield session


def address_of(session):
    return "127.0.0.1", int(session.client._builder.endpoint.rpartition(":")[2])


def test_nobody_else_can_connect_to_the_embedded_engine_and_it_still_works(embedded):
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(address_of(embedded))
    assert embedded.range(2).select(F.udf(lambda n: n + 1, "long")("id")).collect() == [(1,), (2,)]


def test_a_client_that_got_in_before_the_listener_was_shut_is_noticed():
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = server.getsockname()
        with socket.create_connection(address), socket.create_connection(address):
            accepted = [server.accept()[0] for _ in range(2)]
            with accepted[0], accepted[1], pytest.raises(ConnectionError, match="Another process"):
                listener.shut_to_others(address)


def test_closing_the_embedded_engine_restores_the_environment(tmp_path):
    before = dict(os.environ)
    with open_session(EngineSettings(), tmp_path):
        assert dict(os.environ) != before
    assert dict(os.environ) == before


def test_a_cluster_gets_the_jobs_resources_whatever_the_pool_says(tmp_path):
    conf = {"spark.executor.memory": "99g", "spark.authenticate": "true"}
    settings = EngineSettings(kind="spark", master="spark://m:7077", executor_cores=2, executor_instances=3, conf=conf)
    found = spark_conf(settings, tmp_path)
    assert [found[f"spark.{key}"] for key in ("executor.memory", "cores.max", "authenticate")] == ["1024m", "6", "true"]


@pytest.mark.spark
def test_local_apache_spark_has_its_settings_and_ends_with_its_session(tmp_path):
    settings = EngineSettings(kind="spark", driver_cores=2, conf={"spark.x.token": "a\\b é"})
    with open_session(settings, tmp_path) as spark:
        java = psutil.Process(SparkContext._gateway.proc.pid)
        assert (spark.sparkContext.master, spark.conf.get("spark.authenticate")) == ("local[3]", "true")
        assert (spark.conf.get("spark.sql.session.timeZone"), spark.conf.get("spark.x.token")) == ("UTC", "a\\b é")
        assert "spark.x.token" not in " ".join(java.cmdline())
        assert spark._jvm.Runtime.getRuntime().maxMemory() < 0.6 * settings.local_memory_mb * 2**20
        assert spark.sparkContext.uiWebUrl is None
    assert not java.is_running()
