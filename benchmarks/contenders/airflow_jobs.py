"""Airflow's side of the workloads. It runs in Airflow's environment, from its folder of DAGs."""

import os
import time
from pathlib import Path

from airflow.sdk import DAG, Asset, task


def first_line(job: str) -> None:
    now = time.time()
    with Path(os.environ["AIRFLOW_HOME"], f"{job}.times").open("a") as times:
        print(now, file=times)


def job(name: str, schedule: object = None, *, paused: bool = False, announces: bool = False) -> DAG:
    with DAG(name, schedule=schedule, is_paused_upon_creation=paused) as dag:
        task(first_line, outlets=[Asset(name)] if announces else [])(name)
    return dag


job("single")
job("ticking", "* * * * *", paused=True)
for number in range(10):
    job(f"link-{number}", [Asset(f"link-{number - 1}")] if number else None, announces=True)
with DAG("wide", schedule=None, is_paused_upon_creation=False):
    task(first_line).expand(job=["wide"] * 1000)
