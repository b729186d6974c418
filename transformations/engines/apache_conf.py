"""The settings that Apache Spark starts with."""

import re
import shlex
import sys
from pathlib import Path

from transformations.engines.settings import SESSION_CONF, EngineSettings

# Python with its imports, and what Java needs beside its heap.
BASE_MEMORY_MB = 600
PYTHON_WORKER_MB = 150  # with pandas; there is one for each core
HEAP_SHARE = 0.75
SMALLEST_HEAP_MB = 480  # Spark refuses to start with less than 450
COLLECTOR = re.compile(r"-XX:\+Use\w+GC\b")
LOGGING = """\
rootLogger.level = error
rootLogger.appenderRef.console.ref = console
logger.shell.name = org.apache.spark.api.python.PythonGatewayServer
logger.shell.level = error
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = Spark: %maxLen{%m}{300}%n
appender.console.layout.alwaysWriteExceptions = false
"""


def spark_conf(settings: EngineSettings, folder: Path) -> dict[str, str]:
    java_options = [
        f"-Djava.io.tmpdir={folder}",
        f"-Dderby.system.home={folder}",
        f"-Dlog4j2.configurationFile={(folder / 'log4j2.properties').as_uri()}",
        "-Duser.timezone=UTC",
        "-XX:-UsePerfData",  # it would write to /tmp
    ]
    # On few cores it is the quickest, and an idle Java keeps half the memory. Java refuses a second choice.
    if settings.local_cores <= 2 and not COLLECTOR.search(settings.conf.get("spark.driver.extraJavaOptions", "")):
        java_options.append("-XX:+UseSerialGC")
    defaults = {
        "spark.app.name": settings.app_name,
        "spark.driver.defaultJavaOptions": shlex.join(java_options),
        "spark.local.dir": str(folder),
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.ui.showConsoleProgress": "false",
        "spark.ui.killEnabled": "false",
        # Spark's own pattern, and the variables, among which are the job's secrets.
        "spark.redaction.regex": "(?i)secret|password|token|access[.]?key|executorEnv",
        "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
        "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
        "spark.sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    }
    # A node pool's own settings may change the defaults, but not the resources that the run was admitted with.
    resources = {
        "spark.master": settings.master or f"local[{settings.local_cores}]",
        "spark.driver.cores": str(settings.driver_cores),
        "spark.driver.memory": f"{heap_mb(settings)}m",
        "spark.executor.cores": str(settings.executor_cores),
        "spark.executor.memory": f"{settings.executor_memory_mb}m",
        "spark.executor.instances": str(settings.executor_instances),
        "spark.cores.max": str(settings.executor_cores * max(1, settings.executor_instances)),
    }
    return defaults | SESSION_CONF | ({} if settings.on_cluster else local_conf(settings)) | settings.conf | resources


def heap_mb(settings: EngineSettings) -> int:
    workers = 0 if settings.on_cluster else settings.local_cores
    free = settings.local_memory_mb - BASE_MEMORY_MB - workers * PYTHON_WORKER_MB
    return max(SMALLEST_HEAP_MB, int(free * HEAP_SHARE))


def local_conf(settings: EngineSettings) -> dict[str, str]:
    return {
        # Spark makes up the secret. A cluster's has to come with the node pool's settings.
        "spark.authenticate": "true",
        # The UI has no login, so any other job on the machine could read this one's query plans.
        "spark.ui.enabled": "false",
        "spark.pyspark.python": sys.executable,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.shuffle.partitions": str(settings.local_cores * 4),
    }
