"""The two engines behind the PySpark API. Importing this package imports neither."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from transformations.engines.settings import EngineSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["CODE_FOLDER", "UI_FILE", "EngineSettings", "is_sail", "open_session", "start_ahead"]

# In scratch: holds the address of Apache Spark's own UI, if the session has one.
UI_FILE = "spark-ui"
# In scratch: a job's working directory. Java starts there, as it could not move there later.
CODE_FOLDER = "code"


def open_session(settings: EngineSettings, scratch: Path) -> AbstractContextManager["SparkSession"]:
    """Start an engine. While it is open, `SparkSession.builder.getOrCreate()` returns the same session."""
    if settings.kind == "sail":
        from transformations.engines import sail

        return sail.start(settings, engine_folder(scratch))
    from transformations.engines import apache

    return apache.start(settings, scratch)


def start_ahead(settings: EngineSettings, scratch: Path) -> None:
    """Start and warm the Java of a local Apache Spark, for a run that this process is yet to get.

    That run must have the same `scratch`, resources and Spark settings. Its name and variables may differ.
    """
    from transformations.engines import apache, warm_up

    with apache.start(settings, scratch) as spark, spark:
        warm_up.exercise(spark, engine_folder(scratch))


def engine_folder(scratch: Path) -> Path:
    folder = scratch / "engine"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def is_sail(session: "SparkSession") -> bool:
    return not hasattr(session, "_jsc")
