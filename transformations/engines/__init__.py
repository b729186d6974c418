"""The two engines behind the PySpark API. Importing this package imports neither."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from transformations.engines.settings import EngineSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

__all__ = ["PRELOAD", "UI_FILE", "EngineSettings", "is_sail", "open_session"]

PRELOAD = "transformations.engines.preload"
# In scratch: holds the address of Apache Spark's own UI, if the session has one.
UI_FILE = "spark-ui"


@contextmanager
def open_session(settings: EngineSettings, scratch: Path) -> Iterator["SparkSession"]:
    """Start an engine. While it is open, `SparkSession.builder.getOrCreate()` returns the same session."""
    if settings.kind == "sail":
        from transformations.engines.sail import start
    else:
        from transformations.engines.apache import start

    folder = scratch / "engine"
    folder.mkdir(parents=True, exist_ok=True)
    with start(settings, folder) as session:
        if not is_sail(session) and (address := session.sparkContext.uiWebUrl):
            (scratch / UI_FILE).write_text(address)
        yield session


def is_sail(session: "SparkSession") -> bool:
    return not hasattr(session, "_jsc")
