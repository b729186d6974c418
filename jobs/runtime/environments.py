"""A project's cached Python environments, one for each list of requirements."""

import importlib.metadata
import os
from dataclasses import replace
from pathlib import Path

from jobs.runtime import requirements
from jobs.runtime.git import Checkout
from jobs.runtime.run import CodeRun, Execute, StepFailed, result_of
from jobsite.core.environments.install_step import ENVIRONMENT, READY, Order
from jobsite.core.environments.installs import entry_for, installing
from jobsite.core.launcher import search_path

# The engines work only with the versions that Jobsite was installed with.
_ENGINE_PACKAGES = ("pyspark", "pysail", "pandas")


def provide(run: CodeRun, checkout: Checkout | None, execute: Execute) -> Path | None:
    """The environment with the job's requirements, installed now if it is not cached."""
    own_lines = [line for line in run.requirements if line.strip()]
    if not own_lines:
        return None
    lines = checkout.requirement_lines if checkout else own_lines
    pins = [f"{name}=={importlib.metadata.version(name)}" for name in _ENGINE_PACKAGES if run.type == "pyspark"]
    commit = checkout.commit if checkout and requirements.install_from_checkout(lines) else None
    names = _secret_names(run, lines)
    # A new password gives the same packages, but a secret that is itself an index's address may not.
    addresses = [run.secrets[name] for name in sorted(names - requirements.names_in_logins(lines))]
    cache = entry_for(run.cache, lines, commit, addresses, pins)
    if not (cache / READY).exists():
        secrets = [run.secrets[name] for name in names]
        order = Order(cache, "the job's requirements", own_lines, pins, shares_ours=bool(pins), secrets=secrets)
        env, read = requirements.substitutions(lines, run.secrets), [checkout.mirror] if checkout else []
        result_of(execute(installing(order, replace(run.base, cwd=run.folder), env, read)), f"install {order.what}")
    return cache


def python_in(cache: Path) -> Path:
    return cache / ENVIRONMENT / "bin" / "python"


def activation(cache: Path) -> dict[str, str]:
    return {"VIRTUAL_ENV": str(cache / ENVIRONMENT), "PATH": f"{python_in(cache).parent}{os.pathsep}{search_path()}"}


def _secret_names(run: CodeRun, lines: list[str]) -> set[str]:
    names = requirements.secret_names(lines)
    if name := min(names - run.secrets.keys(), default=None):
        raise StepFailed(f"The requirements use `${{{name}}}`. Add `{name}` to the job's secrets.")
    if name := min(requirements.shared_with_git(lines), default=None):
        raise StepFailed(
            f"The requirements use `${{{name}}}` for Git and for something else. Give each its own secret."
        )
    return names
