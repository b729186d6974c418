"""Apache Spark, on this machine or on a cluster."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark.errors import PySparkRuntimeError
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from transformations.engines import CODE_FOLDER, UI_FILE, cluster_modules, engine_folder
from transformations.engines.apache_conf import LOGGING, spark_conf
from transformations.engines.environment import environment
from transformations.engines.java import Java
from transformations.engines.settings import EngineSettings

_java: Java | None = None
_session: SparkSession | None = None


@contextmanager
def ready(
    settings: EngineSettings, scratch: Path, modules: Sequence[Path] = (), packages: Path | None = None
) -> Iterator[None]:
    """Within this, any SparkContext or session that is made has the run's settings, as under `spark-submit`.

    Python workers import from the folders in `modules`, and from `packages`, which is this Python's own.
    A local Spark is left to end with this process, since stopping it takes as long as a small job.
    """
    global _java
    folder = engine_folder(scratch)
    conf = spark_conf(settings, folder)
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        # PySpark would print each error that it raises once more, as JSON with a Java stack.
        PySparkLogger.getLogger(name).setLevel(logging.CRITICAL)
    # PySpark itself takes the workers' Python only from this variable.
    variables = {"PYSPARK_PYTHON": conf.get("spark.pyspark.python", "python3")}
    if settings.on_cluster:
        conf |= cluster_modules.pack([*modules, packages] if packages else modules, folder, conf)
    else:
        variables["SPARK_LOCAL_IP"] = "127.0.0.1"
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, modules), os.environ.get("PYTHONPATH")]))
    with environment(variables):
        if _java is None:
            (folder / "log4j2.properties").write_text(LOGGING)
            (scratch / CODE_FOLDER).mkdir(exist_ok=True)
            _java = Java(conf, folder, scratch / CODE_FOLDER)
        _java.configure(conf)
        closed = threading.Event()
        if conf.get("spark.ui.enabled") != "false":
            threading.Thread(target=note_ui, args=[scratch / UI_FILE, closed], daemon=True).start()
        try:
            yield
        finally:
            closed.set()
            if settings.on_cluster:
                _java.end()


@contextmanager
def start(settings: EngineSettings, scratch: Path) -> Iterator[SparkSession]:
    global _session
    if _session:
        _session.stop()
    with ready(settings, scratch):
        _session = SparkSession.builder.getOrCreate()
        yield _session


def note_ui(file: Path, closed: threading.Event) -> None:
    """Spark chooses the port when the job makes its session."""
    while not closed.wait(0.5):
        with suppress(PySparkRuntimeError, Py4JError, AttributeError):  # not yet started, or already stopped
            if address := SparkSession.active().sparkContext.uiWebUrl:
                file.write_text(address)
            return
