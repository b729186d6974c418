"""What a process with Apache Spark does before its run, or instead of one. This runs confined."""

import functools
import importlib
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from jobsite.core.launcher.child import is_wanted
from transformations.engines import EngineSettings, apache, open_session, start_ahead
from transformations.pipelines.proven import syntax

_never_closed = ExitStack()
_FOR_PIPELINES = (
    "duckdb",
    "transformations.pipelines.runner",
    "transformations.reader.files",
)


def get_ready(order: dict[str, Any]) -> None:
    """Java has to start anyway. Each further step is worth it only while nobody waits."""
    settings, scratch = EngineSettings(**order["engine"]), Path(order["scratch"])
    with apache.ready(settings, scratch):
        pass
    if not is_wanted():
        with open_session(settings, scratch) as spark:
            spark.stop()
    if not is_wanted():
        start_ahead(settings, scratch)
    for module in _FOR_PIPELINES:
        if not is_wanted():
            importlib.import_module(module)
    if not is_wanted():
        syntax.parser()


def check(order: dict[str, Any]) -> dict[str, Any]:
    """Each check gets a new session, so that none sees the tables of the one before."""
    from transformations.pipelines.protocol import ValidateRequest
    from transformations.pipelines.validation import validate_with

    request = ValidateRequest.model_validate(order["request"])
    assert request.scratch is not None
    spark = _lasting_session(order["engine"], request.scratch).newSession()
    with tempfile.TemporaryDirectory(dir=request.scratch) as folder:
        return validate_with(spark, request, Path(folder)).model_dump(mode="json")


@functools.cache
def _lasting_session(settings: str, scratch: Path) -> SparkSession:
    """Stopping a context takes longer than a check."""
    return _never_closed.enter_context(open_session(EngineSettings.model_validate_json(settings), scratch))
