import os
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

EngineName = Literal["sail", "spark"]
# What makes the two engines give the same answers.
SESSION_CONF = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.ansi.enabled": "true",
    # Otherwise every DataFrame call walks the Python stack, which costs more than the call.
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}


class EngineSettings(BaseModel):
    """Which engine a run uses, and how much of the machine or cluster it may take."""

    model_config = ConfigDict(extra="forbid")

    kind: EngineName = "sail"
    driver_cores: int = Field(1, ge=1)
    driver_memory_mb: int = Field(1024, ge=1)
    executor_cores: int = Field(1, ge=1)
    executor_memory_mb: int = Field(1024, ge=1)
    executor_instances: int = Field(1, ge=0)
    master: str = Field("", description="The address of a Spark master; empty runs on this machine.")
    conf: dict[str, str] = Field({}, description="Further Apache Spark settings.")
    app_name: str = "Jobsite"

    @property
    def on_cluster(self) -> bool:
        return self.kind == "spark" and bool(self.master) and not self.master.startswith("local")

    @property
    def hadoop_folders(self) -> dict[str, str]:
        """The worker's variables that say where YARN and HDFS are. Only for a cluster: they may hold credentials."""
        names = ("HADOOP_CONF_DIR", "YARN_CONF_DIR") if self.on_cluster else ()
        return {name: os.path.realpath(os.environ[name]) for name in names if os.environ.get(name)}

    @property
    def local_cores(self) -> int:
        executors = 0 if self.on_cluster else self.executor_instances
        return self.driver_cores + self.executor_cores * executors

    @property
    def local_memory_mb(self) -> int:
        """What all of the run's processes on this machine may use together."""
        executors = 0 if self.on_cluster else self.executor_instances
        return self.driver_memory_mb + self.executor_memory_mb * executors
