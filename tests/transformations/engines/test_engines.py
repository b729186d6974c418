import os
import socket

import pytest
from pyspark.sql import functions as F

from transformations.engines import EngineSettings, listener, open_session
from transformations.engines.apache_conf import spark_conf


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
