"""Sail, a Spark Connect server that runs as threads of this process."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from pysail.spark import SparkConnectServer
from pyspark.sql import SparkSession
from pyspark.sql.connect.client import DefaultChannelBuilder
from pyspark.sql.connect.session import SparkSession as ConnectSession

from transformations.engines import listener
from transformations.engines.environment import environment
from transformations.engines.settings import SESSION_CONF, EngineSettings

# Python with its imports, and Sail's own code.
BASE_MEMORY_MB = 400
# The pool counts sorts, joins and aggregates. With buffers and the allocator's slack, Sail takes over twice as much.
POOL_SHARE = 0.4
FOREVER = 2**31 - 1
CHANNEL_OPTIONS = [
    # An idle channel would hang up, and could never connect again.
    ("grpc.client_idle_timeout_ms", FOREVER),
    ("grpc.enable_http_proxy", 0),
]


def server_settings(settings: EngineSettings, folder: Path) -> dict[str, str]:
    pool_mb = max(64, int((settings.local_memory_mb - BASE_MEMORY_MB) * POOL_SHARE))
    cores = min(settings.local_cores, os.cpu_count() or 1)
    return {
        "SAIL_RUNTIME__MEMORY_POOL__TYPE": "fair",
        "SAIL_RUNTIME__MEMORY_POOL__FAIR__MAX_SIZE": str(pool_mb * 2**20),
        "SAIL_RUNTIME__TEMPORARY_FILES__PATHS": json.dumps([str(folder)], ensure_ascii=False),
        "SAIL_RUNTIME__TEMPORARY_FILES__MAX_SIZE": str(2**50),
        "SAIL_EXECUTION__DEFAULT_PARALLELISM": str(cores),
        "SAIL_SPARK__SESSION_TIMEOUT_SECS": str(365 * 24 * 3600),
        # Otherwise Sail may calculate before it filters, and fail on rows that a filter leaves out.
        "SAIL_PARQUET__PUSHDOWN_FILTERS": "true",
        "SAIL_PARQUET__COMPRESSION": "snappy",
        "SAIL_PARQUET__MAX_ROW_GROUP_SIZE": str(128 * 1024),
        "TOKIO_WORKER_THREADS": str(max(2, cores)),
        "RUST_LOG": "off",
    }


@contextmanager
def start(settings: EngineSettings, folder: Path) -> Iterator[SparkSession]:
    with environment(server_settings(settings, folder)):
        server = SparkConnectServer()
        server.start()
    host, port = address = server.listening_address
    url = f"sc://{host}:{port}"
    # With this set, PySpark's functions do not look for Java.
    with environment({"SPARK_CONNECT_MODE_ENABLED": "1"}):
        session = ConnectSession.builder.channelBuilder(DefaultChannelBuilder(url, CHANNEL_OPTIONS)).create()
        try:
            for key, value in SESSION_CONF.items():
                session.conf.set(key, value)
            # A connection that breaks cannot be made again.
            session.client.set_retry_policies([])
            listener.shut_to_others(address)
            yield cast(SparkSession, session)
        finally:
            session.stop()
            server.stop()
