"""The yardstick: the same work as an ordinary PySpark script on Apache Spark."""

import os
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

_START = """
from pyspark.sql import SparkSession, functions as F
spark = SparkSession.builder.master("local[*]").config("spark.driver.memory", "4g").getOrCreate()
"""


def plain_spark_seconds(script: str, folder: Path) -> float:
    """From the start of its process to its end. The script gets `spark` and `F`, and runs in that folder."""
    began = time.perf_counter()
    environment = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    subprocess.run(
        [sys.executable, "-c", _START + dedent(script)], cwd=folder, env=environment, check=True, capture_output=True
    )
    return time.perf_counter() - began
