"""The Java process behind Apache Spark. PySpark starts one for each Python process, and cannot start a second."""

import contextlib
import os
import shlex
from pathlib import Path

import psutil
import pyspark
from pyspark import SparkContext

from transformations.engines.environment import environment

SECONDS_TO_LEAVE = 20


class Java:
    def __init__(self, conf: dict[str, str], folder: Path, cwd: Path) -> None:
        # A file, because PySpark would put the settings, and any secret among them, on Java's command line.
        properties = folder / "spark.properties"
        properties.touch(0o600)
        properties.write_text("".join(f"{key}={escaped(value)}\n" for key, value in conf.items()))
        variables = {
            "PYSPARK_SUBMIT_ARGS": shlex.join(["--properties-file", str(properties), "pyspark-shell"]),
            "SPARK_HOME": str(Path(pyspark.__file__).parent),
            # Otherwise each of Java's many threads keeps memory that it has freed.
            "MALLOC_ARENA_MAX": "2",
            # For the short-lived Java that only works out the real one's command line.
            "SPARK_LAUNCHER_OPTS": "-XX:-UsePerfData -XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        }
        self.conf, self.variables = dict(conf), dict(os.environ)
        others = psutil.Process().children()
        with environment(variables), contextlib.chdir(cwd):
            # The public call that starts Java without making a context.
            SparkContext.setSystemProperty("spark.app.name", conf["spark.app.name"])
        self.processes = [child for child in psutil.Process().children() if child not in others]

    def configure(self, conf: dict[str, str]) -> None:
        """For the contexts made from now on. Their Python workers also get the variables set since Java started."""
        since = {f"spark.executorEnv.{name}": value for name, value in os.environ.items() - self.variables.items()}
        for key, value in (since | conf).items() - self.conf.items():
            SparkContext.setSystemProperty(key, value)
            self.conf[key] = value

    def end(self) -> None:
        """Java stops its context as it leaves, whoever made that."""
        for process in self.processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.terminate()
        psutil.wait_procs(self.processes, SECONDS_TO_LEAVE)


def escaped(value: str) -> str:
    return value.replace("\\", "\\\\").replace("\n", "\\n")
