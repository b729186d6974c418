"""A standalone Apache Spark cluster on loopback: a master and two workers.

As on other machines, its Python has another path, and has pandas and pyarrow but nothing of Jobsite.
"""

import os
import re
import subprocess
import sysconfig
import time
import venv
from pathlib import Path

import httpx
import psutil
import pyspark

from jobsite.core.launcher.linux import die_with_parent

SPARK_CLASS = Path(pyspark.__file__).parent / "bin" / "spark-class"
WORKER = ["--cores", "1", "--memory", "1g"]


class SparkCluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, []
        self.python = folder / "python/bin/python"

    def __enter__(self):
        venv.create(self.folder / "python", symlinks=True)
        [packages] = self.folder.glob("python/lib/*/site-packages")
        (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
        try:
            log = self._start("master", "master.Master")
            self.url = self._wait_for(lambda: re.search(r"spark://127\.0\.0\.1:\d+", log.read_text()))[0]
            self.ui = self._wait_for(lambda: re.search(r"http://127\.0\.0\.1:\d+", log.read_text()))[0]
            for name in ("one", "two"):
                self._start(name, "worker.Worker", *WORKER, "--work-dir", self.folder / name, self.url)
            self._wait_for(lambda: self.state()["aliveworkers"] == 2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                each.kill()
            process.wait()

    def state(self):
        return httpx.get(f"{self.ui}/json/", trust_env=False, timeout=60).json()

    def executors(self):
        return [child for process in self.processes for child in psutil.Process(process.pid).children(recursive=True)]

    def _start(self, name, main_class, *arguments):
        environment = {name: os.environ[name] for name in ("PATH", "JAVA_HOME") if name in os.environ} | {
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_PUBLIC_DNS": "127.0.0.1",
            "SPARK_LOCAL_DIRS": str(self.folder),
            "SPARK_DAEMON_MEMORY": "256m",
            "SPARK_DAEMON_JAVA_OPTS": "-Dspark.master.rest.enabled=false -XX:TieredStopAtLevel=1",
            "SPARK_HOME": str(SPARK_CLASS.parent.parent),
        }
        ports = ["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"]
        log = self.folder / f"{name}.log"
        with log.open("w") as output:
            command = [SPARK_CLASS, f"org.apache.spark.deploy.{main_class}", *ports, *arguments]
            options = {"stdout": output, "stderr": output, "cwd": self.folder, "preexec_fn": die_with_parent}
            self.processes.append(subprocess.Popen(command, env=environment, **options))
        return log

    def _wait_for(self, condition):
        deadline = time.monotonic() + 180
        while not (value := condition()):
            assert time.monotonic() < deadline and all(process.poll() is None for process in self.processes)
            time.sleep(0.2)
        return value
