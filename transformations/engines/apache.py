"""Apache Spark, on this machine or on a cluster."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from transformations.engines import CODE_FOLDER, UI_FILE, engine_folder
from transformations.engines.apache_conf import LOGGING, spark_conf
from transformations.engines.environment import environment
from transformations.engines.java import Java
from transformations.engines.settings import EngineSettings

_java: Java | None = None
_session: SparkSession | None = None


@contextmanager
def ready(settings: EngineSettings, scratch: Path) -> Iterator[None]:
    """Within this, any SparkContext or session that is made has the run's settings, as under `spark-submit`.

    A local Spark is left to end with this process, since stopping it takes as long as a small job.
    """
    global _java
    folder = engine_folder(scratch)
    conf = spark_conf(settings, folder)
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        # PySpark would print each error that it raises once more, as JSON with a Java stack.
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    # PySpark itself takes the workers' Python only from this variable.
    variables = {"PYSPARK_PYTHON": conf.get("spark.pyspark.python", sys.executable)}
    if not settings.on_cluster:
        variables["SPARK_LOCAL_IP"] = "127.0.0.1"
    with environment(variables):
        if _java is None:
            (folder / "log4j2.properties").write_text(LOGGING)
            (scratch / CODE_FOLDER).mkdir(exist_ok=True)
            _java = Java(conf, folder, scratch / CODE_FOLDER)
        _java.configure(conf)
        try:
            yield
        finally:
            if settings.on_cluster:
                _java.end()


@contextmanager
def start(settings: EngineSettings, scratch: Path) -> Iterator[SparkSession]:
    global _session
    if _session:
        _session.stop()
    with ready(settings, scratch):
        _session = SparkSession.builder.getOrCreate()
        if address := _session.sparkContext.uiWebUrl:
            (scratch / UI_FILE).write_text(address)
        yield _session
