"""A run's settings as environment variables."""

import json
import re
from typing import Any

from jobs.runtime.run import CodeRun, StepFailed
from jobsite.core import handover

# Linux starts no program that has a longer variable.
_LONGEST_VARIABLE = 128 * 1024 - 2
_FILES = {"STATE": handover.STATE, "RESULT": handover.RESULT, "UPSTREAM": handover.UPSTREAM, "RUN": handover.RUN}


def variable_name(*words: str) -> str:
    return re.sub(r"\W", "_", "_".join(["JOBSITE", *words]).replace("/", "__")).upper()


def variables(run: CodeRun) -> dict[str, str]:
    values: dict[str, Any] = {
        **{variable_name("PARAM", name): value for name, value in run.params.items()},
        **{variable_name("INPUT", name): str(path) for name, path in run.inputs.items()},
        **{variable_name("LOGSTORE", name): str(path) for name, path in run.logstores.items()},
        **{variable_name("OUTPUT", name): str(path) for name, path in run.outputs.items()},
        **{
            variable_name("CONNECTION", name, key): value
            for name, settings in run.connections.items()
            for key, value in settings.items()
        },
        "JOBSITE_LOGICAL_TIME": run.logical_time.isoformat(),
        "JOBSITE_LOGICAL_DATE": run.logical_date.isoformat(),
        "JOBSITE_INTERVAL_START": run.interval_start.isoformat() if run.interval_start else "",
        "JOBSITE_RESTARTED_INPUTS": " ".join(run.restarted_inputs),
        **{variable_name("RUN", key): value for key, value in run.about.items() if key != "files"},
        **{variable_name(key, "FILE"): str(run.scratch / name) for key, name in _FILES.items()},
        "JOBSITE_ARTIFACTS": str(run.scratch / handover.ARTIFACTS),
        **run.secrets,
    }
    fitting = {}
    for name, value in values.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if "\0" not in text and len(f"{name}{text}".encode(errors="replace")) <= _LONGEST_VARIABLE:
            fitting[name] = text
        elif run.type == "script" or name in run.secrets:
            raise StepFailed(
                f"`{name}` cannot be an environment variable: it is over 128 KB or holds a NUL character. "
                "Shorten it, or pass the value in a dataset."
            )
    return fitting
